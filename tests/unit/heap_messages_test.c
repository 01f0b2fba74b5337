/* The recorder's side of a heap recording: reading rings, identifying clients, decoding. */
#include "support.h"

#include "libsample/record/heap/coverage.h"
#include "libsample/record/heap/decode.h"
#include "libsample/record/heap/rings.h"

#include <unistd.h>

/* No real process has the children's ids. */
enum { TOKEN = 101, CHILD = 1 << 23, SIBLING, WORKER, RATE = 4096, FIRST_RATE = 512 };

static struct recorder recorder = {.options = &(struct record_options){0}};
static struct task_table task_table = {.recorder = &recorder};
static struct heap_control settings = {
    .first_rate = FIRST_RATE, .rate = RATE, .may_downsample = true};
static struct decoder decoder = {&recorder, &settings, .clients.task_table = &task_table};
static struct ring_reader reader;
static uint32_t parent;

/* Returns the token that the event invalidates. */
static uint64_t apply_event(struct event event)
{
    uint64_t ended;
    assert_ok(task_table_observe(&task_table, &event, NULL));
    assert_ok(clients_observe(&decoder.clients, &event, &ended));
    return ended;
}

static void start_task(uint32_t from, uint32_t pid, uint32_t tid, uint64_t time)
{
    cr_assert_eq(apply_event((struct event){EVENT_FORK, pid, tid, time, .fork = {from, from}}), 0);
}

static struct event decode(struct message message, const void *payload, size_t size)
{
    static struct {
        struct message message;
        uint64_t payload[32];
    } sent;
    sent.message = message;
    memcpy(sent.payload, payload, size);
    struct event event = {EVENT_HEAP_MESSAGE, .time = 77,
                          .stack = {(const uint8_t *)&sent, sizeof message + size}};
    assert_ok(decode_message(&decoder, &event));
    return event;
}

static uint32_t register_client(uint8_t kind, uint64_t token, uint64_t tid,
                                struct start_message start)
{
    return decode((struct message){.kind = kind, .token = token, .tid = tid}, &start, sizeof start)
        .pid;
}

static struct event decode_free(uint64_t token, uint64_t tid)
{
    return decode((struct message){.kind = MESSAGE_FREE, .token = token, .address = 48, .tid = tid},
                  "", 0);
}

static struct event decode_allocation(uint64_t token, struct allocation_message sent)
{
    return decode((struct message){.kind = MESSAGE_ALLOCATION, .token = token, .address = 48},
                  &sent, sizeof sent);
}

static void start_parent(void)
{
    recorder.task_table = &task_table;
    parent = (uint32_t)getpid();
    apply_event((struct event){EVENT_EXISTING_THREAD, parent, parent});
    cr_assert_eq(register_client(MESSAGE_EXEC, TOKEN, parent, (struct start_message){parent}),
                 parent);
}

TestSuite(heap_messages, .init = start_parent);

Test(heap_messages, an_allocation_keeps_its_fields)
{
    struct event event =
        decode_allocation(TOKEN, (struct allocation_message){1000, FIRST_RATE, 3, true, {9, 8}});
    const struct stack_capture *capture = &event.capture;
    cr_assert(event.kind == EVENT_ALLOCATION && event.time == 77 && !event.stack.size &&
              event.sample.count == 1);
    cr_assert(event.block.address == 48 && event.block.bytes == 1000 &&
              event.block.rate == FIRST_RATE);
    cr_assert(event.block.downsampling == 3 && capture->has_one_page && capture->wants_unwind);
    cr_assert(capture->registers.pc == 9 && capture->registers.values[arch_host()->sp] == 8);
#ifdef __x86_64__
    /* rbx, rbp and r12 to r15. */
    event = decode_allocation(
        TOKEN, (struct allocation_message){1, RATE, .registers = {0, 7, 3, 6, 12, 13, 14, 15}});
    cr_assert_eq(capture->registers.known, 0xf0c8);
    for (unsigned i = 0; i < 16; i++)
        cr_assert_eq(capture->registers.values[i], 0xf0c8 >> i & 1 ? i : 0);
#endif
}

