/* Single steps and complete walks, over synthetic rules and stacks. */
#include "machine_code.h"

#include "libsample/unwind/walker.h"

#include <dwarf.h>

enum { SP = 0x10000, X29 = 29, X30 = 30, ARM_SP = 31, ARM_PC = 32, MAX_WORDS = 128 };

#define SAVED(reg, at) ((struct register_rule){NULL, {(at)}, (reg), CFI_OFFSET})
#define BY(reg, distance) ((struct register_rule){NULL, {(distance)}, (reg), CFI_VAL_OFFSET})
#define COMPUTED(reg, how, ...) \
    ((struct register_rule){    \
        (const uint8_t[]){__VA_ARGS__}, {sizeof((uint8_t[]){__VA_ARGS__})}, (reg), (how)})
/* The first register rule is the CFA. */
#define RULE(kind, is_signal, ...)                                     \
    fill_rule(&(union unwind_rule_buffer){{(kind), (is_signal)}}.rule, \
              (struct register_rule[]){__VA_ARGS__},                   \
              COUNT_OF(((struct register_rule[]){__VA_ARGS__})))

static const struct unwind_rule *fill_rule(struct unwind_rule *rule,
                                           const struct register_rule *regs, size_t count)
{
    rule->cfa = regs[0];
    rule->reg_count = (uint8_t)(count - 1);
    memcpy(rule->regs, regs + 1, rule->reg_count * sizeof *regs);
    return rule;
}

Test(step, each_register_rule_uses_the_values_from_before_the_step)
{
    const uint64_t words[] = {100, 101, 102, 103};
    struct stack_copy stack = {SP, {(const uint8_t *)words, sizeof words}};
    struct registers registers = {0};
    for (unsigned i = 0; i < R15; i++)
        register_set(&registers, i, i == RSP ? SP : i);
    const struct unwind_rule *rule =
        RULE(RULE_TABLE, false, BY(RSP, 16), SAVED(RDX, -16),
             {.number = RCX, .kind = CFI_REGISTER, .source_register = RDX}, BY(RBX, 5),
             COMPUTED(RSI, CFI_EXPRESSION, DW_OP_plus_uconst, 8),
             COMPUTED(RDI, CFI_VAL_EXPRESSION, DW_OP_plus_uconst, 8), SAVED(RBP, -24),
             {.number = R8, .kind = CFI_UNDEFINED}, SAVED(R9, 16),
             {.number = R10, .kind = CFI_REGISTER, .source_register = R15},
             COMPUTED(R11, CFI_EXPRESSION, DW_OP_breg15, 0), SAVED(RIP, -8));
    cr_assert_eq(unwind_step(&arch_x86_64, rule, &stack, &registers), STEP_DONE);
    const uint64_t expected[] = {RAX, 100, RDX, SP + 21, 103, SP + 24, RBP, SP + 16};
    cr_expect_arr_eq(registers.values, expected, sizeof expected);
    cr_expect(registers.pc == 101 && registers.known == (0xff | 7 << R12 | 1 << RIP));
}

Test(step, on_aarch64_the_link_register_serves_once_unless_a_signal_frame_restores_it)
{
    const uint64_t words[] = {0x500, 0x600}, signature = UINT64_C(0x2a) << 48;
    struct stack_copy stack = {SP, {(const uint8_t *)words, sizeof words}};
    struct registers registers = {0};
    register_set(&registers, ARM_SP, SP);
    register_set(&registers, X30, signature | 0x400);
    const struct unwind_rule *leaf = RULE(RULE_TABLE, false, BY(ARM_SP, 0)),
                             *signal = RULE(RULE_TABLE, true, BY(ARM_SP, 0), SAVED(X30, 0),
                                            SAVED(ARM_PC, 8));
    cr_expect(unwind_step(&arch_aarch64, leaf, &stack, &registers) == STEP_DONE &&
              registers.pc == 0x400);
    cr_expect_eq(unwind_step(&arch_aarch64, leaf, &stack, &registers), STEP_FAILED);
    cr_expect(unwind_step(&arch_aarch64, signal, &stack, &registers) == STEP_DONE &&
              registers.pc == 0x600);
    cr_expect(unwind_step(&arch_aarch64, leaf, &stack, &registers) == STEP_DONE &&
              registers.pc == 0x500);
}

