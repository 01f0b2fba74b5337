/* The ledger's rules, each on a few events. tests/sim tries it on whole programs. */
#include "support.h"

#include "libsample/profile/conventions.h"
#include "libsample/trace/events/event_queue.h"
#include "libsample/trace/trace.h"

#define PERIOD (997 * NS_PER_US)
#define START NS_PER_S

enum { PID = 100, CODE = 0x10000 };
/* Each is one address of a program that has no file. */
enum place { WORK_A, WORK_B, UNSAMPLED, KERNEL, PLACES };

struct script {
    struct search_paths paths;
    struct trace *trace;
    struct event_queue queue;
    uint32_t cpu;
    int64_t end, true_cpu;
};

struct sums {
    int64_t by_place[PLACES], by_cause[UNSEEN_CAUSE_COUNT], total;
};

static void post(struct script *script, uint32_t tid, int64_t time, struct event event)
{
    event.pid = PID;
    event.tid = tid;
    event.time = (uint64_t)time;
    script->end = MAX(script->end, time);
    assert_ok(event_queue_push(&script->queue, &event));
}

static void begin(struct script *script)
{
    *script = (struct script){0};
    assert_ok(trace_new(&(struct origin){.host = system_host(), .paths = &script->paths},
                        &script->trace));
    assert_ok(trace_add_metric(script->trace, (sp_metric){"cpu", "nanoseconds"}, ROLE_SAMPLED,
                               &script->cpu));
    post(script, PID, 1,
         (struct event){.kind = EVENT_MAP, .text = event_text("/no/program"), .map = {CODE, 4096}});
}

struct scripted_thread {
    struct script *script;
    uint32_t tid;
    int64_t now, until_sample;
};

static void work(struct scripted_thread *thread, enum place place, int64_t length)
{
    struct script *script = thread->script;
    struct sample_event sample = {.count = 1, .weight = PERIOD, .metric = script->cpu};
    for (; thread->until_sample < length; thread->until_sample += PERIOD)
        post(script, thread->tid, thread->now + thread->until_sample,
             (struct event){.kind = EVENT_SAMPLE, .capture.ip = CODE + place, .sample = sample});
    thread->until_sample -= length;
    thread->now += length;
    script->true_cpu += length;
}

static sp_profile *finish(struct script *script, struct end_event end)
{
    sp_profile *profile;
    post(script, PID, script->end + 1, (struct event){.kind = EVENT_END, .end = end});
    for (struct event *event; (event = event_queue_pop(&script->queue, UINT64_MAX));) {
        assert_ok(trace_apply(script->trace, event));
        free(event);
    }
    assert_ok(profile_begin(&profile));
    assert_ok(trace_write(script->trace, profile, "run"));
    trace_release(&script->trace);
    event_queue_free(&script->queue);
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

Test(ledger, threads_too_short_for_a_sample_are_not_given_to_one_that_has_some)
{
    struct script script;
    begin(&script);
    struct scripted_thread steady = {&script, PID, START, PERIOD};
    work(&steady, WORK_A, 100 * PERIOD + 1);
    for (uint32_t tid = PID + 1; tid <= PID + 600; tid++)
        work(&(struct scripted_thread){&script, tid, START, PERIOD}, WORK_B, PERIOD / 2);
    post(&script, PID, script.end,
         (struct event){.kind = EVENT_MISSED, .missed = {UNSEEN_SHORT_LIVED, 600 * PERIOD}});
    SCOPED_PROFILE *profile = finish(&script, (struct end_event){script.true_cpu});
    struct sums cpu = sums_of(profile, "cpu");
    cr_assert_eq(cpu.by_place[WORK_A], 100 * PERIOD);
    cr_assert_eq(cpu.by_cause[UNSEEN_SHORT_LIVED], 300 * PERIOD + 1);
}

Test(ledger, switching_explains_only_the_time_for_which_the_clock_stood_still)
{
    struct script script;
    begin(&script);
    work(&(struct scripted_thread){&script, PID, START, PERIOD / 2}, WORK_A, 10 * PERIOD);
    struct end_event end = {15 * PERIOD, .unclocked_ns = 2 * PERIOD};
    SCOPED_PROFILE *profile = finish(&script, end);
    struct sums cpu = sums_of(profile, "cpu");
    cr_assert_eq(cpu.by_place[WORK_A], 10 * PERIOD);
    cr_assert_eq(cpu.by_cause[UNSEEN_SWITCHING], 2 * PERIOD);
}

Test(ledger, stolen_time_takes_nothing_from_samples_and_does_not_pass_for_the_kernels)
{
    struct script script;
    begin(&script);
    work(&(struct scripted_thread){&script, PID, START, PERIOD / 2}, WORK_A, 10 * PERIOD);
    struct end_event end = {15 * PERIOD, .hides_kernel = true, .stolen_ns = 7 * PERIOD};
    SCOPED_PROFILE *profile = finish(&script, end);
    struct sums cpu = sums_of(profile, "cpu");
    cr_assert_eq(cpu.by_place[WORK_A], 10 * PERIOD);
    cr_assert_eq(cpu.by_cause[UNSEEN_STOLEN], 5 * PERIOD);
}

Test(ledger, a_sample_taken_while_mappings_are_missing_has_no_name)
{
    struct script script;
    begin(&script);
    struct scripted_thread thread = {&script, PID, START, PERIOD / 2};
    for (int step = 0; step < 3; step++) {
        work(&thread, step == 1 ? WORK_B : WORK_A, 10 * PERIOD);
        if (step < 2)
            post(&script, PID, thread.now,
                 (struct event){.kind = EVENT_GAP, .gap = {GAP_IN_MAPPINGS, step == 0}});
    }
    SCOPED_PROFILE *profile = finish(&script, (struct end_event){30 * PERIOD});
    struct sums cpu = sums_of(profile, "cpu");
    cr_assert(cpu.by_place[WORK_A] == 20 * PERIOD && cpu.by_place[WORK_B] == 0);
    cr_assert_eq(cpu.by_cause[UNSEEN_LOST], 10 * PERIOD);
}

static struct sums estimates_against(int64_t on_cpu_ns)
{
    struct script script;
    begin(&script);
    post(&script, PID, START, (struct event){.kind = EVENT_FOUND});
    post(&script, PID, START + on_cpu_ns,
         (struct event){.kind = EVENT_TIMES, .times = {on_cpu_ns, .cause = UNSEEN_BUSY}});
    for (int i = 0; i < 40; i++)
        post(
            &script, PID, script.end,
            (struct event){
                .kind = EVENT_SAMPLE,
                .sample = {.count = 1, .weight = PERIOD, .metric = script.cpu, .is_estimate = true},
                .capture = {.ip = CODE + (i % 4 ? WORK_A : WORK_B)}});
    SCOPED_PROFILE *profile = finish(&script, (struct end_event){on_cpu_ns});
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
    struct script script;
    begin(&script);
    work(&(struct scripted_thread){&script, PID, START, PERIOD / 2}, WORK_A, 1000 * PERIOD);
    struct end_event end = {.total = 9000 * PERIOD, .system_ns = NS_PER_S, .hides_kernel = true};
    SCOPED_PROFILE *profile = finish(&script, end);
    struct sums cpu = sums_of(profile, "cpu");
    cr_assert(cpu.total == end.total && cpu.by_place[WORK_A] == 1000 * PERIOD);
    cr_assert(cpu.by_place[KERNEL] >= NS_PER_S && cpu.by_place[KERNEL] < 3 * NS_PER_S / 2);
}
