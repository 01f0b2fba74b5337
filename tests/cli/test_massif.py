"""massif's output, synthesized here. peers/test_foreign.py has Valgrind's own."""
import collections
from pathlib import Path

import pytest
from conversions import PLACE, Conversion
from harness import *

TREE = """n3: 1000 (heap allocation functions) malloc/new/new[], --alloc-fns, etc.
 n1: 700 0x1010: grow(int (*)()) (a.c:3)
  n2: 700 0x1010: fill (a.c:9)
   n0: 600 0x1020: main (a.c:20)
   n0: 60 in 2 places, all below massif's threshold (1.00%)
 n0: 290 0x5010: ??? (in /no/lib.so)
 n0: 10 in 1 place, below massif's threshold (1.00%)
"""


def massif(*snapshots, unit="i"):
    """A snapshot is (time, bytes, kind). The detailed ones have 1,000 bytes."""
    text = f"desc: (none)\ncmd: ./prog --token s3cr3t!\ntime_unit: {unit}\n"
    for number, (time, size, kind) in enumerate(snapshots):
        text += f"#-----------\nsnapshot={number}\n#-----------\ntime={time}\nmem_heap_B={size}\nmem_heap_extra_B=16\nmem_stacks_B=4\nheap_tree={kind}\n" + TREE * (kind != "empty")
    return text


def test_the_peaks_tree_becomes_stacks_and_no_byte_is_lost():
    profile = Conversion(massif((0, 0, "empty"), (5, 1000, "peak"), (9, 300, "empty")))
    inner = "/a.c/fill:9 > /a.c/grow(int (*)()):3"
    assert profile.stacks("peak_space", PLACE) == {f"/a.c/main:20;{inner}": 600, f"//[below threshold]:0;{inner}": 60, inner: 40, "lib.so//lib.so+0x5010:0": 290, "//[below threshold]:0": 10}
    assert profile.totals() == {"peak_space": 1000, "peak_total": 1020, "inuse_space": 300, "snapshot_space": 1300}
    assert profile.stacks("inuse_space") == {"[not detailed]": 300} and profile.by_label("snapshot", "snapshot_space") == {1: 1000, 2: 300}
    assert (profile.facts["command"], profile.warnings, profile.moments()) == ("./prog --token ***", {}, [])


def test_a_larger_snapshot_than_the_marked_one_is_the_peak():
    assert Conversion(massif((1, 1000, "peak"), (2, 1005, "empty"))).totals()["peak_space"] == 1000
    profile = Conversion(massif((1, 1000, "peak"), (2, 5000, "empty")))
    assert profile.stacks("peak_space") == {"[not detailed]": 5000} and "number 1" in profile.warnings["undetailed-peak"]


def test_milliseconds_give_the_heaps_size_through_time():
    Conversion(massif((0, 100, "empty"), (50, 1000, "peak"), (70, 300, "empty"), (100, 300, "empty"), unit="ms"))
    sizes = collections.Counter()
    for row in Report("--timeline").rows:
        sizes[row["start"]] += row["self"]
    assert [sizes[max(start for start in sizes if start <= ms * 1e6)] for ms in (20, 60, 90)] == [100, 1000, 300]


def test_a_truncated_snapshot_is_left_out():
    text = massif((1, 1000, "peak"), (2, 1000, "detailed"))
    profile = Conversion(text[: text.rindex(" n0: 290")])
    assert profile.totals()["snapshot_space"] == 1000 and "1 of 2 snapshots" in profile.warnings["cut"]


def test_a_file_that_an_editor_saved_reads_the_same():
    text = massif((1, 1000, "peak"))
    assert Conversion(text.replace("\n", " \r\n\r\n").encode("utf-16")).stacks("peak_space", PLACE) == Conversion(text).stacks("peak_space", PLACE)


@pytest.mark.parametrize("old, new, words", [("n0: 600", "n0: 800", "do not add up"), ("(heap allocation", "curB : ", "execution tree"), ("heap_tree", "tree", "no complete snapshot")])
def test_what_is_not_a_heap_is_refused(old, new, words):
    Path("input").write_text(massif((1, 1000, "peak")).replace(old, new))
    assert words in refused("sprep", "input")


def test_no_line_of_a_command_is_quoted():
    profile = Conversion(massif((1, 1000, "peak")).replace("s3cr3t!", "x\nKEY=s3cr3t"))
    assert "s3cr3t" not in str(profile.strings) and not profile.warnings


def test_heaptracks_heading_comes_last_and_its_times_are_seconds():
    *heading, snapshots = massif((0.25, 5, "empty"), (0.5, 7, "empty"), unit="s").split("\n", 3)
    assert {moment[1:3] for moment in Conversion(snapshots + "\n".join(heading) + "\n").moments()} == {(250_000, 250_000), (500_000, 1000)}


def test_callers_that_cross_the_threshold_leave_the_gate_unsure():
    Path("shown").write_text(massif((1, 1000, "peak")))
    Path("hidden").write_text(massif((1, 1000, "peak")).replace("0x5010: ??? (in /no/lib.so)", "in 30 places, all below massif's threshold (1.00%)"))
    for sides in (("shown", "hidden"), ("hidden", "shown")):
        assert "Gate: unsure" in run("spdiff", "--fail-above", 10, *sides).stdout


def test_a_total_that_grows_fails_the_gate_whatever_was_detailed():
    Path("base").write_text(massif((1, 800, "empty")))
    Path("new").write_text(massif((1, 1000, "peak")))
    assert "Gate: fail" in run("spdiff", "--fail-above", 10, "base", "new", status=1).stdout
    assert "Gate: unsure" in run("spdiff", "--fail-above", 30, "base", "new").stdout


@pytest.mark.parametrize("option, root, cut", [("--depth=9 --depth=3", "outer", True), ("--depth=3", "main", False), ("--depth=4", "outer", False)])
def test_a_stack_that_ends_at_the_depth_limit_is_marked(option, root, cut):
    text = massif((1, 1000, "peak")).replace("(none)", option).replace("main (", f"{root} (")
    assert ("[truncated]" in str(Conversion(text).stacks("peak_space"))) == cut
