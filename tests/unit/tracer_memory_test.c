/* What the tracer reads of a process's stack and mappings, and how that reaches the recorder. */
#include "scripted_tracee.h"

#include "libsample/record/ptrace/protocol.h"
#include "libsample/record/ptrace/tracer/memory.h"

#include <linux/perf_event.h>

TestSuite(tracer_memory, .init = start_tracer);

static uint64_t map_code(const char *name, uint64_t address)
{
    SCOPED_FD file = memfd_create(name, 0);
    void *code = mmap((void *)address, 1, PROT_READ | PROT_EXEC,
                      MAP_PRIVATE | (address ? MAP_FIXED : 0), file, 0);
    cr_assert_neq(code, MAP_FAILED);
    return AT(code);
}

static struct posted update_for(struct event *sample)
{
    assert_ok(tracer_update_mappings(&tracer, tracee, sample));
    return take_posted();
}

Test(tracer_memory, frame_pointers_are_followed_only_if_they_leave_the_copy)
{
    enum { COPIED = 256, NEAR = 20, FAR = 2000, FARTHER = 4000 };
    uint64_t *stack =
        mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint8_t copy[COPIED];
    struct chain_buffer room;
    struct event sample = {.capture = {.has_registers = true, .registers.pc = 10}};
    register_set(&sample.capture.registers, arch_host()->sp, AT(stack + 16));
    register_set(&sample.capture.registers, arch_host()->fp, AT(stack + NEAR));
    stack[NEAR + 1] = 11;
    read_sample_memory(tracee->tid, copy, sizeof copy, &room, &sample);
    cr_assert(sample.capture.below_sp == 128 && sample.stack.size == COPIED && !sample.chain.size);
    cr_assert_arr_eq(sample.stack.data, stack, COPIED);

    memcpy(stack + FAR, (uint64_t[]){AT(stack + FARTHER), 12}, 16);
    stack[NEAR] = AT(stack + FAR);
    stack[FARTHER + 1] = 13;
    read_sample_memory(tracee->tid, copy, sizeof copy, &room, &sample);
    const uint64_t chain[] = {(uint64_t)PERF_CONTEXT_USER, 10, 11, 12, 13};
    cr_assert(sample.chain.size == sizeof chain && !memcmp(sample.chain.data, chain, sizeof chain));

    stack[FARTHER] = AT(stack + FARTHER);
    read_sample_memory(tracee->tid, copy, sizeof copy, &room, &sample);
    cr_assert_eq(sample.chain.size, sizeof room);
}

Test(tracer_memory, a_stack_with_no_page_below_it_is_copied_from_its_pointer)
{
    size_t page = (size_t)getpagesize();
    uint8_t *memory = mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
            copy[256];
    struct event sample = {0};
    munmap(memory, page);
    register_set(&sample.capture.registers, arch_host()->sp, AT(memory + page));
    read_sample_memory(tracee->tid, copy, sizeof copy, &(struct chain_buffer){0}, &sample);
    cr_assert(!sample.capture.below_sp && sample.stack.size == sizeof copy);
}

Test(tracer_memory, mappings_and_names_are_posted_when_they_change)
{
    struct event sample = {.capture.registers.pc = AT(map_code)};
    cr_assert_gt(update_for(&sample).counts[EVENT_MAP], 0);
    struct posted again = update_for(&sample);
    cr_assert(!again.counts[EVENT_MAP] && !again.counts[EVENT_NAME]);
    strcpy(tracee->status.name, "renamed"); /* NOLINT: it fits */
    again = update_for(&sample);
    cr_assert(!again.counts[EVENT_MAP] && again.counts[EVENT_NAME] == 1);

    sample.capture.registers.pc = map_code("first", 0);
    cr_assert(update_for(&sample).counts[EVENT_MAP] && !own_process()->has_unloaded);
    map_code("other", sample.capture.registers.pc);
    tracee->status.own.minor_faults++;
    cr_assert(update_for(&sample).counts[EVENT_MAP] && own_process()->has_unloaded);
    map_code("third", sample.capture.registers.pc);
    cr_assert(update_for(&sample).counts[EVENT_MAP] && sample.capture.source == STACK_CAPTURED);

    /* Among very many mappings, a sample does not wait for them to be read. */
    map_code("later", sample.capture.registers.pc);
    own_process()->forced_after = INT64_MAX;
    cr_assert(!update_for(&sample).counts[EVENT_MAP] && sample.capture.source == STACK_MISSING &&
              sample.capture.cause == UNSAMPLED_BUSY);
}

Test(tracer_memory, a_callers_replaced_library_is_detected)
{
    uint64_t words[] = {1, AT(map_code), map_code("first", 0)};
    struct event sample = {.stack = {(const uint8_t *)words, sizeof words},
                           .capture.registers.pc = AT(map_code)};
    update_for(NULL);
    cr_assert(mappings_are_valid(own_process(), tracee->tid, &sample) &&
              !mappings_cover(own_process(), AT(words)));
    map_code("other", words[2]);
    cr_assert_not(mappings_are_valid(own_process(), tracee->tid, &sample));
    munmap((void *)words[2], 1);
    cr_assert_not(mappings_are_valid(own_process(), tracee->tid, &sample));
}

Test(tracer_memory, events_are_unpacked_intact_however_the_bytes_arrive)
{
    SCOPED_MEMORY byte_vec sent = {0};
    SCOPED_MEMORY byte_vec inbox = {0};
    uint32_t received = 0;
    for (uint32_t tid = 0; tid < 3; tid++)
        assert_ok(protocol_pack(
            &sent, &(struct event){EVENT_SAMPLE, .tid = tid, .chain = event_text("chain"),
                                   .stack = event_text("the stack"), .text = event_text("text")}));
    for (size_t at = 0; at < sent.count; at += 7) {
        assert_ok(vec_append(&inbox, sent.items + at, MIN(sent.count - at, (size_t)7)));
        struct bytes rest = {inbox.items, inbox.count};
        for (struct event event; protocol_unpack(&rest, &event); received++) {
            cr_assert(event.tid == received && equal((const char *)event.chain.data, "chain"));
            cr_assert(equal((const char *)event.stack.data, "the stack") &&
                      equal((const char *)event.text.data, "text"));
        }
        protocol_consume(&inbox, inbox.count - rest.size);
    }
    cr_assert(received == 3 && !inbox.count);
}
