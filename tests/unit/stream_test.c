/* A stream whose rings are ordinary memory and whose counters are pipes. */
#include "recorder_rig.h"

#include "libsample/record/perf/stream.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HEADER_SIZE = 4096, RING_SIZE = 8192, RECORD_SIZE = 24, PLENTY = 200, TID = 77 };

struct mock {
    struct rig rig;
    struct stream stream;
};

#define SCOPED_MOCK SCOPED(mock_free) struct mock

static void mock_init(struct mock *mock, uint32_t cpus, enum gap_kind gap)
{
    rig_init(&mock->rig);
    mock->rig.recorder->complete_until = INT64_MAX;
    mock->stream = (struct stream){.recorder = mock->rig.recorder,
                                   .attributes = dummy_event(),
                                   .gap = gap,
                                   .ring_size = RING_SIZE,
                                   .next_hotplug_poll = INT64_MAX};
    for (uint32_t cpu = 0; cpu < cpus; cpu++) {
        struct perf_event_mmap_page *header =
            mmap(NULL, HEADER_SIZE + RING_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                 -1, 0);
        struct stream_ring ring = {{-1, cpu, header, HEADER_SIZE + RING_SIZE}};
        header->data_offset = HEADER_SIZE;
        header->data_size = RING_SIZE;
        assert_ok(recorder_watch(mock->rig.recorder, -1, &ring.slot));
        assert_ok(vec_push(&mock->stream.rings, ring));
    }
}

static void mock_free(struct mock *mock)
{
    stream_free(&mock->stream);
    rig_free(&mock->rig);
}

static void put_word(struct mock *mock, uint32_t cpu, const void *word)
{
    struct perf_event_mmap_page *header = mock->stream.rings.items[cpu].ring.header;
    memcpy((char *)header + HEADER_SIZE + header->data_head % RING_SIZE, word, 8);
    header->data_head += 8;
}

/* Switches and samples have only a thread and a time, which goes up by one with each. */
static void put(struct mock *mock, uint32_t cpu, uint32_t type, uint64_t time, size_t count)
{
    for (uint64_t end = time + count; time < end; time++) {
        put_word(mock, cpu, &(struct perf_event_header){type, PERF_RECORD_MISC_USER, RECORD_SIZE});
        put_word(mock, cpu, (uint32_t[]){TID, TID});
        put_word(mock, cpu, &time);
    }
}

static void put_loss(struct mock *mock, uint64_t count)
{
    put_word(mock, 0, &(struct perf_event_header){PERF_RECORD_LOST, 0, 40});
    const uint64_t words[] = {0, count, 0, 1};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        put_word(mock, 0, &words[i]);
}

static size_t collect(struct mock *mock)
{
    assert_ok(stream_collect(&mock->stream, 0));
    return rig_take_posted(&mock->rig);
}

static bool has_odd_time(void *context, struct event *event)
{
    ++*(int *)context;
    return event->time % 2;
}

Test(stream, a_record_gets_its_cpu_and_clock_offset_before_the_filter)
{
    SCOPED_MOCK mock;
    int offered = 0;
    mock_init(&mock, 3, GAP_IN_SWITCHES);
    mock.stream.clock_offset = -99;
    mock.stream.context = &offered;
    mock.stream.accept = has_odd_time;
    ring_unmap(&mock.stream.rings.items[0].ring); /* like an offline CPU */
    put(&mock, 2, PERF_RECORD_TEXT_POKE, 1, 1);
    put(&mock, 2, PERF_RECORD_SWITCH, 1000, 2);
    cr_assert(collect(&mock) == 1 && offered == 2);
    const struct event *event = rig_only(&mock.rig, EVENT_SWITCH);
    cr_assert(event->time == 901 && event->context_switch.cpu == 2 && event->tid == TID);
}

