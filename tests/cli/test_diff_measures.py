"""What spdiff measures on each side, and what it warns of."""
import math

from comparisons import *
from harness import *
from profiles import *

Z_95 = 1.959963984540054
T_95_WITH_2 = math.sqrt(2 * 0.95**2 / (1 - 0.95**2))  # Student's t has this closed form at two degrees of freedom
DURATION = 10  # the field of a profile


def margin_of(change):
    return change["high"] - (change["new"] - change["base"])


@pytest.mark.parametrize("sides", [("coarse", "fine"), ("fine", "coarse")], ids="-".join)
def test_sides_are_compared_in_the_finer_unit(sides):
    write_profile("coarse", [("main;a", [100, 100])], metrics=["samples/count", "cpu/milliseconds"])
    write_profile("fine", [("main;a", ms(100))])
    data = compared(sides=sides)
    assert data["unit"] == "nanoseconds"
    for change in (data["total"], data["rows"][0], compared("--inclusive", sides=sides)["rows"][0]):
        assert (change["base"], change["new"], round(change["high"])) == (100e6, 100e6, round(Z_95 * math.sqrt(200) * 1e6))


def test_units_of_different_kinds_are_refused():
    write_profile("base", [("a", [1])], metrics=["cost/bytes"])
    write_profile("new", [("a", [1])], metrics=["cost/seconds"])
    assert "'cost' is in bytes in one profile and in seconds in another" in refused("spdiff", "base", "new")


def test_a_metric_that_was_asked_for_is_never_replaced():
    write_profile("base", [("a", ms(1))])
    write_profile("new", [("a", [1])], metrics=["samples/count"])
    assert "the new side" in refused("spdiff", "--metric=cpu", "base", "new")


def test_one_run_per_side_is_assumed_to_vary_by_seven_percent_in_elapsed_time():
    write_profile("base", [("a", ms(100))], extra=[(DURATION, 3 * 10**9)])
    write_labelled_runs("new", [{"a": 100}], {"elapsed": [4 * 10**9]}, extra=[(DURATION, 9 * 10**9)])
    elapsed = compared()["elapsed"]
    assert (elapsed["base"], elapsed["new"], round(margin_of(elapsed))) == (3e9, 4e9, round(Z_95 * 0.07 * 5e9))


def test_a_fact_is_compared_only_if_every_run_has_it():
    write_labelled_runs("base", [{"a": 100}] * 2, {"elapsed": [5, 5], "max_rss": [5]})
    write_labelled_runs("new", [{"a": 100}] * 2, {"elapsed": [5], "max_rss": [5, 5]}, extra=[(DURATION, 10)])
    data = compared()
    assert data["elapsed"] is None and data["max_rss"] is None


def test_summed_runs_share_their_elapsed_time_but_not_their_peak_memory():
    write_labelled_runs("base", [{"a": 400}], {"runs": [4], "elapsed": [4000], "max_rss": [2**30]})
    data = compared(sides=("base", "base"))
    assert (data["runs"]["base"], data["rows"][0]["base"], data["elapsed"]["base"], data["max_rss"]["base"]) == (4, 100e6, 1000, 2**30)


def test_peak_memory_is_no_finer_than_the_kernel_counts_it():
    write_labelled_runs("base", [{"a": 100}] * 2, {"max_rss": [2**30] * 2})
    write_labelled_runs("new", [{"a": 100}] * 2, {"max_rss": [2**30 + 4096] * 2})
    memory = compared()["max_rss"]
    assert memory["verdict"] == "noise" and round(margin_of(memory)) == round(T_95_WITH_2 * 128 * 1024)


def test_outliers_are_listed_and_excluded_from_every_figure():
    write_labelled_runs("base", [{"a": 1000}] * 6 + [{"a": 3000}] * 3, {"elapsed": [10**9] * 9})
    write_labelled_runs("new", [{"a": 1000, "stall": 2000}] * 4 + [{"a": 1200}] * 5, {"elapsed": [2 * 10**9] * 8 + [5 * 10**9]})
    data = compared()
    assert [warning["message"] for warning in data["warnings"] if warning["code"] == "odd-run"] == [
        "base: outliers excluded from CPU time (mean 1.00 s): run base6 (3.00 s), run base7 (3.00 s), run base8 (3.00 s)",
        "new: outliers excluded from CPU time (mean 1.20 s): run new0 (3.00 s), run new1 (3.00 s), run new2 (3.00 s) and 1 more",
        "new: outliers excluded from elapsed time (mean 2.00 s): run new8 (5.00 s)"]
    assert fields_of(data["rows"], "name", "base", "new") == [("a", 1000e6, 1200e6)] and data["elapsed"]["new"] == 2e9
    run("spdiff", "--format=pprof", "-o", "difference", "base", "new")
    assert Decoded("difference").top() == {"a": (200e6, 200e6)}


