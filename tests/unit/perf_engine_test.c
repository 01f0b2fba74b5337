/* The perf engine's events, periods and estimates. Its counters are opened, but never enabled. */
#include "recorder_rig.h"

#include "libsample/record/os/procfs.h"
#include "libsample/record/perf/events.h"
#include "libsample/record/perf/periods.h"
#include "libsample/record/perf/source.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The numbers are those of perf_event_open(2). */
Test(perf_events, each_name_maps_to_its_kernel_event)
{
    enum { HARDWARE, SOFTWARE };
    static const struct event_type expected[] = {
        {"cycles", HARDWARE, 0},
        {"instructions", HARDWARE, 1},
        {"cache-references", HARDWARE, 2},
        {"cache-misses", HARDWARE, 3},
        {"branches", HARDWARE, 4},
        {"branch-misses", HARDWARE, 5},
        {"page-faults", SOFTWARE, 2, true, true},
        {"context-switches", SOFTWARE, 3},
        {"minor-faults", SOFTWARE, 5, true, false},
        {"major-faults", SOFTWARE, 6, false, true},
    };
    static const char *const cpu_names[] = {"cpu", "cpu-clock", "task-clock"};
    const struct event_type *found;
    for (const struct event_type *type = expected; type < expected + COUNT_OF(expected); type++) {
        assert_ok(event_type_named(type->name, &found));
        cr_assert(found->type == type->type && found->config == type->config &&
                      found->counts_minor_faults == type->counts_minor_faults &&
                      found->counts_major_faults == type->counts_major_faults,
                  "%s", type->name);
    }
    for (size_t i = 0; i < COUNT_OF(cpu_names); i++) {
        assert_ok(event_type_named(cpu_names[i], &found));
        cr_assert_null(found);
    }
    assert_fails(event_type_named("cache", &found),
                 "the events are cpu, page-faults, minor-faults");
}