Test(step, a_rule_is_compact_only_if_nothing_is_lost)
{
    const struct unwind_rule *others[] = {
        RULE(RULE_TABLE, false, BY(RSP, 200), SAVED(RIP, -136)),
        RULE(RULE_TABLE, false, BY(RSP, 40000), SAVED(RBP, -32776), SAVED(RIP, -8)),
        RULE(RULE_TABLE, false, BY(RSP, 8), SAVED(RBP, 0), SAVED(RIP, -8)),
        RULE(RULE_TABLE, false, BY(RSP, 16), SAVED(RSP, -16), SAVED(RIP, -8)),
        RULE(RULE_TABLE, false, BY(RSP, 8), BY(RIP, -8)),
        RULE(RULE_TABLE, false, BY(RBX, 8), SAVED(RIP, -8)),
        RULE(RULE_TABLE, false, COMPUTED(RSP, CFI_VAL_EXPRESSION, DW_OP_lit0), SAVED(RIP, -8)),
        RULE(RULE_TABLE, true, BY(RSP, 8), SAVED(RIP, -8)),
        RULE(RULE_OUTERMOST, true, BY(RSP, 8)),
        RULE(RULE_CODE, false, BY(RSP, 8), SAVED(RIP, -8)),
    };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        cr_expect_eq(compact_rule_of(&arch_x86_64, others[i]).base, COMPACT_NONE, "rule %zu", i);
}

/* A letter is a code address. In the frames, a leaf has it in upper case. */
struct code_spec {
    const struct unwind_rule *rule, *fallback_rule;
    struct module *module;
    bool follows_no_call;
    int32_t fp_distance; /* 0 if it is not fixed */
    bool has_frame_record;
};

struct program {
    const struct code_spec *specs; /* by letter */
    struct code_point points['z' + 1];
};

static sp_error *find_point(void *context, uint64_t pc, bool is_leaf, struct code_point **point)
{
    struct program *program = context;
    *point = NULL;
    if (pc > 'z' || !program->specs[pc].rule)
        return NULL;
    const struct code_spec *spec = &program->specs[pc];
    uint32_t id = (uint32_t)(is_leaf ? pc - 'a' + 'A' : pc);
    *point = &program->points[id];
    **point = (struct code_point){.id = id,
                                  .has_address = true,
                                  .has_fp_distance = true,
                                  .is_after_call = !spec->follows_no_call,
                                  .knows_frame_record = true,
                                  .has_frame_record = spec->has_frame_record,
                                  .fp_distance = spec->fp_distance ?: -1,
                                  .module = spec->module,
                                  .address = pc,
                                  .rule = spec->rule};
    return NULL;
}

static sp_error *find_fallback_rule(void *context, struct code_point *point)
{
    static const struct unwind_rule none = {.kind = RULE_NONE};
    point->fallback_rule =
        ((struct program *)context)->specs[point->address].fallback_rule ?: &none;
    return NULL;
}

struct example {
    const char *frames; /* the first is the sampled pc */
    enum truncation_reason cut;
    uint64_t words[6];
    uint64_t fp; /* 0 if it is not known */
    bool assumed;
    const char *chain;
};

static void expect_walk(struct walker *walker, const struct code_map *map, struct example example)
{
    uint64_t chain[MAX_WORDS];
    size_t links = 0;
    for (; example.chain && example.chain[links]; links++)
        chain[links] = (uint64_t)example.chain[links];
    struct registers registers = {.pc = (uint64_t)(*example.frames - 'A' + 'a')};
    register_set(&registers, walker->arch->sp, SP);
    if (example.fp)
        register_set(&registers, walker->arch->fp, example.fp);
    struct snapshot snapshot = {&registers,
                                {SP, {(uint8_t *)example.words, sizeof example.words}},
                                cursor_over((struct bytes){(uint8_t *)chain, 8 * links}, false)};
    SCOPED_MEMORY id_vec frames = {0};
    SCOPED_TEXT letters = {0};
    struct walk_result end = {TRUNCATION_REASON_COUNT, true};
    assert_ok(vec_push(&frames, '>'));
    assert_ok(walk_stack(walker, map, &snapshot, &frames, &end));
    vec_each (frame, &frames)
        text_printf(&letters, "%c", (int)*frame);
    cr_expect(*text_string(&letters) == '>' && equal(text_string(&letters) + 1, example.frames) &&
                  end.cut == example.cut && end.assumed == example.assumed,
              "%s: %s, cut '%s'", example.frames, text_string(&letters),
              truncation_reason_name(end.cut));
}

