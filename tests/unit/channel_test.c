/* How events get from the kernel's rings to the thread that unwinds them. */
#include "support.h"

#include "libsample/record/channel.h"
#include "libsample/record/perf/ring.h"
#include "libsample/trace/events/event_queue.h"

enum { EVENTS = 20000, STACK_SIZE = 300 };

static struct event sample_number(uint64_t number, uint8_t *stack)
{
    memset(stack, (int)number, STACK_SIZE);
    return (struct event){.kind = EVENT_SAMPLE,
                          .time = number,
                          .stack = {stack, number % STACK_SIZE},
                          .sample = {.count = 1, .weight = 1000}};
}

static void *send_all(void *channel)
{
    uint8_t stack[STACK_SIZE];
    struct random random = {1};
    for (uint64_t number = 0; number < EVENTS; number++) {
        struct event event = sample_number(number, stack);
        assert_ok(channel_send(channel, &event));
        assert_ok(channel_flush(channel, number == EVENTS - 1 || random_next(&random) % 50 == 0));
    }
    channel_close(channel);
    return NULL;
}

Test(channel, delivers_each_event_once_whole_and_in_order)
{
    SCOPED(channel_free) struct channel channel;
    SCOPED_MEMORY event_vec batch = {0};
    pthread_t sender;
    uint8_t stack[STACK_SIZE];
    uint64_t number = 0;
    channel_init(&channel);
    cr_assert_eq(pthread_create(&sender, NULL, send_all, &channel), 0);
    while (channel_receive(&channel, &batch, NS_PER_S))
        vec_each (event, &batch) {
            struct event sent = sample_number(number++, stack);
            if ((*event)->time != sent.time || (*event)->stack.size != sent.stack.size ||
                memcmp((*event)->stack.data, stack, sent.stack.size) != 0)
                cr_assert_fail("event %" PRIu64 " differs", sent.time);
        }
    pthread_join(sender, NULL);
    cr_assert(number == EVENTS && channel.bytes == 0);
}

Test(channel, a_backlog_drops_stacks_but_keeps_weights_and_mappings)
{
    SCOPED(channel_free) struct channel channel;
    SCOPED_MEMORY event_vec batch = {0};
    uint8_t stack[STACK_SIZE];
    channel_init(&channel);
    channel.max_bytes = 10 * sizeof(struct event);
    for (uint64_t number = 0; number < 100; number++) {
        struct event event = sample_number(number, stack);
        assert_ok(channel_send(&channel, &event));
        assert_ok(channel_send(&channel, &(struct event){.kind = EVENT_MAP}));
    }
    assert_ok(channel_flush(&channel, true));
    channel_close(&channel);
    int64_t weight = 0, with_stack = 0, lost = 0, mappings = 0, counted = 0;
    while (channel_receive(&channel, &batch, 0))
        vec_each (event, &batch) {
            bool is_sample = (*event)->kind == EVENT_SAMPLE;
            weight += is_sample ? (*event)->sample.weight : 0;
            with_stack += is_sample && (*event)->capture.source == STACK_CAPTURED;
            lost += (*event)->kind == EVENT_LOST ? (int64_t)(*event)->lost.count : 0;
            mappings += (*event)->kind == EVENT_MAP;
            counted += is_sample ? (*event)->sample.count : 0;
        }
    cr_assert(weight == 100 * 1000L && mappings == 100 && counted == with_stack);
    cr_assert(with_stack > 0 && with_stack < 10 && with_stack + lost == 100);
}

Test(channel, a_backlog_drops_the_stack_of_a_wait_but_keeps_its_lock)
{
    SCOPED(channel_free) struct channel channel;
    SCOPED_MEMORY event_vec batch = {0};
    uint8_t stack[STACK_SIZE] = {0};
    struct event look = {EVENT_OFFCPU_SAMPLE,        1, 2, 3, .stack = {stack, sizeof stack},
                         .wait.wait_target.lock = 64};
    channel_init(&channel);
    channel.max_bytes = 0;
    for (int i = 0; i < 100; i++)
        assert_ok(channel_send(&channel, &look));
    cr_assert_eq(channel.bytes, 100 * sizeof look + sizeof stack);
    assert_ok(channel_flush(&channel, true));
    cr_assert(channel_receive(&channel, &batch, 0) && batch.count == 100);
    const struct event *last = *vec_last(&batch);
    cr_assert(last->kind == EVENT_OFFCPU_SAMPLE && last->wait.wait_target.lock == 64);
    cr_assert(last->pid == 1 && last->tid == 2 && last->time == 3);
    cr_assert(last->capture.source == STACK_MISSING && last->capture.cause == UNSAMPLED_LOST);
    channel_close(&channel);
    cr_assert_not(channel_receive(&channel, &batch, 0));
}

/* Backdates the channel and marks it just flushed, so that no batch is due by time. */
static bool is_flushed_at_once(struct channel *channel, struct event event)
{
    channel->opened_at_ns = monotonic_ns() - 100 * NS_PER_S;
    channel->flushed_at_ns = monotonic_ns() + 100 * NS_PER_S;
    assert_ok(channel_send(channel, &event));
    assert_ok(channel_flush(channel, false));
    return channel->unsent.count == 0;
}

