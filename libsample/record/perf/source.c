#include "source.h"

#include "events.h"
#include "next_periods.h"
#include "periods.h"
#include "private_clocks.h"
#include "prompt_readers.h"

#include "libsample/record/channel.h"
#include "libsample/record/clock.h"
#include "libsample/record/os/procfs.h"
#include "libsample/record/synthesize.h"

enum {
    DEFAULT_SAMPLE_RING = 4 << 20,
    MAX_SAMPLE_RING = 16 << 20, /* for high rates and for events */
    MIN_STACK_COPY = 8192,
    STACK_BYTES_PER_SECOND = 256 << 20, /* shrinks the stack copy above 4 kHz */
    ATTACH_ATTEMPTS = 8,                /* see open_streams() */
    MAX_PRECISE_IP = 3,
    BIASED_PERIODS = 5,            /* a shared period distorts steps shorter than this many */
    SPARE_DESCRIPTORS = 64,        /* reserved for binaries and /proc files */
    EAGER_WAKES_PER_SECOND = 2000, /* beyond this, LONG_PAUSE_NS applies */
    OVERSUBSCRIBED_THREADS_PER_CPU = 16,
    THREADS_PER_DRAINER = 40, /* a drain thread adds one scheduler share */
    FLOOD_SAMPLES_PER_MS = 24,
};

/* Each task record wakes us, to open its files and vary the period. Pauses limit that rate. */
#define SHORT_PAUSE_NS (100 * NS_PER_US)
#define LONG_PAUSE_NS (2 * NS_PER_MS)
/* In a flood of samples, short rounds keep them in cache and the rings nearly empty. */
#define FLOOD_ROUND_NS (2 * NS_PER_MS)
#define FLOOD_TIMEOUT_NS (100 * NS_PER_MS)
/* Beyond this backlog, more drain threads would only take CPU time from unwinding. */
#define MAX_BACKLOG_TO_SCALE ((size_t)16 << 20)
/* The kernel closes a process's counters before tearing down its address space. */
#define TYPICAL_EXIT_NS (500 * NS_PER_US)

struct perf {
    struct stream samples, tasks;
    size_t counter_count; /* of `samples`, when it was opened */
    size_t thread_count, cpu_count;
    int64_t live_threads;
    uint32_t racing_tid; /* a thread that started during the attach, or 0 */
    struct periods periods;
    struct private_clocks private_clocks;
    struct next_periods next_periods;
    struct prompt_readers prompt_readers;
    int64_t paused_until, second, wakes_this_second;
    int64_t collected_at, flood_until;
    int64_t sampled, sample_count;
    int64_t missed[UNSAMPLED_CAUSE_COUNT]; /* posted so far */
};

static bool accept_sample(void *context, struct event *event)
{
    struct perf *perf = context;
    if (event->kind != EVENT_SAMPLE)
        return true;
    if (!periods_accept(&perf->periods, event) ||
        !private_clocks_accept(&perf->private_clocks, event)) {
        prompt_readers_note_dropped(&perf->prompt_readers, event);
        return false;
    }
    jitter_weigh(&perf->periods.jitter, event);
    if (perf->samples.attributes.freq && perf->samples.attributes.type == PERF_TYPE_SOFTWARE)
        next_periods_weigh(&perf->next_periods, &event->sample);
    event->sample.metric = perf->samples.recorder->sampling.metric_id;
    perf->sampled += event->sample.weight;
    perf->sample_count++;
    return true;
}

static void request_task_records(struct stream *stream)
{
    struct perf_event_attr *attributes = &stream->attributes;
    attributes->mmap = attributes->mmap2 = attributes->build_id = true;
    attributes->comm = attributes->comm_exec = attributes->task = true;
    stream->gap = GAP_IN_MAPPINGS;
}