Test(stream, a_ring_without_room_for_its_largest_record_opens_a_gap_at_its_last_one)
{
    enum { FULL = RING_SIZE / RECORD_SIZE };
    const struct {
        enum gap_kind gap;
        size_t records, gap_events;
        bool is_nearly_full;
    } cases[] = {{GAP_NONE, FULL, 0, true},
                 {GAP_IN_SWITCHES, FULL, 2, true},
                 {GAP_IN_SWITCHES, FULL - 10, 0, true},
                 {GAP_IN_SWITCHES, PLENTY, 0, false},
                 {GAP_IN_MAPPINGS, PLENTY, 1, false}, /* a path may take 4096 bytes */
                 {GAP_IN_MAPPINGS, 100, 0, false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_MOCK mock;
        size_t records = cases[i].records;
        mock_init(&mock, 1, cases[i].gap);
        put(&mock, 0, PERF_RECORD_SWITCH, 1, records);
        cr_assert_eq(collect(&mock), records + cases[i].gap_events, "case %zu", i);
        cr_assert_eq(mock.stream.was_nearly_full, cases[i].is_nearly_full, "case %zu", i);
        for (size_t j = 0; j < cases[i].gap_events; j++) {
            const struct event *gap = mock.rig.posted.items[records + j];
            cr_assert(gap->kind == EVENT_GAP && gap->gap.kind == cases[i].gap);
            cr_assert(gap->gap.begins == (j == 0) && (gap->time == records) == (j == 0));
        }
    }
}

Test(stream, many_busy_rings_are_read_by_quota_and_delay_completion_until_empty)
{
    enum { CPUS = 32, PORTION = 512 / CPUS };
    SCOPED_MOCK mock;
    mock_init(&mock, CPUS, GAP_NONE);
    mock.stream.limits_rounds = true;
    for (uint32_t cpu = 0; cpu < CPUS; cpu++)
        put(&mock, cpu, PERF_RECORD_SAMPLE, cpu == 9 ? 1 : 101, PLENTY);
    cr_assert(collect(&mock) == 512 && mock.stream.has_more);
    cr_assert_eq(mock.rig.recorder->complete_until, PORTION);
    assert_ok(stream_stop(&mock.stream));
    cr_assert(rig_take_posted(&mock.rig) == CPUS * PLENTY - 512 && !mock.stream.has_more);
    mock.stream.limits_rounds = true;
    for (uint32_t cpu = 0; cpu < 4; cpu++)
        put(&mock, cpu, PERF_RECORD_SAMPLE, 1000, PLENTY);
    cr_assert_eq(collect(&mock), 4 * PLENTY);
}

static void add_counter(struct mock *mock, int64_t count, int64_t running_ns, int64_t lost)
{
    int ends[2];
    const int64_t reading[] = {count, running_ns, lost};
    cr_assert(pipe2(ends, O_NONBLOCK) == 0);
    for (int i = 0; i < 3; i++)
        cr_assert(write(ends[1], reading, sizeof reading) == sizeof reading);
    assert_ok(vec_push(&mock->stream.counters, (struct counter){ends[0]}));
}

Test(stream, counters_are_summed_and_losses_reported_once)
{
    SCOPED_MOCK mock;
    mock_init(&mock, 1, GAP_NONE);
    add_counter(&mock, 1, 20, 300);
    add_counter(&mock, 2, 40, 600);
    add_counter(&mock, 4, 80, 0);
    struct stream_totals two = stream_read(&mock.stream, 2);
    cr_assert(two.count == 3 && two.running_ns == 60 && two.lost == 900);
    put_loss(&mock, 30);
    cr_assert(collect(&mock) == 1 && mock.stream.lost == 30);
    put_loss(&mock, 70);
    assert_ok(stream_stop(&mock.stream));
    cr_assert(rig_take_posted(&mock.rig) == 2 && mock.stream.lost == 900);
    cr_assert_eq(mock.rig.posted.items[1]->lost.count, 800);
    assert_ok(stream_stop(&mock.stream));
    cr_assert_eq(rig_take_posted(&mock.rig), 0);
}

/* Each thread empties its rings before it first waits, so all is done once they have ended. */
Test(drainers, empty_every_ring_and_preserve_order_and_cpu)
{
    enum { CPUS = 9 };
    SCOPED_MOCK mock;
    mock_init(&mock, CPUS, GAP_NONE);
    for (uint32_t cpu = 0; cpu < CPUS; cpu++)
        put(&mock, cpu, PERF_RECORD_SWITCH, 1000 * cpu + 1, PLENTY);
    assert_ok(stream_start_drainers(&mock.stream, 1));
    drainers_stop(&mock.stream.drainers);
    vec_each (ring, &mock.stream.rings)
        cr_assert(ring_is_empty(&ring->ring), "ring %u", ring->ring.cpu);
    cr_assert(collect(&mock) == CPUS * PLENTY && mock.rig.recorder->complete_until == INT64_MAX);
    size_t on_own_cpu = 0;
    vec_each (event, &mock.rig.posted)
        on_own_cpu += (*event)->context_switch.cpu == (*event)->time / 1000;
    cr_assert_eq(on_own_cpu, CPUS * PLENTY);
    vec_each (ring, &mock.stream.rings)
        cr_assert_eq(ring->last_time, 1000 * ring->ring.cpu + PLENTY);
}

Test(drainers, completion_stops_before_an_event_that_a_thread_still_holds)
{
    SCOPED_MOCK mock;
    mock_init(&mock, 1, GAP_NONE);
    struct drainers *drainers = &mock.stream.drainers;
    const uint64_t held[] = {700, 500, NOTHING_HELD};
    for (; drainers->count < COUNT_OF(held); drainers->count++)
        drainers->threads[drainers->count].held = held[drainers->count];
    mock.stream.clock_offset = 20;
    collect(&mock);
    drainers->count = 0;
    cr_assert_eq(mock.rig.recorder->complete_until, 519);
}

Test(drainers, do_not_start_for_rings_that_can_have_gaps)
{
    SCOPED_MOCK mock;
    mock_init(&mock, 1, GAP_IN_MAPPINGS);
    assert_ok(stream_start_drainers(&mock.stream, 2));
    cr_assert_eq(mock.stream.drainers.count, 0);
}

Test(ring, a_record_without_a_size_or_without_its_fields_is_an_error)
{
    SCOPED_MOCK mock;
    mock_init(&mock, 1, GAP_NONE);
    put_word(&mock, 0, &(struct perf_event_header){PERF_RECORD_SAMPLE, 0, 0});
    assert_fails(stream_collect(&mock.stream, 0), "without a size");
    mock.stream.rings.items[0].ring.header->data_tail = 8;
    put_word(&mock, 0, &(struct perf_event_header){PERF_RECORD_SAMPLE, 0, 8});
    assert_fails(stream_collect(&mock.stream, 0), "too short");
}