Test(perf_events, open_failures_are_explained_and_only_some_allow_fallback)
{
    const struct {
        int cause;
        bool is_event;
        uint32_t rate;
        bool is_denied;
        const char *words;
    } cases[] = {
        {ENOENT, true, 1, false, "cannot sample the event 'cycles'"},
        {EOPNOTSUPP, true, 1, false, "cannot sample the event"},
        {ENODEV, true, 1, false, "cannot sample the event"},
        {EINVAL, true, INT32_MAX, false, "perf_event_max_sample_rate"},
        {EINVAL, true, 1, true, "failed: Invalid argument"},
        {EINVAL, false, INT32_MAX, true, "failed: Invalid argument"},
        {ENOENT, false, 1, true, "failed: No such file"},
        {ENOMEM, false, 1, false, "failed: Cannot allocate memory"},
        {EMFILE, false, 1, true, "ulimit -n"},
        {EPERM, false, 1, true, "in a container"},
        {ENOSYS, false, 1, true, "in a container"},
        {EACCES, false, 1, true, "is denied"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct record_options options = {.event = "cycles", .rate = cases[i].rate};
        struct perf_event_attr attributes = {.freq = cases[i].is_event};
        bool denied = false;
        errno = cases[i].cause;
        assert_fails(explain_open_failure(&options, &attributes, 0, &denied), cases[i].words);
        cr_assert_eq(denied, cases[i].is_denied, "case %zu", i);
    }
}

static void need_perf_events(void)
{
    struct perf_event_attr attributes = dummy_event();
    SCOPED_FD fd = event_open(&attributes, 0, NO_ID, false);
    if (fd < 0)
        cr_skip_test("perf events are denied");
}

Test(ring, sizes_are_powers_of_two_that_fit_the_limit_on_locked_memory)
{
    enum { CPUS = 8, LARGEST = 4 << 20 };
    struct __user_cap_data_struct none[2] = {0};
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct rlimit limit;
    if (kernel_setting("kernel/perf_event_paranoid", 2) < 0)
        cr_skip_test("locked memory has no limit for perf events");
    cr_assert(syscall(SYS_capset, &header, none) == 0 && getrlimit(RLIMIT_MEMLOCK, &limit) == 0);
    size_t page = (size_t)sysconf(_SC_PAGESIZE),
           shared = (size_t)kernel_setting("kernel/perf_event_mlock_kb", 516) << 10;
    for (limit.rlim_cur = MIN(limit.rlim_max, 64u << 20); limit.rlim_cur > 1; limit.rlim_cur /= 2) {
        cr_assert(setrlimit(RLIMIT_MEMLOCK, &limit) == 0);
        struct ring_sizes sizes = ring_sizes_for(CPUS, LARGEST, true, false);
        size_t room = shared / 3 * 2 + limit.rlim_cur / CPUS;
        cr_assert_leq(sizes.samples + sizes.switches + sizes.tasks + 3 * page, room);
        cr_assert(sizes.samples == LARGEST || sizes.samples > room / 4);
        cr_assert(__builtin_popcountl(sizes.samples) == 1 && __builtin_popcountl(sizes.tasks) == 1);
        cr_assert(sizes.switches >= MIN_RING &&
                  !ring_sizes_for(CPUS, LARGEST, false, false).switches);
    }
}

struct engine {
    struct rig rig;
    struct source source;
};

static void engine_free(struct engine *engine)
{
    perf_source.free(&engine->source);
    free(engine->source.state);
    rig_free(&engine->rig);
}

static void add_threads(struct engine *engine, uint32_t count)
{
    for (uint32_t i = 1; i <= count; i++) {
        struct event birth = {.kind = EVENT_FORK, .pid = ABSENT_ID, .tid = ABSENT_ID + i};
        assert_ok(perf_source.observe(&engine->source, &birth));
    }
}

static int64_t count_short_lived(struct engine *engine)
{
    assert_ok(perf_source.count(&engine->source));
    cr_assert_eq(rig_take_posted(&engine->rig), 2);
    struct event **missed = engine->rig.posted.items;
    cr_assert(missed[0]->unsampled.cause == UNSAMPLED_LOST && missed[0]->unsampled.amount == 0);
    cr_assert_eq(missed[1]->unsampled.cause, UNSAMPLED_SHORT_LIVED);
    return missed[1]->unsampled.amount;
}

Test(perf_source, each_thread_may_miss_two_periods_and_a_burst_of_threads_warns)
{
    need_perf_events();
    SCOPED(engine_free) struct engine engine;
    rig_init(&engine.rig);
    engine.rig.options.rate = 200;
    engine.source =
        (struct source){&perf_source, engine.rig.recorder, calloc(1, perf_source.state_size)};
    assert_ok(perf_source.prepare(&engine.source, &(bool){false}));
    int64_t period = engine.rig.recorder->sampling.period_ns, each = 2 * period + 500 * NS_PER_US;
    cr_assert(period >= 4800 * NS_PER_US && period <= 5200 * NS_PER_US);
    add_threads(&engine, 3);
    cr_assert_eq(count_short_lived(&engine), 4 * each);
    add_threads(&engine, 2);
    cr_assert_eq(count_short_lived(&engine), 2 * each);
    assert_ok(perf_source.stop(&engine.source));
    cr_assert_str_empty(rig_note(&engine.rig, "in-step"));
    add_threads(&engine, 100);
    assert_ok(perf_source.stop(&engine.source));
    cr_assert(strstr(rig_note(&engine.rig, "in-step"), "too close together"));
}

/* The clock of an attached process, or else the one that a command would inherit. */
struct clocked {
    struct rig rig;
    struct stream clock;
    struct periods periods;
};

#define SCOPED_CLOCKED SCOPED(clocked_free) struct clocked

static void clocked_init(struct clocked *clocked, uint32_t pid)
{
    bool denied;
    rig_init(&clocked->rig);
    if (pid)
        assert_ok(vec_push(&clocked->rig.options.pids, pid));
    clocked->periods = (struct periods){0};
    clocked->clock =
        (struct stream){.recorder = clocked->rig.recorder, .attributes = dummy_event()};
    clocked->clock.attributes.config = PERF_COUNT_SW_CPU_CLOCK;
    clocked->clock.attributes.sample_period = NS_PER_MS;
    assert_ok(stream_map(&clocked->clock, MIN_RING, MIN_RING, &denied));
    assert_ok(stream_open(&clocked->clock, &(id_vec){&pid, 1, 1}, &denied));
    assert_ok(periods_start(&clocked->periods, &clocked->clock));
}

static void clocked_free(struct clocked *clocked)
{
    periods_free(&clocked->periods);
    stream_free(&clocked->clock);
    rig_free(&clocked->rig);
}

/* About `count` tasks with consecutive ids; they are threads of `pid`, or processes if that is 0.
 */
static void observe(struct periods *periods, struct event event, uint32_t pid, uint32_t count)
{
    for (uint32_t i = 1; i <= count; i++) {
        event.tid = ABSENT_ID + i;
        event.pid = pid ? pid : event.tid;
        assert_ok(periods_observe(periods, &event));
    }
}

static bool is_varied(struct periods *periods, int64_t now)
{
    assert_ok(periods_draw(periods, now));
    return periods->ancestors.items[0].is_varied;
}

static const struct event BIRTH = {.kind = EVENT_FORK}, SAMPLE = {.kind = EVENT_SAMPLE},
                          EXEC = {.kind = EVENT_NAME, .name.is_exec = true};

Test(periods, vary_after_8_threads_16_sampled_forks_or_32_sampled_execs_until_they_decay)
{
    const struct {
        uint32_t pid, count;
        bool executes, is_sampled, varies;
    } cases[] = {{ABSENT_ID, 7, false, false, false},
                 {ABSENT_ID, 8, false, false, true},
                 {0, 100, false, false, false},
                 {0, 15, false, true, false},
                 {0, 16, false, true, true},
                 {0, 31, true, true, false},
                 {0, 32, true, true, true}};
    need_perf_events();
    SCOPED_CLOCKED clocked;
    clocked_init(&clocked, 0);
    struct periods *periods = &clocked.periods;
    int64_t now = 0;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        periods->similarity = periods->recent_samples = 0;
        observe(periods, BIRTH, cases[i].pid, cases[i].count);
        observe(periods, EXEC, cases[i].pid, cases[i].executes ? cases[i].count : 0);
        for (int twice = 0; twice < 2 && cases[i].is_sampled; twice++)
            observe(periods, SAMPLE, cases[i].pid, cases[i].count);
        observe(periods, (struct event){.kind = EVENT_EXIT}, cases[i].pid, cases[i].count);
        cr_assert_eq(is_varied(periods, now), cases[i].varies, "case %zu", i);
        cr_assert_not(is_varied(periods, now += 2 * NS_PER_S), "case %zu", i);
    }
    observe(periods, BIRTH, ABSENT_ID, 8);
    observe(periods, SAMPLE, ABSENT_ID, 3000);
    cr_assert_not(is_varied(periods, now), "a few births among many samples");
}

