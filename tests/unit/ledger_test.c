/* The ledger, driven through `trace` by simulated threads whose every nanosecond is known. */
#include "support.h"

#include "libsample/profile/conventions.h"
#include "libsample/trace/event_queue.h"
#include "libsample/trace/trace.h"

#include <math.h>

#define PERIOD (997 * NS_PER_US)
#define START NS_PER_S

enum { PID = 100, CODE = 0x10000, SEEDS = 20 };
/* Each is one address of a program that has no file. */
enum place { WORK_A, WORK_B, LONG_WAIT, SHORT_WAIT, UNSAMPLED, KERNEL, PLACES };

struct simulation {
    struct random random;
    struct search_paths paths;
    struct trace *trace;
    struct event_queue queue;
    uint32_t cpu, wall;
    int64_t end;
    int64_t true_cpu[PLACES], true_wall[PLACES], lives;
    int64_t drop_from, drop_until; /* switches and samples in between are lost */
    int64_t dropped_samples;
};

struct sums {
    int64_t by_place[PLACES], by_cause[UNSEEN_CAUSE_COUNT], total;
};

static void post(struct simulation *simulation, uint32_t tid, int64_t time, struct event event)
{
    bool is_lost = time >= simulation->drop_from && time < simulation->drop_until &&
                   (event.kind == EVENT_SAMPLE || event.kind == EVENT_SWITCH);
    event.pid = PID;
    event.tid = tid;
    event.time = (uint64_t)time;
    simulation->end = MAX(simulation->end, time);
    simulation->dropped_samples += is_lost && event.kind == EVENT_SAMPLE;
    if (!is_lost)
        assert_ok(event_queue_push(&simulation->queue, &event));
}

static void begin(struct simulation *simulation, uint64_t seed)
{
    *simulation = (struct simulation){.random = {seed}};
    assert_ok(trace_new(&(struct origin){.paths = &simulation->paths}, &simulation->trace));
    assert_ok(trace_add_metric(simulation->trace, (sp_metric){"cpu", "nanoseconds"}, METRIC_SAMPLED,
                               &simulation->cpu));
    assert_ok(trace_add_metric(simulation->trace, (sp_metric){"wall", "nanoseconds"}, METRIC_WALL,
                               &simulation->wall));
    post(simulation, PID, 1,
         (struct event){.kind = EVENT_MAP, .text = event_text("/no/program"), .map = {CODE, 4096}});
}

static int64_t between(struct simulation *simulation, int64_t least, int64_t most)
{
    return least + (int64_t)(random_fraction(&simulation->random) * (double)(most - least));
}

struct simulated_thread {
    struct simulation *simulation;
    uint32_t tid;
    int64_t now, until_sample;
};

static void post_switch(struct simulated_thread *thread, bool leaves, bool preempted)
{
    post(thread->simulation, thread->tid, thread->now,
         (struct event){.kind = EVENT_SWITCH, .context_switch = {thread->tid, leaves, preempted}});
}

static void work(struct simulated_thread *thread, enum place place, int64_t length)
{
    struct simulation *simulation = thread->simulation;
    struct sample_event sample = {
        .count = 1, .weight = PERIOD, .metric = simulation->cpu, .ip = CODE + place};
    for (; thread->until_sample < length; thread->until_sample += PERIOD)
        post(simulation, thread->tid, thread->now + thread->until_sample,
             (struct event){.kind = EVENT_SAMPLE, .sample = sample});
    thread->until_sample -= length;
    thread->now += length;
    simulation->true_cpu[place] += length;
    simulation->true_wall[place] += length;
}

static void be_preempted(struct simulated_thread *thread, enum place place, int64_t length)
{
    post_switch(thread, true, true);
    thread->now += length;
    post_switch(thread, false, false);
    thread->simulation->true_wall[place] += length;
}

static void block(struct simulated_thread *thread, enum place place, int64_t length)
{
    struct simulation *simulation = thread->simulation;
    int64_t tick = (thread->now / PERIOD + 1) * PERIOD;
    struct sample_event look = {.weight = PERIOD,
                                .metric = simulation->wall,
                                .state = STATE_SLEEPING,
                                .tick = (uint64_t)tick,
                                .looked_at = (uint64_t)tick,
                                .ip = CODE + place};
    post_switch(thread, true, false);
    thread->now += length;
    if (tick < thread->now)
        post(simulation, thread->tid, tick, (struct event){.kind = EVENT_LOOK, .sample = look});
    post_switch(thread, false, false);
    simulation->true_wall[place] += length;
}

