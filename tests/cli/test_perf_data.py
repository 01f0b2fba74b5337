"""perf.data and gperftools profiles."""
import os
import re
import shutil
import struct
from pathlib import Path

import pytest
from checks import *
from harness import *


@pytest.mark.parametrize("path,metric,total", corpus("perf", "legacy"))
def test_public_files_convert_to_their_totals(path, metric, total):
    run("spconv", path, "-o", PROFILE)
    report = Report("--metric", metric)
    assert report.total == total and not {"cut", "damaged"} & set(report.warnings)
    assert sum(sample.values["samples"] for sample in Decoded(PROFILE).samples()) == total
    assert all("+0x" in row["name"] or row["name"][0] == "[" for row in report.rows), "a name from this machine's files"
    piped = run("sprep", "--format=csv", "-", input=path.read_bytes(), text=False).stdout
    assert piped == run("sprep", "--format=csv", path, text=False).stdout


def made_up_recording(order, samples):
    """From a future perf: longer attributes, an unknown record and an unknown feature."""

    def record(kind, layout, *values):
        return struct.pack(f"{order}IHH{layout}", kind, 2, 8 + struct.calcsize(order + layout), *values)

    data = record(3, "II8s", 7, 7, b"[w 1]") + record(1, "IIQQQ16s", 7, 7, 0x1000, 0x1000, 0, b"/no/such lib") + record(40, "Q", 1) + record(200, "QQ", 1, 2)
    data += b"".join(record(9, "QIIQ", address, 7, 7, period) for address, period in samples)
    attributes = struct.pack(f"{order}IIQQQ", 0, 200, 0, 1, 1 | 2 | 256).ljust(200, b"\0") + bytes(16)
    header = struct.pack(f"{order}9Q4Q", 0x32454C4946524550, 104, 216, 104, 216, 320, len(data), 0, 0, 1 << 3, 0, 1, 0)
    return header + attributes + data + bytes(32)


@pytest.mark.parametrize("order", "<>")
def test_periods_weigh_samples_in_either_byte_order(order):
    Path("in").write_bytes(made_up_recording(order, [(0x1010, 1)] * 9 + [(0x1020, 991)]))
    assert Report("in").data["metric"] == "cycles" and Report("in").share("such lib+0x20") == 99.1
    assert Report("--metric=samples", "in").share("such lib+0x20") == 10
    run("spconv", "in", "-o", PROFILE)
    assert {sample.labels["comm"] for sample in Decoded(PROFILE).samples()} == {"[w 1]"}


@pytest.mark.parametrize("word", ["<I", ">I", ">Q"])
def test_gperftools_in_other_word_sizes(word):
    words = [0, 3, 0, 10000, 0, 5, 2, 0x1010, 0x1021, 0, 1, 0]
    Path("in").write_bytes(b"".join(struct.pack(word, value) for value in words) + b"build=/no/prog\n1000-2000 r-xp 0 00:00 0 $build\n")
    assert [(row["name"], row["self"], row["inclusive"]) for row in Report("in").rows] == [("prog+0x10", 5e7, 5e7), ("prog+0x20", 0, 5e7)]


def test_a_file_of_another_kind_is_named_for_what_it_is():
    Path("heap").write_bytes(b"JAVA PROFILE 1.0.2\0")
    assert "ELF" in refused("spconv", "/bin/true", "-o", "out")
    assert re.search("Java heap dump.*perf.data", refused("spconv", "heap", "-o", "out"))
    assert "not a perf.data" in refused("spconv", "--from=perf", "heap", "-o", "out") and os.listdir() == ["heap"]


def test_a_recording_is_read_from_a_pipe_and_up_to_where_it_was_cut():
    whole = Path(sample_itself(self_sampled("ab.c"))).read_bytes()
    run("spconv", "-", "-o", PROFILE, input=whole, text=False)
    assert_exactly_ab(Report())
    Path("cut").write_bytes(whole[:-9])
    assert (Report("cut").value("a"), Report("cut").value("b")) == (300e6, 99e6) and "cut" in Report("cut").warnings


def test_a_binary_that_was_rebuilt_since_gives_no_symbols():
    sample_itself(shutil.copy(self_sampled("ab.c"), "./ab"))
    os.makedirs(f"root{os.getcwd()}")
    os.rename("ab", f"root{os.getcwd()}/ab")
    shutil.copy(self_sampled("ab.c", "-Da=wrong"), "ab")
    report = Report("perf.data")
    assert report.total == 400e6 and report.rows[0]["name"].startswith("ab+0x") and "not the build" in report.warnings["binary"]
    for way in (["--sysroot", "root"], ["--binary", f"root{os.getcwd()}/ab"]):
        assert Report(*way, "perf.data").value("a") == 300e6


def test_gperftools_without_a_map_takes_its_names_from_the_program_given():
    program = compiled("ab.c", "-no-pie")
    address = int(re.search(r"^(\w+) [tT] main$", run("nm", program).stdout, re.M)[1], 16)
    Path("in").write_bytes(struct.pack("<11Q", 0, 3, 0, 10000, 0, 5, 1, address, 0, 1, 0))
    assert Report("--binary", program, "in").value("main") == 5e7
