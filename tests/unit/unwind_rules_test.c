/* The rule that an address gets, in x86-64 functions that this program has but never runs. */
#include "machine_code.h"

#include "libsample/unwind/rules.h"

#ifdef __x86_64__

#define FUNCTION(name, body) \
    ".type " name ", @function\n" name ":\n" body "\n.size " name ", .-" name "\n"
#define DESCRIBED(name, body) FUNCTION(name, ".cfi_startproc\n" body "\n.cfi_endproc")

/* clang-format off */
__asm__(".pushsection .text\n"
    DESCRIBED("with_each_instruction",
        "nop; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16\n"
        "nop; .cfi_def_cfa_register rbp; .cfi_offset rbx, 24; .cfi_offset 17, -32\n"
        "nop; .cfi_remember_state; .cfi_def_cfa rsp, 300; .cfi_restore rbp; .cfi_register rbx, rdx\n"
        "nop; .cfi_remember_state; .cfi_undefined rbx; .cfi_offset rip, -24\n"
        "nop; .cfi_restore rip; .cfi_escape 0x2e, 0x10, 0x05, 12, 5, 0x06, 3\n"
        "nop; .cfi_restore_state\n"
        "nop; .cfi_restore_state\n"
        ".skip 100; .cfi_escape 0x10, 3, 2, 0x77, 8\n"
        ".skip 300; .cfi_escape 0x0f, 3, 0x76, 0x78, 0x06\n"
        ".skip 66000; .cfi_undefined rip\n"
        "nop")
    DESCRIBED("with_rare_instructions",
        ".cfi_offset rbx, -16; nop; .cfi_same_value rbx; .cfi_escape 0x16, 6, 2, 0x77, 8; nop")
    DESCRIBED("with_deep_states",
        ".rept 5; .cfi_remember_state; .cfi_adjust_cfa_offset 8; .endr; nop; .cfi_restore_state; nop")
    DESCRIBED("with_personality",
        ".cfi_personality 0x1b, with_personality; .cfi_lsda 0x1b, with_personality\n"
        "nop; .cfi_def_cfa_offset 32; nop")
    DESCRIBED("signal_return", ".cfi_signal_frame; pop %rax; ret")
    DESCRIBED("wrongly_described", "pop %rax; ret")
    FUNCTION("returning", "call *%rax; pop %rbx; ret")
    FUNCTION("endless_framed", "push %rbp; mov %rsp, %rbp; sub $32, %rsp; 1: jmp 1b")
    FUNCTION("endless_saving", "push %rbx; push %rbp; xor %ebp, %ebp; 1: jmp 1b")
    FUNCTION("endless_losing", "push %rbx; xor %ebp, %ebp; 1: jmp 1b")
    FUNCTION("endless_realigned", "and $-16, %rsp; 1: jmp 1b")
    FUNCTION("before_unnamed", "ret")
    "push %rbx; call *%rax; ud2; push %rbx; push %rbp; call *%rax; ud2\n"
    FUNCTION("thread_start", "pop %rdi; call *%r9; mov $60, %eax; syscall; hlt; ret")
    FUNCTION("crashing", "push %rbx; call *%rax; hlt")
    DESCRIBED("before_context", ".skip 7, 0x90; ret")
    DESCRIBED("context_end", "mov %rbx, %rsp; je 1f; call *%rax; 1: call *%rdx; hlt")
    FUNCTION("bare_signal_return", "movq $15, %rax; syscall")
    FUNCTION("entry", "xor %ebp, %ebp; call *%rax; hlt; pop %rax; ret")
    FUNCTION("short_entry", "nop")
    FUNCTION("after_entry", "nop; ret")
    FUNCTION("runtime.goexit.abi0", "ret") FUNCTION("runtime.mstart", "ret")
    FUNCTION("runtime.rt0_go", "ret") FUNCTION("runtime.mcall", "ret")
    FUNCTION("runtime.morestack", "ret") FUNCTION("runtime.systemstack.abi0", "ret")
    FUNCTION("runtime.asmcgocall", "ret") FUNCTION("runtime.cgocallback", "ret")
    FUNCTION("runtime.nanotime1", "ret") FUNCTION("runtime.walltime", "ret")
    FUNCTION("runtime.goexit1", "ret") FUNCTION("runtime.cgocallbackg", "ret")
    FUNCTION("main.mcall", "ret") FUNCTION("time.now", "ret")
    ".popsection");
/* clang-format on */

#define BY_FRAME_POINTER " cfa=r6+16 r6@-16 r16@-8"

static uint64_t address_of(struct module *module, const char *name)
{
    assert_ok(module_symbol(module, 0, &(struct symbol){0}));
    uint64_t address = symbols_address_of(&module->symbols, name);
    cr_assert(address, "%s", name);
    return address;
}

