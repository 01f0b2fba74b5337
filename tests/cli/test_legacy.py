"""The text profiles of pprof and jemalloc, synthesized here. peers/test_foreign.py has the real producers'."""
import math
import os
import re
import struct
from pathlib import Path

import pytest
from conversions import PLACE, Conversion
from harness import *

MAPS = "\nMAPPED_LIBRARIES:\n1000-2000 r-xp 0 00:00 0 /no/prog\n3000-4000 rw-p 0 00:00 0 /no/prog\n5000-6000 r-xp 3000 00:00 0 /no/libjemalloc.so.2\n"
GPERFTOOLS = "heap profile: 3: 700 [ 9: 1900] @ heapprofile\n 2: 600 [ 4: 1200] @ 0x1011 0x1021\n 1: 100 [ 5: 700] @ 0x1031 0x3001\n" + MAPS
JEMALLOC = "heap_v2/1024\n  t*: 9: 9 [0: 0]\n  t0: 9: 9 [0: 0] main\n@ 0x5011 0x5021 0x1011\n  t*: 2: 2048 [0: 0]\n  t0: 2: 2048 [0: 0]\n@ 0x5011 0x1021\n  t*: 3: 96 [0: 0]\n" + MAPS
GO_FRAMES = "#\t0x4027\tmain.small+0x27\t/my src/m.go:5\n#\t0x4012\tmain.big+0x12\t\t/my src/m.go:7\n#\t0x50fa\tmain.main+0xfa\t/my src/m.go:10\n\n"
GO_HEAP = "heap profile: 1: 1024 [3: 3073] @ heap/2048\n1: 1024 [3: 3072] @ 0x9 0x4028 0x4013 0x50fb\n" + GO_FRAMES + "# runtime.MemStats\n# Alloc = 5\n"
GOROUTINES = 'goroutine profile: total 5\n3 @ 0x4028\n# labels: {"user":"a \\"b\\"", "k":"v"}\n' + GO_FRAMES + "2 @ 0x0 0x0\n#\t0x0\n"
MUTEX = "--- mutex:\ncycles/second=2000000000\nsampling period=5\n{} @ 0x4028\n" + GO_FRAMES
THREADS = """--- threadz 1 ---

--- Thread 7f00 (name: a/b/12) stack: ---
  PC:  0x00001010: wait(int)
  0x00001021: main
      creator: 0x1031 0x1041
--- Thread 7f01 (name: worker/13) stack: ---
  [same as previous thread]
--- Memory map: ---
  00001000-00002000: /no/prog
"""
JAVA_NAMES = "\n 0x00000001 a.B.work (B.java:12)\n 0x00000002 a.B.sleep (B.java:-2)\n 0x00000000 GC\n"
JAVA_HEAP = "--- heapz 1 ---\nformat = java\nresolution = bytes\n  1048576 2 @ 0x00000001 0x00000002\n" + JAVA_NAMES
JAVA_CONTENTION = "--- contentionz 1 ---\nformat = java\nresolution = microseconds\nsampling period = 100\n 14 2 @ 0x00000001 0x00000000\n" + JAVA_NAMES
EVERY_FORM = [GPERFTOOLS, JEMALLOC, GO_HEAP, GOROUTINES, MUTEX.format("401 3"), THREADS, JAVA_HEAP, JAVA_CONTENTION]


def unsampled(total, size, rate):
    return total / (1 - math.exp(-size / rate))


def test_an_unsampled_heap_is_exact_and_its_addresses_are_those_of_the_calls():
    profile = Conversion(GPERFTOOLS)
    assert profile.stacks("inuse_space") == {"prog+0x20;prog+0x10": 600, "[unknown];prog+0x30": 100} and profile.default_metric == "inuse_space"
    assert (profile.totals()["alloc_space"], profile.totals()["alloc_objects"], set(profile.warnings)) == (1900, 9, {"binary"})
    assert Report().data["total_error"] == 0 and "memory in use" in run("sprep").stdout


def test_jemallocs_sampling_is_undone_and_its_own_frames_are_dropped():
    profile = Conversion(JEMALLOC)
    large, small = unsampled(2048, 1024, 1024), unsampled(96, 32, 1024)
    assert profile.stacks("inuse_space") == {"prog+0x10": int(large), "prog+0x20": int(large + small) - int(large)}
    assert "alloc_space" not in profile.totals() and profile.facts["engine"] == "jemalloc" and Report().data["total_error"] > large / 2


def test_addresses_are_named_from_the_mapped_file_unless_it_is_newer_than_the_profile():
    program = compiled("ab.c", "-no-pie")
    address = int(re.search(r"(\w+) [Tt] a\n", run("nm", program).stdout)[1], 16)
    Path("heap").write_text(f"heap profile: 1: 8 [1: 8] @ heapprofile\n1: 8 [1: 8] @ {address + 1:#x}\nMAPPED_LIBRARIES:\n400000-500000 r-xp 0 00:00 {program.stat().st_ino} {program}\n")
    assert [(row["name"], os.path.basename(row["file"])) for row in Report("heap").rows] == [("a", "ab.c")]
    assert "rebuilt" in run("sprep", "-", input=Path("heap").read_text()).stderr
    os.utime("heap", ns=(0, program.stat().st_mtime_ns - 1))
    assert "not the build that was recorded" in Report("heap").warnings["binary"] and not Report("heap").value("a")


