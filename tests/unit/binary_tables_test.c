/* Kernel and JIT symbols, build ids, variables, Go's table and perf's registers. */
#include "machine_code.h"

static void expect_name(const struct symbols *symbols, uint64_t address, const char *expected)
{
    const char *name = symbols_find(symbols, address).name ?: "";
    cr_expect_str_eq(name, expected, "%#" PRIx64 " is '%s', not '%s'", address, name, expected);
}

Test(binary_tables, kallsyms_names_its_addresses)
{
    char kallsyms[] = "0000000000000000 T hidden\n"
                      "0000000000001000 T __pfx_first\n"
                      "0000000000001010 T first\n"
                      "0000000000001100 t a\n"
                      "0000000000001100 T __exported\n"
                      "0000000000001180 d data\n"
                      "0000000000001200 W weak\n"
                      "0000000000001300 w local_weak\n"
                      "0000000001000000 t in_module\t[ext4]\n";
    SCOPED(symbols_free) struct symbols kernel = {0};
    assert_ok(symbols_add_kernel(&kernel, kallsyms));
    symbols_sort(&kernel);
    expect_name(&kernel, 0xfff, "");
    expect_name(&kernel, 0x100f, "first");
    expect_name(&kernel, 0x11ff, "__exported");
    expect_name(&kernel, 0x1200, "weak");
    expect_name(&kernel, 0x9000, "local_weak");
    expect_name(&kernel, 0xffffff, "");
    expect_name(&kernel, 0x1000000, "in_module");
    cr_expect_eq(symbols_find(&kernel, 0x1010).end, 0x1100);
}

Test(binary_tables, a_build_id_is_found_among_notes_and_matches_when_padded_or_truncated)
{
    const struct {
        uint32_t sizes_and_type[3];
        char rest[12];
    } by_4[] = {{{3, 5, NT_GNU_BUILD_ID}, "Go\0\0other"},
                {{4, 7, NT_GNU_ABI_TAG}, "GNU\0version"},
                {{4, 8, NT_GNU_BUILD_ID}, "Xen\0not this"},
                {{4, 5, NT_GNU_BUILD_ID}, "GNU\0\1\2\3\4\xab"},
                {{4, 5, NT_GNU_BUILD_ID}, "GNU\0later"}},
      by_8[] = {{{4, 4, NT_GNU_ABI_TAG}, "GNU\0flag"}, {{4, 2, NT_GNU_BUILD_ID}, "GNU\0\5\6"}};
    char id[BUILD_ID_TEXT_SIZE] = "", other[BUILD_ID_TEXT_SIZE] = "";
    struct bytes notes = {(const uint8_t *)by_4, sizeof by_4};
    elf_build_id_in_notes(cursor_over(notes, HOST_BIG_ENDIAN), 4, id);
    cr_expect_str_eq(id, "01020304ab");
    notes = (struct bytes){(const uint8_t *)by_8, sizeof by_8};
    elf_build_id_in_notes(cursor_over(notes, HOST_BIG_ENDIAN), 8, other);
    cr_expect_str_eq(other, "0506");

#define TWENTY_BYTES "0123456789012345678901234567890123456789"
    cr_expect(build_ids_match("abcd", "abcd0000") && build_ids_match("abcd0000", "abcd"));
    cr_expect(build_ids_match(TWENTY_BYTES "ff", TWENTY_BYTES));
    cr_expect_not(build_ids_match(TWENTY_BYTES "ff", TWENTY_BYTES "fe"));
    cr_expect_not(build_ids_match("abcd", "abcd0001") || build_ids_match("abcd01", "abcd"));
    cr_expect_not(build_ids_match("", "") || build_ids_match("", "00"));
}

static char zeroed_table[64];
char mangled_table[16] __asm__("_ZN5store5locksE") = "data";

