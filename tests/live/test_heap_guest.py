"""The heap library does no harm to the program that it is loaded into, and the program none to the recorder."""
import math
import statistics

import pytest
from harness import *
from heaps import *


def about(size):
    """A block of 1 MB is sampled all but surely, and weighs up to 0.05% more."""
    return pytest.approx(size, rel=0.001)


def test_only_foreign_stacks_are_cut_where_the_recorder_may_not_read(engine):
    record_guest("undumpable", engine=engine, options=EXACT)
    report = Report("--metric", "inuse_space")
    assert (report.value("leak"), report.value("[truncated]", "inclusive")) == (30 * MB, 10 * MB)
    assert report.value("run_deep_frame", "inclusive") == 10 * MB and "coroutine or signal stack" in report.warnings["truncated"]


@pytest.mark.parametrize("by_prctl", [0, 1])
def test_strict_seccomp_is_profiled(engine, by_prctl):
    if "Seccomp:\t0" not in Path("/proc/self/status").read_text():
        pytest.skip("strict mode cannot follow a filter")
    record_guest("strict", by_prctl, engine=engine, options=EXACT)
    assert (value("inuse_space", "leak"), value("inuse_space", "churn"), value("alloc_objects", "churn")) == (10 * MB, 0, 20001)


@pytest.mark.parametrize("options", [[], EXACT], ids=["sampled", "exact"])
def test_a_filter_that_kills_for_any_other_call_is_profiled(engine, options):
    record_guest("filtered", engine=engine, options=options)
    assert value("inuse_space", "on_other_stack", "inclusive") == about(10 * MB) and value("inuse_space", "in_child") == about(5 * MB)


def test_short_lived_processes_of_a_pid_namespace_are_told_apart(engine):
    if "denied" in record_guest("brief_namespace", engine=engine, options=EXACT):
        pytest.skip("user namespaces are denied")
    children = bytes_by_process("in_child")
    assert sorted(children.values()) == [MB, 2 * MB, 3 * MB, 4 * MB] and not children.keys() & bytes_by_process("in_thread").keys()
    assert value("inuse_space", "in_thread") == 2 * MB


def test_stray_writes_cost_only_samples_and_are_said(engine):
    for seed in range(8):
        record_guest("scribble", seed, engine=engine, options=EXACT if seed % 2 else [])
        report = Report("--metric", "alloc_space")
        assert "overwrote" in report.warnings["heap-lost"], seed
        assert {row["name"] for row in Report("--metric", "alloc_space", "--mine").rows if row["self"]} <= {"churn", "find_shared", "scribble"}, seed
        assert not report.value("[truncated]", "inclusive"), seed


@pytest.mark.parametrize("seed", [0, 1], ids=["constant", "random"])
def test_endless_stray_writes_do_not_hang_the_program(seed):
    record_guest("scribble_forever", seed, options=EXACT)
    assert "overwrote" in Report().warnings["heap-lost"]


@pytest.mark.long
def test_the_program_waits_only_once_for_a_recorder_that_stands_still():
    script = f"kill -STOP $PPID; {guest()} fibers; kill -CONT $PPID"
    run("sprec", "--engine", "perf", *EXACT, "sh", "-c", script, timeout=60)
    report = Report("--metric", "inuse_space")
    assert report.value("leak") == report.value("[truncated]", "inclusive") == 300 * MB


def test_a_loop_of_large_blocks_is_thinned_without_bias_and_spares_the_rest():
    turns, scores = 200000, []
    for _ in range(12):
        record_guest("scratch", turns, MIB)
        report = Report("--metric", "alloc_space")
        assert report.data["samples"] < turns / 10
        scores.append((report.value("churn") - turns * MIB) / (report.value("churn", "self_error") / 1.96))
        assert report.value("leak") == about(40 * MIB) and report.value("leak", "self_error") < MIB
    assert abs(statistics.mean(scores)) < 4.5 / math.sqrt(len(scores)) and 0.3 < statistics.stdev(scores) < 2, scores
    assert Report().total == about(40 * MIB) and Report().data["total_error"] < MIB
    sizes = collections.Counter()
    for row in Report("--timeline").rows:
        sizes[row["start"]] += row["self"]
    assert max(sizes.values()) == about(40 * MIB)


def test_the_error_of_what_is_in_use_covers_a_leak_within_a_thinned_loop():
    record_guest("leaky_scratch", 1000000, 20000)
    for metric in "inuse_space", "peak_space":
        report = Report("--metric", metric)
        assert abs(report.total - 50 * MIB) < report.data["total_error"]


def test_a_brief_peak_shows_though_its_wrapper_has_been_thinned():
    record_guest("spike_after_scratch")
    # Its 600 samples have a standard error of 4%.
    assert Report("--metric", "peak_space").value("spike", "inclusive") == pytest.approx(20000 * 4096, rel=0.2)


def test_a_rate_that_is_asked_for_is_not_thinned():
    record_guest("scratch", 3000, 8 * MIB, options=["--heap-rate", "128K"])
    assert value("alloc_objects", "churn") == 3000


def test_the_librarys_cost_has_a_row_of_its_own(engine):
    record_guest("scratch", 60000, 100, engine=engine, options=EXACT)
    for view in [], ["--mine"]:
        report = Report("--metric", "cpu", *view)
        assert report.value("[heap profiler]") > 0 and not [row for row in report.rows if "libsample-heap" in row["library"]]
