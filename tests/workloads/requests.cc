/* Calls whose number and length are known. With -DPLUGIN, a library for its mode "plugin". */
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <dlfcn.h>
#include <mutex>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#ifdef __clang__
#define WHOLE __attribute__((noinline))
#else
#define WHOLE __attribute__((noipa))
#endif
#define KEPT extern "C" WHOLE

static volatile long sink;

#ifdef PLUGIN
KEPT void in_plugin()
{
    sink++;
}

__attribute__((constructor)) static void on_load()
{
    in_plugin();
    sink++;
}
#else
static long now_us(clockid_t clock)
{
    timespec now{};
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline __attribute__((always_inline)) void work_for(long microseconds)
{
    for (long end = now_us(CLOCK_MONOTONIC) + microseconds; now_us(CLOCK_MONOTONIC) < end;)
        for (int i = 0; i < 200; i++)
            sink++;
}

KEPT void counted()
{
    sink++;
}

static inline __attribute__((always_inline)) void always_inlined()
{
    sink += 2;
}

extern "C" void partly_inlined()
{
    sink += 3;
}

namespace shapes
{
WHOLE void area(int side)
{
    always_inlined();
    sink += side;
}

WHOLE void area(double radius)
{
    partly_inlined();
    sink += static_cast<long>(radius);
}
} // namespace shapes

#define CALLER(name)                     \
    KEPT void name(long count)           \
    {                                    \
        for (long i = 0; i < count; i++) \
            counted();                   \
    }
CALLER(from_main)
CALLER(from_thread)
CALLER(from_child)
CALLER(from_exec)

static void run_family(const char *program)
{
    from_main(100);
    shapes::area(1);
    shapes::area(1.0);
    std::thread first(from_thread, 200), second(from_thread, 300);
    first.join();
    second.join();
    if (fork() == 0) {
        from_child(400);
        execl(program, program, "executed", nullptr);
    }
    wait(nullptr);
    from_main(10);
}

KEPT void tail_called()
{
    work_for(100);
}

KEPT void throws()
{
    throw 1;
}

KEPT void leaves(int way)
{
    if (way == 1)
        return tail_called();
    if (way == 2)
        throws();
    sink++;
}

KEPT long descends(long depth)
{
    sink = depth ? descends(depth - 1) : 0;
    return sink + 1;
}

/* Its loop starts at its first instruction. */
extern "C" void counts_down(long count);
asm(".globl counts_down; .type counts_down, @function; counts_down:"
#ifdef __x86_64__
    "dec %rdi; jnz counts_down;"
#endif
    "ret; .size counts_down, . - counts_down");

static void run_exits()
{
    for (int i = 0; i < 300; i++) {
        try {
            leaves(i % 3);
            sink++;
        } catch (int) {
            sink--;
        }
        descends(4);
        counts_down(5);
    }
}

KEPT void gives_up(int microseconds)
{
    if (microseconds)
        usleep(microseconds);
    throws();
}

/* No call returns. One is slow, and the others are only followed by a wait. */
static void run_giving_up()
{
    for (int i = 0; i < 10; i++) {
        try {
            gives_up(i == 5 ? 60000 : 0);
        } catch (int) {
            usleep(5000);
        }
    }
}

static void run_forks()
{
    for (int i = 0; i < 100; i++) {
        if (fork() == 0) {
            from_child(2);
            _exit(0);
        }
        wait(nullptr);
    }
}

KEPT void usual_work()
{
    work_for(50);
}

KEPT void rare_work()
{
    for (long end = now_us(CLOCK_THREAD_CPUTIME_ID) + 2000; now_us(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (int i = 0; i < 20000; i++)
            sink++; /* rare line */
}

static std::mutex table_lock;
static volatile bool is_wanted, is_held;

static void hold_when_asked()
{
    for (;; usleep(200)) {
        if (!is_wanted)
            continue;
        std::lock_guard<std::mutex> guard(table_lock);
        is_wanted = false;
        is_held = true;
        usleep(4000);
    }
}

KEPT void handle(bool works, bool locks)
{
    usual_work();
    if (works)
        rare_work();
    if (locks)
        std::lock_guard<std::mutex> guard(table_lock); /* takes the lock */
    sink++;
}

/* One in a hundred requests is slow. */
static void run_requests(long count, bool by_lock)
{
    if (by_lock)
        std::thread(hold_when_asked).detach();
    for (long i = 0; i < count; i++) {
        bool is_slow = i % 100 == 37;
        is_held = false;
        for (is_wanted = is_slow && by_lock; is_slow && by_lock && !is_held;)
            usleep(50);
        handle(is_slow && !by_lock, by_lock);
    }
}

KEPT void steps(long count)
{
    for (long i = 0; i < count; i++)
        asm volatile("" : "+r"(i));
}

/* A fixed amount of work for each call, for timing the whole. */
static void run_steadily(long calls, long count)
{
    for (long i = 0; i < calls; i++)
        steps(count);
}

static void run_plugin(const char *path)
{
    for (int round = 0; round < 2; round++) {
        void *library = dlopen(path, RTLD_NOW);
        auto function = reinterpret_cast<void (*)()>(dlsym(library, "in_plugin"));
        for (int i = 0; i < 100; i++)
            function();
        dlclose(library);
    }
}

/* Calls as often as each line of input says, with all signals blocked. */
static int run_on_demand()
{
    sigset_t all, after;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    for (char line[32]; printf("ready\n") && !fflush(stdout) && fgets(line, sizeof line, stdin);)
        from_main(strtol(line, nullptr, 10));
    pthread_sigmask(SIG_BLOCK, nullptr, &after);
    return !sigismember(&after, SIGTRAP);
}

int main(int, char **argv)
{
    std::string mode = argv[1];
    if (mode == "family")
        run_family(argv[0]);
    else if (mode == "executed")
        from_exec(500);
    else if (mode == "forks")
        run_forks();
    else if (mode == "giving-up")
        run_giving_up();
    else if (mode == "exits")
        run_exits();
    else if (mode == "work" || mode == "lock")
        run_requests(strtol(argv[2], nullptr, 10), mode == "lock");
    else if (mode == "plugin")
        run_plugin(argv[2]);
    else if (mode == "steady")
        run_steadily(strtol(argv[2], nullptr, 10), strtol(argv[3], nullptr, 10));
    else if (mode == "hot")
        from_main(strtol(argv[2], nullptr, 10));
    else
        return run_on_demand();
}
#endif