static uint32_t wanted_stack_size(const struct record_options *options)
{
    uint32_t suited = MAX(STACK_BYTES_PER_SECOND / options->rate, (uint32_t)MIN_STACK_COPY);
    return MIN(options->stack_size ? options->stack_size : suited, (uint32_t)MAX_STACK_COPY) & ~7u;
}

static void request_samples(struct stream *stream, const struct event_type *event)
{
    const struct record_options *options = stream->recorder->options;
    struct perf_event_attr *attributes = &stream->attributes;
    attributes->type = event ? event->type : PERF_TYPE_SOFTWARE;
    attributes->config = event ? event->config : PERF_COUNT_SW_CPU_CLOCK;
    /* An event's rate is not known in advance, so the kernel adjusts the period. */
    attributes->freq = event != NULL;
    attributes->sample_period =
        event ? options->rate : (uint64_t)stream->recorder->sampling.period_ns;
    attributes->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_PERIOD |
                               PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
                               PERF_SAMPLE_STACK_USER;
    attributes->sample_regs_user = arch_host()->perf_mask;
    attributes->sample_stack_user = wanted_stack_size(options);
    attributes->exclude_kernel = false;
    attributes->exclude_guest = true;
    /* Minimizes skid. */
    attributes->precise_ip = event && event->type == PERF_TYPE_HARDWARE ? MAX_PRECISE_IP : 0;
    attributes->exclude_idle = options->whole_machine && !event;
}

/* A ring must hold a few samples, even if that truncates deep stacks. */
static sp_error *fit_stack_size(struct stream *samples)
{
    uint32_t *size = &samples->attributes.sample_stack_user;
    size_t maximum = samples->ring_size / (samples->recorder->options->stack_size ? 2 : 4);
    if (*size <= maximum)
        return NULL;
    *size = (uint32_t)maximum;
    return recorder_note(
        samples->recorder, "small-ring",
        "too little locked memory: stacks are truncated at %u KiB (raise ulimit -l)", *size >> 10);
}

static sp_error *map_rings(struct perf *perf, const id_vec *threads, bool *denied)
{
    struct recorder *recorder = perf->samples.recorder;
    const struct record_options *options = recorder->options;
    SCOPED_MEMORY id_vec online = {0};
    TRY(list_online_cpus(&online));
    struct ring_sizes sizes = ring_sizes_for(
        online.count,
        options->rate > 2 * DEFAULT_RATE || options->event ? MAX_SAMPLE_RING : DEFAULT_SAMPLE_RING,
        options->wall, options->calls);
    recorder->sampling.call_ring_size = sizes.calls;
    recorder->sampling.switch_ring_size = sizes.switches;
    perf->cpu_count = online.count;
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    size_t fds_per_thread =
        (size_t)sysconf(_SC_NPROCESSORS_CONF) * (2 + 2 * (size_t)options->wall) + 1;
    size_t spare = MIN(files.rlim_cur / 2, (size_t)SPARE_DESCRIPTORS);
    bool can_split = (threads->count + 1) * fds_per_thread + spare < files.rlim_cur;
    request_task_records(can_split ? &perf->tasks : &perf->samples);
    if (can_split)
        TRY(stream_map(&perf->tasks, sizes.tasks, MIN_RING, denied));
    TRY(stream_map(&perf->samples, sizes.samples, MIN_SAMPLE_RING, denied));
    return fit_stack_size(&perf->samples);
}

/* A thread or process that starts during the attach may or may not inherit the counters, so retry.
 */
static sp_error *open_streams(struct perf *perf, id_vec *threads, bool *denied)
{
    SCOPED_MEMORY id_vec after = {0};
    struct recorder *recorder = perf->samples.recorder;
    for (int attempt = 1;; attempt++) {
        TRY(stream_open(&perf->samples, threads, denied));
        if (perf->tasks.rings.count)
            TRY(stream_open(&perf->tasks, threads, denied));
        TRY(adopt_descendants(&recorder->processes, &recorder->excluded));
        TRY(list_target_threads(recorder, &after));
        perf->racing_tid = 0;
        for (size_t i = 0; i < after.count; i++)
            if ((i >= threads->count || after.items[i] != threads->items[i]) &&
                !ids_contain(threads, after.items[i]))
                perf->racing_tid = after.items[i];
        if (!perf->racing_tid || attempt == ATTACH_ATTEMPTS)
            return NULL;
        stream_close_counters(&perf->samples);
        stream_close_counters(&perf->tasks);
        TRY(list_target_threads(recorder, threads));
    }
}

