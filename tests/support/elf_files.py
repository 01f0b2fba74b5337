"""Small ELF files for x86-64, written from the format's definition, and the frames that spconv finds at their addresses."""
import collections
import os
import re
import struct
from pathlib import Path

from harness import PROFILE, run
from perf_files import IN_USER, THREAD, packed, piped, record_of, sample_of, words_of
from reader import Decoded, fields, one

TEXT, TEXT_SIZE, DATA = 0x1000, 0x1000, 0x2000
PROGBITS, SYMTAB, STRTAB, RELA, NOTE, NOBITS = 1, 2, 3, 4, 7, 8
ALLOCATED, EXECUTABLE = 2, 6
BINDINGS, TYPES = {"local": 0, "global": 1, "weak": 2}, {"label": 0, "object": 1, "function": 2, "file": 4, "ifunc": 10}

Section = collections.namedtuple("Section", "data type flags link entry_size", defaults=(PROGBITS, 0, None, 0))
Symbol = collections.namedtuple("Symbol", "name address size binding type visibility", defaults=(0, 0, "global", "function", 0))
Frame = collections.namedtuple("Frame", "name file line start_line system_name")


def words32(*numbers):
    return b"".join(struct.pack("<I", number % 2**32) for number in numbers)


def strings(*texts):
    return b"".join(text.encode() + b"\0" for text in texts)


def source_file(name):
    return Symbol(name, binding="local", type="file")


def symbol_sections(symbols):
    names, table = b"\0", bytes(24)
    for symbol in symbols:
        section = 0xfff1 if symbol.type == "file" else 1 if symbol.address < DATA else 2
        table += struct.pack("<IBBHQQ", len(names), BINDINGS[symbol.binding] << 4 | TYPES[symbol.type], symbol.visibility, section, symbol.address, symbol.size)
        names += strings(symbol.name)
    return {".symtab": Section(table, SYMTAB, link=".strtab", entry_size=24), ".strtab": Section(names, STRTAB)}


def write_elf(path, symbols=(), sections={}, code=b"", build_id="", code_type=PROGBITS):
    """One segment holds the file, so an address is an offset. The code lies at TEXT, and the first of `sections` at DATA."""
    listed = {".text": Section(code.ljust(TEXT_SIZE, b"\xcc"), code_type, EXECUTABLE)}
    listed.update((name, value if isinstance(value, Section) else Section(value)) for name, value in sections.items())
    listed.update(symbol_sections(symbols) if symbols else {})
    if build_id:
        listed[".note.gnu.build-id"] = Section(words32(4, len(build_id) // 2, 3) + b"GNU\0" + bytes.fromhex(build_id), NOTE)
    names = strings("", *listed, ".shstrtab")
    listed[".shstrtab"] = Section(names, STRTAB)
    body, headers = b"", bytes(64)
    for name, section in listed.items():
        at, link = TEXT + len(body), [None, *listed].index(section.link)
        headers += words32(names.index(strings("", name)) + 1, section.type) + packed(section.flags, at, at, len(section.data), link, 1, section.entry_size)
        body += section.data + bytes(-len(section.data) % 16)
    end = TEXT + len(body)
    header = struct.pack("<16sHHIQQQI6H", b"\x7fELF\2\1\1", 3, 62, 1, 0, 64, end, 0, 64, 56, 1, 64, len(listed) + 1, len(listed))
    os.makedirs(Path(path).parent, exist_ok=True)
    Path(path).write_bytes((header + words32(1, 7) + packed(0, 0, 0, end, end, 0x1000)).ljust(TEXT, b"\0") + body + headers)


class Named:
    """spconv's frames for some addresses of each program, innermost first. A program is identified by its inode, or by its entry in `build_ids`."""

    def __init__(self, addresses, *options, programs=("prog",), build_ids={}, **run_options):
        self.starts = {program: number << 24 for number, program in enumerate(programs, 1)}
        records = [self.mapping(program, build_ids.get(program)) for program in programs]
        records += [sample_of([start + address]) for start in self.starts.values() for address in addresses]
        Path("perf.data").write_bytes(piped(records))
        self.warnings = run("spconv", *options, "perf.data", "-o", PROFILE, **run_options).stderr
        profile = Decoded(PROFILE)
        functions = {one(function, 1): function for function in map(fields, profile.fields[5])}

        def frame_of(line):
            function = functions[one(line, 1)]
            name, system_name, file = (profile.strings[one(function, number)] for number in (2, 3, 4))
            return Frame(name, file, one(line, 2), one(function, 5), system_name)

        self.addresses = addresses
        self.locations = {one(place, 3): [frame_of(fields(line)) for line in place[4]] for place in map(fields, profile.fields[4])}

    def mapping(self, program, build_id):
        MMAP2, HAS_BUILD_ID, READ_AND_EXECUTE = 10, 1 << 14, 5
        identity = words_of(words32(len(build_id) // 2) + bytes.fromhex(build_id), 3) if build_id else (0, os.stat(program).st_ino, 0)
        path = words_of(os.path.abspath(program).encode(), 32)
        return record_of(MMAP2, IN_USER | HAS_BUILD_ID * bool(build_id), THREAD, self.starts[program], 1 << 20, 0, *identity, READ_AND_EXECUTE, *path, THREAD, 1)

    def frames(self, address, program="prog"):
        return self.locations[self.starts[program] + address]

    def shown(self, pattern="{name}", program="prog"):
        """By address, its frames from the outermost on, as in "main;f"."""
        return {address: ";".join(pattern.format(**frame._asdict()) for frame in reversed(self.frames(address, program))) for address in self.addresses}

    def names_at(self, address, pattern="{name}"):
        return {program: self.shown(pattern, program)[address] for program in self.starts}


def assert_frames(expected, pattern="{name}", options=()):
    """Checks the frames of ./prog, which must be read without a warning."""
    named = Named(expected, *options)
    wrong = {hex(address): (shown, expected[address]) for address, shown in named.shown(pattern).items() if shown != expected[address]}
    assert not wrong, f"(shown, expected): {wrong}"
    assert not re.search("damaged|missing|cannot be read", named.warnings), named.warnings
