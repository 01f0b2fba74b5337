/* hazards SCENARIO [ARGUMENT]...: programs that are hard on a recorder. Some print their truth. */
#include "burn.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CROWD = 300, IDLERS = 500 };

static pthread_barrier_t gate;
static pthread_t threads[IDLERS];
static double lives[IDLERS];

static void start_threads(int count, void *(*run)(void *life))
{
    pthread_barrier_init(&gate, NULL, (unsigned)count + 1);
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, run, &lives[i]) != 0)
            abort();
}

static void let_threads_end(int count)
{
    pthread_barrier_wait(&gate);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

KEPT static void *in_crowd(void *unused)
{
    pthread_barrier_wait(&gate);
    BURN(0.008);
    return unused;
}

static void crowd(char **arguments)
{
    (void)arguments;
    start_threads(CROWD, in_crowd);
    let_threads_end(CROWD);
}

/* Until the recorder is continued, the kernel drops what it has to say of mappings and exits. */
static void blind_recorder(void)
{
    kill(getppid(), SIGSTOP);
    usleep(50000);
    for (int i = 0; i < 10000; i++)
        munmap(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
}

static void call_plugin(void *library, const char *name, double seconds)
{
    void (*function)(double) = (void (*)(double))dlsym(library, name);
    printf("%p\n", (void *)function);
    function(seconds);
}

static void unseen_swap(char **libraries)
{
    void *library = dlopen(libraries[0], RTLD_NOW);
    call_plugin(library, "a", 0.1);
    blind_recorder();
    dlclose(library);
    library = dlopen(libraries[1], RTLD_NOW);
    call_plugin(library, "b", 0.03);
    kill(getppid(), SIGCONT);
    call_plugin(library, "b", 0.3);
}

/* As a host does that reloads a plugin after each build of it. */
static void reloads(char **libraries)
{
    for (int turn = 0; turn < 60; turn++) {
        unlink("reloaded.so");
        if (link(libraries[turn % 2], "reloaded.so") != 0)
            abort();
        void *library = dlopen("./reloaded.so", RTLD_NOW);
        call_plugin(library, turn % 2 ? "b" : "a", turn % 2 ? 0.008 : 0.024);
        dlclose(library);
    }
}

KEPT static void *idle(void *life)
{
    double born = seconds_on(CLOCK_MONOTONIC);
    pthread_barrier_wait(&gate);
    *(double *)life = seconds_on(CLOCK_MONOTONIC) - born;
    return NULL;
}

static void unseen_exits(char **arguments)
{
    (void)arguments;
    start_threads(IDLERS, idle);
    usleep(300000);
    blind_recorder();
    let_threads_end(IDLERS);
    usleep(200000);
    kill(getppid(), SIGCONT);
    usleep(500000);
    for (int i = 0; i < IDLERS; i++)
        printf("idle %f\n", lives[i]);
}

KEPT static void *work_on(void *unused)
{
    puts("ready");
    fflush(stdout);
    BURN(60);
    return unused;
}

static void older_children(char **arguments)
{
    (void)arguments;
    for (int i = 0; i < 2; i++)
        if (fork() == 0)
            exit(work_on(NULL) != NULL);
    wait(NULL);
}

static void idle_crowd(char **arguments)
{
    (void)arguments;
    start_threads(IDLERS, idle);
    usleep(100000);
    let_threads_end(IDLERS);
}

static void suspended(char **arguments)
{
    (void)arguments;
    pid_t child = fork();
    if (child == 0)
        _exit(raise(SIGSTOP));
    waitpid(child, NULL, WUNTRACED);
    usleep(500000);
    kill(child, SIGCONT);
    wait(NULL);
}

static void headless(char **arguments)
{
    (void)arguments;
    pthread_create(threads, NULL, work_on, NULL);
    pthread_exit(NULL);
}

static void forking(char **arguments)
{
    (void)arguments;
    for (;; wait(NULL))
        if (fork() == 0) {
            BURN(0.02);
            _exit(0);
        }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(char **arguments);
    } scenarios[] = {{"crowd", crowd},
                     {"unseen-swap", unseen_swap},
                     {"unseen-exits", unseen_exits},
                     {"older-children", older_children},
                     {"headless", headless},
                     {"forking", forking},
                     {"reloads", reloads},
                     {"idle-crowd", idle_crowd},
                     {"suspended", suspended}};
    for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++)
        if (!strcmp(argv[1], scenarios[i].name)) {
            scenarios[i].run(argv + 2);
            return 0;
        }
    return 2;
}
