#include "guard.h"

#include <malloc.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MAX_LOCKS = 4, SIGNAL_STACK_SIZE = 256 << 10, HEAP_LOCK_TIMEOUT_SECONDS = 10 };

struct guard {
    sigjmp_buf recovery_point;
    struct guard *outer;
    pthread_mutex_t *volatile locks[MAX_LOCKS];
    volatile size_t lock_count;
};

static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};

/* Process-wide, like the handlers. Only guard_install_handlers() writes these. */
static struct sigaction previous_actions[NSIG];
static pthread_key_t signal_stack_key;
static bool has_handlers;

/* The initial-exec model never allocates on access, so it is safe in a signal handler. */
#define PER_THREAD static __thread __attribute__((tls_model("initial-exec")))
PER_THREAD struct guard *volatile innermost;
PER_THREAD bool is_prepared;

static void on_crash(int signal, siginfo_t *info, void *context)
{
    bool is_fault = info->si_code > 0,
         is_raised = info->si_code == SI_TKILL && info->si_pid == getpid();
    if (innermost && (is_fault || is_raised)) {
        pthread_sigmask(SIG_SETMASK, &((ucontext_t *)context)->uc_sigmask, NULL);
        siglongjmp(innermost->recovery_point, signal);
    }
    /* Defer to the previous handler. A fault recurs when this function returns. */
    sigaction(signal, &previous_actions[signal], NULL);
    if (!is_fault)
        raise(signal);
}

static void drop_signal_stack(void *stack)
{
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    munmap(stack, SIGNAL_STACK_SIZE);
}

void guard_install_handlers(void)
{
    if (has_handlers)
        return;
    has_handlers = true;
    pthread_key_create(&signal_stack_key, drop_signal_stack);
    struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (const int *signal = crashes; signal < crashes + COUNT_OF(crashes); signal++) {
        sigaction(*signal, NULL, &previous_actions[*signal]);
        /* A recorded command must inherit an ignored signal, and exec would reset a handled one. */
        if (previous_actions[*signal].sa_handler != SIG_IGN)
            sigaction(*signal, &action, NULL);
    }
}

/* A stack overflow leaves no room for the handler on the thread's own stack. */
static void prepare_thread(void)
{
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

/* A crash inside malloc leaves an arena locked and the heap corrupt, so no output should be
 * written. malloc_trim takes each arena's lock; if it hangs, the timer aborts the process. */
static void abort_if_heap_is_locked(void)
{
    timer_t timer;
    struct sigevent expiry = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGABRT};
    if (timer_create(CLOCK_MONOTONIC, &expiry, &timer) != 0)
        return;
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = HEAP_LOCK_TIMEOUT_SECONDS},
                  NULL);
    malloc_trim(0);
    timer_delete(timer);
}

sp_error *guard_run(guarded_work *work, void *context, int *crash)
{
    if (has_handlers && !is_prepared)
        prepare_thread();
    struct guard guard;
    guard.outer = innermost;
    guard.lock_count = 0;
    int signal = sigsetjmp(guard.recovery_point, false);
    *crash = signal;
    innermost = signal ? guard.outer : &guard;
    if (!signal) {
        sp_error *error = work(context);
        innermost = guard.outer;
        return error;
    }
    while (guard.lock_count)
        pthread_mutex_unlock(guard.locks[--guard.lock_count]);
    abort_if_heap_is_locked();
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