static void live(struct simulation *simulation, uint32_t tid, int rounds)
{
    int64_t born = between(simulation, START, 2 * START);
    struct simulated_thread thread = {simulation, tid, born, PERIOD};
    post(simulation, tid, born, (struct event){.kind = EVENT_FORK, .fork = {PID, PID}});
    post_switch(&thread, false, false);
    for (int round = 0; round < rounds; round++) {
        work(&thread, WORK_A, between(simulation, 1, 4 * PERIOD));
        be_preempted(&thread, WORK_A, between(simulation, 1, 2 * PERIOD));
        work(&thread, WORK_A, between(simulation, 1, 2 * PERIOD));
        block(&thread, SHORT_WAIT, between(simulation, 1, PERIOD));
        work(&thread, WORK_B, between(simulation, 1, PERIOD));
        block(&thread, LONG_WAIT, between(simulation, PERIOD + 1, 9 * PERIOD));
    }
    post(simulation, tid, thread.now, (struct event){.kind = EVENT_EXIT});
    simulation->lives += thread.now - born;
}

static void apply_until(struct simulation *simulation, int64_t time)
{
    for (struct event *event; (event = event_queue_pop(&simulation->queue, (uint64_t)time));) {
        assert_ok(trace_apply(simulation->trace, event));
        free(event);
    }
}

static int64_t true_cpu(const struct simulation *simulation)
{
    return simulation->true_cpu[WORK_A] + simulation->true_cpu[WORK_B];
}

static sp_profile *finish(struct simulation *simulation, struct end_event end, sp_profile *profile)
{
    post(simulation, PID, simulation->end + 1, (struct event){.kind = EVENT_END, .end = end});
    apply_until(simulation, INT64_MAX);
    if (!profile)
        assert_ok(profile_begin(&profile));
    assert_ok(trace_write_changes(simulation->trace, profile, "run"));
    trace_release(&simulation->trace);
    event_queue_free(&simulation->queue);
    return profile;
}

static enum place leaf_of(const sp_profile *profile, sp_sample sample)
{
    sp_location leaf = sp_profile_location(profile, sample.stack[0]);
    if (leaf.address)
        return (enum place)(leaf.address - CODE);
    return equal(sp_profile_function(profile, leaf.lines[0].function).name, FRAME_KERNEL)
               ? KERNEL
               : UNSAMPLED;
}

static struct sums sums_of(const sp_profile *profile, const char *metric)
{
    struct sums sums = {0};
    size_t column;
    assert_ok(sp_profile_find_metric(profile, metric, &column));
    for (size_t i = 0; i < sp_profile_sample_count(profile); i++) {
        sp_sample sample = sp_profile_sample(profile, i);
        sp_label cause = label_find(profile, sample.labels, LABEL_CAUSE);
        int64_t value = sample.values[column];
        cr_assert_geq(value, 0);
        sums.total += value;
        sums.by_place[leaf_of(profile, sample)] += value;
        for (int known = 1; cause.key && known < UNSEEN_CAUSE_COUNT; known++)
            sums.by_cause[known] += equal(cause.text, unseen_cause_name(known)) ? value : 0;
    }
    return sums;
}

static int64_t sampling_error(int64_t truth)
{
    return (int64_t)(4 * sqrt((double)truth * PERIOD));
}

static void assert_no_excess(const struct sums *sums, const int64_t *truth)
{
    for (enum place place = WORK_A; place < UNSAMPLED; place++)
        cr_assert_leq(sums->by_place[place], truth[place] + sampling_error(truth[place]),
                      "place %d", place);
}

