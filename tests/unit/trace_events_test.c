/* Decoding perf records and /proc/PID/maps lines into events, and ordering them. */
#include "support.h"

#include "libsample/trace/events/event_queue.h"
#include "libsample/trace/events/perf_record.h"

#include <linux/perf_event.h>

#define ID_FIELDS \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
/* Two 32-bit fields in one word, on a little-endian machine. */
#define PAIR(first, second) ((uint64_t)(second) << 32 | (first))
/* Values for ID_FIELDS: pid 7, tid 8, time 900, id 55, stream 66, and CPU 3. */
#define TRAILER PAIR(7, 8), 900, 55, 66, 3
#define RECORD(type, misc, ...) \
    record_of(type, misc, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static const struct perf_layout with_ids = {.sample_type = ID_FIELDS, .sample_id_all = true};

static struct perf_record record_of(uint32_t type, uint16_t misc, const uint64_t *words,
                                    size_t size)
{
    return (struct perf_record){type, misc,
                                cursor_over((struct bytes){(const uint8_t *)words, size}, false)};
}

static struct event decode(const struct perf_layout *layout, struct perf_record record)
{
    struct event event;
    cr_assert(perf_record_decode(layout, record, &event, NULL));
    return event;
}

Test(trace_events, every_field_of_a_sample_is_decoded)
{
    struct perf_layout layout = {
        .sample_type = ID_FIELDS | PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR |
                       PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN |
                       PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER |
                       PERF_SAMPLE_STACK_USER | PERF_SAMPLE_WEIGHT,
        .read_format =
            PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_ID | FORMAT_LOST,
        .branch_sample_type = 1 << 17 | 1 << 19, /* with an index, and with counters */
        .user_registers = 1 << 7 | 1 << 8,       /* sp and ip */
        .max_stack = 127,
        .arch = &arch_x86_64};
    /* clang-format off */
    struct perf_record record = RECORD(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
        55, 0x1234, PAIR(7, 8), 900, 0xadd, 55, 66, 3, 1000,
        2, 99, 10, 55, 0, 20, 56, 0, /* two counters */
        2, 0x1234, 0x5678,           /* the chain */
        PAIR(4, 0xda7a),             /* raw data */
        1, 0, 0xf0, 0xf1, 0, 0,      /* a branch */
        PERF_SAMPLE_REGS_ABI_64, 0x7ff0, 0x1234,
        16, 0xaa, 0xbb, 8,           /* the stack, of which half was copied */
        77);
    /* clang-format on */
    struct event event;
    struct perf_extras extras;
    const struct sample_event *sample = &event.sample;
    const struct stack_capture *capture = &event.capture;
    cr_assert(perf_record_decode(&layout, record, &event, &extras));
    cr_expect_eq(perf_record_id(&layout, record), 55);
    cr_expect(event.kind == EVENT_SAMPLE && event.pid == 7 && event.tid == 8 && event.time == 900);
    cr_expect(capture->ip == 0x1234 && sample->counter == 66 && sample->weight == 1000);
    cr_expect(sample->count == 1 && !capture->in_kernel && capture->chain_limit == 127);
    cr_expect(extras.counters.count == 2 && extras.counters.entry_size == 24);
    cr_expect(extras.counters.id_offset == 8 && cursor_u64(&extras.counters.entries) == 10);
    cr_expect(event.chain.size == 16 && cursor_u32(&extras.raw) == 0xda7a);
    cr_expect(extras.branches.left == 24 && cursor_u64(&extras.branches) == 0xf0);
    cr_expect(capture->has_registers && capture->wants_unwind && capture->registers.pc == 0x1234);
    cr_expect_eq(capture->registers.values[arch_x86_64.sp], 0x7ff0);
    cr_expect(event.stack.size == 8 && event.stack.data[0] == 0xaa && capture->copy_stopped_early);
    cr_expect_eq(extras.latency, 77);
    record.body.left--;
    cr_expect_not(perf_record_decode(&layout, record, &event, &extras));
}

Test(trace_events, a_single_counter_has_its_times_before_its_id)
{
    struct perf_layout layout = {.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_WEIGHT,
                                 .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED |
                                                PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID,
                                 .period = 40};
    struct event event;
    struct perf_extras extras;
    cr_assert(perf_record_decode(&layout, RECORD(PERF_RECORD_SAMPLE, 0, 10, 1, 1, 55, 77), &event,
                                 &extras));
    cr_expect(extras.counters.count == 1 && extras.counters.id_offset == 24);
    cr_expect(extras.latency == 77 && event.sample.weight == 40 && !event.capture.in_kernel);
    layout.read_format = 0;
    cr_assert(perf_record_decode(&layout, RECORD(PERF_RECORD_SAMPLE, 0, 10, 77), &event, &extras));
    cr_expect(extras.counters.count == 0 && extras.latency == 77);
}

Test(trace_events, a_32_bit_process_is_marked_and_a_kernel_thread_wants_no_stack)
{
    struct perf_layout layout = {.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                                 .user_registers = 1 << 8,
                                 .arch = &arch_x86_64};
    struct event event = decode(&layout, RECORD(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL,
                                                PERF_SAMPLE_REGS_ABI_32, 0x1234, 8, 0xaa, 8));
    cr_expect(event.capture.in_kernel && event.capture.wants_unwind &&
              event.capture.has_registers && event.capture.registers.is_compat);
    cr_expect_not(event.capture.copy_stopped_early);
    layout.arch = &arch_aarch64;
    event = decode(&layout, RECORD(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL,
                                   PERF_SAMPLE_REGS_ABI_32, 0x1234, 8, 0xaa, 8));
    cr_expect(event.capture.wants_unwind && !event.capture.has_registers);
    event = decode(&layout, RECORD(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, 0, 0));
    cr_expect_not(event.capture.wants_unwind);
    event = decode(&layout, RECORD(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_GUEST_USER, 0, 0));
    cr_expect(event.capture.wants_unwind && !event.capture.in_kernel);
}

Test(trace_events, a_records_id_is_found_wherever_its_layout_puts_it)
{
    struct perf_layout layout = with_ids;
    cr_expect_eq(perf_record_id(&layout, RECORD(PERF_RECORD_SWITCH, 0, TRAILER)), 55);
    layout.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_ADDR;
    cr_expect_eq(perf_record_id(&layout, RECORD(PERF_RECORD_SAMPLE, 0, 1, 2, 3, 4, 55, 66, 3)), 55);
    layout.sample_type |= PERF_SAMPLE_IDENTIFIER;
    cr_expect_eq(perf_record_id(&layout, RECORD(PERF_RECORD_SWITCH, 0, TRAILER, 44)), 44);
    cr_expect_eq(decode(&layout, RECORD(PERF_RECORD_SWITCH, 0, TRAILER, 44)).time, 900);
    layout.sample_id_all = false;
    cr_expect_eq(perf_record_id(&layout, RECORD(PERF_RECORD_SWITCH, 0, TRAILER, 44)), 0);
}

Test(trace_events, a_mapping_is_the_hosts_code_by_inode_or_build_id_or_a_function_of_the_kernel)
{
    struct event event =
        decode(&with_ids, RECORD(PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, PAIR(1, 2), 0x1000,
                                 0x2000, 0x3000, PAIR(8, 1), 4711, 5, PAIR(5, 2), 'x', TRAILER));
    cr_expect(event.kind == EVENT_MAP && event.pid == 1 && event.tid == 2 && event.time == 900);
    cr_expect(event.map.start == 0x1000 && event.map.size == 0x2000 && event.map.offset == 0x3000);
    cr_expect(event.map.inode == 4711 && equal((const char *)event.text.data, "x"));
    event = decode(&with_ids, RECORD(PERF_RECORD_MMAP2, PERF_RECORD_MISC_KERNEL | 1 << 14, 1, 1, 1,
                                     1, PAIR(3, 0xffefcdab), 9, 9, 0, 'x', TRAILER));
    cr_expect(event.pid == KERNEL_PID && !event.map.inode && equal(event.map.build_id, "abcdef"));
    const uint16_t ignored[] = {PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_DATA,
                                PERF_RECORD_MISC_GUEST_KERNEL, PERF_RECORD_MISC_GUEST_USER};
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        cr_expect_eq(
            decode(&with_ids, RECORD(PERF_RECORD_MMAP, ignored[i], 1, 1, 1, 1, 'x', TRAILER)).kind,
            EVENT_NONE);
    event = decode(&with_ids, RECORD(PERF_RECORD_KSYMBOL, 0, 0x1000, PAIR(32, 1), 'f', TRAILER));
    cr_expect(event.pid == KERNEL_PID && event.map.size == 32 && event.map.is_function);
    event = decode(&with_ids,
                   RECORD(PERF_RECORD_KSYMBOL, 0, 0x1000, PAIR(32, 1 << 16 | 1), 'f', TRAILER));
    cr_expect(!event.map.is_function && equal((const char *)event.text.data, KERNEL_UNMAPPED));
}

Test(trace_events, records_of_threads_and_of_losses_have_their_fields_and_flags)
{
    struct event event =
        decode(&with_ids, RECORD(PERF_RECORD_FORK, 0, PAIR(1, 2), PAIR(3, 4), 5, TRAILER));
    cr_expect(event.kind == EVENT_FORK && event.pid == 1 && event.tid == 3 && event.time == 900);
    cr_expect(event.fork.parent_pid == 2 && event.fork.parent_tid == 4);
    event = decode(&with_ids, RECORD(PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC, PAIR(1, 2),
                                     PAIR(3, 4), 5, TRAILER));
    cr_expect_eq(event.fork.parent_pid, 1);
    event = decode(&with_ids, RECORD(PERF_RECORD_EXIT, 0, PAIR(1, 2), PAIR(3, 4), 5, TRAILER));
    cr_expect(event.kind == EVENT_EXIT && event.tid == 3);
    event = decode(&with_ids, RECORD(PERF_RECORD_COMM, 0, PAIR(1, 2), 'n', TRAILER));
    cr_expect(event.tid == 2 && !event.name.is_exec && !event.name.drops_mappings);
    event =
        decode(&with_ids, RECORD(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, 1, 'n', TRAILER));
    cr_expect(event.name.is_exec && event.name.drops_mappings);
    event = decode(&with_ids, RECORD(PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT, TRAILER));
    cr_expect(event.tid == 8 && event.context_switch.leaves && !event.context_switch.preempted);
    event =
        decode(&with_ids,
               RECORD(PERF_RECORD_SWITCH,
                      PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT, TRAILER));
    cr_expect(event.context_switch.preempted);
    cr_expect_not(decode(&with_ids, RECORD(PERF_RECORD_SWITCH, 0, TRAILER)).context_switch.leaves);
    event = decode(&with_ids, RECORD(PERF_RECORD_LOST, 0, 55, 12, 0, 0, 55, 66, 3));
    cr_expect(event.kind == EVENT_LOST && event.lost.count == 12 && !event.lost.is_final_total);
    event = decode(&with_ids, RECORD(PERF_RECORD_LOST_SAMPLES, 0, 12, TRAILER));
    cr_expect(event.lost.count == 12 && !event.lost.is_final_total);
    event = decode(&with_ids, RECORD(PERF_RECORD_LOST_SAMPLES, 0, 12, 0, 0, 55, 66, 3));
    cr_expect(event.lost.is_final_total);
    cr_expect_eq(decode(&with_ids, RECORD(PERF_RECORD_THROTTLE, 0, 1, 2, 3, TRAILER)).kind,
                 EVENT_THROTTLE);
}

Test(trace_events, a_line_of_maps_is_a_mapping_if_it_is_executable)
{
    struct event event;
    cr_assert(event_from_maps_line("7f00-8f00 r-xp 0001a000 fe:01 4711    /my lib.so", &event));
    cr_expect(event.map.start == 0x7f00 && event.map.size == 0x1000 && event.map.offset == 0x1a000);
    cr_expect(event.map.inode == 4711 && equal((const char *)event.text.data, "/my lib.so"));
    cr_assert(event_from_maps_line("  7f00-8f00 rwxs 00000000 00:00 0", &event));
    cr_expect_str_empty((const char *)event.text.data);
    cr_expect_not(event_from_maps_line("7f00-8f00 rw-p 00000000 00:00 0", &event));
    cr_expect_not(event_from_maps_line("7f00-8f00 r-xp 00000000 00:00", &event));
    cr_expect_not(event_from_maps_line("7f00-7f00 r-xp 00000000 00:00 0", &event));
}

Test(trace_events, the_queue_returns_copies_by_time_and_then_by_arrival)
{
    enum { COUNT = 100, TIMES = 10 };
    SCOPED(event_queue_free) struct event_queue queue = {0};
    for (uint32_t i = 0; i < COUNT; i++) {
        uint8_t data[] = {(uint8_t)i, (uint8_t)(i + 1), (uint8_t)(i + 2)};
        assert_ok(event_queue_push(&queue, &(struct event){.tid = i,
                                                           .time = i * 7 % TIMES,
                                                           .text = {data, 1},
                                                           .chain = {data + 1, 1},
                                                           .stack = {data + 2, 1}}));
    }
    cr_expect_eq(queue.bytes, COUNT * (sizeof(struct event) + 3));
    for (uint64_t time = 0; time < TIMES; time++) {
        for (uint32_t tid = time * 3 % TIMES; tid < COUNT; tid += TIMES) {
            SCOPED_MEMORY struct event *event = event_queue_pop(&queue, time);
            cr_assert(event && event->tid == tid && *event->text.data == tid &&
                      *event->chain.data == tid + 1 && *event->stack.data == tid + 2);
        }
        cr_assert_null(event_queue_pop(&queue, time));
    }
    cr_expect_eq(queue.bytes, 0);
}