Test(binary_tables, a_variable_is_named_with_the_offset_into_it)
{
    const struct {
        const void *address;
        const char *name;
    } rows[] = {{zeroed_table, "zeroed_table"},
                {zeroed_table + 63, "zeroed_table+0x3f"},
                {mangled_table + 8, "store::locks+0x8"},
                {own_module, ""},
                {&rows, ""}};
    SCOPED(module_release) struct module *module = own_module();
    /* The second lookup is served from the cache. */
    for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
        SCOPED_TEXT name = {0};
        size_t row = i % COUNT_OF(rows);
        assert_ok(module_variable(module, own_address(module, rows[row].address), &name));
        cr_expect_str_eq(text_string(&name), rows[row].name);
    }
    SCOPED_TEXT after = {0};
    assert_ok(module_variable(module, own_address(module, zeroed_table + 64), &after));
    cr_expect_not(starts_with(text_string(&after), "zeroed_table"));
}

Test(binary_tables, go_frame_sizes_give_a_rule_on_each_processor)
{
    /* One function of 16 bytes. Its frame has the sizes 0 and 24, for 4 and 8 bytes of code. */
    const uint32_t functions[] = {0, 16, 16, 0, /* its record: */ 0, 0, 0, 0, 1, 0, 0, 0, 0, 0};
    const uint8_t values[] = {0, 2 * 1, 4, 2 * 24, 8, 0};
    struct elf_file file = {.big_endian = HOST_BIG_ENDIAN};
    struct go_table table = {.file = &file,
                             .instruction_size = 1,
                             .function_count = 1,
                             .text = 0x1000,
                             .names = {(const uint8_t *)"f", 2},
                             .values = {values, sizeof values},
                             .functions = {(const uint8_t *)functions, sizeof functions}};
    const struct {
        const struct arch *arch;
        uint64_t address;
        const char *rule;
    } rows[] = {{&arch_x86_64, 0x1003, "table cfa=r7+8 r16@-8"},
                {&arch_x86_64, 0x1004, "table cfa=r7+32 r16@-8"},
                {&arch_aarch64, 0x1000, "table cfa=r31+0"},
                {&arch_aarch64, 0x1008, "table cfa=r31+24 r30@-24"},
                {&arch_x86_64, 0xfff, "none"},
                {&arch_x86_64, 0x100c, "none"}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        union unwind_rule_buffer buffer = {0};
        cr_expect_eq(go_table_rule(&table, rows[i].arch, rows[i].address, &buffer.rule),
                     !equal(rows[i].rule, "none"));
        expect_rule(&buffer.rule, rows[i].rule, rows[i].arch->name);
    }
}

Test(binary_tables, perf_registers_map_to_dwarf_numbers)
{
    /* In the order of asm/perf_regs.h. Each holds its DWARF number; 99 is in flags and segments. */
    const uint64_t all[] = {RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP, RIP, 99,  99,  99,
                            99,  99,  99,  99,  R8,  R9,  R10, R11, R12, R13, R14, R15};
    struct registers registers;
    struct cursor in =
        cursor_over((struct bytes){(const uint8_t *)all, sizeof all}, HOST_BIG_ENDIAN);
    registers_from_perf(&arch_x86_64, 0xffffff, in, &registers);
    for (unsigned i = 0; i <= RIP; i++)
        cr_expect(register_known(&registers, i) && registers.values[i] == i, "%u", i);
    registers_from_perf(&arch_x86_64, arch_x86_64.perf_mask, in, &registers);
    cr_expect_eq(registers.known, (2 << RIP) - 1);
    registers_from_perf(&arch_x86_64, 1 << 7 | 1 << 8, in, &registers);
    cr_expect(registers.known == (1 << RSP | 1 << RIP) && registers.values[RSP] == all[0] &&
              registers.pc == all[1]);
    registers_from_perf(&arch_aarch64, UINT64_C(0xf) << 29, in, &registers);
    cr_expect(registers.known == UINT64_C(7) << 29 && registers.values[31] == all[2] &&
              registers.pc == all[3]);
}
