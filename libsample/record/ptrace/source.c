/* The ptrace engine: forwards the events of a tracer that follows every recorded thread. */
#include "connection.h"

#include "libsample/record/clock.h"

static sp_error *handle_event(struct source *source, const struct event *event)
{
    source->recorder->counted += event->kind == EVENT_TIMES ? event->times.on_cpu_ns : 0;
    return recorder_post(source->recorder, event);
}

/* LeakSanitizer attaches to its own process at exit, and fails if that is already traced. */
static sp_error *disable_leak_check(struct recorder *recorder)
{
    if (!recorder_follows_command(recorder))
        return NULL;
    const char *own = getenv("LSAN_OPTIONS");
    const char *setting = arena_printf(&recorder->arena, "LSAN_OPTIONS=%s%sdetect_leaks=0",
                                       own ? own : "", own ? ":" : "");
    TRY(allocated(setting));
    return vec_push(&recorder->command_environment, setting);
}

static sp_error *prepare(struct source *source, bool *denied)
{
    struct recorder *recorder = source->recorder;
    struct random random = random_from_system();
    recorder->sampling = (struct sampling){
        .engine = source->kind->name,
        .metric = CPU_METRIC,
        .period_ns =
            choose_period(MIN(recorder->options->rate, (uint32_t)MAX_PTRACE_RATE), &random),
        .sees_kernel = true, /* kernel time is charged to the instruction that entered it */
        .stops_threads = true,
        .wakes_with_program = true,
    };
    *denied = access("/proc/self/schedstat", R_OK) != 0;
    if (*denied)
        return sp_error_new(SP_ERROR_SYSTEM,
                            "the ptrace engine needs /proc/PID/schedstat, which this system lacks");
    TRY(connection_open(source->state, source, handle_event));
    return disable_leak_check(recorder);
}

static sp_error *start(struct source *source)
{
    struct connection *tracer = source->state;
    struct recorder *recorder = source->recorder;
    struct sampling *sampling = &recorder->sampling;
    TRY(trace_add_metric(recorder->trace, CPU_METRIC, ROLE_SAMPLED, &sampling->metric_id));
    if (recorder->options->wall)
        TRY(trace_add_metric(recorder->trace, WALL_METRIC, ROLE_WALL, &sampling->wall_metric_id));
    return connection_trace_all(tracer, tracer_setup_of(recorder));
}

static sp_error *collect(struct source *source, int64_t now)
{
    struct connection *tracer = source->state;
    struct recorder *recorder = source->recorder;
    TRY(connection_collect(tracer));
    if (!tracer->has_closed)
        recorder->complete_until = MIN(recorder->complete_until, MIN(tracer->complete_until, now));
    return NULL;
}

/* A waiting thread must not wait for the tracer's next batch. */
static sp_error *act(struct source *source, int64_t now)
{
    return source->recorder->awaited_at == now
               ? connection_send(source->state, &(char){REQUEST_FLUSH}, 1)
               : NULL;
}

static sp_error *count(struct source *source)
{
    return connection_request(source->state, &(char){REQUEST_TIMES}, 1);
}

static sp_error *stop(struct source *source)
{
    return connection_detach(source->state);
}

static void release(struct source *source)
{
    connection_close(source->state);
}

const struct source_kind ptrace_source = {.name = "ptrace",
                                          .state_size = sizeof(struct connection),
                                          .prepare = prepare,
                                          .start = start,
                                          .collect = collect,
                                          .act = act,
                                          .count = count,
                                          .stop = stop,
                                          .free = release};