Test(channel, flushes_only_for_a_mapping_a_new_stack_end_or_a_large_or_old_batch)
{
    SCOPED(channel_free) struct channel channel;
    SCOPED_MEMORY uint8_t *stack = calloc(5, 1 << 20);
    struct event sample = {
        .kind = EVENT_SAMPLE, .stack = {stack, 64}, .capture.has_registers = true};
    channel_init(&channel);
    cr_assert(is_flushed_at_once(&channel, (struct event){.kind = EVENT_MAP}));
    cr_assert_not(is_flushed_at_once(&channel, sample));
    sample.capture.copy_stopped_early = true;
    cr_assert(is_flushed_at_once(&channel, sample));
    sample.stack.size -= 16;
    sample.capture.registers.values[arch_host()->sp] += 16;
    cr_assert_not(is_flushed_at_once(&channel, sample));
    sample.tid++;
    cr_assert(is_flushed_at_once(&channel, sample));
    cr_assert(is_flushed_at_once(&channel, (struct event){.stack = {stack, 5 << 20}}));
    cr_assert_not(is_flushed_at_once(&channel, sample));
    channel.flushed_at_ns = monotonic_ns() - NS_PER_S / 4;
    assert_ok(channel_flush(&channel, false));
    cr_assert(channel.unsent.count == 0 && channel.sent.count == 7);
}

Test(event_queue, pops_by_time_and_then_by_arrival)
{
    SCOPED(event_queue_free) struct event_queue queue = {0};
    struct random random = {1};
    struct event last = {0};
    uint32_t count = 0;
    for (uint32_t arrival = 1; arrival <= 1000; arrival++)
        assert_ok(event_queue_push(
            &queue, &(struct event){.tid = arrival, .time = random_next(&random) % 50}));
    for (uint64_t until = 0; until < 60; until += 7)
        for (struct event *event; (event = event_queue_pop(&queue, until)); count++) {
            cr_assert(event->time <= until && event->time >= last.time);
            cr_assert(event->time > last.time || event->tid > last.tid);
            last = *event;
            free(event);
        }
    cr_assert(count == 1000 && queue.bytes == 0);
}

/* A ring in ordinary memory, which the test writes in place of the kernel. */
struct mock_ring {
    struct perf_event_mmap_page header;
    uint8_t data[512];
    struct ring ring;
    uint32_t times_taken[EVENTS];
    bool is_done;
};

static void write_sample(struct mock_ring *mock, uint64_t number)
{
    struct {
        struct perf_event_header header;
        uint64_t ip, time;
    } record = {{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof record}, ~number, number};
    uint64_t head = mock->header.data_head;
    while (head + sizeof record - __atomic_load_n(&mock->header.data_tail, __ATOMIC_ACQUIRE) >
           sizeof mock->data)
        usleep(1);
    uint8_t bytes[sizeof record];
    memcpy(bytes, &record, sizeof record);
    for (size_t i = 0; i < sizeof record; i++)
        mock->data[(head + i) % sizeof mock->data] = bytes[i];
    __atomic_store_n(&mock->header.data_head, head + sizeof record, __ATOMIC_RELEASE);
}

static void *take_all(void *context)
{
    struct mock_ring *mock = context;
    struct perf_layout layout = {.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TIME};
    for (;;) {
        bool was_done = __atomic_load_n(&mock->is_done, __ATOMIC_ACQUIRE);
        uint64_t held = NOTHING_HELD;
        struct ring_cursor cursor = {
            .layout = &layout, .end = ring_head(&mock->ring), .held = &held};
        SCOPED_MEMORY struct event *event = NULL;
        assert_ok(ring_take(&mock->ring, &cursor, &event));
        if (!event && was_done)
            return NULL;
        if (!event)
            usleep(1);
        else if (event->capture.ip == ~event->time && held == event->time)
            __atomic_add_fetch(&mock->times_taken[event->time], 1, __ATOMIC_RELAXED);
    }
}

Test(ring, concurrent_readers_get_each_record_once_and_intact)
{
    static struct mock_ring mock;
    pthread_t takers[4];
    mock.header.data_offset = offsetof(struct mock_ring, data);
    mock.header.data_size = sizeof mock.data;
    mock.ring.header = &mock.header;
    for (size_t i = 0; i < COUNT_OF(takers); i++)
        cr_assert_eq(pthread_create(&takers[i], NULL, take_all, &mock), 0);
    for (uint64_t number = 0; number < EVENTS; number++)
        write_sample(&mock, number);
    __atomic_store_n(&mock.is_done, true, __ATOMIC_RELEASE);
    for (size_t i = 0; i < COUNT_OF(takers); i++)
        pthread_join(takers[i], NULL);
    size_t once = 0;
    for (size_t number = 0; number < EVENTS; number++)
        once += mock.times_taken[number] == 1;
    cr_assert_eq(once, EVENTS);
}

Test(channel, a_late_sources_events_take_their_place_in_time)
{
    SCOPED(channel_free) struct channel channel;
    SCOPED_MEMORY event_vec batch = {0};
    channel_init(&channel);
    channel_await(&channel, 15);
    for (uint64_t time = 10; time <= 30; time += 10)
        assert_ok(channel_send(&channel, &(struct event){EVENT_SWITCH, .time = time}));
    assert_ok(channel_release(&channel, 30));
    cr_assert_eq(channel.unsent.count, 1);
    assert_ok(channel_send(&channel, &(struct event){EVENT_STOPPED, .time = 25}));
    channel_await(&channel, INT64_MAX);
    assert_ok(channel_release(&channel, 30));
    assert_ok(channel_flush(&channel, true));
    cr_assert(channel_receive(&channel, &batch, 0) && batch.count == 4 &&
              batch.items[2]->time == 25);
    channel_close(&channel);
    cr_assert_not(channel_receive(&channel, &batch, 0));
}
