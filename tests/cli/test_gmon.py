"""Synthetic gmon.out files, for a program whose functions lie at known addresses."""
import os
import shutil
import struct
from pathlib import Path

import pytest
from checks import build_id_of, x86_only
from conversions import Conversion
from harness import PROFILE, refused, run

TEXT, SIZE, BIN = 0x10000, 0x100, 16
ROOT, LEFT, RIGHT, ODD, LEAF = 0, 0x40, 0x66, 0x89, 0xA0
# RIGHT is followed by padding. LEAF has x86's three forms of a call, which end at the offsets in AFTER_CALLS.
FUNCTIONS = [("root", ROOT, ".skip 0x40"), ("left", LEFT, ".skip 0x26"), ("right", RIGHT, ".skip 10"), ("odd", ODD, ".skip 0x17"),
             ("leaf", LEAF, ".byte 0xe8, 0, 0, 0, 0, 0xff, 0x15, 0, 0, 0, 0, 0xff, 0xd3\n.skip 0x53")]
AFTER_CALLS = [5, 11, 13]


@pytest.fixture(scope="module")
def programs(stage):
    source = "".join(f".org {offset}\n.globl {name}\n.type {name}, %function\n{name}: {code}\n.size {name}, . - {name}\n" for name, offset, code in FUNCTIONS)
    run("as", "-o", stage / "gmon.o", input=source)
    for name, flag in {"fixed": "-static", "movable": "-pie"}.items():
        run("ld", flag, "--no-dynamic-linker", "--build-id", "-e", "root", f"-Ttext={TEXT:#x}", stage / "gmon.o", "-o", stage / name)
    return stage / "fixed", stage / "movable"


def histogram(ticks, low=TEXT, size=SIZE, rate=100, dimension=b"seconds"):
    """`ticks` has the samples at each offset from `low`."""
    bins = [ticks.get(offset, 0) for offset in range(0, size, BIN)]
    return struct.pack(f"<B2Q2I15sc{len(bins)}H", 0, low, low + size, len(bins), rate, dimension, b"s", *bins)


def arc(site, entry, count, base=TEXT):
    return struct.pack("<B2QI", 1, base + site, base + entry, count)


def gmon(*records):
    return struct.pack("<4sI12x", b"gmon", 1) + b"".join(records)


def test_a_bin_is_split_among_its_functions_and_padding_goes_with_the_one_before(programs):
    """Bin 0x60 has 3 units of left and 5 of right; bin 0x80 has 4 of padding and 4 of odd, which starts inside a unit."""
    profile = Conversion(gmon(histogram({0x10: 1, 0x60: 10, 0x70: 100, 0x80: 1000, 0xF0: 2})), "--binary", programs[0])
    assert profile.stacks("samples") == {"root": 1, "left": 4, "right": 606, "odd": 500, "leaf": 2}
    assert profile.stacks("cpu") == {"root": 10e6, "left": 37.5e6, "right": 6062.5e6, "odd": 5000e6, "leaf": 20e6}
    assert {"root 10010", "left 10060", "right 10066", "odd 10089", "leaf 100f0"} < set(profile.stacks("cpu", "{name} {address:x}"))
    assert (profile.period, profile.default_metric, profile.files) == (10e6, "cpu", [os.path.realpath(programs[0])])
    assert build_id_of(programs[0]) in profile.strings and not {"damaged", "skipped", "dimension", "saturated"} & set(profile.warnings)


@pytest.mark.parametrize("load_address", [0, 0x555555554000])
def test_time_and_samples_are_shared_by_calls_wherever_the_program_was_loaded(programs, load_address):
    base = TEXT + load_address
    arcs = [(ROOT, LEFT, 1), (ROOT + 16, RIGHT, 1), (LEFT, LEAF, 2), (LEFT, LEAF, 1), (RIGHT, LEAF, 1), (LEAF + 16, LEAF, 9)]
    profile = Conversion(gmon(histogram({LEAF: 400}, low=base), *(arc(*call, base) for call in arcs)), "--binary", programs[1])
    assert profile.stacks("samples") == {"root;left;leaf": 300, "root;right;leaf": 100}
    assert profile.stacks("cpu") == {"root;left;leaf": 3e9, "root;right;leaf": 1e9}
    assert {name: own for name, (own, _) in profile.top("calls").items()} == {"root": 0, "left": 1, "right": 1, "leaf": 13}