Test(heap_messages, values_that_the_library_never_sends_are_counted_and_dropped)
{
    cr_assert_eq(
        decode_allocation(TOKEN, (struct allocation_message){1, RATE, MAX_DOWNSAMPLING}).kind,
        EVENT_ALLOCATION);
    cr_assert_eq(
        decode_allocation(TOKEN, (struct allocation_message){UINT64_C(1) << 59, RATE}).kind,
        EVENT_ALLOCATION);
    const struct event dropped[] = {
        decode_allocation(TOKEN, (struct allocation_message){1, FIRST_RATE - 1}),
        decode_allocation(TOKEN, (struct allocation_message){1, RATE + 1}),
        decode_allocation(TOKEN, (struct allocation_message){1, RATE, MAX_DOWNSAMPLING + 1}),
        decode_allocation(TOKEN, (struct allocation_message){UINT64_C(1) << 59, RATE}),
        decode_allocation(TOKEN,
                          (struct allocation_message){UINT64_C(1) << 45, RATE, MAX_DOWNSAMPLING}),
        decode((struct message){.kind = MESSAGE_ALLOCATION, .token = TOKEN},
               (uint64_t[]){1, RATE, 0}, 24),
        decode((struct message){.kind = 99, .token = TOKEN}, "", 0)};
    for (size_t i = 0; i < COUNT_OF(dropped); i++)
        cr_assert_eq(dropped[i].kind, EVENT_NONE, "row %zu", i);
    settings.may_downsample = false;
    cr_assert_eq(decode_allocation(TOKEN, (struct allocation_message){1, RATE, 1}).kind,
                 EVENT_NONE);
    cr_assert_eq(decoder.invalid, COUNT_OF(dropped) + 1);
}

Test(heap_messages, blind_spots_accumulate_and_only_allocations_count_as_unidentified)
{
    struct message spot = {.kind = MESSAGE_BLIND_SPOT, .token = TOKEN};
    spot.address = BLIND_IN_ALLOCATOR;
    decode(spot, "", 0);
    spot.address = BLIND_IN_DEEP_BINDING;
    decode(spot, "", 0);
    cr_assert_eq(decoder.blind_spots, BLIND_IN_ALLOCATOR | BLIND_IN_DEEP_BINDING);
    decode((struct message){.kind = MESSAGE_FREE, .flags = REQUEST_MAPPINGS, .token = 5}, "", 0);
    cr_assert_eq(decode_allocation(5, (struct allocation_message){1, RATE}).kind, EVENT_NONE);
    cr_assert(decoder.unidentified == 1 && decoder.served == 1 && !decoder.invalid);
}

Test(heap_messages, a_token_lasts_until_an_exec_or_the_last_threads_exit)
{
    start_task(parent, parent, WORKER, 1);
    start_task(parent, CHILD, CHILD, 2);
    cr_assert(decode_free(TOKEN, WORKER).tid == WORKER && decode_free(TOKEN, CHILD).tid == parent);
    cr_assert_eq(
        apply_event((struct event){EVENT_NAME, parent, parent, .text = event_text("renamed")}), 0);
    cr_assert_eq(apply_event((struct event){EVENT_EXIT, parent, parent}), 0);
    struct event freed = decode_free(TOKEN, WORKER);
    cr_assert(freed.kind == EVENT_FREE && freed.pid == parent && freed.block.address == 48);
    cr_assert_eq(apply_event((struct event){EVENT_EXIT, parent, WORKER}), TOKEN);
    cr_assert_eq(decode_free(TOKEN, WORKER).pid, 0);

    cr_assert_eq(register_client(MESSAGE_FORK, 102, CHILD, (struct start_message){0, TOKEN, 1}),
                 CHILD);
    cr_assert_eq(apply_event((struct event){EVENT_NAME, CHILD, CHILD, .text = event_text("new"),
                                            .name.is_exec = true}),
                 102);
    cr_assert_eq(decode_free(102, CHILD).pid, 0);
}

Test(heap_messages, an_unlisted_process_is_accepted_only_if_the_list_may_be_incomplete)
{
    struct start_message start = {parent + 1};
    cr_assert_eq(register_client(MESSAGE_EXEC, 102, start.pid, start), 0);
    task_table.open_gaps = 1;
    cr_assert_eq(register_client(MESSAGE_EXEC, 102, start.pid, start), start.pid);
    task_table.open_gaps = 0;
    task_table.has_hidden = true;
    cr_assert_eq(register_client(MESSAGE_EXEC, 103, start.pid, start), start.pid);
    cr_assert_eq(decode_free(102, start.pid).pid, 0);
    cr_assert_eq(register_client(MESSAGE_EXEC, 104, CHILD, (struct start_message){CHILD}), 0);
    cr_assert_eq(register_client(MESSAGE_EXEC, TOKEN, start.pid, start), parent);
}