static void expect_walks(const struct arch *arch, const struct example *examples, size_t count)
{
    struct elf_file file = {0}, overwritten = {.watch.has_changed = true};
    struct module own = {.elf = &file}, other = {.elf = &file}, changed = {.elf = &overwritten},
                  missing = {0}, generated = {.kind = MODULE_JIT};
    const struct unwind_rule *table = RULE(RULE_TABLE, false, BY(RSP, 8), SAVED(RIP, -8)),
                             *code = RULE(RULE_CODE, false, BY(RSP, 16), SAVED(RIP, -8)),
                             *assumed = RULE(RULE_ASSUMED, false, BY(RBP, 16), SAVED(RBP, -16),
                                             SAVED(RIP, -8)),
                             *framed = RULE(RULE_TABLE, false, BY(RBP, 16), SAVED(RBP, -16),
                                            SAVED(RIP, -8)),
                             *none = RULE(RULE_NONE, false, BY(RSP, 8), SAVED(RIP, -8)),
                             *outermost = RULE(RULE_OUTERMOST, false, BY(RSP, 8));
    const struct code_spec specs['z' + 1] = {
        ['a'] = {assumed, NULL, &own},
        ['b'] = {framed, code, &own},
        ['c'] = {code, NULL, &own},
        ['d'] = {framed, NULL, &own, .fp_distance = 8},
        ['e'] = {outermost, NULL, &own, true},
        ['f'] = {RULE(RULE_TABLE, false, BY(RBX, 8), SAVED(RIP, -8)), NULL, &own},
        ['g'] = {assumed, code, &generated},
        ['h'] = {RULE(RULE_TABLE, false, BY(RSP, 16), SAVED(RBX, -16), SAVED(RIP, -8)), NULL, &own},
        ['i'] = {RULE(RULE_TABLE, false, BY(RSP, 0), BY(RIP, 'i' - SP)), NULL, &own},
        ['j'] = {RULE(RULE_JUMP, false, BY(RSP, 8), SAVED(RIP, -8)), NULL, &own},
        ['k'] = {RULE(RULE_TABLE, true, BY(RBP, 8), SAVED(RSP, -8), SAVED(RIP, 0)), NULL, &own},
        ['l'] = {RULE(RULE_TABLE, false, BY(ARM_SP, 0)), NULL, &own},
        ['m'] = {outermost, NULL, &own},
        ['n'] = {table, NULL, &own, true},
        ['o'] = {table, NULL, &other},
        ['p'] = {RULE(RULE_TABLE, false, BY(ARM_SP, 16), SAVED(X29, -16), SAVED(X30, -8)), NULL,
                 &own},
        ['q'] = {RULE(RULE_TABLE, false, BY(RSP, 8), BY(RBP, 8), SAVED(RIP, -8)), NULL, &own},
        ['r'] = {RULE(RULE_TABLE, false,
                      COMPUTED(0, CFI_VAL_EXPRESSION, DW_OP_breg7, 0x78, DW_OP_deref),
                      SAVED(RIP, -8)),
                 NULL, &own},
        ['s'] = {RULE(RULE_TABLE, true, BY(RSP, 8), SAVED(RIP, -8)), NULL, &own, true},
        ['t'] = {table, NULL, &own},
        ['u'] = {RULE(RULE_TABLE, false, BY(RSP, 8)), NULL, &own},
        ['v'] = {none, code, &changed},
        ['w'] = {table, code, &own},
        ['x'] = {none, NULL, &missing},
        ['y'] = {RULE(RULE_SWITCH, false, BY(RSP, 8)), NULL, &own},
        ['z'] = {RULE(RULE_TABLE, false, BY(RSP, 8),
                      {.number = RIP, .kind = CFI_REGISTER, .offset = RBP}),
                 NULL, &own},
    };
    struct program program = {specs};
    struct code_map map = {&program, 1, find_point, find_fallback_rule};
    SCOPED_MEMORY struct walker *walker = calloc(1, sizeof *walker);
    walker->arch = arch;
    for (size_t i = 0; i < count; i++)
        expect_walk(walker, &map, examples[i]);
}

