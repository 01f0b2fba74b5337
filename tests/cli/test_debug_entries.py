"""Functions, inlined calls and their names, from trees of DIEs."""
import pytest
from dwarf import *
from elf_files import *

LISTS = file_lists(["/s"], [("zero.c", 0), ("main.c", 0), ("list.h", 0)])
END, BASE_X, START_X_END_X, START_X_LENGTH, OFFSET_PAIR, BASE, START_END, START_LENGTH = (bytes([kind]) for kind in range(8))


def write_program(*roots, sections={}, symbols=(), version=5):
    write_elf("prog", symbols, {**Units(*roots, version=version).sections(), **sections})


def table_of_version_5(body):
    return with_length(struct.pack("<HBB", 5, 8, 0) + body)


def edges(ranges, inside, outside):
    return {address: name for start, end in ranges for address, name in ((start - 1, outside), (start, inside), (end - 1, inside), (end, outside))}


def test_an_inlined_call_has_its_callers_line_and_each_function_its_first_line():
    leaf = inlined("leaf", at=(0x1020, 8), call_file=2, call_line=31)
    blocks = die("lexical_block", die("try_block", die("catch_block", inlined("middle", leaf, at=(0x1010, 0x20), call_file=1, call_line=(SDATA, b"\x0c")))))
    write_program(unit(
        function("leaf", label="leaf", decl_file=2, decl_line=20),
        function("middle", label="declared", decl_file=1, decl_line=3),
        die("subprogram", label="middle", specification=Ref("declared"), decl_file=2, decl_line=30),
        die("subprogram", label="nameless"),
        function("main", blocks, inlined("leaf", at=(0x1040, 8), call_file=0, call_line=14), inlined("leaf", at=(0x1050, 8)),
                 inlined("nameless", at=(0x1060, 8), call_file=1, call_line=15), at=(TEXT, 0x200), decl_file=1, decl_line=10),
        stmt_list=0,
    ), sections={".debug_line": line_table(LISTS, row(TEXT, 0x10, 1, 11), row(0x1010, 0xf0, 2, 22), row(0x1300, 8, 1, 50))}, symbols=[Symbol("assembly", 0x1300, 16)])
    middle = "main /s/main.c:12 10;middle /s/list.h"
    assert_frames({
        0x100f: "main /s/main.c:11 10",
        0x1010: f"{middle}:22 30",
        0x1020: f"{middle}:31 30;leaf /s/list.h:22 20",
        0x1028: f"{middle}:22 30",
        0x1030: "main /s/list.h:22 0",
        0x1040: "main /s/zero.c:14 0;leaf /s/list.h:22 20",
        0x1050: "main /s/main.c:0 10;leaf /s/list.h:22 20",
        0x1060: "main /s/main.c:15 10;[inlined] /s/list.h:22 0",
        0x1100: "main /s/main.c:0 10",
        0x1300: "assembly /s/main.c:50 0",
        0x1308: "assembly :0 0",
    }, "{name} {file}:{line} {start_line}")


def test_every_kind_of_range_and_of_address_in_version_5():
    addresses = table_of_version_5(packed(0x1200, 0x1300, 0x1310, 0x1400, 0x1800, 0x1810, 0x1900, 0x1910))
    listed = b"".join([
        OFFSET_PAIR, varint(0x100), varint(0x110),
        BASE_X, varint(0), OFFSET_PAIR, varint(4), varint(8),
        START_X_END_X, varint(1), varint(2),
        START_X_LENGTH, varint(3), varint(0x90),
        BASE, packed(0), OFFSET_PAIR, varint(0x1a00), varint(0x1a10),
        START_END, packed(0x1600, 0x1610),
        BASE, packed(0x1500), OFFSET_PAIR, varint(2), varint(6),
        START_LENGTH, packed(0), varint(0x1fff),
        START_LENGTH, packed(0x1700), varint(0x10), END])
    other = START_LENGTH + packed(0x1b00) + varint(0x10) + END
    lists = table_of_version_5(words32(0)) + table_of_version_5(words32(2, 8 + len(listed), 8) + listed + other)
    calls = [inlined("in", ranges=(RNGLISTX, b"\1")), inlined("in", ranges=len(lists) - len(other)), inlined("in", low_pc=(ADDRX, b"\4"), high_pc=(ADDRX1, b"\5")),
             inlined("in", low_pc=(ADDRX4, words32(6)), high_pc=(DATA1, b"\x10")), inlined("in", low_pc=0x1c00, high_pc=(ADDR, packed(0x1c10)))]
    write_program(unit(function("in", label="in"), function("f", *calls, at=(TEXT, TEXT_SIZE)), addr_base=8, rnglists_base=24),
                  sections={".debug_addr": addresses, ".debug_rnglists": lists})
    ranges = [(0x1100, 0x1110), (0x1204, 0x1208), (0x1300, 0x1310), (0x1400, 0x1490), (0x1502, 0x1506), *((start, start + 16) for start in (0x1600, 0x1700, 0x1800, 0x1900, 0x1b00, 0x1c00))]
    assert_frames({**edges(ranges, "f;in", "f"), 0x1a00: "f"})


