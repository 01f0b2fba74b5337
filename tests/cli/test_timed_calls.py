"""sprep --calls, --slowest, and timed calls in spdiff."""
import pytest
from comparisons import compared, fields_of, report_lines
from harness import PROFILE, Report, refused, run
from profiles import ms, write_profile
from timed_calls import MS, US, calls, inside, untimed, write_calls, write_requests


def lines(*options):
    return [" ".join(line.split()) for line in run("sprep", "--calls", *options).stdout.splitlines()]


def text(*options):
    return " ".join(lines(*options))


def test_the_count_percentiles_callers_and_histogram_are_exact():
    write_requests()
    assert fields_of(Report("--calls").rows, "name", "calls", "p50", "p99", "p999", "max", "running", "cause") == [
        ("handle", 1000, 100 * US, 100 * US, 4100 * US, 4100 * US, 140 * MS, "rehash")]
    assert {"910 91.0% 100 us 4.10 ms 4.10 ms main prog.c:2", "90 9.0% 100 us 100 us 100 us main prog.c:3",
            "990 99.0% 100 us to 200 us " + "#" * 30, "200 us to 2.00 ms", "10 1.0% 2.00 ms to 5.00 ms " + "#" * 10} <= set(lines())


def test_the_cause_is_where_slow_calls_take_another_path_even_into_common_code():
    write_requests()
    start = lines().index("Extra +/- share Function At Doing")
    assert lines()[start + 1:start + 4] == ["+4.00 ms 1.24 ms 100.0% rehash prog.c:1", "+3.00 ms 1.07 ms 75.0% rehash prog.c:7 running",
                                            "+1.00 ms 620 us 25.0% parse prog.c:1 running"]


def test_a_helper_that_others_share_gives_way_to_the_caller_that_grew():
    write_calls(calls(990, 200 * US) + calls(10, 10 * MS) + inside(200 * US, "4;parse;copy", 99) + inside(200 * US, "5;render;copy", 99) +
                inside(10 * MS, "4;parse;copy", 100))
    assert Report("--calls").rows[0]["cause"] == "parse"


def test_a_wait_names_its_lock_and_time_without_samples_goes_to_no_function():
    write_calls(calls(990, 100 * US) + calls(10, 9 * MS, waiting=20 * MS) + inside(100 * US, "4;parse", 99) + inside(29 * MS, "4;parse", 1) +
                inside(29 * MS, "6", 200, "sleeping", lock="table_lock"))
    assert "+20.0 ms 2.77 ms 69.2% handle prog.c:6 waiting for table_lock +8.90 ms 1.86 ms 30.8% [unsampled] running" in text()
    assert "31% of these calls' own time" in Report("--slowest", 1).warnings["slowest-unsampled"]


def test_a_sample_that_outweighs_its_short_call_explains_nothing():
    write_calls(calls(990, 10 * US) + calls(10, 20 * US) + inside(20 * US, "4;parse", 2))
    assert "The cause of the difference is not known" in text() and Report("--calls").rows[0]["cause"] == ""


@pytest.mark.parametrize("own_time, word", [(110 * US, "only"), (2 * MS, "mostly")])
def test_a_tail_of_preemption_is_called_that(own_time, word):
    write_calls(calls(970, 100 * US) + calls(20, 100 * US, runnable=8 * MS, call_elapsed=8100 * US) + calls(10, own_time))
    assert f"the tail is {word} preemption" in text() and Report("--calls").rows[0]["p99"] == 8100 * US
    assert Report("--slowest", 1, "--calls").rows[0]["max"] == own_time


