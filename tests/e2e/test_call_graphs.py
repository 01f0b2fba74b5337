"""gmon.out and callgrind.out, against gprof and callgrind_annotate."""
import math
import random
import re
import shutil
import struct
from collections import Counter
from pathlib import Path

import pytest
from harness import (PROFILE, WORKLOADS, Report, compiled, corpus, facts, line_of, need, pprof,
                     pprof_top, refused, run)

CALLS = {"a": 1, "b": 1, "shared": 40, "even": 3, "odd": 2, "countdown": 3}


def converted(path, *options):
    run("spconv", "-o", PROFILE, *options, path)
    return Report(PROFILE)


def values(metric):
    return pprof_top(f"-sample_index={metric}", PROFILE)


def self_total(metric):
    return Report("--metric", metric, PROFILE).total


def profiled(*flags):
    program = compiled("calls.c", "-pg", *flags)
    run(program)
    return program


def gprof_inflation(path):
    """
    gprof credits a function with the whole two-byte units that it has of a bin, divided by the
    mean width of a bin. That is a little under a whole number, so all its times are too long.
    """
    low, high, bins = struct.unpack_from("=xQQI", Path(path).read_bytes(), 20)
    width = (high - low) // 2 / bins
    return math.ceil(width) / width


@pytest.mark.parametrize("flags", [("-fPIE", "-pie"), ("-fno-PIE", "-no-pie"), ("-O0",), ("-Os",)], ids=str)
def test_gmon_equals_gprof(flags):
    need("gprof")
    program = profiled(*flags)
    run("gprof", "-s", program, *["gmon.out"] * 20)
    inflation, rounding = gprof_inflation("gmon.out"), 0.005 + 1e-6  # it prints two decimals
    for path, runs in ("gmon.out", 1), ("gmon.sum", 20):
        report = converted(path, "--binary", program)
        primary = r"^\[\d+\] +\S+ +(\S+) +(\S+) +([\d+]*) +(\w+) (?:<cycle \d+> )?\["
        rows = re.findall(primary, run("gprof", "-b", program, path).stdout, re.M)
        assert {row[3] for row in rows} >= set(CALLS)
        for own, children, _, name in rows:
            assert report.value(name) / 1e9 * inflation == pytest.approx(float(own), abs=rounding)
            assert report.value(name, "inclusive") / 1e9 * inflation == pytest.approx(float(own) + float(children), abs=2 * rounding)
        calls = values("calls")
        assert {name: calls[name][0] for name in CALLS} == {name: runs * n for name, n in CALLS.items()}
        assert report.share("shared") > 80
        assert report.value("a", "inclusive") == pytest.approx(0.75 * report.value("shared"), abs=runs * 1e7)
        assert report.value("b", "inclusive") == pytest.approx(0.25 * report.value("shared") + report.value("countdown"), abs=runs * 1e7)
        assert "call counts" in report.warnings["estimate"]


def test_gmon_finds_a_out_and_annotates_source():
    shutil.copy(profiled(), "a.out")
    assert re.search(r"\d%.*hot line", run("sprep", "--annotate", "gmon.out").stdout)


def test_gmon_fits_a_program_linked_by_gold():
    need("ld.gold")
    assert converted("gmon.out", "--binary", profiled("-fuse-ld=gold")).share("shared") > 80


def test_gmon_says_that_it_leaves_out_shared_libraries():
    assert "only the executable" in converted("gmon.out", "--binary", profiled()).warnings["executable-only"]
    assert "executable-only" not in converted("gmon.out", "--binary", profiled("-static")).warnings


def test_gmon_reports_a_wrong_program():
    profiled()
    other = compiled("calls.c", "-pg", "-O0")
    assert "does not match" in refused("spconv", "-o", PROFILE, "--binary", other, "gmon.out")
    assert "--binary" in Report("gmon.out").warnings["binary"]
    shutil.copy(other, "a.out")
    report = Report("gmon.out")
    assert "a.out does not match" in report.warnings["binary"] and report.total and not report.value("shared")


def generated_gmon(layout, order, word):
    bins = struct.pack(f"{order}4H", 3, 0, 300, 7)
    if layout == "bsd":
        size = struct.calcsize(f"{order}2{word}6I") + len(bins)
        header = struct.pack(f"{order}2{word}3I12x", 0x1000, 0x1010, size, 0x51879, 1000)
        return header + bins + struct.pack(f"{order}3{word}", 0x1000, 0x1008, 42)
    histogram = struct.pack(f"{order}B2{word}2I15sc", 0, 0x1000, 0x1010, 4, 1000, b"seconds", b"s") + bins
    blocks = struct.pack(f"{order}BI2{word}", 2, 1, 0x1004, 9)
    arc = struct.pack(f"{order}B2{word}I", 1, 0x1000, 0x1008, 42)
    return struct.pack(f"{order}4sI12x", b"gmon", 1) + histogram + blocks + histogram + arc


