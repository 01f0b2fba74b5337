#include "preemptors.h"

#include "libsample/record/os/procfs.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>

#define MAX_HOLD_NS (300 * NS_PER_US)    /* bounds the program's delay if the tracer is late */
#define MAX_AWAIT_NS (150 * NS_PER_US)   /* bounds it if a preemptor is late */
#define TIMER_JITTER_NS (20 * NS_PER_US) /* the margin around the typical timer latency */
enum { KEEPALIVE_TICKS = 64 };           /* a CPU is held this long after a tracee last ran on it */

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELEASE)

static bool is_wanted(const struct preemptor *preemptor, int64_t tick)
{
    return preemptor->is_started && !LOAD(preemptor->has_failed) &&
           tick - LOAD(preemptor->wanted_at) <= KEEPALIVE_TICKS;
}

/* *typical tracks about the 33rd percentile of timer latency, which is higher at low rates. */
static bool is_prompt(int64_t due, int64_t *typical)
{
    int64_t delay = monotonic_ns() - due, before = *typical ? *typical : TIMER_JITTER_NS;
    *typical = MIN(delay > before ? before + before / 16 : before - before / 8, MAX_AWAIT_NS / 2);
    return delay < 2 * before + TIMER_JITTER_NS;
}

static int64_t max_hold(const struct preemptors *preemptors)
{
    return MIN(MAX_HOLD_NS, preemptors->schedule->period / 2);
}

static int64_t stamp(const struct preemptors *preemptors, int scheduling_fd, int64_t tick)
{
    struct scheduling own;
    int64_t delay = monotonic_ns() - schedule_time(preemptors->schedule, tick);
    return tick <= LOAD(preemptors->stamps_until) && scheduling_read(scheduling_fd, &own)
               ? own.ran_at - delay
               : 0;
}

static void *hold(void *context)
{
    struct preemptor *preemptor = context;
    struct preemptors *all = preemptor->all;
    pthread_setname_np(pthread_self(), "preemptor");
    if (!pin_to_cpu(preemptor->cpu)) {
        STORE(preemptor->has_failed, true);
        return NULL;
    }
    wake_promptly();
    SCOPED_FD scheduling_fd = task_open((uint32_t)getpid(), (uint32_t)gettid(), "sched");
    int64_t latency = 0;
    for (uint32_t wakeups = LOAD(preemptor->wakeups); !LOAD(all->is_stopping);
         wakeups = LOAD(preemptor->wakeups)) {
        int64_t tick = schedule_count(all->schedule, monotonic_ns()) + 1,
                due = schedule_time(all->schedule, tick);
        bool wanted = tick - LOAD(preemptor->wanted_at) <= KEEPALIVE_TICKS + 1;
        struct timespec deadline = timespec_of(due);
        syscall(SYS_futex, &preemptor->wakeups, FUTEX_WAIT_BITSET_PRIVATE, wakeups,
                wanted ? &deadline : NULL, NULL, FUTEX_BITSET_MATCH_ANY);
        if (!wanted || LOAD(preemptor->wakeups) != wakeups)
            continue;
        STORE(preemptor->is_prompt, is_prompt(due, &latency));
        STORE(preemptor->tick_on_cpu, stamp(all, scheduling_fd, tick));
        STORE(preemptor->holding, tick);
        while (LOAD(all->released) < tick && monotonic_ns() < due + max_hold(all))
            ;
        STORE(preemptor->holding, 0);
    }
    return NULL;
}

sp_error *preemptors_start(struct preemptors *preemptors, const struct schedule *schedule,
                           bool samples)
{
    preemptors->schedule = schedule;
    preemptors->cpu_count = (size_t)MIN(sysconf(_SC_NPROCESSORS_CONF), CPU_SETSIZE);
    struct timespec kernel_tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &kernel_tick);
    preemptors->kernel_tick_ns = MAX(kernel_tick.tv_nsec, NS_PER_MS);
    preemptors->home = sched_getcpu();
    preemptors->home_scheduling_fd = task_open((uint32_t)getpid(), (uint32_t)gettid(), "sched");
    if (samples)
        pin_to_cpu(preemptors->home);
    return allocate(preemptors->by_cpu, preemptors->cpu_count);
}

