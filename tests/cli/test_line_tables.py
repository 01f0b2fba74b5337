"""The file and line of each address, from line tables that use every opcode and form."""
import hashlib

import pytest
from dwarf import *
from elf_files import *
from harness import Report

PLACE = "{file}:{line}"
FOLDERS, FILES = ["/build", "/include"], [("zero.c", 0), ("main.c", 0), ("list.h", 1)]


def write_program(table, sections={}, folder="/build", version=5):
    units = Units(unit(function("f", at=(TEXT, TEXT_SIZE)), stmt_list=0, comp_dir=folder), version=version)
    write_elf("prog", sections={**units.sections(), ".debug_line": table, **sections})


@pytest.mark.parametrize("version, offset_size, step", [(2, 4, 1), (3, 4, 4), (4, 8, 1), (5, 4, 4), (5, 8, 1)])
def test_each_opcode_moves_the_row_as_the_standard_says(version, offset_size, step):
    set_column, vendors, discriminator, fixed_advance = b"\5\xc8\1", b"\x0d\x81\1\1", b"\0\2\4\1", b"\x09\x04\1"
    write_program(line_table(
        file_lists(FOLDERS, FILES, version),
        set_address(0x1100), advance_line(99), COPY,
        special(4, 2),
        set_file(2), set_column, vendors, special(4, -3), advance_line(200), COPY,
        CONST_ADD_PC, advance_line(-295), COPY,
        fixed_advance, discriminator, special(0, 8),
        advance_pc(130), special(0, 1), END_SEQUENCE,
        version=version, offset_size=offset_size, instruction_size=step), version=max(version, 4))
    constant = (255 - OPCODE_BASE) // LINE_RANGE
    starts = [0x1100, 0x1100 + 4 * step, 0x1100 + 8 * step, 0x1100 + (8 + constant) * step, 0x1204 + (8 + constant) * step, 0x1204 + (138 + constant) * step]
    places = [":0", "/build/main.c:100", "/build/main.c:102", "/include/list.h:299", "/include/list.h:4", "/include/list.h:12", ":0"]
    assert_frames({**dict(zip((start - 1 for start in starts), places)), **dict(zip(starts, places[1:]))}, PLACE)


def test_each_sequence_starts_afresh_and_one_of_dropped_code_is_left_out():
    write_program(line_table(
        file_lists(FOLDERS, FILES),
        row(0x1200, 16, file=2, line=40),
        set_address(0x1210), COPY, special(4, 1), advance_pc(4), END_SEQUENCE,
        row(0, 0x1800, file=2, line=77),
        set_address(0x1100), special(0, 2), advance_pc(8), END_SEQUENCE,
        row(0x1300, 4, file=0, line=9), row(0x1304, 4, file=3, line=8)))
    assert_frames({0x1000: ":0", 0x1100: "/build/main.c:3", 0x1108: ":0", 0x120f: "/include/list.h:40", 0x1210: "/build/main.c:1", 0x1217: "/build/main.c:2",
                   0x1218: ":0", 0x1300: "/build/zero.c:9", 0x1304: ":8"}, PLACE)


@pytest.mark.parametrize("version, folder", [(4, "/build"), (5, "/build"), (5, "out")])
def test_a_path_is_completed_by_its_folder_and_then_by_the_units(version, folder):
    paths = {("main.c", 0): f"{folder}/main.c", ("a.h", 1): "/include/a.h", ("b.h", 2): f"{folder}/outer/b.h", ("/else/c.h", 2): "/else/c.h",
             ("../d.h", 2): f"{folder}/d.h", ("./sub/e.h", 1): "/include/sub/e.h"}
    rows = [row(TEXT + number, 1, number, 1) for number in range(1, len(paths) + 1)]
    write_program(line_table(file_lists([folder, "/include", "outer"], [("main.c", 0), *paths], version), *rows, version=version), folder=folder, version=version)
    assert_frames(dict(enumerate(paths.values(), TEXT + 1)), "{file}")


@pytest.mark.parametrize("form, size, offset_size", [(DATA1, 1, 4), (DATA2, 2, 8), (DATA4, 4, 4), (DATA8, 8, 4)])
def test_the_lists_of_version_5_may_have_any_forms_and_further_fields(form, size, offset_size):
    PATH, FOLDER, TIME, SIZE, SOURCE = 1, 2, 3, 4, varint(0x2001)
    folders = bytes([1, PATH, STRP, 2]) + b"".join(at.to_bytes(offset_size, "little") for at in (0, 7))
    files = bytes([5, FOLDER, form, PATH, LINE_STRP, TIME, BLOCK, SIZE, UDATA]) + SOURCE + bytes([STRING, 2])
    for folder, name_at in ((0, 0), (1, 7)):
        files += folder.to_bytes(size, "little") + name_at.to_bytes(offset_size, "little") + b"\3abc" + varint(999) + strings("int x;")
    table = line_table(folders + files, row(TEXT, 1, 0, 5), row(TEXT + 1, 1, 1, 6), offset_size=offset_size)
    write_program(table, {".debug_str": strings(*FOLDERS), ".debug_line_str": strings("main.c", "list.h")})
    assert_frames({TEXT: "/build/main.c:5", TEXT + 1: "/include/list.h:6"}, PLACE)


def test_a_files_digest_shows_whether_it_has_been_edited():
    PATH, MD5, SIZE = 1, 5, 4
    lists = bytes([1, PATH, STRING, 1]) + strings(os.getcwd()) + bytes([3, PATH, STRING, MD5, DATA16, SIZE, UDATA, 2])
    for name, now in (("kept.c", "compiled\n"), ("edited.c", "another\n")):
        Path(name).write_text(now)
        os.utime(name, (1, 1))
        lists += strings(name) + hashlib.md5(b"compiled\n").digest() + varint(9)
    write_program(line_table(lists, row(TEXT, 1, 0, 1), row(TEXT + 1, 1, 1, 1)))
    Named([TEXT, TEXT + 1])
    warning = Report("--annotate").warnings["source-changed"]
    assert "edited.c" in warning and "kept.c" not in warning


def test_each_kind_of_damage_is_reported_and_leaves_the_name():
    lists, rows = file_lists(FOLDERS, FILES), row(TEXT, 1, 1, 1)
    sound = line_table(lists, rows)
    tables = {"cut": line_table(lists, rows, set_address(TEXT)[:-1]), "newer": line_table(lists, rows, version=6), "older": line_table(lists, rows, version=1),
              "no-range": sound.replace(bytes([LINE_RANGE, OPCODE_BASE]), bytes([0, OPCODE_BASE])), "no-string": line_table(bytes([1, 1, LINE_STRP, 1]) + words32(50) + bytes(2), rows)}
    for name, table in tables.items():
        write_program(table)
        os.rename("prog", name)
        named = Named([TEXT], programs=[name])
        assert named.names_at(TEXT) == {name: "f"} and f"{name} has damaged debug data (.debug_line)" in named.warnings
