"""Stacks through assembly, tail calls and Go's system stack; and what is said where they are cut."""
import os
import platform
import random
from pathlib import Path

import harness
import pytest
from harness import *

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="code is followed on x86-64 alone")


def stacks_from(name):
    """Each stack's share, by its frames from `name` on; without kernel frames, as root has them, and what a busy machine hid."""
    shares = collections.Counter()
    text = run("spexport", "--to=folded", "--no-inlines", r"--hide=kernel\.kallsyms", "-o", "-").stdout
    for stack, value in (line.rsplit(" ", 1) for line in text.splitlines()):
        frames = stack.split(";")
        shares[tuple(frames[frames.index(name) :] if name in frames else frames)] += int(value)
    shares -= collections.Counter({("[unsampled]",): Report().late})
    return {stack: 100 * value / shares.total() for stack, value in shares.most_common()}


@x86_only
@pytest.mark.parametrize("strip", [[], ["-s"]], ids=["labels", "stripped"])
def test_assembly_without_tables_has_its_true_callers_and_a_row_a_routine(sprec, strip):
    library = compiled("assembly.c", "-DLIBRARY", "-shared", "-fPIC", "-mno-red-zone", "-g0", *strip)
    run(*sprec, compiled("assembly.c", library))
    top = list(stacks_from("main").items())[:3]
    assert sum(share for _, share in top) > 85, top
    assert sorted((stack[1], len(stack)) for stack, _ in top) == [("first", 3), ("second", 3), ("third", 4)]
    leaves = {stack[-1] for stack, _ in top}
    assert all("+0x" in leaf for leaf in leaves) if strip else leaves == {"realigns", "has_stale_frame", "leaf"}
    report = Report("--inclusive")
    assert not report.value("never_runs", "inclusive") and ("unnamed" in report.warnings) == bool(strip)
    assert Report("--by-label=callers").value("code") > 0.85 * (report.total - report.late)


@x86_only
def test_debians_jpeg_codec_has_whole_stacks():
    need("cjpeg")
    Path("in.ppm").write_bytes(b"P6 2000 2000 255\n" + random.Random(1).randbytes(60_000) * 200)
    report = record("--repeat", 6, "cjpeg", "-outfile", "out.jpg", "in.ppm")
    assert report.share("[truncated]") < 5 and report.share("jpeg_write_scanlines") > 50
    assert sum(row["self"] for row in report.rows[:8]) > report.total / 2, "a row for each instruction"


@x86_only
def test_debians_video_codec_has_whole_stacks_and_no_borrowed_name():
    need("x264")
    noise = random.Random(1).randbytes(400_000)
    Path("in.y4m").write_bytes(b"YUV4MPEG2 W640 H360 F25:1 C420\n" + b"".join(b"FRAME\n" + noise[i : i + 345_600] for i in range(20)))
    report = record("x264", "--quiet", "--trellis", 0, "--threads", 1, "-o", "out.264", "in.y4m")
    assert report.share("[truncated]") < 10 and not any("trellis" in row["name"] for row in report.rows)


@x86_only
def test_a_word_below_the_stack_pointer_is_read_or_its_function_named():
    assert record("--engine", "ptrace", compiled("red_zone.c")).share("main") > 90
    warning = record("--engine", "perf", compiled("red_zone.c")).warnings["truncated"]
    assert re.search("at digest, .* below the stack pointer .*--engine ptrace", warning)


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_tail_calls_are_restored_only_where_one_way_is_left(cc):
    run("sprec", compiled("tail_calls.c", cc=cc))
    assert set(list(stacks_from("main"))[:2]) == {("main", "outer", "inner", "leaf"), ("main", "forks", "leaf")}
    callers = {row["name"]: row["call_line"] for row in Report("--callers", "^leaf$").rows if row["relation"] == "caller"}
    assert callers["inner"] == line_of("tail_calls.c", "the inner jump")
    assert int(facts()["tail_calls"]) > 100


def test_go_goes_on_through_its_system_stack_and_c(sprec):
    need("go", "gcc")
    program = harness.stage / "switches"
    if not program.exists():
        run("go", "build", "-o", program, WORKLOADS / "switches.go", env={**os.environ, "GO111MODULE": "off"})
    run(*sprec, program)
    report = Report("--inclusive")
    assert report.share("[truncated]") < 5 and report.share("main.main") > 80
    assert report.value("main.throughC", "inclusive") >= report.value("spin", "inclusive") > report.total / 5
    assert report.share("main.walks") > 20
    assert all(stack.count("runtime.systemstack") < 2 for stack in stacks_from("main.walks") if stack[0] == "main.walks")