Test(heap_messages, a_child_in_a_namespace_is_the_first_that_its_parent_forked_since)
{
    start_task(parent, WORKER, WORKER, 5);
    start_task(parent, SIBLING, SIBLING, 30);
    start_task(parent, CHILD, CHILD, 20);
    cr_assert_eq(register_client(MESSAGE_FORK, 102, 1, (struct start_message){0, 999, 10}), 0);
    cr_assert_eq(register_client(MESSAGE_FORK, 102, 1, (struct start_message){0, TOKEN, 0}), 0);
    cr_assert_eq(register_client(MESSAGE_FORK, 102, 1, (struct start_message){0, TOKEN, 10}),
                 CHILD);
    cr_assert_eq(register_client(MESSAGE_FORK, 103, CHILD, (struct start_message){0, TOKEN, 10}),
                 SIBLING);

    /* The child's inner id happens to equal the outer id of another new process. */
    start_task(CHILD, CHILD + 10, CHILD + 10, 40);
    start_task(CHILD, CHILD + 11, CHILD + 11, 50);
    cr_assert_eq(register_client(MESSAGE_FORK, 104, CHILD + 11, (struct start_message){0, 102, 35}),
                 CHILD + 10);
}

Test(heap_messages, a_raw_clone_is_identified_through_an_unregistered_parent)
{
    start_task(parent, CHILD, CHILD, 20);
    start_task(CHILD, SIBLING, SIBLING, 30);
    apply_event((struct event){EVENT_EXIT, CHILD, CHILD});
    cr_assert_eq(register_client(MESSAGE_FORK, 102, parent, (struct start_message){0, TOKEN, 0}),
                 SIBLING);
}

static struct message *put(size_t ring, uint32_t size, int64_t time)
{
    uint64_t *head = &reader.rings->ends[ring].head, position = next_position(*head);
    struct message *message = (struct message *)(reader.rings->data[ring] + position % RING_SIZE);
    *message = (struct message){.size = size, .kind = MESSAGE_FREE, .time = (uint64_t)time};
    message->checksum = message_checksum(message, size, position);
    *head = position + size;
    return message;
}

/* Returns the number of bytes read. */
static uint64_t read_until(int64_t now)
{
    uint64_t bytes = 0;
    event_queue_free(&recorder.queue);
    recorder.queue = (struct event_queue){0};
    assert_ok(ring_reader_read(&reader, &recorder, now, &bytes));
    return bytes;
}

Test(heap_messages, each_message_is_read_once_and_not_before_its_timestamp)
{
    assert_ok(ring_reader_open(&reader));
    int64_t start = reader.started_at -= 1000;
    put(RING_COUNT - 1, 48, start + 10);
    put(RING_COUNT - 1, 56, start + 30);
    cr_assert(read_until(start + 20) == 48 &&
              recorder.queue.heap.items[0].time == (uint64_t)start + 10);
    cr_assert(reader.control->read_at == (uint64_t)start + 20 &&
              reader.control->tails[RING_COUNT - 1] == FIRST_POSITION);
    cr_assert_eq(read_until(start + 30), 56);
    ring_reader_publish(&reader);
    cr_assert_eq(reader.control->tails[RING_COUNT - 1], FIRST_POSITION + 104);

    const int64_t of_other_namespaces[] = {start - 1, INT64_MAX};
    for (size_t i = 0; i < COUNT_OF(of_other_namespaces); i++) {
        put(0, 48, of_other_namespaces[i]);
        cr_assert(read_until(start + 40) == 48 &&
                  recorder.queue.heap.items[0].time == (uint64_t)start + 40);
    }
    for (int i = 0; i < 20; i++) {
        put(1, MAX_MESSAGE_SIZE, start);
        cr_assert_eq(read_until(start + 50), MAX_MESSAGE_SIZE);
    }
    cr_assert(!reader.damaged && !reader.requests);
}