Test(unwind_rules, each_call_frame_instruction_is_read_by_the_index_and_by_libdwarf)
{
    const struct {
        const char *function;
        uint64_t offset;
        const char *rule;
        bool is_left_to_libdwarf;
    } rows[] = {
        {"with_each_instruction", 0, "table cfa=r7+8 r16@-8"},
        {"with_each_instruction", 1, "table cfa=r7+16 r6@-16 r16@-8"},
        {"with_each_instruction", 2, "table cfa=r6+16 r3@+24 r6@-16 r16@-8"},
        {"with_each_instruction", 3, "table cfa=r7+300 r3=r1 r16@-8"},
        {"with_each_instruction", 4, "table cfa=r7+300 r3=? r16@-24"},
        {"with_each_instruction", 5, "table cfa=r7+300 r12@-40 r16@-8"},
        {"with_each_instruction", 6, "table cfa=r7+300 r3=r1 r16@-8"},
        {"with_each_instruction", 106, "table cfa=r6+16 r3@+24 r6@-16 r16@-8"},
        {"with_each_instruction", 107, "table cfa=r6+16 r3@7708 r6@-16 r16@-8"},
        {"with_each_instruction", 406, "table cfa=r6+16 r3@7708 r6@-16 r16@-8"},
        {"with_each_instruction", 407, "table cfa=767806 r3@7708 r6@-16 r16@-8"},
        {"with_each_instruction", 66406, "table cfa=767806 r3@7708 r6@-16 r16@-8"},
        {"with_each_instruction", 66407, "outermost"},
        {"with_rare_instructions", 1, "table cfa=r7+8 r6=7708 r16@-8", true},
        {"with_deep_states", 1, "table cfa=r7+40 r16@-8", true},
        {"with_personality", 1, "table cfa=r7+32 r16@-8"},
        {"signal_return", 0, "table signal cfa=r7+8 r16@-8"},
    };
    SCOPED(module_release) struct module *module = own_module();
    struct frame_table *table;
    union unwind_rule_buffer buffer;
    assert_ok(module_frame_table(module, 0, &table));
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        uint64_t address = address_of(module, rows[i].function) + rows[i].offset;
        bool found = frame_index_rule(&module->frame_index, &arch_x86_64, address, &buffer.rule);
        cr_expect_eq(found, !rows[i].is_left_to_libdwarf, "row %zu", i);
        assert_ok(module_rule(module, &arch_x86_64, address, &buffer.rule, &found));
        expect_rule(&buffer.rule, rows[i].rule, "the module");
        cr_assert(found && frame_table_rule(table, &arch_x86_64, address, &buffer.rule));
        expect_rule(&buffer.rule, rows[i].rule, "libdwarf");
    }
}

struct choice {
    const char *function;
    uint64_t offset;
    bool is_leaf;
    const char *first, *second; /* `second` may be NULL */
};

static void expect_choice(struct module *module, struct code_source code, uint64_t address,
                          struct choice choice)
{
    SCOPED(follower_free) struct follower follower = {.arch = &arch_x86_64};
    SCOPED(decoded_code_free) struct decoded_code decoded = {0};
    code.decoded = &decoded;
    struct rule_request request = {module, address + choice.offset, choice.is_leaf, &follower,
                                   code};
    union unwind_rule_buffer first, second;
    assert_ok(rule_for_address(&request, &first.rule));
    expect_rule(&first.rule, choice.first, choice.function);
    assert_ok(fallback_rule_for_address(&request, &first.rule, &second.rule));
    if (choice.second)
        expect_rule(&second.rule, choice.second, choice.function);
}

static void expect_own(struct module *module, struct choice choice)
{
    expect_choice(module, module_code_source(module, NULL), address_of(module, choice.function),
                  choice);
}

Test(unwind_rules, cfi_is_preferred_to_following_code_and_that_to_a_function_scan)
{
    const struct choice choices[] = {
        {"wrongly_described", 0, true, "table cfa=r7+8 r16@-8", "code cfa=r7+16 r0@-16 r16@-8"},
        {"signal_return", 0, true, "table signal cfa=r7+8 r16@-8", "none"},
        {"returning", 0, true, "code cfa=r7+16 r3@-16 r16@-8", "code cfa=r7+8 r16@-8"},
        {"returning", 1, false, "code cfa=r7+16 r3@-16 r16@-8"},
        {"endless_framed", 1, true, "code cfa=r7+16 r16@-8 r6@-16"},
        {"endless_framed", 8, true, "code" BY_FRAME_POINTER},
        {"endless_saving", 4, true, "code cfa=r7+24 r16@-8 r6@-24"},
        {"endless_losing", 3, true, "code cfa=r7+16 r16@-8 r6=?"},
        {"endless_realigned", 4, true, "none"},
    };
    SCOPED(module_release) struct module *module = own_module();
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        expect_own(module, choices[i]);

    int32_t distance;
    uint64_t framed = address_of(module, "endless_framed"), call = address_of(module, "returning");
    for (size_t i = 0; i < 3; i++) {
        uint64_t offset = (uint64_t[]){1, 4, 8}[i];
        assert_ok(frame_pointer_distance(module, &arch_x86_64, framed + offset, &distance));
        cr_expect_eq(distance, ((int32_t[]){-1, 0, 32}[i]));
    }
    cr_expect(may_be_return_address(module, &arch_x86_64, call + 2));
    cr_expect_not(may_be_return_address(module, &arch_x86_64, call + 3));
}