def test_without_a_program_each_histogram_keeps_its_addresses_and_its_rate():
    records = [histogram({16: 3}, low=0x2000), histogram({32: 5}, low=0x1000, rate=1000), histogram({0: 65535, 16: 65534}, low=0x1800, dimension=b"misses")]
    profile = Conversion(gmon(*records) + b"\7ab")
    assert profile.stacks("cpu") == {"+0x1010": 30e6, "+0x20": 5e6, "+0x800": 655350e6, "+0x810": 655340e6}
    assert profile.warnings["saturated"].endswith(": 1") and "seconds: 1;" in profile.warnings["dimension"] and "executable-only" in profile.warnings
    assert f"at byte {len(gmon(*records))}; the last 3 bytes" in profile.warnings["damaged"]


def test_a_part_of_the_code_and_calls_into_a_library_fit_the_program(programs):
    profile = Conversion(gmon(histogram({0: 1}, low=TEXT + LEFT, size=32), arc(ROOT, 0x900000, 2)), "--binary", programs[0])
    assert profile.stacks("samples") == {"left": 1} and profile.stacks("calls") == {"root;+0x910000": 2}


MISFITS = {
    "a longer range": (gmon(histogram({0: 1}, size=SIZE + BIN)), "its code ends at 0x10100, and the histogram at 0x10110"),
    "a shorter range": (gmon(histogram({0: 1}, size=SIZE - BIN)), "the histogram at 0x100f0"),
    "calls elsewhere": (gmon(arc(0x900000, 0x900010, 1)), "1 of 1 recorded calls"),
    "32 bits": (gmon(struct.pack("<B3I", 1, TEXT, TEXT + LEAF, 1)), "word size"),
}


@pytest.mark.parametrize("name", MISFITS)
def test_a_program_that_does_not_fit_is_refused(programs, name):
    contents, words = MISFITS[name]
    Path("input").write_bytes(contents)
    assert words in refused("spconv", "--binary", programs[0], "input", "-o", PROFILE)


@x86_only
def test_an_entry_must_follow_a_call_instruction(programs):
    Path("input").write_bytes(gmon(histogram({0: 1}), *(arc(ROOT, LEAF + offset, 1) for offset in [*AFTER_CALLS, 40])))
    assert "1 of 4 recorded calls" in refused("spconv", "--binary", programs[0], "input", "-o", PROFILE)


def test_the_first_program_that_fits_is_taken_and_the_one_beside_the_input_comes_first(programs):
    os.mkdir("folder")
    for path in "a.out", "folder/a.out":
        shutil.copy(programs[0], path)
    contents = gmon(histogram({0: 1}))
    assert Conversion(contents, name="folder/gmon.out").files == [os.path.realpath("folder/a.out")]
    shutil.copy("/bin/true", "folder/a.out")
    assert Conversion(contents, name="folder/gmon.out").files == [os.path.realpath("a.out")]
    assert Conversion(contents, "--binary=/bin/true", "--binary=a.out", "--binary", programs[0]).files == [os.path.realpath("a.out")]


def test_a_file_without_a_whole_record_is_refused():
    Path("input").write_bytes(gmon(histogram({0: 1})[:12]))
    assert "at byte 20, in its first record" in refused("spconv", "input", "-o", PROFILE)


def test_a_histogram_without_a_rate_counts_as_damaged():
    profile = Conversion(gmon(histogram({0: 1}), histogram({0: 2}, rate=0)))
    assert profile.totals()["samples"] == 1 and "damaged" in profile.warnings


@x86_only
def test_inlined_code_counts_for_the_line_that_calls_it():
    Path("p.c").write_text("volatile int x;\nstatic inline void inner(void) { x = 1; }\nvoid outer(void)\n{\n    inner();\n}\n")
    run("gcc", "-O2", "-g", "-nostdlib", "-static", "-fcf-protection=none", f"-Wl,-e,outer,-Ttext={TEXT:#x}", "p.c", "-o", "a.out")
    size = int(run("nm", "-S", "a.out").stdout.split(" T outer")[0].split()[-1], 16)
    assert Conversion(gmon(histogram({0: 1}, size=size))).stacks("samples", "{name}:{line}") == {"outer:5": 1}
