/* The facts and warnings that a recording's profile gets. */
#include "recorder_rig.h"

#include "libsample/record/session/summary.h"

#define START_NS (5 * NS_PER_S)
#define UNIX_NS (1000000 * NS_PER_S)

static char *const COMMAND[] = {"prog", "two words", NULL};

static void add_samples(struct rig *rig, int64_t count, int64_t milliseconds, bool in_kernel)
{
    struct event event = {.kind = EVENT_SAMPLE,
                          .pid = ABSENT_ID,
                          .tid = ABSENT_ID,
                          .time = START_NS + NS_PER_S,
                          .sample = {.count = count,
                                     .weight = milliseconds * NS_PER_MS,
                                     .metric = rig->recorder->sampling.metric_id},
                          .capture = {.source = STACK_MISSING, .in_kernel = in_kernel}};
    assert_ok(trace_apply(rig->session.trace, &event));
}

/* A command that ran for a second and exited. Its CPU time is all in user space, and sampled. */
static void begin(struct rig *rig, int64_t cpu_ms)
{
    struct session *session = &rig->session;
    rig_init(rig);
    rig_add_trace(rig);
    rig->options.command = COMMAND;
    rig->options.whole_commands = true;
    session->start_ns = START_NS;
    session->start_unix_ns = UNIX_NS;
    session->run = (struct run_name){"r"};
    session->interval = (struct interval){
        .is_first = true, .end_ns = START_NS + NS_PER_S, .used = {cpu_ms * NS_PER_MS}};
    session->command =
        (struct command){.pid = ABSENT_ID, .has_exited = true, .children.peak_kib = 1 << 10};
    session->targets.machine_at_start.stolen_ns = INT64_MAX / 2; /* so that none seems stolen */
    add_samples(rig, cpu_ms, cpu_ms, false);
}

static sp_profile *profile_of(struct rig *rig, enum profile_extent extent)
{
    sp_profile *profile;
    assert_ok(session_profile(&rig->session, extent, &profile));
    return profile;
}

/* Of the run "r"; "" if there is none. */
static const char *stored(const sp_profile *profile, const char *key)
{
    SCOPED_TEXT start = {0};
    const char *value = "";
    text_printf(&start, "sp.r.%s=", key);
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++)
        if (starts_with(sp_profile_comment(profile, i), text_string(&start))) {
            cr_assert_str_empty(value, "%s is stored twice", key);
            value = sp_profile_comment(profile, i) + strlen(text_string(&start));
        }
    return value;
}

static void assert_stored(const sp_profile *profile, const char *key, const char *value)
{
    cr_assert_str_eq(stored(profile, key), value, "%s is '%s'", key, stored(profile, key));
}

/* If `words` is NULL, asserts that the final profile lacks the key. */
static void assert_final(struct rig *rig, const char *key, const char *words)
{
    SCOPED_PROFILE *profile = profile_of(rig, EXTENT_FINAL);
    const char *value = stored(profile, key);
    cr_assert(words ? strstr(value, words) != NULL : !*value, "%s is '%s', where '%s' was expected",
              key, value, words ? words : "");
}

