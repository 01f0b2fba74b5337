/* Allocations and frees, as the preloaded library notes them. */
#include "coverage.h"
#include "lanes.h"
#include "preloading.h"
#include "programs.h"

#include "libsample/record/announce.h"
#include "libsample/record/source.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#define SHORTEST_PAUSE_NS NS_PER_MS
#define LONGEST_PAUSE_NS (20 * NS_PER_MS)
/* Beyond this the lanes are left to fill, and the program waits for the unwinder. */
#define LARGEST_BACKLOG ((size_t)64 << 20)
/* So that a program that allocates little has samples too. */
enum { FIRST_USUAL_RATE = 512 };

/* DWARF's numbers for those of `struct noted_stack`, after the program counter. */
#ifdef __x86_64__
static const uint8_t register_numbers[] = {7, 3, 6, 12, 13, 14, 15};
#else
static const uint8_t register_numbers[] = {31, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30};
#endif

struct heap_source {
    struct shared_lanes *shared;
    int memory, library;
    uint64_t tails[LANE_COUNT]; /* the program can write over the shared ones */
    uint64_t damaged;
    int64_t read_at, pause;
    struct coverage coverage;
    byte_vec lines;
};

static sp_error *check_command(const struct record_options *options)
{
    SCOPED_ELF *program = command_open_binary(options->command[0]);
    const char *obstacle = program ? heap_obstacle_in(program) : NULL;
    return obstacle
               ? error_argument(
                     "cannot see the heap: %s %s; start it through env to record it all the same",
                     options->command[0], obstacle)
               : NULL;
}

static sp_error *share_lanes(struct heap_source *heap)
{
    heap->memory = memfd_create("libsample-heap", MFD_CLOEXEC);
    void *memory =
        heap->memory < 0 || ftruncate(heap->memory, sizeof *heap->shared) != 0
            ? MAP_FAILED
            : mmap(NULL, sizeof *heap->shared, PROT_READ | PROT_WRITE, MAP_SHARED, heap->memory, 0);
    if (memory == MAP_FAILED)
        return error_system("cannot share memory with the command");
    heap->shared = memory;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    if ((errno = pthread_mutex_init(&heap->shared->recorder, &attributes)) ||
        (errno = pthread_mutex_lock(&heap->shared->recorder)))
        return error_system("cannot share a lock with the command");
    return NULL;
}

static sp_error *prepare(struct source *source, bool *denied)
{
    struct heap_source *heap = source->state;
    const struct record_options *options = source->recorder->options;
    *denied = false;
    heap->memory = heap->library = -1;
    heap->pause = SHORTEST_PAUSE_NS;
    TRY(check_command(options));
    TRY(share_lanes(heap));
    heap->shared->rate = options->heap_rate ?: DEFAULT_HEAP_RATE;
    heap->shared->first_rate = options->heap_rate ?: FIRST_USUAL_RATE;
    heap->shared->stack_size = options->stack_size ?: LARGEST_PAYLOAD;
    return preloading_prepare(source->recorder, heap->memory, &heap->library);
}

/* A tracer learns of a new library only when a tick finds the program in it. */
static sp_error *start(struct source *source)
{
    struct heap_source *heap = source->state;
    heap->shared->wants_mappings = equal(source->recorder->sampling.engine, "ptrace");
    heap->read_at = monotonic_ns();
    return NULL;
}

static int64_t deadline(struct source *source, int64_t now)
{
    const struct heap_source *heap = source->state;
    return MAX(heap->read_at + heap->pause, now + SHORTEST_PAUSE_NS / 2);
}

static sp_error *post_allocation(struct recorder *recorder, struct event *event,
                                 struct bytes payload)
{
    const struct noted_stack *stack = (const struct noted_stack *)payload.data;
    if (payload.size < sizeof *stack)
        return NULL;
    event->kind = EVENT_ALLOCATION;
    event->stack = (struct bytes){stack->copy, payload.size - sizeof *stack};
    event->sample.block.bytes = stack->bytes;
    event->sample.block.rate = stack->rate;
    event->sample.count = 1;
    event->sample.wants_unwind = event->sample.has_registers = true;
    event->sample.registers.pc = stack->registers[0];
    for (size_t i = 0; i < COUNT_OF(register_numbers); i++)
        register_set(&event->sample.registers, register_numbers[i], stack->registers[i + 1]);
    return recorder_post(recorder, event);
}

