/* AArch64's calls, jumps, stubs and frames, on any host. The encodings are the Arm manual's. */
#include "machine_code.h"

#include "libsample/binary/arch/disassembler.h"

enum { HERE = 0x10000000 };

static struct bytes code_of(uint8_t room[8], uint32_t first, uint32_t second)
{
    for (size_t i = 0; i < 8; i++)
        room[i] = (uint8_t)((i < 4 ? first : second) >> i % 4 * 8);
    return (struct bytes){room, 8};
}

Test(aarch64, calls_and_jumps_are_distinguished_and_have_their_targets)
{
    const struct {
        const char *text;
        uint32_t code;
        bool is_call, is_jump;
        uint64_t target;
    } rows[] = {
        {"bl .+16", 0x94000004, true, false, HERE + 16},
        {"bl .-128M", 0x96000000, true, false, HERE - (128 << 20)},
        {"blr x17", 0xd63f0220, true, false},
        {"blraa x1, x2", 0xd73f0822, true, false},
        {"b .-4", 0x17ffffff, false, true, HERE - 4},
        {"br x16", 0xd61f0200, false, true},
        {"braa x1, x2", 0xd71f0822, false, true},
        {"ret", 0xd65f03c0, false, false},
    };
    const struct arch *arch = arch_named("aarch64");
    cr_assert(arch == arch_of_machine(EM_AARCH64) && !arch_named("arm") &&
              !arch_of_machine(EM_386));
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        uint8_t room[8];
        struct jump jump;
        struct bytes before = code_of(room, 0, rows[i].code);
        cr_expect(arch->ends_in_call(before) == rows[i].is_call &&
                      arch->call_target(before, HERE + 4) == rows[i].is_call * rows[i].target,
                  "%s", rows[i].text);
        struct bytes after = code_of(room, rows[i].code, 0);
        cr_expect(arch->read_jump(after, HERE, &jump) == rows[i].is_jump &&
                      jump.target == rows[i].is_jump * rows[i].target &&
                      !arch->read_jump(after, HERE + 2, &jump),
                  "%s", rows[i].text);
    }

    uint8_t room[8];
    uint64_t address = HERE;
    struct bytes code = code_of(room, 0xffffffff, rows[0].code);
    SCOPED(disassembler_close) struct disassembler disassembler = {0};
    assert_ok(disassembler_open(&disassembler, arch));
    cr_expect_eq(disassembler_read(&disassembler, arch, &code, &address).size, 4);
    cr_expect_eq(disassembler_read(&disassembler, arch, &code, &address).target, HERE + 4 + 16);
}

Test(aarch64, a_stub_has_its_slot_and_the_signal_trampoline_its_saved_registers)
{
    const uint32_t five_pages_on = 0xb0000030, one_page_back = 0xf0fffff0, load_at_24 = 0xf9400e11;
    const uint32_t nop = 0xd503201f, mov_sigreturn = 0xd2801168, svc = 0xd4000001;
    const struct arch *arch = &arch_aarch64;
    uint8_t room[8];
    cr_expect_eq(arch->plt_slot(code_of(room, five_pages_on, load_at_24), HERE + 0xff0),
                 HERE + 0x5000 + 24);
    cr_expect_eq(arch->plt_slot(code_of(room, one_page_back, load_at_24), HERE),
                 HERE - 0x1000 + 24);
    cr_expect_eq(arch->plt_slot(code_of(room, five_pages_on, nop), HERE), 0);
    cr_expect_eq(arch->plt_slot(code_of(room, nop, load_at_24), HERE), 0);

    /* A siginfo, a ucontext up to its mcontext, and the fault address come before x0. */
    enum { X0_AT = 128 + 176 + 8 };
    union unwind_rule_buffer buffer;
    SCOPED_TEXT expected = {0};
    text_add(&expected, "table signal cfa=r31+0");
    for (int i = 0; i <= 32; i++)
        text_printf(&expected, " r%d@+%d", i, X0_AT + 8 * i);
    cr_expect_not(arch->signal_frame_rule(code_of(room, nop, svc), &buffer.rule));
    cr_assert(arch->signal_frame_rule(code_of(room, mov_sigreturn, svc), &buffer.rule));
    expect_rule(&buffer.rule, text_string(&expected), "the trampoline");
}
