"""Debug data, written from the DWARF 5 standard. Its numbers are those of section 7."""
import collections
import struct

from elf_files import TEXT, TEXT_SIZE, strings, words32
from perf_files import packed
from profiles import varint

TAGS = dict(class_type=2, formal_parameter=5, lexical_block=0xb, pointer_type=0xf, reference_type=0x10, compile_unit=0x11, structure_type=0x13, union_type=0x17,
            inlined_subroutine=0x1d, module=0x1e, base_type=0x24, catch_block=0x25, const_type=0x26, subprogram=0x2e, try_block=0x32, variable=0x34, volatile_type=0x35,
            restrict_type=0x37, namespace=0x39, rvalue_reference_type=0x42, skeleton_unit=0x4a)
ATTRIBUTES = dict(name=3, stmt_list=0x10, low_pc=0x11, high_pc=0x12, language=0x13, comp_dir=0x1b, abstract_origin=0x31, artificial=0x34, decl_file=0x3a, decl_line=0x3b,
                  external=0x3f, specification=0x47, type=0x49, ranges=0x55, call_file=0x58, call_line=0x59, linkage_name=0x6e, addr_base=0x73, rnglists_base=0x74,
                  dwo_name=0x76, MIPS_linkage_name=0x2007)
ADDR, DATA2, DATA4, DATA8, STRING, BLOCK, DATA1, SDATA, STRP, UDATA, REF_ADDR, REF4, SEC_OFFSET, FLAG_PRESENT = 1, 5, 6, 7, 8, 9, 0xb, 0xd, 0xe, 0xf, 0x10, 0x13, 0x17, 0x19
ADDRX, DATA16, LINE_STRP, RNGLISTX, ADDRX1, ADDRX4, REF_ALT, STRP_ALT = 0x1b, 0x1e, 0x1f, 0x23, 0x29, 0x2c, 0x1f20, 0x1f21
C, CPP, FORTRAN, RUST = 0xc, 4, 0xe, 0x1c
UNIT_TYPES = {"compile": 1, "skeleton": 4, "split": 5}
LINE_BASE, LINE_RANGE, OPCODE_BASE = -3, 12, 14

Die = collections.namedtuple("Die", "tag children label attributes")
Ref = collections.namedtuple("Ref", "label")


def sleb128(value):
    return bytes([value & 127]) if -64 <= value < 64 else bytes([value & 127 | 128]) + sleb128(value >> 7)


def with_length(body, offset_size=4):
    return (words32(len(body)) if offset_size == 4 else words32(-1) + packed(len(body))) + body


def die(tag, *children, label=None, at=None, **attributes):
    """`at` is (start, size). An attribute's form follows from its value, unless that is (form, bytes)."""
    return Die(tag, children, label, {**(dict(low_pc=at[0], high_pc=at[1]) if at else {}), **attributes})


def function(name, *children, **attributes):
    return die("subprogram", *children, name=name, **attributes)


def inlined(origin, *children, **attributes):
    return die("inlined_subroutine", *children, abstract_origin=Ref(origin), **attributes)


def unit(*children, at=(TEXT, TEXT_SIZE), language=C, **attributes):
    return die("compile_unit", *children, at=at, language=language, **attributes)


class Units:
    """.debug_info and .debug_abbrev. Each DIE has an abbreviation of its own."""

    def __init__(self, *roots, version=5, kind="compile", split_ids=()):
        self.offsets = collections.defaultdict(int)
        for _ in ("to find the labels", "to use them"):
            self.info, self.abbreviations, self.starts, self.count = b"", b"", [], 0
            for number, root in enumerate(roots):
                self.starts.append(len(self.info))
                header = struct.pack("<HBBI", 5, UNIT_TYPES[kind], 8, 0) if version == 5 else struct.pack("<HIB", version, 0, 8)
                self.info += words32(0) + header + packed(*split_ids[number : number + 1])
                self.add(root)
                self.info = self.info[: self.starts[-1]] + with_length(self.info[self.starts[-1] + 4 :])

    def encode(self, name, value):
        if isinstance(value, Ref):
            offset = self.offsets[value.label]
            return (REF4, words32(offset - self.starts[-1])) if offset >= self.starts[-1] else (REF_ADDR, words32(offset))
        if isinstance(value, (tuple, str, bool)):
            return (FLAG_PRESENT, b"") if value is True else (STRING, strings(value)) if isinstance(value, str) else value
        if name in ("stmt_list", "ranges", "addr_base", "rnglists_base"):
            return SEC_OFFSET, words32(value)
        return (ADDR, packed(value)) if name == "low_pc" else (UDATA, varint(value))

    def add(self, entry):
        self.count += 1
        self.offsets[entry.label] = len(self.info)
        self.info += varint(self.count)
        self.abbreviations += varint(self.count) + bytes([TAGS[entry.tag], bool(entry.children)])
        for name, value in entry.attributes.items():
            form, data = self.encode(name, value)
            self.info += data
            self.abbreviations += varint(ATTRIBUTES[name]) + varint(form)
        self.abbreviations += bytes(2)
        for child in entry.children:
            self.add(child)
        self.info += bytes(bool(entry.children))

    def sections(self, suffix=""):
        return {f".debug_info{suffix}": self.info, f".debug_abbrev{suffix}": self.abbreviations + b"\0"}


def file_lists(folders, files, version=5):
    """A file is (name, folder). Both lists start at number 0, which is left out before version 5."""
    if version < 5:
        return strings(*folders[1:], "") + b"".join(strings(name) + varint(folder) + varint(300) + varint(400) for name, folder in files[1:]) + b"\0"
    listed = b"".join(strings(name) + varint(folder) for name, folder in files)
    return bytes([1, 1, STRING, len(folders)]) + strings(*folders) + bytes([2, 1, STRING, 2, UDATA, len(files)]) + listed


def line_table(lists, *steps, version=5, offset_size=4, instruction_size=1):
    """Opcode 13 is a vendor's, with two operands."""
    operand_counts = bytes([0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 2])
    header = bytes([instruction_size, *[1] * (version >= 4), 1, LINE_BASE % 256, LINE_RANGE, OPCODE_BASE]) + operand_counts + lists
    start = struct.pack("<H", version) + bytes([8, 0] * (version >= 5)) + len(header).to_bytes(offset_size, "little")
    return with_length(start + header + b"".join(steps), offset_size)


COPY, CONST_ADD_PC, END_SEQUENCE = b"\1", b"\x08", b"\0\1\1"


def set_address(address):
    return b"\0\x09\2" + packed(address)


def advance_pc(instructions):
    return b"\2" + varint(instructions)


def advance_line(lines):
    return b"\3" + sleb128(lines)


def set_file(number):
    return b"\4" + varint(number)


def special(instructions, lines):
    return bytes([OPCODE_BASE + LINE_RANGE * instructions + lines - LINE_BASE])


def row(address, size, file, line):
    """A sequence of one row."""
    return set_address(address) + set_file(file) + advance_line(line - 1) + COPY + advance_pc(size) + END_SEQUENCE