Test(walker, a_complete_stack_has_each_frame_once)
{
    const struct example examples[] = {
        {"Tttm", TRUNCATION_NONE, {'t', 't', 'm'}},
        {"Tttm", TRUNCATION_NONE, {'t', 't', 'm'}, SP},
        {"Tne", TRUNCATION_NONE, {'n', 'e'}},
        {"Tt", TRUNCATION_NONE, {'t', 0}, SP},
        {"Bbm", TRUNCATION_NONE, {1, SP + 32, 'b', 1, 1, 'm'}, SP + 8},
        {"Qbm", TRUNCATION_NONE, {'b', 1, 1, 'm', 1, 'e'}, SP + 32},
        {"Hfm", TRUNCATION_NONE, {SP + 24, 'f', 1, 'm'}, SP},
        {"Ctm", TRUNCATION_NONE, {1, 't', 'm'}, SP},
        {"Dtm", TRUNCATION_NONE, {1, 1, 't', 'm'}},
        {"Atm", TRUNCATION_NONE, {1, 't', 'm'}, SP, true},
        {"Atwm", TRUNCATION_NONE, {1, 't', 'w', 1, 'm'}, SP, true},
        {"Jm", TRUNCATION_NONE, {'n', 'm'}},
        {"TSNm", TRUNCATION_NONE, {'s', 'n', 'm'}, SP},
        {"CSNm", TRUNCATION_NONE, {1, 's', 'n', 'm'}},
        {"HKTm", TRUNCATION_NONE, {1, 'k', 1, 'm', SP + 24, 't'}, SP + 32},
        {"Wm", TRUNCATION_NONE, {1, 'm'}, SP},
        {"Gm", TRUNCATION_NONE, {1, 'm'}, 1},
    };
    expect_walks(&arch_x86_64, examples, COUNT_OF(examples));
}

Test(walker, callers_on_another_stack_come_from_the_chain_while_they_have_frame_records)
{
    enum { BELOW = SP / 2, ABOVE = SP + (1 << 20) };
    struct elf_file file = {0};
    struct module own = {.elf = &file};
    const struct unwind_rule *table = RULE(RULE_TABLE, false, BY(RSP, 8), SAVED(RIP, -8)),
                             *switching =
                                 RULE(RULE_TABLE, true,
                                      COMPUTED(0, CFI_VAL_EXPRESSION, DW_OP_breg7, 0, DW_OP_deref),
                                      SAVED(RIP, -8));
    const struct code_spec specs['z' + 1] = {
        ['d'] = {RULE(RULE_TABLE, true,
                      COMPUTED(0, CFI_VAL_EXPRESSION, DW_OP_breg7, 0, DW_OP_deref, DW_OP_deref),
                      SAVED(RIP, -8)),
                 NULL, &own},
        ['f'] = {table, NULL, &own, .has_frame_record = true},
        ['k'] = {RULE(RULE_TABLE, true, BY(RSP, 16), SAVED(RSP, -16), SAVED(RIP, -8)), NULL, &own},
        ['m'] = {RULE(RULE_OUTERMOST, false, BY(RSP, 8)), NULL, &own},
        ['n'] = {switching, NULL, &own},
        ['s'] = {switching, NULL, &own, .has_frame_record = true},
        ['t'] = {table, NULL, &own},
    };
    const struct example examples[] = {
        {"S", TRUNCATION_OTHER_STACK, {BELOW}},
        {"S", TRUNCATION_OTHER_STACK, {ABOVE}},
        {"S", TRUNCATION_PAST_COPY, {SP + 4096}},
        {"D", TRUNCATION_OTHER_STACK, {ABOVE}},
        {"KT", TRUNCATION_OTHER_STACK, {BELOW, 't'}},
        {"TSffm", TRUNCATION_NONE, {'s', BELOW}, .chain = "sffm"},
        {"TSft", TRUNCATION_OTHER_STACK, {'s', BELOW}, .chain = "sftm"},
        {"TN", TRUNCATION_OTHER_STACK, {'n', BELOW}, .chain = "nffm"},
    };
    struct program program = {specs};
    SCOPED_MEMORY struct walker *walker = calloc(1, sizeof *walker);
    walker->arch = &arch_x86_64;
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        expect_walk(walker, &(struct code_map){&program, 1, find_point, find_fallback_rule},
                    examples[i]);
}