static sp_error *vary_periods(struct perf *perf)
{
    const struct record_options *options = perf->samples.recorder->options;
    if (options->whole_machine) {
        vec_each (counter, &perf->samples.counters)
            TRY(jitter_add(&perf->periods.jitter, &perf->samples, counter));
        return NULL;
    }
    if (!perf->tasks.rings.count)
        return NULL;
    /* At higher rates a second clock on each thread would cost too much. */
    if (options->rate <= COSTLY_RATE)
        perf->private_clocks =
            (struct private_clocks){&perf->samples, .jitter = &perf->periods.jitter};
    return periods_start(&perf->periods, &perf->samples);
}

static sp_error *prepare(struct source *source, bool *denied)
{
    struct perf *perf = source->state;
    struct recorder *recorder = source->recorder;
    const struct record_options *options = recorder->options;
    const struct event_type *event;
    struct random random = random_from_system();
    TRY(event_type_named(options->event, &event));
    recorder->sampling =
        (struct sampling){.engine = source->kind->name,
                          .metric = event ? (sp_metric){event->name, "count"} : CPU_METRIC,
                          .period_ns = event ? 0 : choose_period(options->rate, &random),
                          .reports_mappings = true,
                          .counts_by_clock = true,
                          .counts_minor_faults = event && event->counts_minor_faults,
                          .counts_major_faults = event && event->counts_major_faults};
    perf->tasks = (struct stream){.recorder = recorder, .attributes = dummy_event()};
    perf->samples = (struct stream){.recorder = recorder,
                                    .attributes = dummy_event(),
                                    .wake_divisor = 2,
                                    .limits_rounds = true,
                                    .context = perf,
                                    .accept = accept_sample};
    request_samples(&perf->samples, event);
    perf->prompt_readers.samples = &perf->samples;
    SCOPED_MEMORY id_vec threads = {0};
    TRY(list_target_threads(recorder, &threads));
    TRY(map_rings(perf, &threads, denied));
    TRY(open_streams(perf, &threads, denied));
    perf->counter_count = perf->samples.counters.count;
    perf->thread_count = threads.count;
    recorder->sampling.sees_kernel = !perf->samples.attributes.exclude_kernel;
    if (!recorder->sampling.sees_kernel && event && equal(event->name, "context-switches"))
        return error_coded("switches-denied",
                           error_argument("context switches happen in the kernel; sampling them "
                                          "requires root or kernel.perf_event_paranoid=1"));
    if (!recorder->sampling.sees_kernel && event && event->type == PERF_TYPE_HARDWARE)
        TRY(recorder_note(recorder, "user-space-only",
                          "%s in the kernel are left out: this user may not count them",
                          event->name));
    return event ? NULL : vary_periods(perf);
}

static sp_error *start(struct source *source)
{
    struct perf *perf = source->state;
    struct recorder *recorder = source->recorder;
    TRY(trace_add_metric(recorder->trace, recorder->sampling.metric, ROLE_SAMPLED,
                         &recorder->sampling.metric_id));
    if (recorder_follows_command(recorder))
        TRY(periods_add_command(&perf->periods, (uint32_t)recorder->command->pid));
    /* Enable first, so that no change after the snapshot below is missed. */
    TRY(stream_enable(&perf->tasks));
    SCOPED_MEMORY id_vec all = {0};
    if (recorder->options->whole_machine)
        TRY(list_tasks(0, &all));
    if (!perf->tasks.rings.count)
        TRY(stream_enable(&perf->samples));
    TRY(adopt_descendants(&recorder->processes, &recorder->excluded));
    int64_t now = monotonic_ns();
    vec_each (pid, recorder->options->whole_machine ? &all : &recorder->processes)
        TRY(synthesize_process(recorder, *pid, now));
    if (recorder->sampling.sees_kernel)
        TRY(synthesize_kernel(recorder, now));
    return stream_enable(&perf->samples);
}

