/* From a call chain or a stack copy to the frames of a profile, and the facts about them. */
#include "trace_script.h"

#include "libsample/trace/events/interpreted.h"
#include "tests/sim/system.h"

enum { SP = 0x7fff0000, CALL = 0xe8, JUMP = 0xe9, RETURN = 0xc3, BRANCH_SIZE = 5 };

Test(trace_stacks, a_return_address_belongs_to_the_call_before_it)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_play(&script, "0 1 exec prog, 1 1 sample b+0;b+0;kernel:d+0;kernel:d+0");
    expect_rows(&script, "samples", "", "a;b;kernel:c;kernel:d 1\n");
}

Test(trace_stacks, an_incomplete_chain_is_marked_as_truncated)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_play(&script,
                "0 1 exec prog, 1 1 sample main;0x0;a, 1 1 sample main;0x99;b count=2\n"
                "1 1 sample main;c limit=2 count=4, 1 1 sample main;d limit=3\n"
                "1 1 sample main;kernel:e unwinds count=8\n"
                "1 1 sample main;0xffffffffa0000000;kernel:f, 1 1 sample main;0x99 count=16");
    expect_rows(&script, "samples", "cut",
                "[truncated];b cut=frame-pointers 2\n"
                "[truncated];kernel:e cut=no-stack 8\n"
                "[truncated];main;c cut=too-deep 4\n"
                "a 1\nmain;[unknown] 16\nmain;[unknown];kernel:f 1\nmain;d 1\n");
    script_play(&script, "2 1 sample a");
    expect_fact(&script, "truncated", "14");
    expect_fact(&script, "unnamed", "16");
}

Test(trace_stacks, a_precise_samples_own_address_replaces_the_chains_first)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_play(&script, "0 1 exec prog, 1 1 sample main;a ip=%" PRIu64, script_address("b"));
    expect_rows(&script, "samples", "", "main;b 1\n");
}

Test(trace_stacks, a_sample_without_a_stack_repeats_its_threads_last_unless_mappings_were_lost)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_play(&script, "0 1 exec prog, 1 1 sample a, 2 1 sample f missing=denied\n"
                         "3 1 sample f repeated, 3 1/2 sample f repeated\n"
                         "4 1 gap begins, 5 1 sample b, 6 1 gap begins mappings, 7 1 sample f\n"
                         "8 1 gap ends mappings, 9 1 sample f repeated, 10 1 sample c");
    expect_rows(&script, "samples", "cause",
                "[unsampled] 2\n[unsampled] cause=denied 1\n[unsampled] cause=lost 1\n"
                "a 2\nb 1\nc 1\n");
}

static void put_branch(byte_vec *binary, const char *from, uint8_t opcode, const char *to)
{
    uint64_t address = script_address(from);
    uint32_t distance = (uint32_t)(script_address(to) - address - BRANCH_SIZE);
    uint8_t *code = binary->items + (address - SCRIPT_PROGRAM);
    *code++ = opcode;
    for (int shift = 0; shift < 32; shift += 8)
        *code++ = (uint8_t)(distance >> shift);
}

/* x86-64 code in which `main` calls `a`, and every other instruction returns. */
static byte_vec program_that_calls_a(void)
{
    byte_vec binary = script_binary();
    memset(binary.items + CODE_START, RETURN, DATA_START - CODE_START);
    put_branch(&binary, "main+0", CALL, "a+0");
    return binary;
}

/* The copy of its stack holds only the return address into `main`. */
static struct event sample_at(const char *leaf, int64_t ms, uint64_t *stack)
{
    *stack = script_address("main+5");
    struct event event = {EVENT_SAMPLE,
                          1,
                          1,
                          (uint64_t)(SCRIPT_START_NS + ms * NS_PER_MS),
                          .stack = {(const uint8_t *)stack, sizeof *stack},
                          .sample = {.count = 3, .metric = 1},
                          .capture = {.wants_unwind = true,
                                      .has_registers = true,
                                      .registers.pc = script_address(leaf)}};
    register_set(&event.capture.registers, arch_x86_64.sp, SP);
    return event;
}

static void start_with(struct script *script, unsigned options, const byte_vec *binary)
{
    script_start(script, options);
    script_write_bytes(script, "/bin/prog", bytes_of(binary));
    script_play(script, "0 1 exec prog");
}