Test(walker, a_32_bit_thread_is_unwound_with_its_own_registers_and_words)
{
    enum { ESP = 4, EBP, EIP = 8 };
    struct elf_file narrow = {.header.e_machine = EM_386}, wide = {.header.e_machine = EM_X86_64};
    struct module own = {.elf = &narrow}, foreign = {.elf = &wide}, jit = {.kind = MODULE_JIT};
    const struct unwind_rule *native = RULE(RULE_TABLE, false, BY(RSP, 8), SAVED(RIP, -8));
    const struct code_spec specs['z' + 1] = {
        ['g'] = {native, NULL, &jit},
        ['m'] = {RULE(RULE_OUTERMOST, false, BY(ESP, 4)), NULL, &own},
        ['r'] = {RULE(RULE_TABLE, false,
                      COMPUTED(0, CFI_VAL_EXPRESSION, DW_OP_breg4, 0, DW_OP_deref), SAVED(EIP, -4)),
                 NULL, &own},
        ['t'] = {RULE(RULE_TABLE, false, BY(ESP, 4), SAVED(EIP, -4)), NULL, &own},
        ['w'] = {native, NULL, &foreign},
    };
    const struct {
        const char *frames;
        bool is_marked, is_cut;
        uint32_t words[4];
    } examples[] = {{"Tttm", true, false, {'t', 't', 'm', 1}},
                    {"Ttm", false, false, {'t', 'm', 1}},
                    {"Rm", true, false, {SP + 12, 1, 'm', 1}},
                    {"Gtm", true, false, {1, 1, 't', 'm'}},
                    {"Tw", true, true, {'w', 1, 'm'}}};
    struct program program = {specs};
    SCOPED_MEMORY struct walker *walker = calloc(1, sizeof *walker);
    walker->arch = &arch_x86_64;
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        const char *expected = examples[i].frames;
        struct registers registers = {.pc = (uint64_t)(*expected - 'A' + 'a'),
                                      .is_compat = examples[i].is_marked};
        register_set(&registers, RSP, SP);
        register_set(&registers, RBP, SP + 4);
        struct snapshot snapshot = {&registers, {SP, {(const uint8_t *)examples[i].words, 16}}};
        SCOPED_MEMORY id_vec frames = {0};
        struct walk_result end;
        assert_ok(walk_stack(walker,
                             &(struct code_map){&program, 1, find_point, find_fallback_rule},
                             &snapshot, &frames, &end));
        cr_assert(frames.count == strlen(expected) && !end.cut == !examples[i].is_cut, "%s",
                  expected);
        for (size_t depth = 0; depth < frames.count; depth++)
            cr_expect_eq(frames.items[depth], (uint32_t)expected[depth], "%s", expected);
    }
}