static int64_t deadline(struct source *source, int64_t now)
{
    struct perf *perf = source->state;
    stream_watch(&perf->tasks, now >= perf->paused_until);
    int64_t own = MIN(now >= perf->paused_until ? INT64_MAX : perf->paused_until,
                      now < perf->flood_until ? perf->collected_at + FLOOD_ROUND_NS : INT64_MAX);
    int64_t jitter = jitter_deadline(&perf->periods.jitter);
    return perf->samples.has_more ? now : MIN(own, jitter);
}

static sp_error *collect(struct source *source, int64_t now)
{
    struct perf *perf = source->state;
    if (stream_has_woken(&perf->tasks)) {
        perf->wakes_this_second = now / NS_PER_S == perf->second ? perf->wakes_this_second + 1 : 0;
        perf->second = now / NS_PER_S;
        perf->paused_until =
            now +
            (perf->wakes_this_second < EAGER_WAKES_PER_SECOND ? SHORT_PAUSE_NS : LONG_PAUSE_NS);
    }
    int64_t before = perf->sample_count;
    TRY(stream_collect(&perf->samples, now));
    if (perf->sample_count - before >
        FLOOD_SAMPLES_PER_MS * (1 + (now - perf->collected_at) / NS_PER_MS))
        perf->flood_until = now + FLOOD_TIMEOUT_NS;
    perf->collected_at = now;
    /* After a task's record, the command's SIGCHLD may follow, and must not be late. */
    source->recorder->has_frequent_signals = perf->prompt_readers.are_signalled &&
                                             perf->sample_count > before &&
                                             now >= perf->paused_until;
    TRY(prompt_readers_collect(&perf->prompt_readers, now));
    return stream_collect(&perf->tasks, now);
}

static sp_error *resolve(struct source *source, struct event *event)
{
    struct perf *perf = source->state;
    return prompt_readers_complete(&perf->prompt_readers, event);
}

static sp_error *observe(struct source *source, const struct event *event)
{
    struct perf *perf = source->state;
    perf->live_threads +=
        (event->kind == EVENT_FORK) - (event->kind == EVENT_EXIT && perf->live_threads > 0);
    if (event->kind == EVENT_EXIT)
        private_clocks_remove(&perf->private_clocks, event->tid);
    return periods_observe(&perf->periods, event);
}

/* Start drain threads early: once many threads all become busy, it is too late. */
static sp_error *scale_drainers(struct perf *perf)
{
    size_t threads = perf->thread_count + (size_t)perf->live_threads, wanted = 0;
    if (threads > OVERSUBSCRIBED_THREADS_PER_CPU * perf->cpu_count)
        wanted = 1 + threads / THREADS_PER_DRAINER;
    if (perf->samples.was_nearly_full && !perf->samples.has_more &&
        __atomic_load_n(&perf->samples.recorder->channel->bytes, __ATOMIC_RELAXED) +
                perf->samples.recorder->queue.bytes <
            MAX_BACKLOG_TO_SCALE)
        wanted = MAX(wanted, perf->samples.drainers.count + 1);
    perf->samples.was_nearly_full = false;
    return stream_start_drainers(&perf->samples, wanted);
}

static sp_error *act(struct source *source, int64_t now)
{
    struct perf *perf = source->state;
    TRY(scale_drainers(perf));
    TRY(private_clocks_open_due(&perf->private_clocks));
    jitter_act(&perf->periods.jitter, now);
    TRY(periods_draw(&perf->periods, now));
    return prompt_readers_adjust(&perf->prompt_readers);
}

