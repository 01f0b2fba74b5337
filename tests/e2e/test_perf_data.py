"""perf.data and gperftools profiles."""
import os
import re
import shutil
import struct
from pathlib import Path

import pytest
from harness import *

DWARF = ["--call-graph", "dwarf"]


@pytest.mark.parametrize("path,metric,total", corpus("perf", "legacy"))
def test_public_files_convert_to_their_totals_and_open_in_pprof(path, metric, total):
    run("spconv", path, "-o", PROFILE)
    report = Report("--metric", metric)
    assert report.total == total and not {"cut", "damaged"} & set(report.warnings)
    assert sum(flat for flat, _ in pprof_top("-sample_index=samples", PROFILE).values()) == total
    assert all("+0x" in row["name"] or row["name"][0] == "[" for row in report.rows), "a name from this machine's files"
    piped = run("sprep", "--format=csv", "-", input=path.read_bytes(), text=False).stdout
    assert piped == run("sprep", "--format=csv", path, text=False).stdout


@pytest.mark.parametrize("flags", [DWARF, [*DWARF, "-z"], ["-g"], [*DWARF, "--buildid-mmap"]], ids=" ".join)
def test_values_equal_perfs_own_report(flags):
    perf_record(*flags, compiled("ab.c", *(["-fno-omit-frame-pointer"] if flags == ["-g"] else [])), "fork")
    theirs = run("perf", "report", "--stdio", "--no-demangle", "--no-children", "-g", "none", "-F", "sample,period,sym").stdout
    samples, cpu = Report("--no-inlines", "--metric=samples", "perf.data"), Report("--no-inlines", "perf.data")
    for name in "ab":
        count, period = re.search(rf"^ *(\d+) +(\d+) +\[\.\] {name}\b", theirs, re.M).groups()
        assert (samples.value(name), cpu.value(name)) == (int(count), int(period))
    assert cpu.share("main") > 94 and Report("--annotate", "perf.data").rows[0]["line"] == line_of("ab.c", "hot line")


def test_pipe_mode_is_read_from_standard_input():
    need("perf")
    run("sh", "-c", f"perf record --no-bpf-event -e cpu-clock --call-graph dwarf -o - {compiled('ab.c')} | spconv - -o {PROFILE}")
    Report().assert_share("a", 75)


@pytest.mark.parametrize("events", ["cpu-clock:u,page-faults/period=1/u", "{cpu-clock,page-faults}:S"])
def test_each_event_is_a_metric(events):
    perf_record("-e", events, compiled("stress.c"), "faults", 20000)
    assert Report("perf.data").data["metric"] == "cpu"
    assert Report("--metric=page-faults", "perf.data").total == pytest.approx(20000, rel=0.15)


def test_kernel_names_come_only_from_the_matching_kernel():
    need_root()
    perf_record("-g", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=5000")
    assert Report("perf.data").share("vfs_read") > 50
    build_id = bytes.fromhex(run("perf", "buildid-list", "-k").stdout.strip())
    Path("other.data").write_bytes(Path("perf.data").read_bytes().replace(build_id, build_id[::-1]))
    assert Report("other.data").value("vfs_read", "inclusive") == 0 and "kernel" in Report("other.data").warnings["unnamed"]


@pytest.mark.parametrize("link", [[], ["-Wl,--build-id=none"]])
def test_a_rebuilt_binary_never_lends_its_names(link):
    shutil.copy(compiled("ab.c", *link), "ab")
    perf_record("-N", *DWARF, "./ab")
    total = Report("perf.data").total
    os.makedirs(f"root{os.getcwd()}")
    os.rename("ab", f"root{os.getcwd()}/ab")
    shutil.copy(compiled("ab.c", "-Da=wrong", "-Db=wrong_too", *link), "ab")
    report = Report("perf.data")
    assert report.total == total and report.rows[0]["name"].startswith("ab+0x") and "not the build" in report.warnings["binary"]
    for way in (["--sysroot", "root"], ["--binary", f"root{os.getcwd()}/ab"]):
        Report(*way, "perf.data").assert_share("a", 75)


def test_perfs_cache_stands_in_for_a_deleted_binary():
    shutil.copy(compiled("ab.c"), "ab")
    need("perf")
    run("perf", "--buildid-dir", os.environ["PERF_BUILDID_DIR"], "record", "--no-bpf-event", "-o", "perf.data", "-e", "cpu-clock", "./ab")
    os.remove("ab")
    Report("perf.data").assert_share("a", 75)


def test_a_file_that_was_cut_yields_its_whole_records():
    whole = Path(perf_record(*DWARF, compiled("ab.c"))).read_bytes()
    Path("cut").write_bytes(whole[:48] + bytes(8) + whole[56 : len(whole) // 2 + 3])
    report = Report("cut")
    assert "was perf killed?" in report.warnings["cut"] and report.share("a") > 90
    assert report.total == pytest.approx(Report("perf.data").total / 2, rel=0.1)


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
    assert "[w 1]" in pprof("-tags", PROFILE)


def test_spdiff_takes_perf_data():
    for name, share in (("old", 0.25), ("new", 0.9)):
        perf_record(compiled("ab.c", f"-DB_SHARE={share}"), output=name)
    assert "b has grown" in run("spdiff", "--fail-above=20", "old", "new", status=1).stderr


def test_gperftools_values_equal_pprofs():
    program = compiled("ab.c", "-Wl,--no-as-needed", "-lprofiler", "-D_exit=exit")
    run(program, "plain", 1, env={"CPUPROFILE": "cpu.prof"})
    report = Report("cpu.prof")
    theirs = pprof_top("-symbolize=local", program, "cpu.prof")
    for name in "ab":
        # Now and then pprof gives a callee's sample to its caller.
        assert (report.value(name), report.value(name, "inclusive")) == (pytest.approx(theirs[name][0], abs=2e7), theirs[name][1])
    # On a busy machine gperftools gets too few samples to say more.
    assert report.share("main") > 80 and "period" not in report.warnings
    run(program, env={"CPUPROFILE": "fast.prof", "CPUPROFILE_FREQUENCY": "1000"})
    assert "kernel tick" in Report("fast.prof").warnings["period"]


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