Test(periods, an_attached_thread_uses_only_private_counters_once_periods_vary)
{
    need_perf_events();
    SCOPED_CLOCKED clocked;
    uint32_t pid = start_idler();
    clocked_init(&clocked, pid);
    struct periods *periods = &clocked.periods;
    size_t inherited = clocked.clock.counters.count;
    struct event birth = {.kind = EVENT_FORK, .pid = pid, .tid = ABSENT_ID, .fork.parent_tid = pid};
    assert_ok(periods_observe(periods, &birth));
    birth.fork.parent_tid = ABSENT_ID;
    observe(periods, birth, pid, 7);
    uint64_t before = (uint64_t)monotonic_ns() - 1;
    cr_assert(is_varied(periods, 0) && clocked.clock.counters.count == 2 * inherited);
    observe(periods, birth, pid, 1);
    double phase = periods->phase;
    cr_assert(is_varied(periods, 0) && clocked.clock.counters.count == 2 * inherited);
    cr_assert_neq(periods->phase, phase, "a grandchild's birth draws anew");
    cr_assert_eq(periods->jitter.clocks.count, 2 * inherited);
    for (size_t i = 0; i < 2 * inherited; i++) {
        struct event sample = {.tid = pid, .time = (uint64_t)monotonic_ns()};
        ioctl(clocked.clock.counters.items[i].fd, PERF_EVENT_IOC_ID, &sample.sample.counter);
        cr_assert_eq(periods_accept(periods, &sample), i >= inherited);
        cr_assert(periods_accept(periods, &(struct event){.tid = pid, .time = before}));
        sample.tid = ABSENT_ID;
        cr_assert(periods_accept(periods, &sample));
    }
}

