#include "guard.h"

#include <malloc.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MOST_LOCKS = 4, SIGNAL_STACK_SIZE = 256 << 10, HEAP_PATIENCE_SECONDS = 10 };

struct guard {
    sigjmp_buf landing;
    struct guard *outer;
    pthread_mutex_t *volatile locks[MOST_LOCKS];
    volatile size_t lock_count;
};

static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};

/* Signal handlers belong to the process. These two are written once. */
static struct sigaction earlier_actions[NSIG];
static pthread_key_t signal_stack_key;

/* With this model, reading them in a handler allocates nothing. */
#define PER_THREAD static __thread __attribute__((tls_model("initial-exec")))
PER_THREAD struct guard *volatile innermost;
PER_THREAD bool is_prepared;

static void on_crash(int signal, siginfo_t *info, void *context)
{
    bool is_fault = info->si_code > 0,
         is_raised = info->si_code == SI_TKILL && info->si_pid == getpid();
    if (innermost && (is_fault || is_raised)) {
        pthread_sigmask(SIG_SETMASK, &((ucontext_t *)context)->uc_sigmask, NULL);
        siglongjmp(innermost->landing, signal);
    }
    /* A fault comes again when this returns. */
    sigaction(signal, &earlier_actions[signal], NULL);
    if (!is_fault)
        raise(signal);
}

static void drop_signal_stack(void *stack)
{
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    munmap(stack, SIGNAL_STACK_SIZE);
}

static void prepare_process(void)
{
    pthread_key_create(&signal_stack_key, drop_signal_stack);
    struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (const int *signal = crashes; signal < crashes + COUNT_OF(crashes); signal++) {
        sigaction(*signal, NULL, &earlier_actions[*signal]);
        /* A recorded command must inherit an ignored signal, and exec would reset a handled one. */
        if (earlier_actions[*signal].sa_handler != SIG_IGN)
            sigaction(*signal, &action, NULL);
    }
}

/* Runaway recursion leaves no room for a handler on the thread's own stack. */
static void prepare_thread(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_process);
    is_prepared = true;
    stack_t stack;
    if (sigaltstack(NULL, &stack) != 0 || !(stack.ss_flags & SS_DISABLE))
        return;
    stack = (stack_t){.ss_size = SIGNAL_STACK_SIZE,
                      .ss_sp = mmap(NULL, SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)};
    if (stack.ss_sp == MAP_FAILED)
        return;
    sigaltstack(&stack, NULL);
    pthread_setspecific(signal_stack_key, stack.ss_sp);
}

/*
 * A crash inside malloc leaves its lock held, and a heap that nothing should be written from.
 * Trimming takes each of those locks in turn; if it hangs, the process ends as it would have.
 */
static void end_if_heap_is_locked(void)
{
    timer_t timer;
    struct sigevent expiry = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGABRT};
    if (timer_create(CLOCK_MONOTONIC, &expiry, &timer) != 0)
        return;
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = HEAP_PATIENCE_SECONDS}, NULL);
    malloc_trim(0);
    timer_delete(timer);
}

sp_error *guard_run(guarded_work *work, void *context, int *crash)
{
    if (!is_prepared)
        prepare_thread();
    struct guard guard;
    guard.outer = innermost;
    guard.lock_count = 0;
    int signal = sigsetjmp(guard.landing, false);
    *crash = signal;
    innermost = signal ? guard.outer : &guard;
    if (!signal) {
        sp_error *error = work(context);
        innermost = guard.outer;
        return error;
    }
    while (guard.lock_count)
        pthread_mutex_unlock(guard.locks[--guard.lock_count]);
    end_if_heap_is_locked();
    return NULL;
}

void guard_lock(pthread_mutex_t *lock)
{
    pthread_mutex_lock(lock);
    if (innermost)
        innermost->locks[innermost->lock_count++] = lock;
}

void guard_unlock(pthread_mutex_t *lock)
{
    if (innermost)
        innermost->lock_count--;
    pthread_mutex_unlock(lock);
}

const char *crash_name(int crash)
{
    static const char *const names[NSIG] = {[SIGSEGV] = "SIGSEGV",
                                            [SIGBUS] = "SIGBUS",
                                            [SIGABRT] = "SIGABRT",
                                            [SIGFPE] = "SIGFPE",
                                            [SIGILL] = "SIGILL"};
    return names[crash];
}
