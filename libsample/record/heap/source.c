/* Allocations and frees, as the preloaded library sends them. */
#include "coverage.h"
#include "decode.h"
#include "preloading.h"
#include "programs.h"
#include "rings.h"

#include "libsample/record/source.h"

#include <unistd.h>

/* Senders cannot wake the recorder, as that takes a system call. So it polls. */
#define SHORTEST_PAUSE_NS NS_PER_MS
#define LONGEST_PAUSE_NS (20 * NS_PER_MS)
/*
 * A sender spins until its request is served. After one, the pause is this part of the time since,
 * so that waiting takes a few percent of the time however often they come.
 */
enum { PAUSES_SINCE_REQUEST = 16 };
#define SHORTEST_SERVING_PAUSE_NS (20 * NS_PER_US)
/* Beyond this the rings are left to fill, and the program waits for the unwinder. */
#define LARGEST_BACKLOG ((size_t)64 << 20)
/* So that a program that allocates little has samples too. */
enum { FIRST_USUAL_RATE = 512 };

struct heap_source {
    struct ring_reader reader;
    struct decoder decoder;
    struct coverage coverage;
    int preload_folder;
    int64_t read_at, pause;
    int64_t requested_at; /* 0 until a request has come, or is expected */
};

static sp_error *check_command(const struct record_options *options)
{
    SCOPED_ELF *program = command_open_binary(options->command[0]);
    /* musl's loader passes over the library, so its program runs, and is named in a warning. */
    const char *obstacle =
        program && !is_linked_to_musl(program) ? heap_obstacle_in(program) : NULL;
    return obstacle
               ? error_argument(
                     "cannot see the heap: %s %s; start it through env to record it all the same",
                     options->command[0], obstacle)
               : NULL;
}

static sp_error *prepare(struct source *source, bool *denied)
{
    struct heap_source *heap = source->state;
    struct recorder *recorder = source->recorder;
    const struct record_options *options = recorder->options;
    *denied = false;
    heap->preload_folder = -1;
    heap->pause = SHORTEST_PAUSE_NS;
    TRY(ring_reader_open(&heap->reader));
    TRY(check_command(options));
    struct heap_control *control = heap->reader.control;
    control->rate = options->heap_rate ?: DEFAULT_HEAP_RATE;
    control->first_rate = options->heap_rate ?: FIRST_USUAL_RATE;
    control->may_thin = !options->heap_rate;
    control->most_samples = (uint64_t)(sysconf(_SC_PHYS_PAGES) * getpagesize()) / control->rate;
    control->stack_size = MIN(options->stack_size ?: LARGEST_COPY, (uint32_t)LARGEST_COPY);
    heap->decoder = (struct decoder){recorder, control, .senders.roster = recorder->roster};
    return preloading_prepare(recorder, heap->reader.control_fd, &heap->preload_folder);
}

/* A tracer learns of a new library only when a tick finds the program in it. */
static sp_error *start(struct source *source)
{
    struct heap_source *heap = source->state;
    heap->reader.control->wants_mappings = equal(source->recorder->sampling.engine, "ptrace");
    heap->read_at = monotonic_ns();
    return NULL;
}

static int64_t deadline(struct source *source, int64_t now)
{
    const struct heap_source *heap = source->state;
    int64_t usual = MAX(heap->read_at + heap->pause, now + SHORTEST_PAUSE_NS / 2),
            serving = (now - heap->requested_at) / PAUSES_SINCE_REQUEST;
    return heap->requested_at ? MIN(usual, now + MAX(serving, SHORTEST_SERVING_PAUSE_NS)) : usual;
}

static sp_error *read_rings(struct source *source, int64_t now)
{
    struct heap_source *heap = source->state;
    uint64_t bytes = 0, requests = heap->reader.requests;
    TRY(ring_reader_read(&heap->reader, source->recorder, now, &bytes));
    /* The next reading should find less than a ring's worth. */
    int64_t waited = now - heap->read_at;
    heap->pause = bytes > RING_SIZE / 4 ? waited / 2 : MAX(heap->pause, 2 * waited);
    heap->pause = MIN(MAX(heap->pause, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS);
    heap->read_at = now;
    heap->requested_at = heap->reader.requests > requests ? now : heap->requested_at;
    return NULL;
}

static sp_error *collect(struct source *source, int64_t now)
{
    const struct heap_source *heap = source->state;
    struct recorder *recorder = source->recorder;
    if (__atomic_load_n(recorder->backlog, __ATOMIC_RELAXED) < LARGEST_BACKLOG)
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
    TRY(senders_observe(&heap->decoder.senders, event, &ended));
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
        TRY(recorder_note(source->recorder, "heap-lost",
                          "the program wrote over the memory that it shares with the recorder; the "
                          "heap's figures are not to be trusted"));
    if (dropped)
        TRY(recorder_note(source->recorder, "heap-lost",
                          "%" PRIu64
                          " sampled allocations and frees were lost, as the recorder stood still "
                          "or too many were in use; the heap's figures are not to be trusted",
                          dropped));
    if (decoder->unidentified)
        TRY(recorder_note(source->recorder, "heap-lost",
                          "%" PRIu64 " sampled allocations are left out, as the process that made "
                          "them could not be identified",
                          decoder->unidentified));
    return coverage_finish(&heap->coverage, decoder->blind_spots, source->recorder);
}

static void free_source(struct source *source)
{
    struct heap_source *heap = source->state;
    ring_reader_close(&heap->reader);
    release_fd(&heap->preload_folder);
    senders_free(&heap->decoder.senders);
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