Test(summary, a_final_profile_has_the_facts_of_its_run)
{
    SCOPED_RIG rig;
    begin(&rig, 600);
    add_samples(&rig, 99, 200, true);
    rig.session.interval.used.system_ns = 200 * NS_PER_MS;
    rig.session.command.exit_status = 3;
    assert_ok(trace_apply(rig.session.trace, &(struct event){.kind = EVENT_LOST, .lost.count = 4}));
    assert_ok(trace_apply(rig.session.trace, &(struct event){.kind = EVENT_THROTTLE}));
    assert_ok(recorder_alert(rig.recorder, "once", "harmed"));
    for (int i = 0; i < 2; i++)
        assert_ok(recorder_alert(rig.recorder, "twice", "harmed"));
    SCOPED_PROFILE *profile = profile_of(&rig, EXTENT_FINAL);
    static const char *const facts[][2] = {
        {"command", "prog 'two words'"},
        {"engine", "perf"},
        {"rate.asked", "1000"},
        {"rate.delivered", "874"}, /* 699 in 0.8 s */
        {"elapsed", "1000000000"},
        {"user", "600000000"},
        {"system", "200000000"},
        {"lost", "4"},
        {"throttled", "1"},
        {"status", "3"},
        {"max_rss", "1048576"},
        {"warning.once", "harmed"},
        {"warning.twice", "harmed (the first of 2 such cases)"},
        {"heap.rate", ""},
        {"warning.partial", ""},
        {"warning.debuginfod", ""},
    };
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        assert_stored(profile, facts[i][0], facts[i][1]);
    sp_header header = sp_profile_header(profile);
    cr_assert(header.time_ns == UNIX_NS && header.duration_ns == NS_PER_S);
    cr_assert(header.period == NS_PER_MS && equal(header.period_type, "cpu"));
    cr_assert(equal(header.period_unit, "nanoseconds") && equal(header.default_metric, "cpu"));
    session_set(&rig.session, SESSION_SKIPS_DOWNLOADS);
    assert_final(&rig, "warning.debuginfod", "skipped");
}

Test(summary, attached_processes_replace_the_command_and_have_no_peak_rss)
{
    SCOPED_RIG rig;
    begin(&rig, 1000);
    const char *const names[] = {"process 1", "processes 1, 2", "processes 1, 2, 3"};
    for (uint32_t i = 0; i < COUNT_OF(names); i++) {
        assert_ok(vec_push(&rig.options.pids, i + 1));
        SCOPED_PROFILE *profile = profile_of(&rig, EXTENT_FINAL);
        assert_stored(profile, "command", names[i]);
        assert_stored(profile, "max_rss", "");
    }
    rig.session.command = NO_COMMAND;
    rig.session.stop.timed_out = true;
    assert_final(&rig, "stopped", NULL);
    assert_final(&rig, "status", NULL);
    rig.options.pids.count = 0;
    rig.options.whole_machine = true;
    assert_final(&rig, "command", "the whole machine");
}

Test(summary, a_command_that_outlives_the_duration_is_stopped_without_a_status)
{
    SCOPED_RIG rig;
    begin(&rig, 1000);
    rig.session.command.has_exited = false;
    rig.session.stop.timed_out = rig.session.stop.interrupted = true;
    assert_final(&rig, "stopped.by", "duration");
    assert_final(&rig, "status", NULL);
}

Test(summary, a_later_interval_has_its_own_start_and_no_whole_run_facts)
{
    SCOPED_RIG rig;
    begin(&rig, 100);
    rig.options.delay_ns = 1;
    assert_final(&rig, "warning.delay", "ended before");
    rig.session.interval.is_first = false;
    rig.session.interval.start_ns = START_NS + 900 * NS_PER_MS;
    assert_final(&rig, "warning.delay", NULL);
    assert_final(&rig, "max_rss", NULL);
    SCOPED_PROFILE *profile = profile_of(&rig, EXTENT_INTERVAL);
    sp_header header = sp_profile_header(profile);
    cr_assert(header.time_ns == UNIX_NS + 900 * NS_PER_MS && header.duration_ns == 100 * NS_PER_MS);
    assert_stored(profile, "user", "100000000");
    assert_stored(profile, "status", "");
    assert_stored(profile, "warning.partial", "");
}

static int64_t total_of(const sp_profile *profile, const char *metric)
{
    size_t column;
    int64_t total;
    assert_ok(sp_profile_find_metric(profile, metric, &column));
    assert_ok(sp_profile_total(profile, column, &total));
    return total;
}

