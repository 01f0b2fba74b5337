#include "holders.h"

#include "libsample/record/channel.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>

#define LONGEST_HOLD_NS (300 * NS_PER_US)
#define LONGEST_GATHER_NS (150 * NS_PER_US)
#define TIMER_JITTER_NS (20 * NS_PER_US)

enum { TICKS_WANTED = 64, IDLE_TICKS = 8 };

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELEASE)

static bool pin_to(int cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET((size_t)cpu, &set);
    return sched_setaffinity(0, sizeof set, &set) == 0;
}

static bool is_wanted(const struct holder *holder, int64_t tick)
{
    return holder->is_started && tick - LOAD(holder->wanted_at) <= TICKS_WANTED;
}

/* *usual follows the delay that a third of all holds stay under; it is longer at a low rate. */
static bool is_prompt(const struct ticker *ticker, int64_t tick, int64_t *usual)
{
    int64_t delay = monotonic_ns() - ticker_time(ticker, tick),
            before = *usual ? *usual : TIMER_JITTER_NS;
    *usual =
        MIN(delay > before ? before + before / 16 : before - before / 8, LONGEST_GATHER_NS / 2);
    return delay < 2 * before + TIMER_JITTER_NS;
}

static void *hold(void *context)
{
    struct holder *holder = context;
    struct holders *all = holder->all;
    pthread_setname_np(pthread_self(), "holder");
    if (!pin_to(holder->cpu))
        return NULL;
    wake_promptly();
    int64_t usual_delay = 0;
    while (!LOAD(all->is_stopping)) {
        int64_t tick = ticker_count(&all->ticker, monotonic_ns());
        bool wanted = tick - LOAD(holder->wanted_at) <= TICKS_WANTED;
        tick += wanted ? 1 : IDLE_TICKS;
        int64_t due = ticker_time(&all->ticker, tick);
        struct timespec deadline = timespec_of(due);
        syscall(SYS_futex, &all->is_stopping, FUTEX_WAIT_BITSET_PRIVATE, 0, &deadline, NULL,
                FUTEX_BITSET_MATCH_ANY);
        if (!wanted || LOAD(all->is_stopping))
            continue;
        STORE(holder->is_prompt, is_prompt(&all->ticker, tick, &usual_delay));
        STORE(holder->holding, tick);
        while (LOAD(all->released) < tick &&
               monotonic_ns() < due + MIN(LONGEST_HOLD_NS, all->ticker.period / 2))
            ;
        STORE(holder->holding, 0);
    }
    return NULL;
}

sp_error *holders_start(struct holders *holders, int64_t period_ns)
{
    holders->ticker = (struct ticker){monotonic_ns(), period_ns};
    holders->cpu_count = (size_t)MIN(sysconf(_SC_NPROCESSORS_CONF), CPU_SETSIZE);
    holders->home = sched_getcpu();
    pin_to(holders->home);
    wake_promptly();
    return allocate(holders->by_cpu, holders->cpu_count);
}

void holders_gather(struct holders *holders, int64_t tick)
{
    holders->home_is_prompt = is_prompt(&holders->ticker, tick, &holders->usual_delay_ns);
    int64_t deadline =
        ticker_time(&holders->ticker, tick) + MIN(LONGEST_GATHER_NS, holders->ticker.period / 3);
    for (size_t cpu = 0; cpu < holders->cpu_count; cpu++)
        while (is_wanted(&holders->by_cpu[cpu], tick) &&
               LOAD(holders->by_cpu[cpu].holding) != tick && monotonic_ns() < deadline)
            ;
}

bool holders_hold(struct holders *holders, uint32_t cpu, int64_t tick, bool must_be_prompt)
{
    if ((int)cpu == holders->home || cpu >= holders->cpu_count)
        return (int)cpu == holders->home && (holders->home_is_prompt || !must_be_prompt);
    struct holder *holder = &holders->by_cpu[cpu];
    STORE(holder->wanted_at, tick);
    if (!holder->all) {
        holder->all = holders;
        holder->cpu = (int)cpu;
        holder->is_started = pthread_create(&holder->thread, NULL, hold, holder) == 0;
    }
    return LOAD(holder->holding) == tick && (LOAD(holder->is_prompt) || !must_be_prompt);
}

void holders_release(struct holders *holders, int64_t tick)
{
    STORE(holders->released, tick);
}

void holders_stop(struct holders *holders)
{
    STORE(holders->is_stopping, 1);
    holders_release(holders, INT64_MAX);
    syscall(SYS_futex, &holders->is_stopping, FUTEX_WAKE_PRIVATE, INT32_MAX);
    for (size_t cpu = 0; holders->by_cpu && cpu < holders->cpu_count; cpu++)
        if (holders->by_cpu[cpu].is_started)
            pthread_join(holders->by_cpu[cpu].thread, NULL);
    free(TAKE(holders->by_cpu));
}
