/* Computes for 50 ms under each kind of outermost frame: a process's, a thread's, a signal's and,
 * with glibc, a coroutine's. */
#include <pthread.h>
#include <signal.h>
#include <time.h>
#ifdef __GLIBC__
#include <ucontext.h>
#endif

static volatile unsigned turns;

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((noinline)) static void compute(void)
{
    for (double end = cpu_seconds() + 0.05; cpu_seconds() < end;)
        for (int i = 0; i < 1000000; i++)
            turns++;
}

static void *in_thread(void *result)
{
    compute();
    return result;
}

static void in_handler(int number)
{
    compute();
    turns = (unsigned)number;
}

#ifdef __GLIBC__
static void in_coroutine(void)
{
    compute();
    turns = 0;
}

static void run_coroutine(void)
{
    static char stack[1 << 16];
    static ucontext_t caller, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, in_coroutine, 0);
    swapcontext(&caller, &coroutine);
}
#endif

int main(void)
{
    pthread_t thread;
    compute();
    signal(SIGUSR1, in_handler);
    raise(SIGUSR1);
#ifdef __GLIBC__
    run_coroutine();
#endif
    return pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL);
}
