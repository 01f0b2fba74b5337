"""However a program was linked, stripped, moved or loaded, its profile is the same."""
import lzma
import os
import re
import shutil
from pathlib import Path

import pytest
from checks import *
from harness import *


@pytest.mark.parametrize("flags", [*LINKS, "-O0", "-gdwarf-5"])
def test_any_way_of_linking(flags):
    assert_exactly_ab(fixed_profile(self_sampled("ab.c", *flags.split())))


def test_without_debug_data_names_come_from_symbols():
    assert_exactly_ab(fixed_profile(self_sampled("ab.c", "-g0")), lines=False)
    assert "-g" in Report("--annotate").warnings["no-lines"]


def test_started_through_the_loader():
    loader = run("readelf", "-p", ".interp", self_sampled("ab.c")).stdout.split()[-1]
    assert_exactly_ab(fixed_profile(loader, self_sampled("ab.c")))


@pytest.mark.parametrize("way", ["debuglink", "debuglink-crc", "build-id", "sysroot", "binary", "zlib", "zlib-gnu", "zstd", "mini"])
def test_debug_data_is_found(way):
    shutil.copy(self_sampled("ab.c", *(["-Wl,--build-id=none"] if way == "debuglink-crc" else [])), "ab")
    options = []
    if way.startswith("debuglink"):
        split_off_debug_data(debug=".debug/ab.debug")
        run("objcopy", "--add-gnu-debuglink=.debug/ab.debug", "ab")
    elif way in ("build-id", "sysroot"):
        split_off_debug_data(debug=f"root/usr/lib/debug/.build-id/{build_id_of('ab')[:2]}/{build_id_of('ab')[2:]}.debug")
        options = ["--sysroot", "root"] if way == "sysroot" else ["--debug-dir", "root/usr/lib/debug"]
    elif way == "binary":
        split_off_debug_data()
        options = ["--binary", "ab.debug"]
    elif way == "mini":
        split_off_debug_data()
        run("strip", "--strip-debug", "ab.debug")
        Path("ab.xz").write_bytes(lzma.compress(Path("ab.debug").read_bytes()))
        run("objcopy", "--add-section", ".gnu_debugdata=ab.xz", "ab")
    else:
        run("objcopy", f"--compress-debug-sections={way}", "ab")
    assert_exactly_ab(fixed_profile("./ab", options=options), lines=way != "mini")


def test_a_debug_file_of_another_build_is_not_used():
    shutil.copy(self_sampled("ab.c"), "ab")
    split_off_debug_data()
    run("objcopy", "--add-gnu-debuglink=ab.debug", "ab")
    run("objcopy", "--only-keep-debug", self_sampled("ab.c", "-Da=wrong"), "ab.debug")
    assert fixed_profile("./ab").rows[0]["name"].startswith("ab+0x")


def test_a_stripped_program_has_a_row_per_function_and_can_be_named_later():
    run("strip", "-o", "ab", self_sampled("ab.c"))
    report = fixed_profile("./ab")
    assert [row["self"] for row in report.rows[:2]] == [300e6, 100e6]
    assert report.rows[0]["name"].startswith("ab+0x") and f"{os.getcwd()}/ab" in report.warnings["unnamed"] and "--binary" in report.warnings["unnamed"]
    assert "not the build" in refused("spconv", PROFILE, "--binary", self_sampled("ab.c", "-O0"), "-o", "wrong")
    misled = Report("--binary", self_sampled("ab.c", "-O0"))
    assert "not the build" in misled.warnings["binary-unused"] and misled.rows == report.rows
    run("spconv", sample_itself(self_sampled("ab.c", "-O0")), "-o", "other")
    for command in (["spmerge", "-o", "sum"], ["spdiff"]):
        assert "matches no" in run(*command, "--binary", self_sampled("ab.c"), "other", "other").stderr
        assert "matches no" not in run(*command, "--binary", self_sampled("ab.c"), "other", PROFILE).stderr
    run("spconv", PROFILE, "--binary", self_sampled("ab.c"), "-o", PROFILE)
    assert_exactly_ab(Report())
    assert Report().total == report.total and "unnamed" not in Report().warnings


@pytest.mark.parametrize("section", [".debug_info", ".debug_abbrev", ".debug_line", ".eh_frame"])
def test_a_damaged_section_costs_only_its_own_part(section):
    run("objcopy", "--dump-section", f"{section}=contents", self_sampled("ab.c"), "ab")
    whole, contents = Path("ab").read_bytes(), Path("contents").read_bytes()
    Path("ab").write_bytes(whole.replace(contents, contents[:4] + b"\xf7" * (len(contents) - 4)))
    report = fixed_profile("./ab")
    assert report.value("a") == 300e6 and "damaged" in report.warnings["binary"]


def test_a_line_table_that_names_a_missing_folder_costs_only_that_path():
    program = self_sampled("ab.c", "-gdwarf-5")
    listing = run("readelf", "--debug-dump=rawline", program).stdout
    folder_count, first_file = re.search(r"Directory Table \(offset \w+, lines (\d+).*?File Name Table \(offset (\w+)", listing, re.S).groups()
    run("objcopy", "--dump-section", ".debug_line=contents", program, "ab")
    whole = bytearray(Path("ab").read_bytes())
    whole[whole.index(Path("contents").read_bytes()) + int(first_file, 16) + 4] = int(folder_count)
    Path("ab").write_bytes(whole)
    assert "damaged" in fixed_profile("./ab").warnings["binary"]
    assert Report("--annotate").rows[0]["line"] == HOT_LINE


def test_sibling_links_that_lead_back_into_the_tree_cannot_hang_a_recording():
    """A unit over all addresses, with 60 nested namespaces that each name their first child as their sibling."""
    Path("maze.s").write_text(""".section .debug_abbrev,""; .byte 1,0x11,1, 0x11,1, 0x12,7, 0,0,  2,0x39,1, 1,0x13, 0,0,  0
        .section .debug_info,""; unit: .long end-unit-4; .short 4; .long 0; .byte 8, 1; .quad _start, 1<<20
        .rept 60; .byte 2; .long .-unit+4; .endr; .fill 64; end:
        .section .note.GNU-stack,""
""")
    run("gcc", "-O2", "-pthread", "-fno-toplevel-reorder", "-fno-reorder-functions", "-DSELF_SAMPLED", WORKLOADS / "ab.c", "maze.s", self_sampling_object(), "-o", "ab")
    report = fixed_profile("./ab")
    assert report.rows[0]["name"] == "a" and "DW_AT_sibling" in report.warnings["binary"]


@x86_only
@pytest.mark.parametrize("version", [4, 5])
def test_split_dwarf_with_several_units(version):
    assert_split_dwarf_is_read("gcc", version)