int64_t preemptors_lead(const struct preemptors *preemptors, int64_t tick)
{
    bool is_alone = tick - preemptors->home_wanted_at > KEEPALIVE_TICKS &&
                    tick - preemptors->away_wanted_at <= KEEPALIVE_TICKS;
    return is_alone
               ? MIN(preemptors->latency_ns + TIMER_JITTER_NS, preemptors->schedule->min_gap / 2)
               : 0;
}

void preemptors_note_wakeup(struct preemptors *preemptors, int64_t tick)
{
    preemptors->home_is_prompt =
        is_prompt(schedule_time(preemptors->schedule, tick) - preemptors_lead(preemptors, tick),
                  &preemptors->latency_ns);
    preemptors->tick_at_home = preemptors_lead(preemptors, tick)
                                   ? 0
                                   : stamp(preemptors, preemptors->home_scheduling_fd, tick);
}

void preemptors_await(struct preemptors *preemptors, int64_t tick)
{
    int64_t due = schedule_time(preemptors->schedule, tick);
    while ((preemptors->woke_at = monotonic_ns()) < due)
        ;
    preemptors->woke_at_kernel_tick =
        !preemptors->home_is_prompt &&
        preemptors->woke_at % preemptors->kernel_tick_ns < MAX_AWAIT_NS;
    int64_t deadline = due + MIN(MAX_AWAIT_NS, preemptors->schedule->period / 3);
    for (size_t cpu = 0; cpu < preemptors->cpu_count; cpu++)
        while (is_wanted(&preemptors->by_cpu[cpu], tick) &&
               LOAD(preemptors->by_cpu[cpu].holding) != tick && monotonic_ns() < deadline)
            ;
}

static void wake_preemptor(struct preemptor *preemptor)
{
    __atomic_add_fetch(&preemptor->wakeups, 1, __ATOMIC_RELEASE);
    syscall(SYS_futex, &preemptor->wakeups, FUTEX_WAKE_PRIVATE, 1);
}

bool preemptors_hold(struct preemptors *preemptors, uint32_t cpu, int64_t tick, bool must_be_prompt)
{
    *((int)cpu == preemptors->home ? &preemptors->home_wanted_at : &preemptors->away_wanted_at) =
        tick;
    if ((int)cpu == preemptors->home)
        return preemptors->home_is_prompt || !must_be_prompt;
    if (cpu >= preemptors->cpu_count)
        return false;
    struct preemptor *preemptor = &preemptors->by_cpu[cpu];
    bool was_wanted = is_wanted(preemptor, tick);
    STORE(preemptor->wanted_at, tick);
    if (!preemptor->all) {
        preemptor->all = preemptors;
        preemptor->cpu = (int)cpu;
        preemptor->is_started = pthread_create(&preemptor->thread, NULL, hold, preemptor) == 0;
    } else if (!was_wanted) {
        wake_preemptor(preemptor);
    }
    return LOAD(preemptor->holding) == tick && (LOAD(preemptor->is_prompt) || !must_be_prompt);
}

int64_t preemptors_tick_on_cpu(struct preemptors *preemptors, uint32_t cpu, int64_t tick)
{
    STORE(preemptors->stamps_until, tick + KEEPALIVE_TICKS);
    if ((int)cpu == preemptors->home) {
        preemptors->home_wanted_at = tick;
        return preemptors->tick_at_home;
    }
    return cpu < preemptors->cpu_count && LOAD(preemptors->by_cpu[cpu].holding) == tick
               ? LOAD(preemptors->by_cpu[cpu].tick_on_cpu)
               : 0;
}

void preemptors_release(struct preemptors *preemptors, int64_t tick)
{
    STORE(preemptors->released, tick);
    preemptors->last_hold_ns =
        MIN(monotonic_ns() - preemptors->woke_at +
                (preemptors_lead(preemptors, tick) ? 0 : preemptors->latency_ns),
            max_hold(preemptors));
}

void preemptors_stop(struct preemptors *preemptors)
{
    STORE(preemptors->is_stopping, true);
    preemptors_release(preemptors, INT64_MAX);
    for (size_t cpu = 0; preemptors->by_cpu && cpu < preemptors->cpu_count; cpu++)
        if (preemptors->by_cpu[cpu].is_started) {
            wake_preemptor(&preemptors->by_cpu[cpu]);
            pthread_join(preemptors->by_cpu[cpu].thread, NULL);
        }
    free(TAKE(preemptors->by_cpu));
}