def test_slowest_filters_every_view_and_shows_wall_time():
    write_requests()
    report = Report("--slowest", 1)
    assert (report.data["metric"], report.total, report.value("rehash", "inclusive")) == ("wall", 41 * MS, 40 * MS)
    assert Report("--slowest", 100).total == 140 * MS and Report("--slowest", 1, "--metric", "calls").total == 10
    assert run("spexport", "--to", "folded", "--slowest", 1, "-o", "-").stdout.count("\n") == 3
    assert "slowest 100% of the calls" in Report("--slowest", 49, "--tagfocus", "call_time=100000").warnings["slowest-tied"]
    assert "Why these 10 calls (1.0%) are slow" in lines("--tagfocus", "call_time=2000000:4999999")


def test_untimed_and_recursive_calls_are_counted_but_not_summed():
    write_calls(calls(10, MS) + calls(30, 100 * US, caller="handle:5", call_recursive="true") + untimed(10))
    assert fields_of(Report("--calls").rows, "calls", "unseen", "recursive", "running", "p50") == [(50, 10, 30, 10 * MS, 100 * US)]
    assert "Untimed: 10 of 50" in text()


def test_a_function_that_was_never_called_has_a_row_and_other_profiles_are_refused():
    write_calls([("main", [1, MS, MS, 0, 0, 0, 0], {})])
    assert fields_of(Report("--calls").rows, "name", "calls", "p50") == [("handle", 0, None)]
    write_profile(PROFILE, [("main", ms(1))])
    assert all("sprec --calls" in refused("sprep", *flags) for flags in (["--calls"], ["--slowest", 1]))


@pytest.mark.parametrize("options", [[], ["--drop-labels"]])
def test_a_merge_keeps_the_calls(options):
    write_requests()
    run("spmerge", *options, "-o", "sum", PROFILE, write_calls(calls(1000, 200 * US), path="other"))
    assert fields_of(Report("--calls", "sum").rows, "calls", "p50", "max") == [(2000, 200 * US, 4100 * US)]
    run("spmerge", *options, "-o", "mixed", PROFILE, write_profile("plain", [("main", ms(1))]))
    assert "with and without" in refused("sprep", "--calls", "mixed")


def write_side(path, count, median, tail, unseen=0, **options):
    write_calls(*(calls(count * 49 // 50, median + noise) + calls(count // 50, tail + noise) + (untimed(unseen) if unseen else [])
                  for noise in (0, US, 2 * US, US)), path=path, **options)


@pytest.mark.parametrize("new, finding, failing", [
    ((2000, 100 * US, MS), "is called more often, and no change in a call's time stands out from the noise", {"calls"}),
    ((1000, 150 * US, 2 * MS), "is called equally often, and each call is slower", {"p50", "p99"}),
    ((1000, 100 * US, 2 * MS), "is called equally often, and only its slowest calls are slower", {"p99"})])
def test_spdiff_tells_more_calls_from_slower_ones_and_gates_on_each(new, finding, failing):
    write_side("base", 1000, 100 * US, MS)
    write_side("new", *new)
    assert f"handle {finding}." in " ".join(report_lines())
    for measure in ("calls", "p50", "p99"):
        result = compared("--fail-above", 10, "--gate", measure, status=int(measure in failing))
        assert (result["headline"], result["gate"]) == (measure, "fail" if measure in failing else "pass")


def test_spdiff_compares_neither_different_functions_nor_incomplete_counts():
    write_side("base", 1000, 100 * US, MS)
    write_side("new", 500, 100 * US, MS, facts=["calls.paused=5"])
    assert compared()["calls"] is None and "uncounted" in run("spdiff", "--fail-above=1", "--gate=calls", "base", "new", status=2).stderr
    write_side("new", 1000, 100 * US, MS, function="other")
    assert "calls-differ" in compared()["warned"] and "p50" not in compared()


def test_untimed_calls_that_could_hold_a_percentile_leave_its_gate_unsure():
    write_side("base", 1000, 100 * US, MS)
    write_side("new", 1000, 100 * US, MS, unseen=10)
    result = compared("--fail-above", 10, "--gate", "p99")
    assert result["doubt"] == "untimed" and "calls-untimed" in result["warned"]
    assert compared("--fail-above", 10, "--gate", "p50")["gate"] == "pass"