Test(periods, a_shared_period_matters_only_with_many_threads_and_few_samples)
{
    struct periods periods = {0};
    observe(&periods, BIRTH, 0, 1000);
    observe(&periods, BIRTH, ABSENT_ID, 69); /* 69 squared / 12 is just under 400 */
    cr_assert_not(periods_needed_varying(&periods));
    observe(&periods, BIRTH, ABSENT_ID, 1);
    cr_assert(periods_needed_varying(&periods));
    observe(&periods, SAMPLE, ABSENT_ID, 3);
    cr_assert_not(periods_needed_varying(&periods));
}

static int64_t weigh(struct jitter *jitter, uint64_t counter, int64_t time)
{
    struct event sample = {.time = (uint64_t)time,
                           .sample = {.weight = NS_PER_MS, .counter = counter}};
    jitter_weigh(jitter, &sample);
    return sample.sample.weight;
}

Test(jitter, a_sample_weighs_its_period_plus_half_the_previous_one_after_a_change)
{
    need_perf_events();
    SCOPED_CLOCKED clocked;
    clocked_init(&clocked, start_idler());
    struct jitter *jitter = &clocked.periods.jitter;
    struct jittered_clock *clock = jitter->clocks.items;
    uint64_t id;
    cr_assert(ioctl(clock->fd, PERF_EVENT_IOC_ID, &id) == 0);
    int64_t former = NS_PER_MS, now = monotonic_ns();
    for (int i = 0; i < 15; i++)
        cr_assert_eq(weigh(jitter, id, now), NS_PER_MS);
    jitter_act(jitter, jitter_deadline(jitter));
    cr_assert_eq(clock->period, 0, "it changes only after 16 samples");
    weigh(jitter, id, now);
    jitter_act(jitter, jitter_deadline(jitter) - 1);
    cr_assert_eq(clock->period, 0, "and only at its turn");
    for (int turn = 0; turn < 3; turn++) {
        int64_t due = jitter_deadline(jitter);
        jitter_act(jitter, due);
        int64_t period = clock->period, changed = (int64_t)clock->changed_at;
        cr_assert(period >= 800 * NS_PER_US && period <= 1200 * NS_PER_US && changed >= now);
        cr_assert(jitter_deadline(jitter) > due + 19 * NS_PER_MS && !jitter->due.count);
        cr_assert_eq(weigh(jitter, id, changed + period / 4), former);
        cr_assert_eq(weigh(jitter, id, changed + period), period + former / 2);
        for (int i = 2; i <= 40; i++)
            cr_assert_eq(weigh(jitter, id, changed + i * period), period);
        cr_assert(jitter->due.count == 1 && weigh(jitter, id - 1, changed + period) == NS_PER_MS);
        former = period;
    }
}