Test(walker, a_truncated_stack_reports_its_cause)
{
    char endless[MAX_FRAMES + 1] = "Z";
    memset(endless + 1, 'z', MAX_FRAMES - 1);
    const struct example examples[] = {
        {endless, TRUNCATION_TOO_DEEP, {0}, 'z'},
        {"Ttttttt", TRUNCATION_PAST_COPY, {'t', 't', 't', 't', 't', 't'}, SP},
        {"B", TRUNCATION_PAST_COPY, {1, 'm'}, SP + (1 << 20)},
        {"A", TRUNCATION_PAST_COPY, {0}, SP + 4096},
        {"A", TRUNCATION_NO_TABLES, {0}, SP + (1 << 20)},
        {"C", TRUNCATION_NO_TABLES, {1, 'n', 'm'}},
        {"C", TRUNCATION_NO_TABLES, {1, 0}},
        {"J", TRUNCATION_NO_TABLES, {'o', 'm'}},
        {"R", TRUNCATION_RED_ZONE, {0}, SP},
        {"B", TRUNCATION_REGISTER, {1, 'm'}},
        {"F", TRUNCATION_REGISTER, {'m'}, SP},
        {"T", TRUNCATION_BAD_TABLES, {1}, SP},
        {"U", TRUNCATION_BAD_TABLES, {'m'}, SP},
        {"I", TRUNCATION_BAD_TABLES},
        {"S", TRUNCATION_BAD_TABLES, {0}},
        {"D", TRUNCATION_BAD_TABLES, {1, 1, 'n', 'm'}},
        {"Tttb", TRUNCATION_BAD_TABLES, {'t', 't', 'b'}, SP - 8},
        {"Aw", TRUNCATION_BAD_TABLES, {1, 'w', 1, 'm'}, SP, true},
        {"G", TRUNCATION_GENERATED, {0}, 1},
        {"Tx", TRUNCATION_NO_FILE, {'x', 'm'}, SP},
        {"V", TRUNCATION_NO_FILE, {'m', 'm'}},
    };
    expect_walks(&arch_x86_64, examples, COUNT_OF(examples));
}

Test(walker, on_aarch64_a_signature_is_dropped_and_a_missing_link_register_is_named)
{
    const uint64_t signature = UINT64_C(0x2a) << 48;
    const struct example examples[] = {
        {"Ppm", TRUNCATION_NONE, {1, signature | 'p', 1, signature | 'm'}, SP},
        {"L", TRUNCATION_LINK_REGISTER},
        {"Pl", TRUNCATION_BAD_TABLES, {1, 'l'}},
    };
    expect_walks(&arch_aarch64, examples, COUNT_OF(examples));
}

Test(walker, frame_pointers_lead_from_the_go_system_stack_to_the_goroutine)
{
    char endless[111] = "", frames[112] = "Y";
    memset(endless, 't', 110);
    memcpy(frames + 1, endless, 110);
    const struct example examples[] = {
        {"Tyoe", TRUNCATION_NONE, {'y'}, .chain = "tyoet"},
        {"Tyoe", TRUNCATION_NONE, {'y'}, SP + 32, .chain = "oe"},
        {"Btyoe", TRUNCATION_NONE, {1, 't', 'y'}, SP, .chain = "toe"},
        {"Ty", TRUNCATION_GO_SWITCH, {'y'}, .chain = "oe"},
        {"Qy", TRUNCATION_GO_SWITCH, {'y'}, SP + 32, .chain = "oe"},
        {"Tyo", TRUNCATION_GO_SWITCH, {'y'}, .chain = "yone"},
        {"Tyo", TRUNCATION_GO_SWITCH, {'y'}, .chain = "yo!e"},
        {"Tyo", TRUNCATION_GO_SWITCH, {'y'}, .chain = "yo"},
        {frames, TRUNCATION_TOO_DEEP, {0}, SP, .chain = endless},
    };
    expect_walks(&arch_x86_64, examples, COUNT_OF(examples));
}

Test(walker, a_step_cached_for_one_layout_is_not_used_in_another)
{
    struct module module = {0};
    SCOPED_MEMORY struct walker *walker = calloc(1, sizeof *walker);
    walker->arch = &arch_x86_64;
    /* Enough to cause collisions in the cache. */
    for (uint32_t layout = 0; layout < 500; layout++) {
        int32_t size = 8 + 8 * (int32_t)(layout % 2);
        const struct code_spec specs['z' + 1] = {
            ['t'] = {RULE(RULE_TABLE, false, BY(RSP, size), SAVED(RIP, -8)), NULL, &module},
            ['m'] = {RULE(RULE_OUTERMOST, false, BY(RSP, 8)), NULL, &module},
            ['e'] = {RULE(RULE_OUTERMOST, false, BY(RSP, 8)), NULL, &module},
        };
        struct program program = {specs};
        expect_walk(walker, &(struct code_map){&program, layout, find_point, find_fallback_rule},
                    (struct example){layout % 2 ? "Te" : "Tm", TRUNCATION_NONE, {'m', 'e'}, SP});
    }
}