/* `so_far` is cumulative. */
static sp_error *post_missed(struct perf *perf, enum unsampled_cause cause, int64_t so_far)
{
    struct event event = {.kind = EVENT_UNSAMPLED,
                          .unsampled = {cause, so_far - perf->missed[cause]}};
    perf->missed[cause] = so_far;
    return recorder_post(perf->samples.recorder, &event);
}

/* A multiplexed hardware event runs only part of the time. */
static sp_error *add_multiplexed(struct perf *perf, struct stream_totals event)
{
    int64_t all_ns = stream_read(&perf->tasks, SIZE_MAX).running_ns;
    if (!event.running_ns || event.running_ns >= all_ns - all_ns / 50)
        return NULL;
    int64_t missed = (int64_t)((double)event.count * (double)(all_ns - event.running_ns) /
                               (double)event.running_ns);
    perf->samples.recorder->counted += missed;
    return post_missed(perf, UNSAMPLED_MULTIPLEXED, missed);
}

static sp_error *count(struct source *source)
{
    struct perf *perf = source->state;
    struct recorder *recorder = source->recorder;
    struct stream_totals samples = stream_read(&perf->samples, perf->counter_count);
    recorder->counted = samples.count;
    if (perf->samples.attributes.type == PERF_TYPE_HARDWARE)
        TRY(add_multiplexed(perf, samples));
    int64_t period = recorder->sampling.period_ns;
    int64_t weight = perf->sample_count ? perf->sampled / perf->sample_count : period;
    TRY(post_missed(perf, UNSAMPLED_LOST, (int64_t)perf->samples.lost * weight));
    if (!period)
        return post_missed(perf, UNSAMPLED_SHORT_LIVED, perf->next_periods.sum);
    /* A thread has a clock on each CPU that it runs on, and loses up to a period of each. */
    if (recorder->options->whole_machine)
        return NULL;
    int64_t threads = (int64_t)(perf->thread_count + perf->periods.births);
    return post_missed(perf, UNSAMPLED_SHORT_LIVED, threads * (2 * period + TYPICAL_EXIT_NS));
}

static sp_error *stop(struct source *source)
{
    struct perf *perf = source->state;
    struct recorder *recorder = source->recorder;
    int64_t period = recorder->sampling.period_ns;
    TRY(stream_stop(&perf->tasks));
    TRY(stream_stop(&perf->samples));
    prompt_readers_stop(&perf->prompt_readers);
    TRY(prompt_readers_collect(&perf->prompt_readers, monotonic_ns()));
    TRY(count(source));
    if (perf->racing_tid && task_status_field(perf->racing_tid, "Tgid", 10))
        TRY(recorder_note(
            recorder, "threads",
            "some threads or processes may be missing: they started too fast to attach to"));
    double biased_ms = BIASED_PERIODS * (double)period / NS_PER_MS;
    if (period && !perf->tasks.rings.count && !recorder->options->whole_machine &&
        periods_needed_varying(&perf->periods))
        return recorder_note(recorder, "in-step",
                             "too few file descriptors to vary periods: steps under %.1f ms may be "
                             "biased (raise ulimit -n)",
                             biased_ms);
    if (period && periods_were_shared(&perf->periods))
        return recorder_note(recorder, "in-step",
                             "threads started too close together to vary their periods: steps "
                             "under %.1f ms may be biased",
                             biased_ms);
    return NULL;
}

static void release(struct source *source)
{
    struct perf *perf = source->state;
    prompt_readers_free(&perf->prompt_readers);
    private_clocks_free(&perf->private_clocks);
    periods_free(&perf->periods);
    int_map_free(&perf->next_periods.by_counter);
    stream_free(&perf->samples);
    stream_free(&perf->tasks);
}

const struct source_kind perf_source = {
    "perf", sizeof(struct perf), prepare,           start, deadline, collect, observe, act, count,
    stop,   .free = release,     .resolve = resolve};
