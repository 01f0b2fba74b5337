"""gmon.out and callgrind.out."""
import random
import re
import shutil
import struct
from pathlib import Path

import pytest
from checks import *
from harness import *


def values(metric):
    return Decoded(PROFILE).top(metric)


def self_total(metric):
    return Report("--metric", metric, PROFILE).total


def profiled(*flags):
    """Its calls are real. In place of its time, 40 ticks are put at the start of the hot line."""
    program = compiled("calls.c", "-pg", *flags)
    run(program, 1)
    lines = run("objdump", "--dwarf=decodedline", program).stdout
    hot = int(re.findall(rf"^calls.c +{line_of('calls.c', 'hot line')} +(0x\w+)", lines, re.M)[-1], 16)
    data = bytearray(Path("gmon.out").read_bytes())
    low, high, count = struct.unpack_from("=QQI", data, 21)
    bins = [40 * (i == (hot - low) * count // (high - low)) for i in range(count)]
    struct.pack_into(f"={count}H", data, 61, *bins)
    Path("gmon.out").write_bytes(data)
    return program


def test_gmon_finds_a_out_and_shares_time_by_calls():
    shutil.copy(profiled(), "a.out")
    report = converted("gmon.out")
    assert [report.value(name, "inclusive") for name in ("shared", "a", "b")] == [400e6, 300e6, 100e6] and "call counts" in report.warnings["estimate"]
    assert_calls()
    assert re.search(r"\d%.*hot line", run("sprep", "--annotate", "gmon.out").stdout)


def test_gmon_reports_that_it_leaves_out_shared_libraries():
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
    assert "truncated" in converted("cut").warnings["damaged"]
    assert self_total("samples") == samples


@pytest.mark.parametrize("path,metric,total", corpus("gmon"))
def test_public_gmon_files(path, metric, total):
    converted(path)
    assert self_total(metric) == total
    assert "cpu/nanoseconds" in Decoded(PROFILE).metrics


def test_callgrind_counts_what_it_cannot_use():
    Path("out").write_text("events: Ir Dr\nfl=a.c\nfn=f\n1 5 2\n2 x\nnonsense\n+1 0x10\ntotals: 30 2\n")
    report = converted("out")
    assert report.total == 21 and self_total("Dr") == 2
    assert re.search("^skipped 2 .* line 5 .*'2 x'", report.warnings["unread-lines"])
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
