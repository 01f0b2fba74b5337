"""ELF files of other classes and byte orders, without sections, or with damaged compression."""
import zlib

import pytest
from dwarf import Units, function, unit
from elf_files import *

ARM, POWERPC = 40, 20
LOAD, NOTES = 1, 4


def write_elf32(order, machine, value, has_sections=True):
    """The code lies at TEXT in the file, and at 0x8000 in memory. Only a segment leads to the build id."""
    def pack(*numbers):
        return struct.pack(f"{order}{len(numbers)}I", *numbers)

    note, names = pack(4, 4, 3) + b"GNU\0\xab\xcd\xef\x01", strings("", ".symtab", "f")
    symbols = bytes(16) + pack(9, value, 8) + struct.pack(f"{order}BBH", 0x12, 0, 1)
    sections = bytes(40) + pack(0, PROGBITS, EXECUTABLE, 0x8000, TEXT, 16, 0, 0, 4, 0) + pack(1, SYMTAB, 0, 0, 0x200, 32, 3, 1, 4, 16) + pack(0, STRTAB, 0, 0, 0x300, len(names), 0, 0, 1, 0)
    header = struct.pack(f"{order}16sHH5I6H", b"\x7fELF\1" + bytes([1 + (order == ">"), 1]), 3, machine, 1, 0, 52, 0x400 * has_sections, 0, 52, 32, 2, 40, 4 * has_sections, 3 * has_sections)
    segments = pack(LOAD, TEXT, 0x8000, 0, 16, 16, 5, 0x1000) + pack(NOTES, 0x100, 0, 0, len(note), 0, 4, 4)
    parts = (part.ljust(0x100, b"\0") for part in (header + segments, note, symbols, names, sections))
    Path("prog").write_bytes(b"".join(parts).ljust(TEXT + 16, b"\0"))


@pytest.mark.parametrize("order, machine, value", [("<", ARM, 0x8005), (">", POWERPC, 0x8004)], ids=["thumb", "big-endian"])
def test_a_32_bit_file_has_its_names(order, machine, value):
    write_elf32(order, machine, value)
    named = Named([TEXT + 3, TEXT + 4, TEXT + 11, TEXT + 12], build_ids={"prog": "abcdef01"})
    assert [name == "f" for name in named.shown().values()] == [False, True, True, False] and "damaged" not in named.warnings


def test_a_file_without_sections_is_still_identified_by_its_build_id():
    write_elf32("<", ARM, 0, has_sections=False)
    assert not re.search("damaged|is not the build|not found", Named([TEXT], build_ids={"prog": "abcdef01"}).warnings)
    assert "is not the build" in Named([TEXT], build_ids={"prog": "abcdef02"}).warnings


@pytest.mark.parametrize("method, surplus, name", [(1, 0, "from_dwarf"), (1, 1, "from_symbol"), (1, 1 << 40, "from_symbol"), (2, 0, "from_symbol"), (9, 0, "from_symbol")],
                         ids=["sound", "shorter than it says", "impossibly long", "not zstd", "unknown method"])
def test_a_compressed_section_is_used_only_if_it_decompresses_to_its_size(method, surplus, name):
    COMPRESSED = 0x800
    units = Units(unit(function("from_dwarf", at=(TEXT, 16))))
    contents = struct.pack("<IIQQ", method, 0, len(units.info) + surplus, 1) + zlib.compress(units.info)
    write_elf("prog", [Symbol("from_symbol", TEXT, 16)], {**units.sections(), ".debug_info": Section(contents, flags=COMPRESSED)})
    named = Named([TEXT])
    assert named.shown() == {TEXT: name} and ("damaged" in named.warnings) == (name == "from_symbol")
