"""Names, lines and inlined calls from Go's own table, laid out as in runtime/symtab.go."""
import pytest
from elf_files import *
from perf_files import packed
from profiles import varint

GO_1_16, GO_1_18, GO_1_20 = 0xfffffffa, 0xfffffff0, 0xfffffff1
TABLE, TREES, CODE, NONE = DATA + 0x200, DATA + 0x800, TEXT + 0x100, -1
NAMES = ["", "main.first", "main.second", "main.middle", "main.leaf", "_cgo_stub", "main.last"]
FILES = ["/go/other.go", "/go/main.go", "/go/leaf.go"]


def offset_in(texts, text):
    return len(strings(*texts[: texts.index(text)]))


def go_table(magic, step):
    values = bytearray(1)

    def runs(*pairs):
        """Each is (value, bytes of code)."""
        start, before = len(values), -1
        for value, size in pairs:
            values.extend(varint(2 * (value - before) if value >= before else 2 * (before - value) - 1) + varint(size // step))
            before = value
        values.append(0)
        return start

    def record(name, start, files=0, lines=0, unit=0, start_line=0, indexes=None):
        tables, data = ([0, 0, indexes], [NONE, NONE, NONE, 40]) if indexes else ([0, 0], [NONE] * 3)
        fixed = words32(start, offset_in(NAMES, name), 0, 0, 0, files, lines, len(tables), unit, *[start_line] * (magic == GO_1_20))
        return start, fixed + bytes([0, 0, 0, len(data)]) + words32(*tables, *data)

    functions = [
        record("main.first", 0, runs((0, 16)), runs((300, 8), (7, 4)), start_line=5),
        record("main.second", 0x20, runs((0, 16), (1, 8), (0, 8)), runs((21, 4), (22, 4), (31, 4), (32, 4), (41, 8), (23, 8)), unit=1, start_line=20,
               indexes=runs((-1, 8), (0, 8), (1, 8), (-1, 8))),
        record("_cgo_stub", 0x40),
        record("main.last", 0x50, runs((-1, 8), (0, 8)), runs((9, 16)), unit=1, start_line=8),
    ]
    index, records = b"", b""
    for start, contents in functions:
        index += words32(start, 8 * (len(functions) + 1) + len(records))
        records += contents
    parts = [strings(*NAMES), words32(*(offset_in(FILES, file) for file in FILES)), strings(*FILES), values, index + words32(0x60, 0) + records]
    offsets = [72 + sum(map(len, parts[:count])) for count in range(len(parts))]
    return words32(magic) + bytes([0, 0, step, 8]) + packed(len(functions), len(FILES), 0, *offsets) + b"".join(parts)


def inlined_call(magic, name, parent_offset, start_line):
    called = offset_in(NAMES, name)
    return words32(0, called, parent_offset, start_line) if magic == GO_1_20 else words32(0, 0, 0, called, parent_offset)


def write_program(magic=GO_1_20, step=1, is_relocated=False, trees=TREES, text=CODE):
    """By position, the words of moduledata: the table, its names, the code, another pointer, and the trees."""
    module = {0: TABLE, 1: TABLE + 72, 22: text, 30: TABLE, 40: trees}
    stored = packed(*(0 if is_relocated else module.get(position, 0) for position in range(48)))
    calls = bytes(40) + inlined_call(magic, "main.middle", 4, 30) + inlined_call(magic, "main.leaf", 12, 40)
    data = (bytes(8) + stored).ljust(TABLE - DATA, b"\0") + go_table(magic, step).ljust(TREES - TABLE, b"\0") + calls
    relocations = b"".join(packed(DATA + 8 + 8 * position, 8, value) for position, value in module.items() if is_relocated)
    write_elf("prog", sections={".data": data, ".go.buildinfo": b"go", ".rela.dyn": Section(packed(DATA, 8, 5) + relocations, RELA, entry_size=24)},
              code=bytes(0x140) + b"\x50\xc3".ljust(0x20, b"\xcc") + b"\x50\xc3")


@pytest.mark.parametrize("magic, step, is_relocated", [(GO_1_20, 1, False), (GO_1_20, 4, True), (GO_1_18, 1, False)])
def test_each_address_has_its_function_line_and_inlined_calls(magic, step, is_relocated):
    write_program(magic, step, is_relocated)
    first, second = "main.first /go/other.go", "main.second /go/main.go"
    middle = f"{second}:22;main.middle /go/main.go"
    expected = {0: f"{first}:300", 7: f"{first}:300", 8: f"{first}:7", 12: f"{first}:0", 16: "main.first :0",
                0x20: f"{second}:21", 0x27: f"{second}:22", 0x28: f"{middle}:31", 0x30: f"{middle}:32;main.leaf /go/leaf.go:41", 0x3f: f"{second}:23",
                0x41: "prog+0x1140 :0", 0x50: "main.last :9", 0x5f: "main.last /go/main.go:9", 0x60: "prog+0x1160 :0"}
    assert_frames({CODE + offset: shown for offset, shown in expected.items()}, "{name} {file}:{line}")
    assert_frames({CODE + 0x30: "20;30;40" if magic == GO_1_20 else "0;0;0"}, "{start_line}")


def test_without_its_trees_an_inlined_line_is_not_given_to_the_outer_function():
    write_program(trees=0)
    named = Named([CODE + 0x20, CODE + 0x30])
    assert list(named.shown("{name} {file}:{line}").values()) == ["main.second /go/main.go:21", "main.second :0"]
    assert "inlined calls cannot be read" in named.warnings


@pytest.mark.parametrize("fault", [dict(magic=GO_1_16), dict(text=DATA)], ids=["old", "no code"])
def test_a_table_that_cannot_be_read_is_reported(fault):
    write_program(**fault)
    named = Named([CODE])
    assert "main." not in named.shown()[CODE] and "damaged, or older than Go 1.18" in named.warnings