Test(summary, incremental_checkpoints_add_up_to_the_samples_and_time_so_far)
{
    SCOPED_RIG rig;
    begin(&rig, 100);
    rig.session.start_ns = monotonic_ns() - NS_PER_S;
    int64_t duration = 0;
    for (int64_t i = 1; i <= 3; i++) {
        SCOPED_PROFILE *part = profile_of(&rig, i == 1 ? EXTENT_SO_FAR : EXTENT_CHANGES);
        duration += sp_profile_header(part).duration_ns;
        cr_assert_eq(duration, strtoll(stored(part, "elapsed"), NULL, 10));
        cr_assert_eq(total_of(part, "samples"), 100 * i);
        cr_assert(strstr(stored(part, "warning.partial"), "checkpoint") && !*stored(part, "user"));
        add_samples(&rig, 100 * (i + 1), 100, false);
    }
    SCOPED_PROFILE *whole = profile_of(&rig, EXTENT_SO_FAR);
    cr_assert_eq(total_of(whole, "samples"), 1000);
    cr_assert_eq(sp_profile_header(whole).duration_ns, strtoll(stored(whole, "elapsed"), NULL, 10));
}

Test(summary, time_that_the_kernel_did_not_count_is_split_as_its_samples_are)
{
    const int64_t cases[][4] = {/* user and system: by the kernel, and then in the profile */
                                {100, 100, 600, 400},
                                {700, 100, 700, 300},
                                {100, 800, 200, 800},
                                {900, 300, 900, 300}};
    SCOPED_RIG rig;
    begin(&rig, 600);
    add_samples(&rig, 400, 400, true);
    sp_profile_free(profile_of(&rig, EXTENT_FINAL));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        rig.session.interval.used =
            (struct usage){cases[i][0] * NS_PER_MS, cases[i][1] * NS_PER_MS};
        struct usage used = session_used(&rig.session);
        cr_assert(used.user_ns == cases[i][2] * NS_PER_MS &&
                      used.system_ns == cases[i][3] * NS_PER_MS,
                  "case %zu", i);
    }
}

Test(summary, an_event_total_is_not_cpu_time)
{
    SCOPED_RIG rig;
    begin(&rig, 600);
    rig.options.event = "cycles";
    rig.recorder->sampling.period_ns = 0;
    rig.session.interval.used = (struct usage){100 * NS_PER_MS, 100 * NS_PER_MS};
    rig.session.targets.machine_at_start.stolen_ns = -NS_PER_S;
    SCOPED_PROFILE *profile = profile_of(&rig, EXTENT_FINAL);
    assert_stored(profile, "user", "100000000");
    assert_stored(profile, "rate.delivered", "3000");
    assert_stored(profile, "warning.stolen", "");
}

Test(summary, warns_of_an_unreachable_or_costly_rate)
{
    SCOPED_RIG rig;
    begin(&rig, 1000);
    rig.options.rate = 1050;
    assert_final(&rig, "warning.rate", NULL);
    rig.options.rate = 1200;
    assert_final(&rig, "warning.rate", "reached 1000 of the 1200 samples requested");
    rig.options.rate = 10000;
    assert_final(&rig, "warning.overhead", NULL);
    rig.options.rate = 10001;
    assert_final(&rig, "warning.overhead", "at 10001 Hz");
}