@pytest.mark.parametrize("word", "IQ")
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("layout,samples", [("gnu", 620), ("bsd", 310)])
def test_gmon_layouts(layout, samples, order, word):
    data = generated_gmon(layout, order, word)
    Path("whole").write_bytes(data)
    assert ("skipped" in converted("whole").warnings) == (layout == "gnu")
    assert [self_total(metric) for metric in ("samples", "cpu", "calls")] == [samples, samples * 10**6, 42]
    Path("cut").write_bytes(data[:-1])
    assert "cut short" in converted("cut").warnings["damaged"]
    assert self_total("samples") == samples


@pytest.mark.parametrize("path,metric,total", corpus("gmon"))
def test_public_gmon_files(path, metric, total):
    converted(path)
    assert self_total(metric) == total
    assert "cpu/nanoseconds" in pprof("-raw", PROFILE)


@pytest.mark.parametrize("options", [
    (), ("--dump-instr=yes", "--collect-jumps=yes", "--cache-sim=yes"),
    ("--compress-strings=no", "--compress-pos=no"), ("--combine-dumps=yes", "--dump-every-bb=20000")], ids=str)
def test_callgrind_equals_callgrind_annotate(options):
    need("valgrind", "callgrind_annotate")
    command = (compiled("calls.c"), 1000)
    run("valgrind", "--tool=callgrind", "--callgrind-out-file=plain", *command)
    run("valgrind", "--tool=callgrind", "--callgrind-out-file=out", *options, *command)
    report = converted("out")
    assert "unread-lines" not in report.warnings and facts()["exact"] == "1"
    assert report.total == sum(map(int, re.findall(r"^totals: (\d+)", Path("out").read_text(), re.M)))

    def annotated(*arguments):
        text = run("callgrind_annotate", "--threshold=100", "--auto=no", *arguments, "plain").stdout
        return [(name, int(cost.replace(",", ""))) for cost, name in
                re.findall(r"^ *([\d,]+) \(.*?\)  \S*calls\.c:(\S+)", text, re.M)]

    own = Counter()
    for name, cost in annotated():
        own[name.split("'")[0]] += cost
    assert set(own) >= set(CALLS) and {name: report.value(name) for name in own} == own
    inclusive = dict(annotated("--inclusive=yes"))
    for name in "main", "a", "b", "shared", "even", "countdown":
        assert report.value(name, "inclusive") == inclusive[name]
    calls = values("calls")
    assert {name: calls[name][0] for name in CALLS} == CALLS
    source = run("callgrind_annotate", "--auto=no", "plain", WORKLOADS / "calls.c").stdout
    hot = int(re.search(r"([\d,]+) .*hot line", source)[1].replace(",", ""))
    by_line = pprof_top("-lines", PROFILE)
    assert [flat for name, (flat, _) in by_line.items()
            if name.endswith(f"calls.c:{line_of('calls.c', 'hot line')}")] == [hot]


def test_callgrind_counts_what_it_cannot_use():
    Path("out").write_text("events: Ir Dr\nfl=a.c\nfn=f\n1 5 2\n2 x\nnonsense\n+1 0x10\ntotals: 30 2\n")
    report = converted("out")
    assert report.total == 21 and self_total("Dr") == 2
    assert re.search("^2 lines .* line 5 .*'2 x'", report.warnings["unread-lines"])
    assert "21" in report.warnings["totals"] and "30" in report.warnings["totals"]


@pytest.mark.parametrize("summary,totals,warns", [(0, "totals: 100", False), (102, "totals: 100", False), (0, "", False), (250, "", True)])
def test_a_summary_counts_only_where_the_totals_are_missing(summary, totals, warns):
    Path("out").write_text(f"events: Ir\nsummary: {summary}\nfl=a.c\nfn=f\n3 100\n{totals}\n")
    assert ("totals" in converted("out").warnings) == warns


def test_an_events_name_survives_an_export():
    Path("out").write_text("events: Ir D1mr\nfl=a.c\nfn=f\n3 100 7\n")
    assert "events: D1mr\n" in run("spexport", "--to=callgrind", "--metric=D1mr", "-o", "-", "out").stdout


def test_graph_with_2_to_the_40_paths_keeps_its_totals():
    chance = random.Random(1)
    lines, expected, below = ["events: Ir"], {}, {}
    for layer in reversed(range(41)):
        first = {name: chance.randrange(cost // 3, cost // 2) for name, cost in below.items()}
        shares = [first, {name: cost - first[name] for name, cost in below.items()}]
        below = {}
        for side, callees in zip("lr", shares):
            name, own = f"{side}{layer}", chance.randrange(10**9, 10**10)
            lines += [f"fn={name}", f"1 {own}"]
            lines += [f"cfn={callee}\ncalls=1 1\n2 {cost}" for callee, cost in callees.items()]
            below[name] = own + sum(callees.values())
            expected[name] = (own, below[name])
    Path("out").write_text("\n".join(lines) + "\n")
    assert "too many paths" in converted("out").warnings["estimate"]
    assert values("Ir") == expected
    assert Path(PROFILE).stat().st_size < 2 << 20