def test_gos_comments_name_its_frames_and_its_heading_has_twice_the_rate():
    profile = Conversion(GO_HEAP)
    stack = "//my src/m.go/main.main:10;//my src/m.go/main.big:7 > //my src/m.go/main.small:5"
    assert profile.stacks("inuse_space", PLACE) == {stack: int(unsampled(1024, 1024, 1024))} and not profile.warnings
    assert profile.totals()["alloc_space"] == int(unsampled(3072, 1024, 1024))


def test_goroutines_keep_their_labels():
    profile = Conversion(GOROUTINES)
    assert profile.by_label("user", "goroutine") == {'a "b"': 3, None: 2} and profile.stacks("goroutine")["[unknown]"] == 2


@pytest.mark.parametrize("record", ["402 3", "2010 15"], ids=["raw", "scaled by Go"])
def test_a_mutex_profile_is_scaled_by_its_period_once_and_counts_its_samples(record):
    assert Conversion(MUTEX.format(record)).totals() == {"contentions": 15, "delay": 1005, "samples": 3}
    assert Report().total == 1005 and Report().data["samples"] == 3


def test_too_few_records_to_prove_that_go_scaled_them_give_a_warning():
    assert "5 times too small" in Conversion(MUTEX.format("2010 15")).warnings["mutex-scale"]
    assert not Conversion(MUTEX.format("2010 15") + 4 * ("35 5 @ 0x4028\n" + GO_FRAMES)).warnings


@pytest.mark.parametrize("depth, root, cut", [(32, 0x1200, True), (128, 0x1200, True), (33, 0x1200, False), (32, 0x1021, False)])
def test_a_stack_at_the_depth_limit_is_marked_unless_a_shorter_one_has_its_root(depth, root, cut):
    profile = Conversion(GPERFTOOLS.replace("0x1031 0x3001", "0x1031 " * (depth - 1) + hex(root)))
    assert sum(size for stack, size in profile.stacks("inuse_space").items() if stack.startswith("[truncated];")) == 100 * cut
    assert ("at the depth limit" in Report().warnings.get("truncated", "")) == cut


def test_growth_is_not_scaled():
    assert Conversion("heap profile: 2: 64 [2: 64] @ growth\n2: 64 [2: 64] @ 0x5011 0x1011\n" + MAPS).stacks("space") == {"prog+0x10": 64}


def test_a_thread_repeats_the_previous_stack_and_is_not_called_by_its_creator():
    profile = Conversion(THREADS)
    assert profile.stacks("thread") == {"main;wait(int)": 2} and profile.by_label("comm", "thread") == {"a/b": 1, "worker": 1}


def test_a_jvms_profiles_take_their_names_from_the_table():
    assert Conversion(JAVA_HEAP).stacks("inuse_space", PLACE) == {"/B.java/a.B.sleep:0;/B.java/a.B.work:12": int(unsampled(2**20, 2**19, 2**19))}
    contention = Conversion(JAVA_CONTENTION)
    assert contention.stacks("delay") == {"GC;a.B.work": 1400} and contention.metrics == ["contentions/count", "delay/microseconds"]
    words = [0, 3, 1, 10000, 0, 4, 2, 1, 2, 0, 1, 0]
    assert Conversion(struct.pack("<12Q", *words) + JAVA_NAMES.encode()).stacks() == {"a.B.sleep;a.B.work": 4e7}


@pytest.mark.parametrize("text", EVERY_FORM, ids=lambda text: text[:14])
def test_a_file_that_an_editor_saved_reads_the_same(text):
    clean, saved = Conversion(text), Conversion(("\n" + text.replace("\n", " \r\n\r\n")).encode("utf-16"))
    assert (saved.totals(), saved.stack_texts(PLACE), saved.warnings) == (clean.totals(), clean.stack_texts(PLACE), clean.warnings)


def test_what_is_missing_or_unreadable_is_counted():
    profile = Conversion(GPERFTOOLS[: GPERFTOOLS.index(" 700] @ 0x1031")])
    assert profile.totals()["inuse_space"] == 600 and {"cut", "totals", "unread-lines"} <= set(profile.warnings)


@pytest.mark.parametrize("text", ["heap_v2/512\n t*: 0: 0 [0: 0]\n" + MAPS, "--- contention:\ncycles/second=1000\n", "goroutine profile: total 0\n"])
def test_a_profile_of_nothing_is_valid(text):
    Path("input").write_text(text)
    assert set(Report("input").warnings) == {"empty"}


@pytest.mark.parametrize("text, options, words", [
    ("heap profile: 1: 1 [1: 1] @ heap_v9/5\n", [], "line 1: 'heap_v9/5' is not a known kind"),
    ("heap_v2/0\n", [], "heading is damaged"),
    ("heap profile: 1: 1 [1: 1] @ heapprofile\nnonsense\n", [], "no sample can be read; line 2"),
    (f"heap_v2/{2**62}\nt*: 1: 1 [0: 0]\n@ 0x1\nt*: {2**40}: {2**41} [0: 0]\n", [], "overflows"),
    (GPERFTOOLS, ["--max-depth=1"], "--max-depth"),
])
def test_what_cannot_be_a_profile_is_refused(text, options, words):
    Path("input").write_text(text)
    assert words in refused("spconv", *options, "input", "-o", PROFILE)
