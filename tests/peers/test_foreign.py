"""Fresh files from other profilers, with the totals that their own tools give."""
import json
import re
import shutil
from pathlib import Path

import pytest
from harness import *
from peers import *

PPROF_FILES = Path("/usr/share/gocode/src/github.com/google/pprof/profile/testdata")


def pprof_total(*arguments):
    unit = "-unit=B" if re.search("space|heap|growth", str(arguments)) else "-unit=ns"
    return int(re.search(r"of (\d+)\w* total", pprof("-top", unit, *arguments))[1])


def preloaded(library, **environment):
    program = compiled("kept_blocks.c")
    if run(program, env={"LD_PRELOAD": library, **environment}).stderr.startswith("ERROR: ld.so"):
        pytest.skip(f"{library} is not installed")
    return program


def assert_big_comes_first(*arguments):
    row = Report("--by", "line", *arguments).rows[0]
    assert (row["name"], row["line"]) == ("big", line_of("kept_blocks.c", "big line"))


def test_jemalloc():
    need("jeprof")
    program = preloaded("libjemalloc.so.2", MALLOC_CONF="prof:true,prof_final:true,prof_accum:true,lg_prof_sample:16")
    (path,) = Path().glob("jeprof.*.heap")
    for metric in ("inuse_space", "alloc_space"):
        listing = run("jeprof", "--text", "--show_bytes", f"--{metric}", program, path).stdout
        assert Report("--metric", metric, path).total == int(re.search(r"Total: (\d+)", listing)[1])
    assert_big_comes_first(path)


def test_gperftools():
    preloaded("libtcmalloc.so.4", HEAPPROFILE="gp")
    for metric in ("inuse_space", "alloc_space"):
        assert Report("--metric", metric, "gp.0001.heap").total == pprof_total(f"-{metric}", "gp.0001.heap")
    assert (Report("gp.0001.heap").value("big"), Report("gp.0001.heap").value("small")) == (40e6, 5e6)
    assert_big_comes_first("gp.0001.heap")
    assert_big_comes_first("--binary", shutil.copy(compiled("kept_blocks.c"), "."), "gp.0001.heap")
    assert "follow no call" in refused("sprep", "--binary", compiled("kept_blocks.c", "-O0"), "gp.0001.heap")


def test_massif():
    need("valgrind", "ms_print")
    run("valgrind", "--tool=massif", "--massif-out-file=massif", compiled("kept_blocks.c"))
    listing = run("ms_print", "massif").stdout.replace(",", "")
    rows = {int(number): (int(total), int(useful)) for number, total, useful in re.findall(r"^ *(\d+) +\d+ +(\d+) +(\d+) +\d+ +\d+$", listing, re.M)}
    peak = int(re.search(r"(\d+) \(peak\)", listing)[1])
    assert (Report("--metric", "peak_total", "massif").total, Report("massif").total) == rows[peak]
    assert {int(row["name"]): row["self"] for row in Report("-n", 0, "--metric", "snapshot_space", "--by-label", "snapshot", "massif").rows} == {number: row[1] for number, row in rows.items() if row[1]}
    assert_big_comes_first("massif")


def test_gos_text_agrees_with_pprof_and_with_its_own_protobuf():
    go("run", WORKLOADS / "text_profiles.go")
    for name in ("heap", "block", "goroutine"):
        assert Report(f"{name}.txt").total == pprof_total(f"{name}.txt") > 0
    assert Report("threadcreate.txt").total == pprof_total("threadcreate.pb.gz")  # pprof refuses its empty stacks as text
    for name in ("heap", "mutex", "block"):
        text, binary = (Report(name + suffix).value("main.hold", "inclusive") for suffix in (".txt", ".pb.gz"))
        # An older Go's numbers can all be multiples of the period by chance, which the report must admit.
        factors = (1, 7) if "mutex-scale" in Report(f"{name}.txt").warnings else (1,)
        assert any(factor * text == pytest.approx(binary, rel=1e-3) for factor in factors) and text > 0


def test_pprofs_own_legacy_files():
    paths = [path for path in PPROF_FILES.glob("*") if path.suffix != ".string"]
    if not paths:
        pytest.skip("pprof's test files are not installed")
    for path in paths:
        report = Report(path)
        assert report.total * (1000 if report.data["unit"] == "microseconds" else 1) == pprof_total(path), path
        assert "unread-lines" not in report.warnings


def test_nodes_cpuprofile():
    need("node")
    Path("a.js").write_text("function spin() {\n  let sum = 0;\n  for (let i = 0; i < 1e7; i++) sum += Math.sin(i);\n  return sum;\n}\nspin();\n")
    run("node", "--cpu-prof", "--cpu-prof-name=profile", "a.js")
    source, report = json.loads(Path("profile").read_text()), Report("--mine", "--annotate", "profile")
    assert (report.total, report.data["samples"]) == (1000 * (source["endTime"] - source["startTime"]), len(source["samples"]))
    assert "Math.sin" in report.rows[0]["text"]