def test_the_blind_spots_of_an_outlier_are_excluded_with_it():
    write_labelled_runs("base", [{"work": 1000}] * 5)
    write_labelled_runs("new", [{"work": 1000, "other": 900}] * 4 + [{"work": 3000, "[unsampled]": 2000}], bare=r"\[.*")
    assert compared("--fail-above=5", "--focus=work")["gate"] == "pass"


def test_a_side_with_a_single_run_warns_of_the_assumption():
    write_labelled_runs("one", [{"a": 5}])
    write_labelled_runs("two", [{"a": 5}] * 2)
    write_profile("uncounted", [("a", [5])], metrics=["cost/bytes"])
    assert "the other side's variance" in compared(sides=("two", "one"))["warned"]["single-run"]
    assert "only sampling error" in compared(sides=("one", "one"))["warned"]["single-run"]
    assert "every difference is reported" in compared(sides=("uncounted", "uncounted"))["warned"]["single-run"]
    assert compared(sides=("two", "two"))["warned"] == {}


def test_a_run_that_is_given_twice_is_noticed_unless_it_is_counted_exactly():
    for folder, metric in (("sampled", "samples/count"), ("exact", "calls/count")):
        os.mkdir(folder)
        for copy in "ab":
            write_profile(f"{folder}/{copy}", [("a", [1000], {"run": "r"})], metrics=[metric])
    data = compared("--fail-above=5", sides=("sampled/a", "sampled"))
    assert data["doubt"] == "repeated-run" and data["warned"]["repeated-run"].startswith("the new side has")
    assert compared("--fail-above=5", sides=("exact", "exact"))["gate"] == "pass"


def test_each_side_has_one_warning_of_a_kind():
    os.mkdir("base")
    for name in ("base/a", "base/b", "new"):
        write_profile(name, [("a", ms(1000), {"run": name})], comments=[f"sp.{name}.warning.custom=of {name}"])
    assert [warning["message"] for warning in compared()["warnings"] if warning["code"] == "custom"] == ["base: of base/a", "new: of new"]


def test_a_pattern_is_reported_only_if_it_misses_both_sides():
    write_counts("base", {"both": 1, "old": 1})
    write_counts("new", {"both": 1})
    assert "typo" in run("spdiff", "--hide=typo", "base", "new").stderr
    assert run("spdiff", "--hide=old", "base", "new").stderr == ""


def test_a_filter_makes_the_sum_over_threads_the_headline_unless_elapsed_time_is_asked_for():
    write_profile("base", [("a", [5]), ("b", [5])], metrics=["wall/nanoseconds"], extra=[(DURATION, 10)])
    write_profile("new", [("a", [9]), ("b", [5])], metrics=["wall/nanoseconds"], extra=[(DURATION, 10)])
    write_profile("untimed", [("a", [5])], metrics=["wall/nanoseconds"])
    answers = [compared(), compared("--focus=a"), compared("--focus=a", "--metric=elapsed"), compared(sides=("untimed", "new"))]
    assert [(data["headline"], bool(data["causes"]), "elapsed-unfiltered" in data["warned"]) for data in answers] == [
        ("elapsed", False, False), ("total", True, False), ("elapsed", False, True), ("total", True, False)]


def test_each_round_runs_both_sides_and_all_but_the_first_are_kept():
    commands = [f"echo {side} | tee -a log" for side in ("base", "new")]
    data = compared("--run", "--repeat=2", "-F250", "--metric=wall", "--keep=kept", sides=commands)
    log = Path("log").read_text().split()
    assert [sorted(log[at : at + 2]) for at in range(0, len(log), 2)] == [["base", "new"]] * 3 and data["metric"] == "wall"
    for side in ("base", "new"):
        assert sorted(os.listdir(f"kept/{side}")) == ["0001.pb.gz", "0002.pb.gz"]
    assert facts("kept/new/0002.pb.gz")["rate.asked"] == "250"
    assert "cannot keep runs in kept/base" in refused("spdiff", "--run", "--keep=kept", *commands)


def test_a_heap_rate_implies_heap_and_compares_its_peak():
    data = compared("--run", "--repeat=1", "--heap-rate=1", "--keep=kept", sides=(":", ":"))
    assert data["metric"] == "peak_space" and facts("kept/base/0001.pb.gz")["heap.rate"] == "1"


def test_a_heap_metric_implies_heap():
    assert compared("--run", "--repeat=1", "--metric=alloc_space", sides=(":", ":"))["metric"] == "alloc_space"


@pytest.mark.parametrize("options, reason", [
    *((f"{option} a b", "require --run") for option in ("-F9", "--wall", "--heap", "--heap-rate=9", "--engine=perf", "--keep=k")),
    ("--run", "two sides"), ("a b c", "two sides"), ("--run --until-sure=1 a b", "--fail-above"), ("--source=f --format=html a b", "format"),
    ("--run -o missing/report false false", "missing"),
])
def test_a_request_that_cannot_be_met_is_refused_before_anything_runs(options, reason):
    assert reason in refused("spdiff", *options.split())
