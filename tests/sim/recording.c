#include "draws.h"
#include "engine.h"
#include "must.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/runs.h"
#include "libsample/record/clock.h"

#define KERNEL_TICK_NS (4 * NS_PER_MS)
#define HEAP_START UINT64_C(0x100000000)
#define COMMAND "./program"

struct simulated_recorder {
    struct session session;
    const struct engine_model *model;
    void *engine;
    struct random heap_random;
    VEC(bool) is_sampled; /* by block */
    sp_merger *intervals;
    sp_profile *profile;
    struct run_name run;
    int64_t start, next_checkpoint, interval_end;
    int64_t system_ns;        /* sampled at the kernel's tick */
    struct end_event counted; /* up to `start` */
};

void post(struct session *session, const struct event *event)
{
    session->system.now = MAX(session->system.now, (int64_t)event->time);
    must(trace_apply(session->trace, event));
}

void post_with_stack(struct session *session, struct event *event,
                     const struct thread_snapshot *thread, bool with_kernel)
{
    uint64_t chain[MAX_SIMULATED_CHAIN];
    set_stack(event, thread, with_kernel, chain);
    post(session, event);
    event->chain = (struct bytes){0};
}

void post_process(struct session *session, const struct thread_snapshot *leader, int64_t time,
                  bool is_exec)
{
    struct event event = event_of(EVENT_NAME, leader, time);
    event.text = event_text(base_name(COMMAND));
    event.name.is_exec = is_exec;
    event.name.drops_mappings = true;
    post(session, &event);
    event.kind = EVENT_COMMAND;
    event.text = event_text(COMMAND);
    post(session, &event);
    for (size_t image = 0; image < IMAGE_COUNT; image++) {
        system_describe_image(&session->system, image, &event);
        post(session, &event);
    }
}

static void observe_heap(struct simulated_recorder *recorder, const struct thread_snapshot *thread,
                         int64_t time)
{
    struct session *session = &recorder->session;
    const struct step *step = thread->step;
    uint64_t rate = session->setup.heap_rate;
    if (!rate || (step->kind != STEP_ALLOCATE && step->kind != STEP_FREE))
        return;
    if (step->kind == STEP_ALLOCATE)
        recorder->is_sampled.items[step->object] =
            rate == 1 ||
            draw_chance(&recorder->heap_random, ldexp(-expm1(-(double)step->amount / (double)rate),
                                                      -session->setup.downsampling));
    if (!recorder->is_sampled.items[step->object])
        return;
    struct event event =
        event_of(step->kind == STEP_FREE ? EVENT_FREE : EVENT_ALLOCATION, thread, time);
    event.sample.count = 1;
    event.block = (struct block_event){HEAP_START + ((uint64_t)step->object << 20),
                                       (uint64_t)step->amount, rate, session->setup.downsampling};
    post_with_stack(session, &event, thread, false);
}

static void begin_profile(struct simulated_recorder *recorder, int64_t time)
{
    recorder->start = time;
    recorder->run = run_name_from(random_next(&recorder->session.random));
    trace_set_start(recorder->session.trace, time);
    must(profile_begin(&recorder->profile));
}

static struct end_event post_end(struct simulated_recorder *recorder, int64_t time, bool continues)
{
    struct session *session = &recorder->session;
    bool is_perf = session->setup.engine == ENGINE_PERF;
    int64_t total = 0;
    recorder->model->flush(recorder->engine, time);
    for (size_t thread = 0; thread < session->run->program->tasks.count; thread++)
        total += schedstat_at(&session->snapshot.threads[thread], time).on_cpu_ns;
    struct end_event previous = recorder->counted,
                     now = {.total = total,
                            .system_ns = MIN(recorder->system_ns, total),
                            .unclocked_ns = is_perf ? total - session->clocked_ns : 0};
    int64_t system_ns = MIN(now.system_ns - previous.system_ns, now.total - previous.total);
    struct event end = {.kind = EVENT_END,
                        .time = (uint64_t)time,
                        .end = {.total = now.total - previous.total,
                                .user_ns = now.total - previous.total - system_ns,
                                .system_ns = system_ns,
                                .unclocked_ns = now.unclocked_ns - previous.unclocked_ns,
                                .hides_kernel = is_perf && !session->setup.as_root,
                                .continues = continues}};
    recorder->counted = now;
    post(session, &end);
    return end.end;
}

static void add_facts(const struct simulated_recorder *recorder, int64_t time,
                      const struct end_event *end)
{
    const struct session *session = &recorder->session;
    const struct {
        enum fact_id fact;
        int64_t value;
    } numbers[] = {{FACT_RATE_ASKED, session->setup.rate},
                   {FACT_ELAPSED, time - recorder->start},
                   {FACT_LOST, trace_totals(session->trace).lost},
                   {FACT_USER, end->user_ns},
                   {FACT_SYSTEM, end->system_ns}};
    sp_profile *profile = recorder->profile;
    must(sp_profile_set_header(
        profile, &(sp_header){.time_ns = UNIX_TIME_AT_BOOT_NS + recorder->start,
                              .duration_ns = time - recorder->start,
                              .period = session->period_ns,
                              .period_type = "cpu",
                              .period_unit = "nanoseconds",
                              .default_metric = session->setup.heap_rate ? METRIC_PEAK_SPACE
                                                : session->setup.wall    ? "wall"
                                                                         : "cpu"}));
    must(fact_set_text(profile, recorder->run.text, FACT_COMMAND, COMMAND));
    must(fact_set_text(profile, recorder->run.text, FACT_ENGINE, recorder->model->name));
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        must(fact_set_number(profile, recorder->run.text, numbers[i].fact,
                             (uint64_t)numbers[i].value));
    if (session->setup.heap_rate)
        must(
            fact_set_number(profile, recorder->run.text, FACT_HEAP_RATE, session->setup.heap_rate));
}

