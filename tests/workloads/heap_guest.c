/* Programs that a preloaded heap library could harm. heap_guest SHAPE [ARGUMENT...] */
#include "burn.h"

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { MB = 1000000, MIB = 1 << 20, PAGE = 4096, STACK_SIZE = 64 << 10 };

static char **arguments;
static void *volatile block;

#define LEAKS(name)                             \
    KEPT static void name(int count, long size) \
    {                                           \
        for (int i = 0; i < count; i++)         \
            block = malloc((size_t)size);       \
    }

LEAKS(leak)
LEAKS(in_child)
LEAKS(in_thread)

KEPT static void churn(long count, long size)
{
    for (long i = 0; i < count; i++) {
        void *volatile own = malloc((size_t)size);
        free(own);
    }
}

static void say(const char *text)
{
    if (write(STDOUT_FILENO, text, strlen(text)) < 0)
        abort();
}

static long number(int index)
{
    return strtol(arguments[index], NULL, 10);
}

static char *map_pages(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Stacks */

/* Its callers' frames are pages away from the allocation. */
KEPT static void deep_frame(void)
{
    volatile char room[3 * PAGE];
    room[0] = 1;
    leak(10, MB);
    room[1] = room[0];
}

KEPT static void on_other_stack(void)
{
    deep_frame();
}

static void run_fiber(char *stack)
{
    ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    inner.uc_link = &outer;
    makecontext(&inner, on_other_stack, 0);
    swapcontext(&outer, &inner);
}

static char *stack_below_hole(void)
{
    char *stack = map_pages(2 * STACK_SIZE);
    mprotect(stack + STACK_SIZE, STACK_SIZE, PROT_NONE);
    return stack;
}

static void *flicker(void *neighbour)
{
    for (;;) {
        mprotect(neighbour, STACK_SIZE, PROT_READ);
        mprotect(neighbour, STACK_SIZE, PROT_NONE);
    }
    return NULL;
}

/* The memory above its stack comes and goes, so no probe can show that it is safe to read. */
static void fibers(void)
{
    char *stack = stack_below_hole();
    pthread_create(&(pthread_t){0}, NULL, flicker, stack + STACK_SIZE);
    for (int i = 0; i < 30; i++)
        run_fiber(stack);
}

static void *run_fiber_below(void *stack)
{
    run_fiber(stack);
    return NULL;
}

/* The fiber's stack lies just below its thread's. */
static void fiber_below_thread(void)
{
    enum { THREAD_STACK = 2 * STACK_SIZE };
    char *memory = map_pages(STACK_SIZE + PAGE + THREAD_STACK);
    pthread_attr_t attributes;
    pthread_t thread;
    mprotect(memory + STACK_SIZE, PAGE, PROT_NONE);
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, memory + STACK_SIZE + PAGE, THREAD_STACK);
    pthread_create(&thread, &attributes, run_fiber_below, memory);
    pthread_join(thread, NULL);
}

static void carved(void)
{
    _Alignas(PAGE) char stacks[STACK_SIZE + PAGE];
    mprotect(stacks + STACK_SIZE, PAGE, PROT_NONE);
    run_fiber(stacks);
    mprotect(stacks + STACK_SIZE, PAGE, PROT_READ | PROT_WRITE);
}

static void handle(int signal)
{
    (void)signal;
    on_other_stack();
}

static void signal_stack(void)
{
    sigaltstack(&(stack_t){.ss_sp = stack_below_hole(), .ss_size = STACK_SIZE}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
}

static void *run_deep_frame(void *unused)
{
    deep_frame();
    return unused;
}

/* No other process may read its memory. */
static void undumpable(void)
{
    pthread_t thread;
    prctl(PR_SET_DUMPABLE, 0);
    run_fiber(stack_below_hole());
    pthread_create(&thread, NULL, run_deep_frame, NULL);
    pthread_join(thread, NULL);
    deep_frame();
}

/* Sandboxes */

/* Kills the process for any other call. */
static void allow_only(const long *calls, size_t count, bool through_libc)
{
    struct sock_filter code[128] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    for (size_t i = 0; i < count; i++)
        code[1 + i] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i], count - i, 0);
    code[1 + count] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
    code[2 + count] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    long (*call)(long, ...) =
        through_libc ? syscall : (__typeof__(call))dlsym(dlopen("libc.so.6", RTLD_LAZY), "syscall");
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){3 + count, code}) != 0)
        abort();
}

/* So that malloc needs no system call for the next 100 MB. */
static void reserve_heap(void)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
    churn(1, 100L * MB);
}

static void strict(void)
{
    reserve_heap();
    if (number(0) ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT)
                  : syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 0, NULL))
        abort();
    churn(20000, 1000);
    leak(10, MB);
    say("ok\n");
    syscall(SYS_exit, 0);
}

/* Behind the library's back, and then with a new library, a fiber, full rings and a fork. */
static void filtered(void)
{
    static const long calls[] = {SYS_write,           SYS_exit_group, SYS_clone,
                                 SYS_set_robust_list, SYS_wait4,      SYS_rt_sigprocmask};
    char *stack = stack_below_hole();
    int status;
    reserve_heap();
    dlopen("libz.so.1", RTLD_NOW);
    allow_only(calls, sizeof calls / sizeof *calls, false);
    run_fiber(stack);
    churn(20000, 1000);
    if (fork() == 0) {
        in_child(5, MB);
        _exit(0);
    }
    if (wait(&status) < 0 || status)
        abort();
}

