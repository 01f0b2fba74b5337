/* Three threads take turns at a mutex. They sleep in inside() with it, and in outside() without. */
#include "burn.h"

#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;

KEPT static void inside(void)
{
    usleep(10000);
}

KEPT static void outside(void)
{
    usleep(5000);
}

static void *take_turns(void *unused)
{
    for (int i = 0; i < 15; i++) {
        pthread_mutex_lock(&guard);
        inside();
        pthread_mutex_unlock(&guard);
        outside();
    }
    return unused;
}

int main(void)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, take_turns, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