Test(ledger, threads_lives_add_up_and_each_place_has_its_own_time)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct simulation simulation;
        begin(&simulation, seed);
        for (uint32_t tid = 1; tid <= 1 + seed % 5; tid++)
            live(&simulation, PID + tid, 1000);
        SCOPED_PROFILE *profile =
            finish(&simulation, (struct end_event){true_cpu(&simulation)}, NULL);
        struct sums cpu = sums_of(profile, "cpu"), wall = sums_of(profile, "wall");
        const int64_t *truth = simulation.true_wall;
        cr_assert_eq(cpu.total, true_cpu(&simulation));
        cr_assert_eq(wall.total, simulation.lives);
        assert_no_excess(&cpu, simulation.true_cpu);
        assert_no_excess(&wall, truth);
        cr_assert_eq(wall.by_place[LONG_WAIT], truth[LONG_WAIT]);
        cr_assert_geq(wall.by_place[SHORT_WAIT],
                      truth[SHORT_WAIT] - sampling_error(truth[SHORT_WAIT]));
        cr_assert_gt(wall.by_place[WORK_A], (truth[WORK_A] + simulation.true_cpu[WORK_A]) / 2,
                     "most of the preempted time lies between two samples in one place");
    }
}

Test(ledger, threads_too_short_for_a_sample_are_not_given_to_one_that_has_some)
{
    struct simulation simulation;
    begin(&simulation, 1);
    struct simulated_thread steady = {&simulation, PID, START, PERIOD};
    work(&steady, WORK_A, 100 * PERIOD + 1);
    for (uint32_t tid = PID + 1; tid <= PID + 600; tid++)
        work(&(struct simulated_thread){&simulation, tid, START, PERIOD}, WORK_B, PERIOD / 2);
    post(&simulation, PID, simulation.end,
         (struct event){.kind = EVENT_MISSED, .missed = {UNSEEN_SHORT_LIVED, 600 * PERIOD}});
    SCOPED_PROFILE *profile = finish(&simulation, (struct end_event){true_cpu(&simulation)}, NULL);
    struct sums cpu = sums_of(profile, "cpu");
    cr_assert_eq(cpu.by_place[WORK_A], 100 * PERIOD);
    cr_assert_eq(cpu.by_cause[UNSEEN_SHORT_LIVED], 300 * PERIOD + 1);
}

Test(ledger, what_a_gap_hides_is_called_lost_even_where_threads_end_in_it)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct simulation simulation;
        begin(&simulation, seed);
        simulation.drop_from = 3 * START;
        simulation.drop_until = 5 * START;
        for (uint32_t tid = 1; tid <= 8; tid++)
            live(&simulation, PID + tid, 100 * (int)tid);
        struct event gap = {.kind = EVENT_GAP, .gap = {GAP_IN_SWITCHES, true}};
        post(&simulation, PID, simulation.drop_from, gap);
        gap.gap.begins = false;
        post(&simulation, PID, simulation.drop_until, gap);
        int64_t lost = simulation.dropped_samples * PERIOD;
        post(&simulation, PID, simulation.end,
             (struct event){.kind = EVENT_MISSED, .missed = {UNSEEN_LOST, lost}});
        SCOPED_PROFILE *profile =
            finish(&simulation, (struct end_event){true_cpu(&simulation)}, NULL);
        struct sums cpu = sums_of(profile, "cpu"), wall = sums_of(profile, "wall");
        cr_assert_eq(wall.total, simulation.lives);
        cr_assert_eq(cpu.by_cause[UNSEEN_LOST], lost);
        cr_assert_gt(wall.by_cause[UNSEEN_LOST],
                     4 * (simulation.drop_until - simulation.drop_from));
        assert_no_excess(&wall, simulation.true_wall);
        cr_assert_lt(wall.by_place[LONG_WAIT], simulation.true_wall[LONG_WAIT]);
    }
}

Test(ledger, switching_explains_only_the_time_for_which_the_clock_stood_still)
{
    struct simulation simulation;
    begin(&simulation, 1);
    work(&(struct simulated_thread){&simulation, PID, START, PERIOD / 2}, WORK_A, 10 * PERIOD);
    struct end_event end = {15 * PERIOD, .unclocked_ns = 2 * PERIOD};
    SCOPED_PROFILE *profile = finish(&simulation, end, NULL);
    struct sums cpu = sums_of(profile, "cpu");
    cr_assert_eq(cpu.by_place[WORK_A], 10 * PERIOD);
    cr_assert_eq(cpu.by_cause[UNSEEN_SWITCHING], 2 * PERIOD);
}