Test(trace_stacks, tail_calls_are_restored_as_far_as_they_are_unambiguous)
{
    const struct {
        const char *jumps[6][2], *leaf, *stack;
    } cases[] = {
        {{{"a+0", "b+0"}, {"b+0", "c+0"}, {"c+0", "f+0"}}, "f", "main;a;b;c;f 3\n"},
        {{{"a+0", "b+0"}, {"a+8", "c+0"}, {"b+0", "f+0"}}, "f", "main;a;b;f 3\n"},
        {{{"a+0", "b+0"}, {"a+8", "c+0"}, {"b+0", "f+0"}, {"c+0", "f+0"}}, "f", "main;a;f 3\n"},
        {{{"a+0", "b+0"}, {"b+0", "f+0"}, {"b+8", "a+0"}}, "f", "main;a;f 3\n"},   /* a cycle */
        {{{"a+0", "b+0"}, {"b+0", "f+0"}, {"b+8", "b+0"}}, "f", "main;a;b;f 3\n"}, /* a loop */
        {{{"a+0", "b+0"}, {"b+0", "f+0"}, {"a+8", "f+1"}}, "f", "main;a;b;f 3\n"},
        {{{"a+0", "b+0"}, {"b+0", "f+0"}, {"b+8", NULL}}, "f", "main;a;f 3\n"}, /* by a register */
        {{{"a+0", "b+0"}, {"b+0", "b.cold+0"}, {"b.cold+0", "f+0"}}, "f", "main;a;b;f 3\n"},
        {{{"a+0", "b+0"}}, "a", "main;a 3\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_MEMORY byte_vec binary = program_that_calls_a();
        for (const char *const(*jump)[2] = cases[i].jumps; **jump; jump++)
            if ((*jump)[1])
                put_branch(&binary, (*jump)[0], JUMP, (*jump)[1]);
            else
                memcpy(binary.items + (script_address(**jump) - SCRIPT_PROGRAM),
                       (uint8_t[]){0xff, 0xe0}, 2);
        SCOPED_SCRIPT script;
        SCOPED_TEXT expected = {0};
        uint64_t stack;
        struct event sample = sample_at(cases[i].leaf, 1, &stack);
        start_with(&script, 0, &binary);
        script_apply(&script, &sample);
        text_printf(&expected, "[truncated];%s", cases[i].stack);
        expect_rows(&script, "samples", "", text_string(&expected));
        expect_fact(&script, "tail_calls", equal(cases[i].leaf, "a") ? "" : "3");
    }
}

Test(trace_stacks, callers_that_were_found_by_reading_code_are_labelled_and_counted_once)
{
    SCOPED_MEMORY byte_vec binary = program_that_calls_a();
    SCOPED_SCRIPT script;
    uint64_t stack;
    struct event sample = sample_at("f", 1, &stack);
    start_with(&script, 0, &binary);
    script_apply(&script, &sample);
    script_profile(&script);
    script_play(&script, "2 1 sample main+1;b");
    expect_rows(&script, "samples", "callers cut",
                "[truncated];main;a;f callers=code cut=past-copy 3\nmain;b 1\n");
    expect_fact(&script, "followed", "3");
    expect_fact(&script, "tail_calls", "3");
}

Test(trace_stacks, a_sample_inside_exec_has_no_user_stack_yet)
{
    SCOPED_MEMORY byte_vec binary = program_that_calls_a();
    SCOPED_SCRIPT script;
    uint64_t stack;
    start_with(&script, 0, &binary);
    const char *const user_places[] = {"0x99", "a", "0x99"};
    for (size_t i = 0; i < COUNT_OF(user_places); i++) {
        struct event sample = sample_at(user_places[i], 1, &stack);
        sample.capture.in_kernel = true;
        sample.capture.ip = script_address("kernel:a") + i * FUNCTION_SIZE;
        script_apply(&script, &sample);
    }
    expect_rows(&script, "samples", "",
                "[truncated];[unknown];kernel:c 3\n[truncated];main;a;kernel:b 3\nkernel:a 3\n");
}

Test(trace_stacks, a_stack_whose_copy_stopped_early_is_read_at_most_every_2_ms)
{
    SCOPED_MEMORY byte_vec binary = program_that_calls_a();
    SCOPED_SCRIPT script;
    uint64_t stack;
    start_with(&script, 0, &binary);
    for (int ms = 1; ms <= 6; ms++) {
        struct event sample = sample_at("a", ms, &stack);
        sample.tid = 2;
        sample.capture.copy_stopped_early = ms <= 4;
        script_apply(&script, &sample);
    }
    cr_expect(script.reads.count == 2 && script.reads.tid == 2 && script.reads.address == SP);
}

Test(trace_stacks, generated_code_is_read_from_its_process_only_while_that_runs)
{
    SCOPED_MEMORY byte_vec binary = program_that_calls_a();
    for (unsigned options = 0; options <= FROM_FILE; options += FROM_FILE) {
        SCOPED_SCRIPT script;
        uint64_t stack;
        struct event sample = sample_at("0x7008", 1, &stack);
        start_with(&script, options, &binary);
        script_play(&script, "0 1 map //anon start=0x7000 size=0x1000");
        script_apply(&script, &sample);
        cr_expect_eq(script.reads.tid, options == FROM_FILE ? 0 : sample.pid);
    }
}

Test(trace_stacks, callers_by_a_frame_pointer_are_labelled_so_and_counted_in_their_interval)
{
    SCOPED_MEMORY byte_vec binary = program_that_calls_a();
    SCOPED_SCRIPT script;
    uint64_t frame[2] = {SP + 0x100};
    struct event sample = sample_at("0x7008", 1, &frame[1]);
    sample.stack = (struct bytes){(const uint8_t *)frame, sizeof frame};
    register_set(&sample.capture.registers, arch_x86_64.fp, SP);
    start_with(&script, 0, &binary);
    script_play(&script, "0 1 map //anon start=0x7000 size=0x1000");
    script_apply(&script, &sample);
    script_play(&script, "2 1 end continues");
    expect_rows(&script, "samples", "callers",
                "[truncated];main;jit:0x7008 callers=frame-pointer 3\n");
    expect_fact(&script, "assumed", "3");
    script_start_over(&script);
    script_play(&script, "3 1 sample b");
    expect_rows(&script, "samples", "callers", "b 1\n");
    expect_fact(&script, "assumed", "");
}

Test(trace_stacks, a_block_on_a_stack_of_unknown_size_has_its_own_truncation_reason)
{
    SCOPED_MEMORY byte_vec binary = program_that_calls_a();
    SCOPED_SCRIPT script;
    uint64_t stack;
    start_with(&script, WITH_HEAP, &binary);
    for (uint64_t bytes = 1; bytes <= 2; bytes++) {
        struct event block = sample_at("a", 1, &stack);
        block.kind = EVENT_ALLOCATION;
        block.block.bytes = bytes;
        block.capture.has_one_page = bytes == 1;
        script_apply(&script, &block);
    }
    expect_rows(&script, "alloc_space", "cut",
                "[truncated];main;a cut=foreign-stack 1\n"
                "[truncated];main;a cut=past-copy 2\n");
}

/* In the frame of `a`, which ends with the return address, or in that of `main`. */
#define IN_A SP
#define IN_MAIN (SP + 8)

Test(trace_stacks, interpreted_frames_become_callees_of_the_native_frame_that_anchors_them)
{
    const struct {
        uint64_t inner, outer;
        enum interpreter_state state;
        const char *rows;
    } cases[] = {
        {IN_A, IN_A, INTERPRETER_READ, "[truncated];main;a;python:outer;python:inner 3\n"},
        {IN_A, IN_MAIN, INTERPRETER_READ,
         "[truncated];python:outer;[truncated];main;a;python:inner 3\n"},
        {IN_A, IN_A, INTERPRETER_LATE, "[truncated];[python unread];main;a python_unread=late 3\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_MEMORY byte_vec binary = program_that_calls_a();
        SCOPED_SCRIPT script;
        start_with(&script, 0, &binary);
        struct {
            struct interpreted_header header;
            struct interpreted_frame frames[2];
            char strings[32];
        } read = {
            {.evaluator = script_address("a+0"), .frame_count = 2},
            {{cases[i].inner, .name = 0, .file = 12}, {cases[i].outer, .name = 6, .file = 12}},
            "inner\0outer\0script.py"};
        uint64_t stack;
        struct event sample = sample_at("a", 1, &stack);
        sample.interpreted = (struct bytes){(const uint8_t *)&read, sizeof read};
        sample.capture.interpreter = cases[i].state;
        script_apply(&script, &sample);
        expect_rows(&script, "samples", "python_unread", cases[i].rows);
    }
}