def test_a_range_list_of_version_4_counts_from_its_unit_or_from_the_base_that_it_selects():
    lists = packed(0x500, 0x600, 0, 0) + packed(0, 0x10, 0x40, 0x40, 0x80, 0x90, 2**64 - 1, 0x1400, 4, 8, 0, 0) + packed(0x20, 0x30, 0, 0)
    write_program(unit(function("in", label="in"), function("f", inlined("in", ranges=32), at=(0x1100, 0x800)), at=(0x1100, 0x800)), sections={".debug_ranges": lists}, version=4)
    assert_frames({**edges([(0x1180, 0x1190), (0x1404, 0x1408)], "f;in", "f"), 0x1100: "f;in", 0x1110: "f", 0x1140: "f", 0x1420: "f", 0x1600: "f"})


@pytest.mark.parametrize("language", [CPP, 0x19, 0x1a, 0x21, 0x2a, 0x2b, 0x3a])
def test_a_cpp_function_without_a_linkage_name_is_given_its_qualified_name(language):
    def at(number):
        return TEXT + number, 1

    def parameters(*types):
        return [die("formal_parameter", type=Ref(name)) for name in types]

    types = [die("base_type", name="int", label="int"), die("const_type", type=Ref("int"), label="const"), die("reference_type", type=Ref("const"), label="&"),
             die("pointer_type", label="void*"), die("restrict_type", type=Ref("void*"), label="restrict"), die("volatile_type", type=Ref("int"), label="volatile"),
             die("rvalue_reference_type", type=Ref("volatile"), label="&&"), die("structure_type", label="unnamed")]
    method = function("get", die("formal_parameter", type=Ref("void*"), artificial=True), *parameters("int"), die("variable", type=Ref("int")), label="get", external=True)
    closures = [die("structure_type", name="Named"), die("class_type", function("operator()", at=at(6))), die("union_type", function("run", at=at(7))),
                die("lexical_block", die("structure_type", function("operator()", die("class_type", function("operator()", at=at(9))), at=at(8))))]
    write_program(unit(
        *types,
        function("main", *parameters("int"), external=True, at=at(0)),
        function("local", *parameters("&", "restrict", "&&", "unnamed"), at=at(1)),
        function("twice<int>", external=True, at=at(2)),
        die("namespace", die("namespace", die("class_type", method, name="Box")), name="app"),
        function("outer", label="outer"),
        die("subprogram", specification=Ref("get"), at=at(3)),
        function("f", linkage_name="_ZN1a1fEi", at=at(4)),
        function("g", MIPS_linkage_name="_ZN1a1gEl", at=at(5)),
        die("subprogram", *closures, specification=Ref("outer")),
        die("subprogram", linkage_name="plain.part.0", at=at(10)),
        function("in_c", label="in_c", external=True), die("subprogram", specification=Ref("in_c"), at=at(11)),
        language=language), symbols=[Symbol("_ZL5localRKi", TEXT + 1, 1)])
    names = ["main", "local(int const&, void*, int volatile&&, {unnamed})", "twice<int>()", "app::(anonymous namespace)::Box::get(int)", "a::f(int)", "a::g(long)",
             "outer::{lambda#1}::operator()()", "outer::{unnamed#2}::run()", "outer::{lambda#3}::operator()()",
             "outer::{lambda#3}::operator()::{lambda#1}::operator()()", "plain", "in_c"]
    named = Named(range(TEXT, TEXT + len(names)))
    assert list(named.shown().values()) == names
    assert [named.frames(TEXT + number)[0].system_name for number in (1, 4)] == ["_ZL5localRKi", "_ZN1a1fEi"]


