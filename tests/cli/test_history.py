"""sprep --history, on services whose changes are known. sim/history_test.c has its error rates."""
import shlex

from harness import *
from histories import *

SLOWER_LOOKUP = changing(25, {"main:2;serve:6;lookup:22": 160})


def changes(*arguments):
    return [(row["name"], (row["start"] - NOON) // (60 * SECOND)) for row in Report("--history", *arguments).rows]


def test_a_steady_service_has_no_change():
    write_history("a")
    assert changes("a") == [] and "No step" in run("sprep", "--history", "a").stdout


def test_a_slower_line_is_placed_and_named_with_the_command_that_shows_it():
    write_history("a b", costs=SLOWER_LOOKUP)
    (row,) = Report("--history", "a b").rows
    assert (row["name"], row["line"], row["start"], row["binary"]) == ("lookup", 22, NOON + 25 * 60 * SECOND, "same")
    assert (row["before"], row["after"]) == (pytest.approx(300e6, rel=0.02), pytest.approx(360e6, rel=0.02))
    assert row["command"] in run("sprep", "--history", "a b").stdout.splitlines()
    cause = json.loads(run(*shlex.split(row["command"]), "--format=json").stdout)["causes"][0]
    assert (cause["name"], cause["line"]) == ("lookup", 22)


def test_more_load_blames_no_function_even_beside_a_fixed_cost():
    write_history("all", costs=changing(20, load=1.3))
    write_history("fixed", costs=changing(20, {"main:3;expire:41": 75}, load=2))
    assert changes("all") == changes("fixed") == [("[load]", 20)]


def test_a_slower_function_is_told_from_load_at_the_same_time():
    write_history("a", costs=changing(20, {"main:3;expire:41": 250}, load=1.5))
    assert changes("a") == [("expire", 20), ("[load]", 20)]


def test_a_saturated_service_names_the_new_work_and_not_what_it_displaced():
    write_history("a", costs=changing(20, {"main:2;serve:8;scan:51": 1000}, load=0.5))
    assert changes("a") == [("scan", 20)]


def test_a_change_that_is_spread_thin_is_named_by_its_caller():
    write_history("a", costs=changing(20, {f"main:2;serve:8;report:{line};part{line}": 10 for line in range(12)}))
    assert [(row["name"], row["cost"]) for row in Report("--history", "a").rows] == [("report", "inclusive")]


def test_a_spike_is_no_change_but_an_episode_is_two():
    write_history("spike", costs=lambda minute: SLOWER_LOOKUP(30 * (minute == 20)))
    write_history("episode", costs=lambda minute: SLOWER_LOOKUP(30 * (12 <= minute < 24)))
    assert (changes("spike"), changes("episode")) == ([], [("lookup", 12), ("lookup", 24)])


def test_a_new_build_is_noticed_though_its_paths_and_run_are_new():
    write_history("a", costs=SLOWER_LOOKUP, options=lambda minute: {"run": "new", "build_id": "bb", "binary": "/v2/prog", "file": "/v2/prog.c"} if minute >= 25 else {})
    assert [(row["name"], row["binary"]) for row in Report("--history", "a").rows] == [("lookup", "changed")]


def test_a_rollout_and_a_build_under_another_name_are_new_builds():
    write_history("first", options=lambda minute: {"run": "first", "build_id": "bb"})
    write_history("second", costs=changing(25, {"main:3;expire:41": 400}), options=lambda minute: {"run": "new", "build_id": "bb"} if minute >= 25 else {})
    assert [row["binary"] for row in Report("--history", "first", "second").rows] == ["changed"]
    write_history("a", costs=SLOWER_LOOKUP, options=lambda minute: {"build_id": "bb", "binary": "/prog-2"} if minute >= 25 else {})
    assert "prog-2 took the place of" in run("sprep", "--history", "a").stdout


@pytest.mark.parametrize("load", [0.5, 2])
def test_one_function_alone_is_not_called_load(load):
    write_history("a", costs=changing(20, load=load))
    assert changes("a", "--focus", "parse") == [("[total]", 20)]


def test_a_drift_is_no_step_but_is_given_in_figures():
    write_history("a", costs=lambda minute: {stack: cost * 2 ** (minute / 30) for stack, cost in USUAL.items()})
    first, last = re.search(r"was (\S+) s per second in the first quarter, and (\S+) s", run("sprep", "--history", "a").stdout).groups()
    assert float(last) / float(first) == pytest.approx(2, rel=0.03)


def test_spdiff_refuses_a_range_in_which_nothing_was_recorded():
    write_history("a", count=3)
    assert "the new side: nothing was recorded" in refused("spdiff", "--base-time", ":2m", "--time", "2027-02-01", "--fail-above", 5, "a")
    assert "the base side: nothing was recorded" in refused("spdiff", "--base-time", "2026-02-01", "--time", ":2m", "a")
    assert "2027-02-30" in refused("sprep", "--time", "2027-02-30", "a")


def test_files_their_merge_and_foreign_files_have_the_same_history():
    write_history("a", costs=SLOWER_LOOKUP)
    run("spmerge", "-o", "sum", "a")
    Path("foreign").mkdir()
    for minute in range(40):
        samples = [(stack, [6 * cost, 6 * cost * 10**7]) for stack, cost in SLOWER_LOOKUP(minute).items()]
        write_profile(f"foreign/{minute}", samples, extra=[(9, NOON + 60 * SECOND * minute), (10, 60 * SECOND)])
    assert changes("a") == changes("sum") == changes("foreign") == [("lookup", 25)]
    assert "Cause: lookup" in run(*shlex.split(Report("--history", "foreign").rows[0]["command"])).stdout
    run("spmerge", "--drop-labels", "-o", "sum", "a")
    assert "not on the clock" in refused("sprep", "--history", "sum")


def test_hosts_are_summed_whatever_their_phases():
    for host in range(3):
        write_history(f"h{host}", start=NOON + 17 * SECOND * host, costs=SLOWER_LOOKUP, options=lambda minute: {"run": f"h{host}"}, seed=host)
    (row,) = Report("--history", "h0", "h1", "h2").rows
    assert row["name"] == "lookup" and abs(row["start"] - NOON - 25 * 60 * SECOND) <= 60 * SECOND and row["before"] == pytest.approx(900e6, rel=0.03)
    write_history("late", count=20, start=NOON + 1200 * SECOND, options=lambda minute: {"run": "late"})
    write_history("steady")
    assert "The number of recordings went from 1 to 2" in run("sprep", "--history", "steady", "late").stdout


def test_a_gap_is_blank_and_no_change():
    write_history("a", count=15)
    write_history("a", count=15, start=NOON + 1800 * SECOND, options=lambda minute: {"run": "again"})
    assert changes("a") == [] and re.search(r"^parse .*[#*] {30,}[#*]", run("sprep", "--history", "a").stdout, re.M)


def test_a_pattern_and_the_filters_narrow_it():
    write_history("a", costs=SLOWER_LOOKUP)
    assert [row["name"] for row in Report("--history=look", "a").rows] == ["lookup"] and Report("--history=parse", "a").rows == []
    assert changes("a", "--hide", "lookup") == [("serve", 25)] and changes("a", "--time", ":20m") == []
    assert "matches 'absent'" in refused("sprep", "--history=absent", "a")


def test_memory_growth_and_incidents_are_placed():
    def options(minute):
        start = NOON + 60 * SECOND * minute
        incidents = [f"#sp.incident={start} {60 * SECOND} quota throttled by its CPU quota"] * (5 <= minute < 9)
        return {"comments": [memory_comment(start, 100 + 3 * max(minute - 15, 0)), *incidents]}

    write_history("a", options=options)
    assert changes("a") == [("[memory]", 15), ("[quota]", 5)]
    assert [row["anonymous"] >> 20 for row in Report("--memory", "a", "--time", "16m:18m").rows] == [103, 106]


def test_a_rise_from_the_first_reading_is_listed_apart():
    write_history("a", options=lambda minute: {"comments": [memory_comment(NOON + 60 * SECOND * minute, 100 + 3 * min(minute, 20))]})
    assert changes("a") == [("[start-up]", 0)]


def test_a_long_history_is_in_the_page_without_its_timeline():
    write_history("a", count=510, costs=SLOWER_LOOKUP)
    assert "timeline of over 500 intervals" in run("spexport", "-o", "page.html", "a").stderr
    assert "lookup costs more" in Path("page.html").read_text()