static void end_profile(struct simulated_recorder *recorder, int64_t time, bool continues)
{
    struct trace *trace = recorder->session.trace;
    struct end_event end = post_end(recorder, time, continues);
    must(trace_close_critical_path(trace, time, continues ? 0 : FIRST_TID));
    must(trace_write_changes(trace, recorder->profile, recorder->run.text));
    add_facts(recorder, time, &end);
    if (!recorder->intervals)
        return;
    must(sp_merger_add(recorder->intervals, recorder->profile));
    sp_profile_free(TAKE(recorder->profile));
    if (!continues)
        return;
    must(trace_reset(trace));
    begin_profile(recorder, time);
}

static void advance(struct simulated_recorder *recorder, int64_t time)
{
    const struct setup *setup = &recorder->session.setup;
    for (; setup->every_ns && recorder->interval_end < time;
         recorder->interval_end += setup->every_ns) {
        recorder->model->advance(recorder->engine, recorder->interval_end);
        end_profile(recorder, recorder->interval_end, true);
    }
    recorder->model->advance(recorder->engine, time);
    if (setup->checkpoint_ns && recorder->next_checkpoint < time) {
        must(trace_write_changes(recorder->session.trace, recorder->profile, recorder->run.text));
        recorder->next_checkpoint = time + setup->checkpoint_ns;
    }
}

static void observe(struct simulated_recorder *recorder, const struct change *change)
{
    struct run_snapshot *snapshot = &recorder->session.snapshot;
    const struct thread_snapshot before = snapshot->threads[change->thread];
    if (before.activity == RUNNING && step_is_in_kernel(before.step))
        recorder->system_ns +=
            (change->time / KERNEL_TICK_NS - before.since / KERNEL_TICK_NS) * KERNEL_TICK_NS;
    snapshot_apply(snapshot, change);
    if (change->kind == CHANGE_NEXT_STEP)
        observe_heap(recorder, &before, change->time);
    recorder->model->observe(recorder->engine, change, &before);
}

static void start_trace(struct session *session)
{
    static const struct search_paths no_paths;
    const struct setup *setup = &session->setup;
    must(trace_new(&(struct origin){.host = system_as_host(&session->system, setup->seed),
                                    .paths = &no_paths,
                                    .live = true},
                   &session->trace));
    must(trace_add_metric(session->trace, (sp_metric){"cpu", "nanoseconds"}, ROLE_SAMPLED,
                          &session->cpu_metric));
    if (setup->wall) {
        must(trace_add_metric(session->trace, (sp_metric){"wall", "nanoseconds"}, ROLE_WALL,
                              &session->wall_metric));
        must(trace_enable_critical_path(session->trace, true));
    }
    if (setup->heap_rate)
        must(trace_enable_heap(session->trace, "libsample-heap.so"));
}

sp_profile *record_run(const struct run *run, struct setup setup)
{
    setup.rate = setup.rate ?: DEFAULT_RATE;
    struct simulated_recorder recorder = {
        .session = {.run = run, .setup = setup, .random = random_for(setup.seed, FOR_ENGINE)},
        .model = setup.engine == ENGINE_PERF ? &perf_model : &ptrace_model,
        .heap_random = random_for(setup.seed, FOR_HEAP),
        .next_checkpoint = RUN_START_NS + setup.checkpoint_ns,
        .interval_end = RUN_START_NS + setup.every_ns};
    struct session *session = &recorder.session;
    session->period_ns = choose_period(setup.rate, &session->random);
    snapshot_start(&session->snapshot, run->program);
    system_start(&session->system);
    start_trace(session);
    must(vec_extend_to(&recorder.is_sampled, run->program->block_count));
    if (setup.every_ns)
        must(sp_merger_new(0, &recorder.intervals));
    begin_profile(&recorder, RUN_START_NS);
    recorder.engine = recorder.model->start(session);
    vec_each (change, &run->changes) {
        advance(&recorder, change->time);
        observe(&recorder, change);
    }
    end_profile(&recorder, run_end(run), false);
    if (recorder.intervals)
        must(sp_merger_finish(recorder.intervals, &recorder.profile));
    sp_merger_free(recorder.intervals);
    recorder.model->free(recorder.engine);
    vec_free(&recorder.is_sampled);
    trace_release(&session->trace);
    system_free(&session->system);
    snapshot_free(&session->snapshot);
    return recorder.profile;
}
