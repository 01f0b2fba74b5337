"""Which function an address belongs to, given only symbols and code."""
import pytest
from elf_files import *
from perf_files import packed

NOP, RET, PUSH, TRAP = b"\x90", b"\xc3", b"\x50", b"\xcc"


def jump(distance):
    return b"\xeb" + struct.pack("b", distance)


def branch(distance):
    return b"\x74" + struct.pack("b", distance)


def at_each_address(groups):
    """The symbols of a group share 16 bytes."""
    return [symbol._replace(address=TEXT + 16 * number) for number, group in enumerate(groups) for symbol in group]


def sized(name, binding="global", **more):
    return Symbol(name, size=16, binding=binding, **more)


def assert_groups(groups, pattern="{name}", sections={}):
    """`groups` has the symbols of each address, by what is shown for it."""
    write_elf("prog", at_each_address(groups.values()), sections)
    assert_frames({TEXT + 16 * number + 15: name for number, name in enumerate(groups)}, pattern)


@pytest.mark.parametrize("order", [list, reversed])
def test_of_a_librarys_aliases_the_public_plain_and_short_one_is_shown(order):
    groups = {
        "has_a_size": [sized("has_a_size", "local"), Symbol("a")],
        "current": [sized("current@@V_2", "local"), sized("old@V_1")],
        "__exported": [sized("__exported"), sized("b", "local")],
        "weak_but_plain": [sized("weak_but_plain", "weak"), sized("_c")],
        "_fewer": [sized("_fewer"), sized("__d")],
        "strong": [sized("strong"), sized("e", "weak")],
        "short": [sized("short"), sized("longer")],
        "resolver": [sized("resolver", type="ifunc"), sized("f", type="object")],
    }
    assert_groups({name: list(order(group)) for name, group in groups.items()}, sections={".gnu.version_d": b"versions"})


def test_folded_functions_are_listed_together_but_aliases_are_not():
    assert_groups({
        "parse | scan": [sized("scan"), sized("parse", "local"), sized("scan.part.0", "local")],
        "a | b | c | d | e | f | g | h": [sized(name) for name in "hgfedcba"],
        "i | j | k | l | m | n | o | p | [2 more]": [sized(name) for name in "ijklmnopqr"],
        "one() | two()": [sized("_Z3twov", "weak"), sized("_Z3onev", "weak")],
        "Box::Box()": [sized("_ZN3BoxC1Ev"), sized("_ZN3BoxC2Ev")],
        "open": [sized("open"), sized("_open"), sized("open64", "weak"), sized("opener@V_1"), sized("open$stub"), Symbol("open_label")],
        "whole": [sized("whole"), Symbol("its_first_half", size=8)],
    })


def test_a_linkage_name_is_made_readable():
    names = {"a.cold": "a", "b.isra.0.cold.12": "b", "c.constprop.1.part.2": "c", "d.lto_priv.0": "d", "e.llvm.123": "e", "f.localalias": "f", "g.specialized.1": "g",
             "h.__uniq.99": "h", "runtime.i.abi0": "runtime.i", "main.partial": "main.partial", "j.cold.x": "j.cold.x", "k.1": "k.1", ".cold": ".cold",
             "l@@GLIBC_2.2.5": "l", "m@home": "m@home", "_Z1nv.cold": "n()", "_Z1ov@GLIBCXX_3.4": "o()", "_Z1pIiET_S0_": "p<int>(int)", "_ZNK1q1rEv": "q::r() const",
             "_RNvC3app1s": "app::s", "_Zbroken": "_Zbroken", "_Z1tPZ1tiE11_Z1ti.Frame.actor": "t(int) [coroutine]", f"_Z1500{'u' * 1500}v": f"{'u' * 1500}()"}
    assert_groups({f"{name} {symbol}": [sized(symbol)] for symbol, name in names.items()}, "{name} {system_name}")


def test_a_static_carries_its_file_only_where_another_function_has_its_name():
    def static(name, **more):
        return sized(name, "local", **more)

    assert_groups({
        "step.scope=util.c": [source_file("util.c"), static("step")],
        "alone": [static("alone")],
        "alone.part.0": [static("alone.part.0")],
        "exported.isra.0": [static("exported.isra.0")],
        "shadows.scope=util.c": [static("shadows")],
        "step.isra.0.scope=main.c": [source_file("main.c"), static("step.isra.0")],
        "alone.cold": [static("alone.cold")],
        "step.scope=util.c #2": [source_file("util.c"), static("step")],
        "step.part.1": [static("step.part.1", visibility=2)],
        "step.part.2": [source_file(""), static("step.part.2")],
        "exported": [sized("exported")],
        "shadows": [sized("shadows")],
    }, "{system_name}")