Test(summary, off_cpu_time_is_attributed_to_waiting_or_to_a_busy_machine)
{
    const struct {
        int64_t elapsed_ms, cpu_ms;
        double runnable_share;
        bool stops_threads;
        const char *waiting, *preempted;
    } cases[] = {
        {1000, 500, 0.5, false, NULL, NULL},
        {1000, 450, 0.45, false, "for 55% of the run", NULL},
        {200, 20, 0.1, false, NULL, NULL},
        {250, 25, 0.1, false, "for 90% of the run", NULL},
        {1000, 200, 0.55, false, "for 80% of the run", NULL},
        {1000, 200, 0.65, false, NULL, "for 80% of the run, mostly preempted"},
        {1000, 200, 0.65, true, NULL, "preempted or stopped by ptrace"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_RIG rig;
        begin(&rig, cases[i].cpu_ms);
        rig.session.interval.end_ns = START_NS + cases[i].elapsed_ms * NS_PER_MS;
        rig.session.runnable_share = cases[i].runnable_share;
        rig.recorder->sampling.stops_threads = cases[i].stops_threads;
        assert_final(&rig, "warning.waiting", cases[i].waiting);
        assert_final(&rig, "warning.preempted", cases[i].preempted);
    }
}

Test(summary, no_waiting_warning_with_wall_the_whole_machine_or_busy_descendants)
{
    SCOPED_RIG rig;
    begin(&rig, 100);
    rig.options.wall = true;
    assert_final(&rig, "warning.waiting", NULL);
    rig.options.wall = false;
    rig.options.whole_machine = true;
    assert_final(&rig, "warning.waiting", NULL);
    assert_final(&rig, "max_rss", NULL);
    rig.options.whole_machine = false;
    assert_ok(recorder_note(rig.recorder, "other", "note"));
    assert_final(&rig, "warning.waiting", "90%");
    assert_ok(recorder_note(rig.recorder, "descendants", "busy"));
    assert_final(&rig, "warning.waiting", NULL);
}

Test(summary, warns_of_steal_time_above_a_tenth_of_the_total_and_twenty_periods)
{
    SCOPED_RIG rig;
    begin(&rig, 1000);
    rig.session.interval.used.user_ns = 850 * NS_PER_MS;
    assert_final(&rig, "warning.stolen", NULL);
    rig.session.targets.machine_at_start.stolen_ns = -NS_PER_S;
    assert_final(&rig, "warning.stolen", "up to 15% of the CPU time");
    rig.recorder->sampling.period_ns = 8 * NS_PER_MS;
    assert_final(&rig, "warning.stolen", NULL);
    rig.recorder->sampling.period_ns = NS_PER_MS;
    rig.session.interval.used.user_ns = 910 * NS_PER_MS;
    assert_final(&rig, "warning.stolen", NULL);
}

Test(summary, warns_of_a_heap_that_is_empty_or_a_small_part_of_rss)
{
    SCOPED_RIG rig;
    begin(&rig, 100);
    rig.options.heap = true;
    assert_ok(trace_enable_heap(rig.session.trace, "none"));
    assert_final(&rig, "heap.rate", "131072");
    assert_final(&rig, "warning.heap-empty", "no allocation");
    assert_final(&rig, "warning.heap-intervals", NULL);
    assert_final(&rig, "warning.waiting", NULL);
    struct event event = {.kind = EVENT_HEAP_START,
                          .pid = ABSENT_ID,
                          .tid = ABSENT_ID,
                          .time = START_NS + NS_PER_S,
                          .block = {.address = 4096, .bytes = 10 << 20, .rate = 1}};
    assert_ok(trace_apply(rig.session.trace, &event));
    event.kind = EVENT_ALLOCATION;
    assert_ok(trace_apply(rig.session.trace, &event));
    rig.session.command.children.peak_kib = 43 << 10; /* under twice the heap and 24 MiB */
    assert_final(&rig, "warning.heap-elsewhere", NULL);
    rig.session.command.children.peak_kib = 45 << 10;
    assert_final(&rig, "warning.heap-elsewhere", "only 10.0 of 45.0 MiB peak RSS");
    rig.session.interval.is_first = false;
    rig.options.every_ns = NS_PER_S;
    assert_final(&rig, "warning.heap-elsewhere", NULL);
    assert_final(&rig, "warning.heap-intervals", "counts once for each");
    rig.session.interval.is_first = true;
    assert_ok(recorder_note(rig.recorder, "heap-unseen", "some"));
    assert_final(&rig, "warning.heap-elsewhere", NULL);
}