Test(unwind_rules, the_code_at_the_entry_point_is_outermost_as_far_as_it_runs_straight)
{
    SCOPED(module_release) struct module *module = own_module();
    module->elf->header.e_entry = address_of(module, "entry");
    expect_own(module, (struct choice){"entry", 0, true, "outermost"});
    expect_own(module, (struct choice){"entry", 3, false, "outermost"});
    expect_own(module, (struct choice){"entry", 5, true, "code cfa=r7+16 r0@-16 r16@-8"});
    module->elf->header.e_entry = address_of(module, "short_entry");
    expect_own(module, (struct choice){"after_entry", 0, true, "code cfa=r7+8 r16@-8"});
}

Test(unwind_rules, code_that_never_returns_is_scanned_or_else_recognized_as_the_start_of_a_stack)
{
    const struct choice choices[] = {
        {"before_unnamed", 3, false, "code cfa=r7+16 r16@-8"},
        {"before_unnamed", 9, false, "assumed" BY_FRAME_POINTER}, /* the call is misaligned */
        {"thread_start", 3, false, "outermost"},
        {"crashing", 2, false, "code cfa=r7+16 r16@-8"},
        {"before_context", 7, false, "bottom"},
        {"before_context", 7, true, "table cfa=r7+8 r16@-8"},
        {"before_context", 6, false, "table cfa=r7+8 r16@-8"},
        {"bare_signal_return", 0, true,
         "table signal cfa=r7+0 r0@+144 r1@+136 r2@+152 r3@+128 r4@+112 r5@+104 r6@+120 r7@+160 "
         "r8@+40 r9@+48 r10@+56 r11@+64 r12@+72 r13@+80 r14@+88 r15@+96 r16@+168"},
    };
    SCOPED(module_release) struct module *module = own_module();
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        expect_own(module, choices[i]);
}

Test(unwind_rules, go_stack_roots_and_switches_are_recognized_by_name)
{
    const char *plain = "code cfa=r7+8 r16@-8";
    const char *const kinds[][2] = {
        {"runtime.goexit.abi0", "outermost"},
        {"runtime.mstart", "outermost"},
        {"runtime.rt0_go", "outermost"},
        {"runtime.mcall", "outermost"},
        {"runtime.morestack", "outermost"},
        {"runtime.systemstack.abi0", "switch"},
        {"runtime.asmcgocall", "switch"},
        {"runtime.cgocallback", "switch"},
        {"runtime.nanotime1", "switch"},
        {"runtime.walltime", "switch"},
        {"runtime.goexit1", plain},
        {"runtime.cgocallbackg", plain},
        {"main.mcall", plain},
        {"time.now", plain},
    };
    SCOPED(module_release) struct module *module = own_module();
    expect_own(module, (struct choice){"runtime.mcall", 0, true, plain});
    module->is_go = true;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        expect_own(module, (struct choice){kinds[i][0], 0, true, kinds[i][1], "none"});
    expect_own(module, (struct choice){"time.now", 0, false, "switch"});
}

static struct bytes read_generated(void *context, uint64_t address, uint8_t *room, size_t size)
{
    (void)room;
    struct cursor in = cursor_at(*(struct bytes *)context, address, false);
    return cursor_take(&in, MIN(size, in.left));
}

Test(unwind_rules, a_frame_pointer_is_assumed_in_generated_code_but_not_in_a_missing_file)
{
    struct bytes code = ASSEMBLED(".fill 8, 1, 0x90; ret; ud2");
    struct code_source source = {&code, read_generated};
    struct module generated = {.kind = MODULE_JIT}, missing = {.kind = MODULE_FILE};
    const char *assumed = "assumed" BY_FRAME_POINTER, *followed = "code cfa=r7+8 r16@-8";
    expect_choice(&generated, source, 0, (struct choice){"far", 0, true, assumed, followed});
    expect_choice(&generated, source, 0, (struct choice){"near", 7, true, followed, assumed});
    expect_choice(&generated, source, 0, (struct choice){"trap", 9, true, assumed, "none"});
    expect_choice(&missing, source, 0, (struct choice){"missing", 7, true, "none", "none"});
    cr_expect(may_be_return_address(&generated, &arch_x86_64, 8));
}

#endif
