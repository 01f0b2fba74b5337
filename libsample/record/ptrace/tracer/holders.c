#include "holders.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>

#define LONGEST_HOLD_NS (300 * NS_PER_US)
#define LONGEST_GATHER_NS (150 * NS_PER_US)
#define TIMER_JITTER_NS (20 * NS_PER_US)

enum { TICKS_WANTED = 64 };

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
    return holder->is_started && !LOAD(holder->has_failed) &&
           tick - LOAD(holder->wanted_at) <= TICKS_WANTED;
}

/* *usual follows the delay that a third of all holds stay under; it is longer at a low rate. */
static bool is_prompt(int64_t due, int64_t *usual)
{
    int64_t delay = monotonic_ns() - due, before = *usual ? *usual : TIMER_JITTER_NS;
    *usual =
        MIN(delay > before ? before + before / 16 : before - before / 8, LONGEST_GATHER_NS / 2);
    return delay < 2 * before + TIMER_JITTER_NS;
}

static int64_t longest_hold(const struct holders *holders)
{
    return MIN(LONGEST_HOLD_NS, holders->schedule.period / 2);
}

static void *hold(void *context)
{
    struct holder *holder = context;
    struct holders *all = holder->all;
    pthread_setname_np(pthread_self(), "holder");
    if (!pin_to(holder->cpu)) {
        STORE(holder->has_failed, true);
        return NULL;
    }
    wake_promptly();
    int64_t usual_delay = 0;
    for (uint32_t call = LOAD(holder->call); !LOAD(all->is_stopping); call = LOAD(holder->call)) {
        int64_t tick = schedule_count(&all->schedule, monotonic_ns()) + 1,
                due = schedule_time(&all->schedule, tick);
        bool wanted = tick - LOAD(holder->wanted_at) <= TICKS_WANTED + 1;
        struct timespec deadline = timespec_of(due);
        syscall(SYS_futex, &holder->call, FUTEX_WAIT_BITSET_PRIVATE, call,
                wanted ? &deadline : NULL, NULL, FUTEX_BITSET_MATCH_ANY);
        if (!wanted || LOAD(holder->call) != call)
            continue;
        STORE(holder->is_prompt, is_prompt(due, &usual_delay));
        STORE(holder->holding, tick);
        while (LOAD(all->released) < tick && monotonic_ns() < due + longest_hold(all))
            ;
        STORE(holder->holding, 0);
    }
    return NULL;
}

sp_error *holders_start(struct holders *holders, int64_t period_ns)
{
    struct random random = random_from_system();
    schedule_draw(&holders->schedule, monotonic_ns(), period_ns, &random);
    holders->cpu_count = (size_t)MIN(sysconf(_SC_NPROCESSORS_CONF), CPU_SETSIZE);
    struct timespec kernel_tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &kernel_tick);
    holders->kernel_tick_ns = MAX(kernel_tick.tv_nsec, NS_PER_MS);
    holders->home = sched_getcpu();
    pin_to(holders->home);
    return allocate(holders->by_cpu, holders->cpu_count);
}

int64_t holders_lead(const struct holders *holders, int64_t tick)
{
    bool is_alone = tick - holders->home_wanted_at > TICKS_WANTED &&
                    tick - holders->away_wanted_at <= TICKS_WANTED;
    return is_alone
               ? MIN(holders->usual_delay_ns + TIMER_JITTER_NS, holders->schedule.shortest_gap / 2)
               : 0;
}

void holders_note_waking(struct holders *holders, int64_t tick)
{
    holders->home_is_prompt =
        is_prompt(schedule_time(&holders->schedule, tick) - holders_lead(holders, tick),
                  &holders->usual_delay_ns);
}

void holders_gather(struct holders *holders, int64_t tick)
{
    int64_t due = schedule_time(&holders->schedule, tick);
    while ((holders->woke_at = monotonic_ns()) < due)
        ;
    holders->woke_at_kernel_tick =
        !holders->home_is_prompt && holders->woke_at % holders->kernel_tick_ns < LONGEST_GATHER_NS;
    int64_t deadline = due + MIN(LONGEST_GATHER_NS, holders->schedule.period / 3);
    for (size_t cpu = 0; cpu < holders->cpu_count; cpu++)
        while (is_wanted(&holders->by_cpu[cpu], tick) &&
               LOAD(holders->by_cpu[cpu].holding) != tick && monotonic_ns() < deadline)
            ;
}

static void call_holder(struct holder *holder)
{
    __atomic_add_fetch(&holder->call, 1, __ATOMIC_RELEASE);
    syscall(SYS_futex, &holder->call, FUTEX_WAKE_PRIVATE, 1);
}

bool holders_hold(struct holders *holders, uint32_t cpu, int64_t tick, bool must_be_prompt)
{
    *((int)cpu == holders->home ? &holders->home_wanted_at : &holders->away_wanted_at) = tick;
    if ((int)cpu == holders->home)
        return holders->home_is_prompt || !must_be_prompt;
    if (cpu >= holders->cpu_count)
        return false;
    struct holder *holder = &holders->by_cpu[cpu];
    bool was_wanted = is_wanted(holder, tick);
    STORE(holder->wanted_at, tick);
    if (!holder->all) {
        holder->all = holders;
        holder->cpu = (int)cpu;
        holder->is_started = pthread_create(&holder->thread, NULL, hold, holder) == 0;
    } else if (!was_wanted) {
        call_holder(holder);
    }
    return LOAD(holder->holding) == tick && (LOAD(holder->is_prompt) || !must_be_prompt);
}

void holders_release(struct holders *holders, int64_t tick)
{
    STORE(holders->released, tick);
    holders->last_hold_ns = MIN(monotonic_ns() - holders->woke_at +
                                    (holders_lead(holders, tick) ? 0 : holders->usual_delay_ns),
                                longest_hold(holders));
}

void holders_stop(struct holders *holders)
{
    STORE(holders->is_stopping, true);
    holders_release(holders, INT64_MAX);
    for (size_t cpu = 0; holders->by_cpu && cpu < holders->cpu_count; cpu++)
        if (holders->by_cpu[cpu].is_started) {
            call_holder(&holders->by_cpu[cpu]);
            pthread_join(holders->by_cpu[cpu].thread, NULL);
        }
    free(TAKE(holders->by_cpu));
}