static sp_error *post_note(struct source *source, const struct heap_note *note,
                           struct bytes payload)
{
    struct heap_source *heap = source->state;
    struct event event = event_about(note->pid, note->tid, (int64_t)note->time);
    event.sample.block.address = note->address;
    switch (note->kind) {
    case NOTE_START:
    case NOTE_FREE:
        event.kind = note->kind == NOTE_START ? EVENT_HEAP_START : EVENT_FREE;
        return recorder_post(source->recorder, &event);
    case NOTE_ALLOCATION:
        return post_allocation(source->recorder, &event, payload);
    case NOTE_MAPPINGS:
        heap->lines.count = 0;
        TRY(vec_append(&heap->lines, payload.data, payload.size));
        TRY(vec_push(&heap->lines, 0));
        return announce_mappings(source->recorder, event, (char *)heap->lines.items);
    default:
        return NULL;
    }
}

static sp_error *read_lane(struct source *source, size_t index, uint64_t *bytes)
{
    struct heap_source *heap = source->state;
    struct lane_ends *lane = &heap->shared->ends[index];
    uint64_t head = __atomic_load_n(&lane->head, __ATOMIC_ACQUIRE), *tail = &heap->tails[index];
    if (head == *tail)
        return NULL;
    *bytes += head - *tail;
    for (struct heap_note note; *tail != head; *tail += note_stride(note.size)) {
        const uint8_t *at = heap->shared->rings[index] + *tail % LANE_SIZE;
        uint64_t room = head - *tail > LANE_SIZE || *tail % 8
                            ? 0
                            : MIN(head - *tail, LANE_SIZE - *tail % LANE_SIZE);
        if (room < sizeof note || (note = *(const struct heap_note *)at).size < sizeof note ||
            note_stride(note.size) > room) {
            heap->damaged++;
            *tail = head;
            break;
        }
        TRY(post_note(source, &note, (struct bytes){at + sizeof note, note.size - sizeof note}));
    }
    __atomic_store_n(&lane->tail, *tail, __ATOMIC_RELEASE);
    return NULL;
}

static sp_error *read_lanes(struct source *source, int64_t now)
{
    struct heap_source *heap = source->state;
    uint64_t bytes = 0;
    for (size_t index = 0; index < LANE_COUNT; index++)
        TRY(read_lane(source, index, &bytes));
    /* The next reading should find less than a lane's worth. */
    int64_t waited = now - heap->read_at;
    heap->pause = bytes > LANE_SIZE / 4 ? waited / 2 : MAX(heap->pause, 2 * waited);
    heap->pause = MIN(MAX(heap->pause, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS);
    heap->read_at = now;
    return NULL;
}

static sp_error *collect(struct source *source, int64_t now)
{
    const struct heap_source *heap = source->state;
    struct recorder *recorder = source->recorder;
    if (__atomic_load_n(recorder->backlog, __ATOMIC_RELAXED) < LARGEST_BACKLOG)
        return read_lanes(source, now);
    recorder->complete_until = MIN(recorder->complete_until, heap->read_at);
    return NULL;
}

static sp_error *observe(struct source *source, const struct event *event)
{
    struct heap_source *heap = source->state;
    /* It may have been killed in the middle of a note. */
    for (size_t index = 0; event->kind == EVENT_EXIT && index < LANE_COUNT; index++)
        __atomic_compare_exchange_n(&heap->shared->ends[index].writer, &(uint32_t){event->tid}, 0,
                                    false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
    return coverage_observe(&heap->coverage, event);
}

static sp_error *read_rest(struct source *source)
{
    return read_lanes(source, monotonic_ns());
}

static sp_error *conclude(struct source *source)
{
    struct heap_source *heap = source->state;
    uint64_t dropped = __atomic_load_n(&heap->shared->dropped, __ATOMIC_RELAXED);
    if (dropped)
        TRY(recorder_note(source->recorder, "heap-lost",
                          "%" PRIu64
                          " sampled allocations and frees were lost, as the recorder stood still "
                          "or memory ran out; the heap's figures are not to be trusted",
                          dropped));
    if (heap->damaged)
        TRY(recorder_note(source->recorder, "heap-lost",
                          "the program wrote over the memory that it shares with the recorder; the "
                          "heap's figures are not to be trusted"));
    return coverage_finish(&heap->coverage,
                           __atomic_load_n(&heap->shared->blind_spots, __ATOMIC_RELAXED),
                           source->recorder);
}

static void free_source(struct source *source)
{
    struct heap_source *heap = source->state;
    if (heap->shared) {
        pthread_mutex_unlock(&heap->shared->recorder);
        munmap(heap->shared, sizeof *heap->shared);
    }
    release_fd(&heap->memory);
    release_fd(&heap->library);
    coverage_free(&heap->coverage);
    vec_free(&heap->lines);
}

const struct source_kind heap_source = {.name = "heap",
                                        .state_size = sizeof(struct heap_source),
                                        .prepare = prepare,
                                        .start = start,
                                        .deadline = deadline,
                                        .collect = collect,
                                        .observe = observe,
                                        .count = read_rest,
                                        .stop = read_rest,
                                        .conclude = conclude,
                                        .free = free_source};