def test_with_all_local_symbols_a_symbol_without_a_size_runs_to_the_next_or_to_a_labelled_routine():
    code = (PUSH + RET + PUSH + RET).ljust(16, TRAP) + (PUSH + PUSH + RET + PUSH + RET + PUSH + RET).ljust(48, TRAP) + PUSH + RET
    labels = [Symbol(name, address, binding="local", type="label") for name, address in {"$x": 0x1002, "first.loop": 0x1002, "_start": 0x1002, "inside": 0x1011, "helper": 0x1013}.items()]
    write_elf("prog", [Symbol("first", 0x1000), Symbol("second", 0x1010), *labels, Symbol("outer", 0x1020, 0x20, "local"), Symbol("nested", 0x1028, 8), Symbol("last", 0x1100)], code=code)
    assert_frames({0x1002: "first", 0x100f: "first", 0x1011: "second", 0x1013: "helper", 0x1014: "helper", 0x1015: "second", 0x1027: "outer", 0x1028: "nested", 0x1030: "outer",
                   0x1041: "prog+0x1040", 0x1fff: "last"})


def test_in_a_stripped_file_a_routine_ends_where_none_of_its_branches_passes():
    routines = [
        branch(1) + RET + PUSH + RET,
        branch(3) + branch(0) + RET + RET,
        PUSH + jump(2) + PUSH + PUSH + branch(-4) + RET,  # a loop, entered at its test
        PUSH + jump(-20),
        PUSH + b"\x0f\x84" + words32(0x800) + RET,  # a branch into another function
        PUSH + b"\xff\xe0",
        PUSH + b"\x0f\x0b",
        PUSH + PUSH,
    ]
    code, expected = b"", {}
    for number, routine in enumerate(routines):
        code += (TRAP + NOP) * (number % 2)
        expected.update(dict.fromkeys([TEXT + len(code), TEXT + len(code) + len(routine) - 1], f"prog+{TEXT + len(code):#x}" if code else "exported"))
        code += routine
    after = TEXT + len(code)
    write_elf("prog", [Symbol("exported", TEXT), Symbol("sized", after, 2)], code=code + PUSH * 4 + RET)
    assert_frames({**expected, after: "sized", after + 4: f"prog+{after + 2:#x}"})


def test_an_unwind_entry_bounds_a_function_and_the_routines_beside_it():
    frames = words32(16, 0) + b"\1zR\0\1\x78\x10\1\x1b\x0c\7\x08"
    for start in (0x1000, 0x1010, 0x1020, 0x1030):
        frames += words32(16, len(frames) + 4, start - (DATA + len(frames) + 8), 8, 0)
    symbols = [Symbol("exported", 0x1000), Symbol("labelled", 0x1020, binding="local", type="label")]
    write_elf("prog", symbols, {".eh_frame": Section(frames + words32(0), flags=ALLOCATED)}, code=RET + PUSH * 0x40)
    assert_frames({0x1007: "exported", 0x100a: "prog+0x1008", 0x1017: "prog+0x1010", 0x101f: "prog+0x1018", 0x1027: "labelled", 0x1037: "prog+0x1030"})


@pytest.mark.parametrize("section, before, size, entry_size", [(".plt", b"", 16, 16), (".plt.sec", b"\xf3\x0f\x1e\xfa\xf2", 16, 16), (".plt.got", b"", 8, 8), (".iplt", b"", 16, 0)])
def test_a_stub_is_named_for_the_slot_that_it_jumps_through(section, before, size, entry_size):
    slots = [0x5000, 0x5008, 0x800, 0x5018, 0x5020]
    stubs = b"".join((before + b"\xff\x25" + words32(slot - (DATA + number * size + len(before) + 6))).ljust(size, NOP) for number, slot in enumerate(slots))
    write_elf("prog", [Symbol("_Z4workv", TEXT, 1), Symbol("chosen", TEXT + 1, 1, type="ifunc")], {
        section: Section(stubs, flags=EXECUTABLE, entry_size=entry_size),
        ".rela.plt": Section(packed(0x5000, 1 << 32 | 7, 0, 0x5008, 37, TEXT + 1), RELA, ALLOCATED, ".symtab", 24),
        ".rela.dyn": Section(packed(0x800, 2 << 32 | 6, 0, 0x5018, 8, TEXT), RELA, ALLOCATED, ".symtab", 24),
        ".rela.text": Section(packed(0x5020, 1 << 32 | 1, 0), RELA, 0, ".symtab", 24)})
    names = ["work()@plt", "chosen@plt", "chosen@plt", "[plt]", "[plt]"]
    assert_frames({DATA + number * size + offset: name for number, name in enumerate(names) for offset in (0, size - 1)})
