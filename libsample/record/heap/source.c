/* The event source for allocations and frees; protocol.h has the overview. */
#include "coverage.h"
#include "decode.h"
#include "preloading.h"
#include "programs.h"
#include "rings.h"

#include "libsample/record/channel.h"
#include "libsample/record/source.h"

#include <unistd.h>

/* Clients cannot wake the recorder without a system call, so the recorder polls. */
#define MIN_POLL_NS NS_PER_MS
#define MAX_POLL_NS (20 * NS_PER_MS)
/* A client spins until its request is served. So the polling interval is at most this fraction of
 * the time since the last request, which keeps waiting to a few percent at any request rate. */
enum { POLLS_SINCE_REQUEST = 16 };
#define MIN_REQUEST_POLL_NS (20 * NS_PER_US)
/* Beyond this backlog the rings are left to fill, so the program waits for the unwinder. */
#define MAX_BACKLOG ((size_t)64 << 20)
/* The default rate starts here, so that a program that allocates little still gets samples. */
enum { INITIAL_RATE = 512 };

struct heap_source {
    struct ring_reader reader;
    struct decoder decoder;
    struct coverage coverage;
    int preload_folder;
    int64_t read_at, poll_interval;
    int64_t requested_at; /* 0 until a request has arrived or is expected */
};

static sp_error *check_command(const struct record_options *options)
{
    SCOPED_ELF *program = command_open_binary(options->command[0]);
    /* musl's loader skips the library, so such a program runs, and is named in a warning. */
    const char *obstacle =
        program && !is_linked_to_musl(program) ? heap_obstacle_in(program) : NULL;
    if (!obstacle)
        return NULL;
    return error_argument("cannot profile the heap: %s %s; run it through env to record anyway",
                          options->command[0], obstacle);
}

static sp_error *prepare(struct source *source, bool *denied)
{
    struct heap_source *heap = source->state;
    struct recorder *recorder = source->recorder;
    const struct record_options *options = recorder->options;
    *denied = false;
    heap->preload_folder = -1;
    heap->poll_interval = MIN_POLL_NS;
    TRY(ring_reader_open(&heap->reader));
    TRY(check_command(options));
    struct heap_control *control = heap->reader.control;
    control->rate = options->heap_rate ?: DEFAULT_HEAP_RATE;
    control->first_rate = options->heap_rate ?: INITIAL_RATE;
    control->reads_python = !options->ignores_python;
    control->may_downsample = !options->heap_rate;
    control->max_samples = (uint64_t)(sysconf(_SC_PHYS_PAGES) * getpagesize()) / control->rate;
    control->stack_size = MIN(options->stack_size ?: MAX_COPY_SIZE, (uint32_t)MAX_COPY_SIZE);
    heap->decoder = (struct decoder){recorder, control, .clients.task_table = recorder->task_table,
                                     .python.pythons = &recorder->pythons};
    return preloading_prepare(recorder, heap->reader.control_fd, &heap->preload_folder);
}

/* The ptrace engine discovers a new library only when a sample lands in it. */
static sp_error *start(struct source *source)
{
    struct heap_source *heap = source->state;
    heap->reader.control->wants_mappings = !source->recorder->sampling.reports_mappings;
    heap->read_at = monotonic_ns();
    return NULL;
}

static int64_t deadline(struct source *source, int64_t now)
{
    const struct heap_source *heap = source->state;
    int64_t regular = MAX(heap->read_at + heap->poll_interval, now + MIN_POLL_NS / 2),
            serving = (now - heap->requested_at) / POLLS_SINCE_REQUEST;
    return heap->requested_at ? MIN(regular, now + MAX(serving, MIN_REQUEST_POLL_NS)) : regular;
}

static sp_error *read_rings(struct source *source, int64_t now)
{
    struct heap_source *heap = source->state;
    uint64_t bytes = 0, requests = heap->reader.requests;
    TRY(ring_reader_read(&heap->reader, source->recorder, now, &bytes));
    /* Aim for the next read to find less than one ring's worth. */
    int64_t elapsed = now - heap->read_at;
    heap->poll_interval =
        bytes > RING_SIZE / 4 ? elapsed / 2 : MAX(heap->poll_interval, 2 * elapsed);
    heap->poll_interval = MIN(MAX(heap->poll_interval, MIN_POLL_NS), MAX_POLL_NS);
    heap->read_at = now;
    if (heap->reader.requests > requests)
        source->recorder->awaited_at = heap->requested_at = now;
    return NULL;
}

static sp_error *collect(struct source *source, int64_t now)
{
    const struct heap_source *heap = source->state;
    struct recorder *recorder = source->recorder;
    if (__atomic_load_n(&recorder->channel->bytes, __ATOMIC_RELAXED) < MAX_BACKLOG)
        return read_rings(source, now);
    recorder->complete_until = MIN(recorder->complete_until, heap->read_at);
    return NULL;
}

static sp_error *resolve(struct source *source, struct event *event)
{
    struct heap_source *heap = source->state;
    return event->kind == EVENT_HEAP_MESSAGE ? decode_message(&heap->decoder, event) : NULL;
}

static sp_error *observe(struct source *source, const struct event *event)
{
    struct heap_source *heap = source->state;
    uint64_t ended;
    TRY(clients_observe(&heap->decoder.clients, event, &ended));
    if (ended)
        ring_reader_unlock(&heap->reader, ended);
    if (event->kind == EVENT_NAME && event->name.is_exec && heap->reader.control->wants_mappings)
        heap->requested_at = (int64_t)event->time;
    return coverage_observe(&heap->coverage, event);
}

static sp_error *act(struct source *source, int64_t now)
{
    (void)now;
    struct heap_source *heap = source->state;
    if (heap->decoder.served == heap->reader.requests)
        ring_reader_publish(&heap->reader);
    return NULL;
}

static sp_error *read_rest(struct source *source)
{
    return read_rings(source, monotonic_ns());
}

static sp_error *conclude(struct source *source)
{
    struct heap_source *heap = source->state;
    const struct decoder *decoder = &heap->decoder;
    uint64_t dropped = ring_reader_dropped(&heap->reader);
    if (heap->reader.damaged || decoder->invalid)
        TRY(recorder_note(
            source->recorder, "heap-lost",
            "heap figures are unreliable: the program overwrote the profiler's buffers"));
    if (dropped)
        TRY(recorder_note(source->recorder, "heap-lost",
                          "heap figures are unreliable: %" PRIu64
                          " events lost (recorder stalled, or too many blocks)",
                          dropped));
    if (decoder->unidentified)
        TRY(recorder_note(source->recorder, "heap-lost",
                          "%" PRIu64
                          " sampled allocations from unidentified processes were dropped",
                          decoder->unidentified));
    return coverage_finish(&heap->coverage, decoder->blind_spots, source->recorder);
}

static void free_source(struct source *source)
{
    struct heap_source *heap = source->state;
    ring_reader_close(&heap->reader);
    release_fd(&heap->preload_folder);
    clients_free(&heap->decoder.clients);
    python_reader_free(&heap->decoder.python);
    coverage_free(&heap->coverage);
}

const struct source_kind heap_source = {.name = "heap",
                                        .state_size = sizeof(struct heap_source),
                                        .prepare = prepare,
                                        .start = start,
                                        .deadline = deadline,
                                        .collect = collect,
                                        .resolve = resolve,
                                        .observe = observe,
                                        .act = act,
                                        .count = read_rest,
                                        .stop = read_rest,
                                        .conclude = conclude,
                                        .free = free_source};