/* launch THROUGH_LIBC CALL,CALL,... PROGRAM ARGUMENT... */
static void launch(void)
{
    long calls[100];
    size_t count = 0;
    for (char *list = arguments[1]; *list; list += *list == ',')
        calls[count++] = strtol(list, &list, 10);
    allow_only(calls, count, number(0));
    execv(arguments[2], arguments + 2);
    abort();
}

/* Processes */

static void *allocate_in_thread(void *unused)
{
    in_thread(2, MB);
    return unused;
}

static void raw_clone(void)
{
    leak(1, MB);
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
        in_child(3, MB);
        _exit(0);
    }
    wait(NULL);
}

/* Its processes are gone before the recorder hears of them. */
static void brief_namespace(void)
{
    if (unshare(CLONE_NEWUSER | CLONE_NEWPID) != 0) {
        say("denied\n");
        return;
    }
    if (fork() == 0) {
        for (int child = 1; child <= 4; child++)
            if (fork() == 0) {
                in_child(child, MB);
                _exit(0);
            }
        pthread_t thread;
        pthread_create(&thread, NULL, allocate_in_thread, NULL);
        pthread_join(thread, NULL);
        while (wait(NULL) > 0)
            continue;
        _exit(0);
    }
    wait(NULL);
}

/* Stray writes */

static char *find_shared(size_t *size)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512], *rest;
    while (fgets(line, sizeof line, maps))
        if (strstr(line, " rw-s ") && strstr(line, "libsample")) {
            size_t start = strtoul(line, &rest, 16);
            *size = strtoul(rest + 1, NULL, 16) - start;
            fclose(maps);
            return (char *)start;
        }
    abort();
}

/* scribble SEED: mostly into the header and the first ring, where it matters. */
static void scribble(void)
{
    size_t size;
    char *shared = find_shared(&size);
    srandom((unsigned)number(0));
    for (int round = 0; round < 30; round++) {
        churn(random() % 300, 1 + random() % MB);
        size_t reach = (size_t[]){128, 1200, 100000, size}[random() % 4],
               at = (size_t)random() % reach, length = 1 + (size_t)random() % (1 << random() % 20);
        long style = random() % 4;
        for (size_t i = at; i < at + length && i < size; i++)
            shared[i] = (char)(style == 0 ? 0 : style == 1 ? -1 : style == 2 ? 0x55 : random());
    }
}

/* Over the counters, which nothing puts right again. */
static void scribble_once(void)
{
    memset(find_shared(&(size_t){0}), 0x55, 64);
}

static void *scribble_on(void *shared)
{
    for (unsigned seed = (unsigned)number(0);;)
        for (size_t i = 0; i < 2000; i++)
            ((volatile char *)shared)[i] = (char)(number(0) % 2 ? rand_r(&seed) : 0x55);
    return NULL;
}

/* scribble_forever SEED: another thread never stops, while this one makes requests. */
static void scribble_forever(void)
{
    char *shared = find_shared(&(size_t){0}), *stack = stack_below_hole();
    volatile char *last = shared + 1999, before = *last = 1;
    pthread_create(&(pthread_t){0}, NULL, scribble_on, shared);
    while (*last == before)
        sched_yield();
    for (int i = 0; i < 20; i++) {
        churn(500, 1000);
        run_fiber(stack);
    }
}

/* Cost */

/* Every `period`th block stays in use. */
KEPT static void leaky_churn(long count, long period)
{
    for (long i = 1; i <= count; i++) {
        void *volatile own = malloc(MIB);
        if (i % period)
            free(own);
    }
}

/* scratch COUNT SIZE: prints the seconds that the loop took. */
static void scratch(void)
{
    leak(5, 4L * MIB);
    churn(2, number(1));
    double start = seconds_on(CLOCK_MONOTONIC);
    churn(number(0) - 2, number(1));
    double seconds = seconds_on(CLOCK_MONOTONIC) - start;
    leak(5, 4L * MIB);
    dprintf(STDOUT_FILENO, "%f\n", seconds);
}

static void leaky_scratch(void)
{
    leaky_churn(number(0), number(1));
}

KEPT static void *wrapper(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

KEPT static void spike(void)
{
    static void *blocks[20000];
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        blocks[i] = wrapper(4096);
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        free(blocks[i]);
}

static void spike_after_scratch(void)
{
    for (int i = 0; i < 2000000; i++)
        free(wrapper(4096));
    spike();
}

static void plain(void)
{
    leak(3, MB);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } shapes[] = {{"fibers", fibers},
                  {"fiber_below_thread", fiber_below_thread},
                  {"carved", carved},
                  {"signal_stack", signal_stack},
                  {"undumpable", undumpable},
                  {"strict", strict},
                  {"filtered", filtered},
                  {"launch", launch},
                  {"raw_clone", raw_clone},
                  {"brief_namespace", brief_namespace},
                  {"scribble", scribble},
                  {"scribble_once", scribble_once},
                  {"scribble_forever", scribble_forever},
                  {"scratch", scratch},
                  {"leaky_scratch", leaky_scratch},
                  {"spike_after_scratch", spike_after_scratch},
                  {"plain", plain}};
    arguments = argv + 2;
    for (size_t i = 0; argc > 1 && i < sizeof shapes / sizeof *shapes; i++)
        if (strcmp(argv[1], shapes[i].name) == 0)
            shapes[i].run();
    say("ok\n");
    return 0;
}
