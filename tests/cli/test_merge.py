"""spmerge, and sprec --repeat."""
import os
from pathlib import Path

import pytest
from harness import *
from profiles import *


def test_metrics_match_by_name_whatever_their_order_and_unit():
    write_profile("one", [("main;a", [1, 5_000_000])])
    write_profile("two", [("main;a", [7, 3, 2])], metrics=["cpu/milliseconds", "extra/count", "samples/count"])
    for order in (["one", "two"], ["two", "one"]):
        assert "dropped 'extra'" in run("spmerge", "-o", PROFILE, *order).stderr
        assert (Report("--metric=cpu").total, Report("--metric=samples").total) == (12_000_000, 3)


def test_a_sum_of_different_commands_is_not_titled_as_one():
    for name in ("one", "two"):
        write_profile(name, [("main", ms(1), {"run": name})], comments=[f"sp.{name}.command=./{name}", f"sp.{name}.elapsed=1234567"])
    assert run("sprep", "one", "two").stdout.startswith("./one and 1 other command: ")
    entries = [(row["name"], row["value"], row["number"]) for row in Report("--info", "one", "two").rows]
    assert {("command", "./one", None), ("command", "./two", None), ("elapsed", "2.47 ms", 2469134)} <= set(entries)


def test_a_bad_input_is_named_and_the_output_left_alone():
    write_profile("cpu", [("main", ms(1))])
    write_profile("heap", [("main", [8])], metrics=["inuse_space/bytes"])
    write_profile("huge", [("main", [1, 2**62])])
    Path("junk").write_bytes(b"\x07\x00")
    Path("out").write_text("earlier")
    message = refused("spmerge", "-o", "out", "cpu", "heap")
    assert "heap: " in message and "inuse_space/bytes" in message and "cpu/nanoseconds" in message
    assert "overflows" in refused("spmerge", "-o", "out", "huge", "huge")
    assert "junk: " in refused("spmerge", "-o", "out", "cpu", "junk")
    assert Path("out").read_text() == "earlier" and len(os.listdir()) == 5


def write_runs(count):
    os.mkdir("runs")
    for i in range(count):
        write_profile(f"runs/{i}.pb.gz", [(f"main;f{i % 7}", ms(2), {"run": f"r{i}"})], comments=[f"sp.r{i}.elapsed={i}"], start=4096 * (1 + i % 5), build_id="ab12")


def test_ten_thousand_inputs_fold_into_a_small_file():
    write_runs(10000)
    for ignored in (".hidden", "x.old", "x.partial"):
        Path("runs", ignored).write_text("junk")
    run("spmerge", "--drop-labels", "-o", "folder", "runs")
    run("spmerge", "--drop-labels", "-o", "listed", "--files-from", "-", input="\ufeff" + "".join(f"runs/{i}.pb.gz\r\n\r\n" for i in range(10000)))
    assert (Report("folder").total, Report("folder").data["runs"]) == (20 * 10**9, 10000)
    assert Path("folder").read_bytes() == Path("listed").read_bytes() and os.path.getsize("folder") < 1000


@pytest.mark.parametrize("flags", [[], ["--drop-labels"]])
def test_a_tree_of_merges_gives_the_same_bytes(flags):
    write_runs(100)
    os.mkdir("parts")
    runs = sorted(Path("runs").iterdir())
    for first in range(0, len(runs), 9):
        run("spmerge", *flags, "-o", f"parts/{first}", *runs[first : first + 9])
    run("spmerge", *flags, "-o", "tree", "parts")
    run("spmerge", *flags, "-o", "flat", "runs")
    assert Path("tree").read_bytes() == Path("flat").read_bytes()


def test_runs_at_other_addresses_add_up_in_one_mapping():
    for name in ("one", "two"):
        run("spconv", sample_itself(self_sampled("ab.c")), "-o", name)
    run("spmerge", "-o", PROFILE, "one", "two")
    assert (Report().value("a"), Report().value("b")) == (600e6, 200e6) and Report().rows == Report("one", "two").rows
    assert Decoded(PROFILE).files.count(str(self_sampled("ab.c"))) == 1


def test_repeat_puts_several_runs_in_one_file():
    assert record("--repeat", 3, "true").data["runs"] == len(Report("--by-label", "run").rows) == 3
    assert "after 1 of 3" in run("sprec", "--repeat", 3, "false", status=1).stderr