Test(ledger, a_sample_taken_while_mappings_are_missing_has_no_name)
{
    struct simulation simulation;
    begin(&simulation, 1);
    struct simulated_thread thread = {&simulation, PID, START, PERIOD / 2};
    for (int step = 0; step < 3; step++) {
        work(&thread, step == 1 ? WORK_B : WORK_A, 10 * PERIOD);
        if (step < 2)
            post(&simulation, PID, thread.now,
                 (struct event){.kind = EVENT_GAP, .gap = {GAP_IN_MAPPINGS, step == 0}});
    }
    SCOPED_PROFILE *profile = finish(&simulation, (struct end_event){30 * PERIOD}, NULL);
    struct sums cpu = sums_of(profile, "cpu");
    cr_assert(cpu.by_place[WORK_A] == 20 * PERIOD && cpu.by_place[WORK_B] == 0);
    cr_assert_eq(cpu.by_cause[UNSEEN_LOST], 10 * PERIOD);
}

static struct sums estimates_against(int64_t on_cpu_ns)
{
    struct simulation simulation;
    begin(&simulation, 1);
    post(&simulation, PID, START, (struct event){.kind = EVENT_FOUND});
    post(&simulation, PID, START + on_cpu_ns,
         (struct event){.kind = EVENT_TIMES, .times = {on_cpu_ns, .cause = UNSEEN_BUSY}});
    for (int i = 0; i < 40; i++)
        post(&simulation, PID, simulation.end,
             (struct event){.kind = EVENT_SAMPLE,
                            .sample = {.count = 1,
                                       .weight = PERIOD,
                                       .metric = simulation.cpu,
                                       .is_estimate = true,
                                       .ip = CODE + (i % 4 ? WORK_A : WORK_B)}});
    SCOPED_PROFILE *profile = finish(&simulation, (struct end_event){on_cpu_ns}, NULL);
    return sums_of(profile, "cpu");
}

Test(ledger, estimates_are_scaled_down_to_the_kernels_count_but_never_up)
{
    struct sums over = estimates_against(20 * PERIOD), under = estimates_against(100 * PERIOD);
    cr_assert(over.by_place[WORK_A] == 15 * PERIOD && over.by_place[WORK_B] == 5 * PERIOD);
    cr_assert(under.by_place[WORK_A] == 30 * PERIOD && under.by_place[WORK_B] == 10 * PERIOD);
    cr_assert_eq(under.by_cause[UNSEEN_BUSY], 60 * PERIOD);
}

Test(ledger, only_what_the_kernel_calls_system_time_goes_to_the_kernel)
{
    struct simulation simulation;
    begin(&simulation, 1);
    work(&(struct simulated_thread){&simulation, PID, START, PERIOD / 2}, WORK_A, 1000 * PERIOD);
    struct end_event end = {.total = 9000 * PERIOD, .system_ns = NS_PER_S, .hides_kernel = true};
    SCOPED_PROFILE *profile = finish(&simulation, end, NULL);
    struct sums cpu = sums_of(profile, "cpu");
    cr_assert(cpu.total == end.total && cpu.by_place[WORK_A] == 1000 * PERIOD);
    cr_assert(cpu.by_place[KERNEL] >= NS_PER_S && cpu.by_place[KERNEL] < 3 * NS_PER_S / 2);
}

Test(ledger, instalments_add_up_to_the_same_lives_and_long_waits)
{
    struct simulation simulation;
    sp_profile *profile;
    begin(&simulation, 7);
    for (uint32_t tid = 1; tid <= 4; tid++)
        live(&simulation, PID + tid, 300);
    assert_ok(profile_begin(&profile));
    for (int64_t time = START; time < simulation.end; time += 37 * PERIOD) {
        apply_until(&simulation, time);
        assert_ok(trace_write_changes(simulation.trace, profile, "run"));
    }
    struct sums wall =
        sums_of(finish(&simulation, (struct end_event){true_cpu(&simulation)}, profile), "wall");
    cr_assert_eq(wall.total, simulation.lives);
    cr_assert_eq(wall.by_place[LONG_WAIT], simulation.true_wall[LONG_WAIT]);
    sp_profile_free(profile);
}