Test(heap_messages, damage_discards_the_rest_of_one_ring_and_is_counted)
{
    assert_ok(ring_reader_open(&reader));
    int64_t now = reader.started_at;
    put(0, 48, now)->address ^= 1;
    put(0, 48, now);
    put(1, 48, now)->size = 0;
    put(2, 32, now);
    put(3, MAX_MESSAGE_SIZE + 8, now);
    put(4, 56, now);
    reader.rings->ends[4].head -= 8;
    reader.rings->ends[5].head = 0;
    put(6, 64, now);
    cr_assert(read_until(now) == 64 && reader.damaged == 6);
    put(0, 48, now);
    cr_assert(read_until(now) == 48 && reader.damaged == 6);

    /* The same bytes, a lap later. */
    reader.tails[6] = FIRST_POSITION + RING_SIZE;
    reader.rings->ends[6].head += RING_SIZE;
    cr_assert(read_until(now) == 0 && reader.damaged == 7);

    reader.rings->dropped = 3;
    cr_assert(ring_reader_dropped(&reader) == 0 && reader.damaged == 8);
    reader.rings->dropped_check = 3 * DROPPED_CHECK_STEP;
    cr_assert(ring_reader_dropped(&reader) == 3 && reader.damaged == 8);
}

Test(heap_messages, only_an_exited_clients_rings_are_unlocked)
{
    assert_ok(ring_reader_open(&reader));
    struct ring_end *ends = reader.rings->ends;
    ends[0].writer = ends[RING_COUNT - 1].writer = TOKEN;
    ends[1].writer = 102;
    ring_reader_unlock(&reader, TOKEN);
    cr_assert(!ends[0].writer && ends[1].writer == 102 && !ends[RING_COUNT - 1].writer);
}

static void run_program(struct coverage *coverage, uint32_t pid, const char *path, uint64_t since)
{
    assert_ok(coverage_observe(coverage,
                               &(struct event){EVENT_NAME, pid, pid, since, .name.is_exec = true}));
    assert_ok(
        coverage_observe(coverage, &(struct event){EVENT_MAP, pid, pid, .text = event_text(path)}));
    assert_ok(coverage_observe(
        coverage, &(struct event){EVENT_MAP, pid, pid, .text = event_text("/none/loader")}));
}

Test(heap_messages, unprofiled_programs_are_named_once_and_the_rest_are_counted)
{
    SCOPED(coverage_free) struct coverage coverage = {0};
    uint64_t young = (uint64_t)monotonic_ns() + 1000 * NS_PER_S;
    run_program(&coverage, 1, "/none/heard", 1);
    assert_ok(coverage_observe(&coverage, &(struct event){EVENT_EXIT, 1, WORKER}));
    assert_ok(coverage_observe(&coverage, &(struct event){EVENT_HEAP_START, 1, 1}));
    run_program(&coverage, 2, "/none/loading", young);
    assert_ok(coverage_finish(&coverage, 0, &recorder));
    cr_assert_eq(recorder.notes.count, 0);

    run_program(&coverage, 3, "/none/replaced", young);
    run_program(&coverage, 3, "/none/ended", young);
    assert_ok(coverage_observe(&coverage, &(struct event){EVENT_EXIT, 3, 3}));
    run_program(&coverage, 4, "/none/ended", 1);
    run_program(&coverage, 5, "/none/old", 1);
    assert_ok(coverage_finish(&coverage, 0, &recorder));
    const char *message = recorder.notes.items[0].message;
    cr_assert(starts_with(message, "incomplete heap: /none/replaced did not") &&
                  !strstr(message, "more"),
              "%s", message);
    cr_assert(strstr(message, "; /none/ended did not") && strstr(message, "; /none/old did not"),
              "%s", message);
    cr_assert(!strstr(message, "mallocx") && !strstr(message, "RTLD_DEEPBIND") &&
                  !strstr(message, "set-user-id"),
              "%s", message);

    run_program(&coverage, 6, "/none/fourth", 1);
    recorder.notes.count = 0;
    task_table.has_hidden = true;
    assert_ok(coverage_finish(&coverage, BLIND_IN_ALLOCATOR, &recorder));
    message = recorder.notes.items[0].message;
    cr_assert(strstr(message, "; and 1 more program") && !strstr(message, "fourth") &&
                  strstr(message, "; a set-user-id"),
              "%s", message);
    cr_assert(strstr(message, "mallocx") && !strstr(message, "RTLD_DEEPBIND"), "%s", message);
}