def test_same_named_functions_in_other_languages_carry_their_scope():
    old, closure, new = "_ZN3app5churn17h0123456789abcdefE", "_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE", "_RNvC3app5churn"
    closures = die("namespace", die("namespace", function("{closure#1}", linkage_name=closure, at=(0x1101, 1)), name="{closure#0}"), name="{async_fn#0}")
    write_program(
        unit(die("module", function("relax", function("inner", at=(0x1001, 1)), at=(0x1000, 1)), name="mesh"), function("free", at=(0x1002, 1)), language=FORTRAN, at=(0x1000, 0x100)),
        unit(die("namespace", function("churn<Big>", linkage_name=old, at=(0x1100, 1)), closures, function("churn", linkage_name=old, at=(0x1102, 1)),
                 function("churn<Big>", linkage_name=new, at=(0x1103, 1)), name="app"), language=RUST, at=(0x1100, 0x100)))
    assert_frames({0x1000: "relax relax.scope=mesh", 0x1001: "inner inner.scope=mesh::relax", 0x1002: "free free", 0x1100: f"app::churn {old}.scope=<Big>",
                   0x1101: f"app::main::{{{{closure}}}} {closure}.scope={{async_fn#0}}::{{closure#0}}::{{closure#1}}", 0x1102: f"app::churn {old}", 0x1103: f"app::churn {new}"},
                  "{name} {system_name}")


def test_a_private_name_gives_way_to_a_more_public_symbol():
    pairs = {("__GI___libc_malloc", "malloc"): "malloc", ("_IO_puts", "puts"): "puts", ("___lock", "__lock"): "__lock", ("_own", "other"): "_own", ("__a", "__b"): "__a",
             ("__c", "_Z1cv"): "__c", ("source", "renamed"): "source"}
    write_program(unit(*(function(name, at=(address, 1)) for address, (name, _) in enumerate(pairs, TEXT))),
                  symbols=[Symbol(symbol, address, 1) for address, (_, symbol) in enumerate(pairs, TEXT)])
    assert_frames(dict(enumerate(pairs.values(), TEXT)))


def test_a_pascal_routine_carries_its_class_and_its_parameters():
    scopes = {"P$APP$_$TSHAPE_$__$$_RUN$LONGINT$REAL$$BOOLEAN": "TSHAPE.RUN(LONGINT, REAL)", "P$APP_$$_RUN": "RUN", "P$APP$_$OUTER_$_INNER_$$_RUN$$REAL": "OUTER.INNER.RUN"}
    write_program(unit(*(function("RUN", at=(address, 1)) for address, _ in enumerate(scopes, TEXT))), symbols=[Symbol(name, address, 1) for address, name in enumerate(scopes, TEXT)])
    assert_frames({address: f"RUN {name}.scope={scope}" for address, (name, scope) in enumerate(scopes.items(), TEXT)}, "{name} {system_name}")


@pytest.mark.parametrize("visited, elsewhere", [(range(120), None), (range(55, 65), 60)], ids=["more than are opened singly", "with a name in another unit"])
def test_a_file_of_many_units_is_read_through_its_address_ranges(visited, elsewhere):
    def function_of(number):
        named = dict(abstract_origin=Ref(3)) if number == elsewhere else dict(name=f"f{number}", label=number)
        return die("subprogram", at=(TEXT + 8 * number, 8), **named)

    units = Units(*(unit(function_of(number), at=(TEXT + 8 * number, 8)) for number in range(120)))
    listed = [with_length(struct.pack("<HIBBI", 2, start, 8, 0, 0) + packed(0, 0x1fff, TEXT + 8 * number, 8, 0, 0)) for number, start in enumerate(units.starts) if number != 110]
    write_elf("prog", sections={**units.sections(), ".debug_aranges": b"".join(reversed(listed))})
    assert_frames({TEXT + 8 * number + 7: f"f{3 if number == elsewhere else number}" for number in visited})
