"""The views by thread: the lanes of --timeline, --by-label, and the idle threads that a table of functions leaves out."""
import re

from harness import PROFILE, Report, run
from profiles import ms, write_profile
from spans import LIBC, WALL, columns, write_spans


def test_a_lane_has_a_row_for_each_span_in_its_threads_last_name():
    main, helper = {"tid": 1, "comm": "prog"}, {"tid": 8, "pid": 7, "comm": "helper"}
    write_spans([("start;copy", 30, 20, helper), ("main;parse", 60, 40, main), ("main;parse;memcpy", 0, 40, {**main, "comm": "sh"}),
                 ("main;parse", 40, 10, {**main, "state": "disk"}), ("start;copy", None, 10, {**helper, "state": "unknown"})], places={"memcpy": LIBC})
    assert columns("comm tid pid name waiting start duration self", "--timeline") == [
        ("prog", 1, 1, "parse", 0, 0, 40, 40), ("prog", 1, 1, "parse", 1, 40, 10, 10), ("prog", 1, 1, "parse", 0, 60, 40, 40), ("helper", 8, 7, "copy", 0, 30, 20, 20)]
    assert columns("name start duration self", "--timeline", "--time", "35ms:45ms", "--ignore", "copy") == [("parse", 35, 5, 5), ("parse", 40, 5, 5)]
    assert "8% of the total has no timestamp" in run("sprep", "--timeline").stdout


def test_a_function_under_3_percent_of_the_work_is_shown_as_its_caller():
    write_spans([("main;work", 0, 95, {"tid": 1}), ("main;notable", 95, 3, {"tid": 1}), ("main;slight", 98, 2, {"tid": 1}), ("idle", 0, 100, {"tid": 2, "state": "sleeping"})])
    assert columns("name duration", "--timeline") == [("work", 95), ("notable", 3), ("main", 2), ("idle", 100)]


def test_a_cell_shows_what_filled_most_of_it_and_the_legend_only_what_is_shown():
    cells = [span for start in range(0, 1000, 10) for span in (("most", start, 6, {"tid": 1}), ("rest", start + 6, 4, {"tid": 1}))]
    write_spans(cells)
    text = run("sprep", "--timeline").stdout
    assert "A" * 100 in text and re.search(r"^A +600 ms +60\.0% +most", text, re.M) and "rest" not in text


def test_threads_that_start_together_are_ordered_by_id_and_runs_stay_apart():
    write_spans([("late", 50, 50, {"tid": 1}), ("high", 0, 10, {"tid": 9}), ("low", 0, 10, {"tid": 5}), ("again", 20, 10, {"tid": 5, "run": "s"})])
    assert columns("name", "--timeline") == [("low",), ("high",), ("again",), ("late",)]


def test_the_threads_that_ran_most_keep_their_lanes_and_the_others_fold_by_name():
    pool = [("wait", 0, 100, {"tid": tid, "comm": "pool", "state": "sleeping"}) for tid in (3, 4)]
    write_spans([("plan", 0, 90, {"tid": 1, "comm": "pool"}), ("work", 10, 12, {"tid": 2, "comm": "pool"}), *pool,
                 ("work", 0, 10, {"tid": 5, "comm": "io"}), ("work", 20, 10, {"tid": 6, "comm": "io"}), ("work", 40, 10, {"tid": 7, "comm": "log"})])
    folded = sorted(set(columns("comm threads", "--timeline", "-n", 4)))
    assert folded == [("io", 2), ("log", 1), ("pool", 1), ("pool", 3)]
    assert set(columns("threads", "--timeline", "-n", 7)) == {(1,)}


def test_a_burst_has_its_thread_and_its_self_and_inclusive_time():
    thread = {"tid": 8, "comm": "server"}
    write_spans([("main;serve", 0, 400, thread), ("main;rehash", 400, 50, thread), ("main;rehash;move", 450, 70, thread), ("main;serve", 520, 900, thread)])
    assert ("rehash", 50, 120, 8, "server", "0.400:0.520") in columns("name self inclusive tid comm time", "--bursts")


def test_a_thread_is_split_by_state_and_other_labels_are_not():
    states = {"running": 1, "runnable": 2, "sleeping": 4, "disk": 8, "unknown": 16, "of a later release": 32}
    samples = [("f", ms(cost), {"tid": 7, "comm": "early" if cost < 32 else "late", "state": state}) for state, cost in states.items()]
    write_profile(PROFILE, [*samples, ("f", ms(99), {"state": "running"}), ("f", ms(0), {"tid": 8})], metrics=WALL)
    assert columns("name comm self running runnable sleeping disk unknown", "--by-label", "thread") == [("[none]", "", 99, 99, 0, 0, 0, 0), ("7", "late", 63, 1, 2, 4, 8, 48)]
    (row,) = Report("--by-label", "state", "-n", 1).rows
    assert (row["name"], row["self"], row["comm"]) == ("running", 100e6, "") and "running" not in row
    assert "running" not in Report("--by-label", "thread", "--tagfocus", "state=running").rows[0]


def test_a_label_called_thread_is_taken_before_the_id_and_equal_totals_are_ordered_by_name():
    write_profile(PROFILE, [("f", ms(5), {"thread": name, "tid": tid}) for tid, name in enumerate("ba", 1)])
    assert columns("name", "--by-label", "thread") == [("a",), ("b",)]


def test_a_process_has_the_name_under_which_its_main_thread_did_most_even_if_that_is_filtered_out():
    threads = [(7, "sh", 1), (7, "server", 5), (7, "exiting", 2), (8, "worker", 90)]
    write_profile(PROFILE, [("main", ms(cost), {"pid": 7, "tid": tid, "comm": comm, "command": "/bin/launch -x"}) for tid, comm, cost in threads])
    assert columns("comm self", "--by-label", "process") == [("server", 98)]
    assert columns("comm self", "--by-label", "pid", "--tagignore", "comm=sh,worker,exiting") == [("server", 5)]


def write_threads(**threads):
    """Each thread has its samples' (wall ms, elapsed ms, labels), in a function of its own name."""
    samples = [(name, [wall * 10**6, elapsed * 10**6], {"tid": tid, "comm": name, "state": "sleeping", **labels})
               for tid, (name, parts) in enumerate(threads.items(), 1) for wall, elapsed, labels in parts]
    write_profile(PROFILE, samples, metrics=("wall/nanoseconds", "elapsed/nanoseconds"), extra=[(14, "wall")])


def functions_shown(*arguments):
    return set(re.findall(r"(\w+) +prog\.c", run("sprep", *arguments).stdout))


def test_a_thread_is_idle_if_it_hardly_ran_and_nothing_waited_for_it():
    """It may run for 5% of its time, and only its waits are left out."""
    running = {"state": "running"}
    write_threads(
        asleep=[(1000, 0, {})], stirs=[(951, 0, {}), (49, 0, running)], queued=[(1000, 0, {}), (0, 60, {"state": "runnable"})], dormant=[(49, 0, {})],
        works=[(949, 0, {}), (51, 0, running)], awaited=[(1000, 0, {}), (0, 60, {"path": "known"})], blocked=[(951, 0, {"holder": 5})])
    busy, idle = {"stirs", "works", "awaited", "blocked"}, {"asleep", "queued", "dormant"}
    assert functions_shown() == functions_shown("--hide", "nothing") == busy
    assert "3.00 s (50.0%) is in 4 idle threads (asleep, stirs, queued, ...), left out here" in run("sprep").stdout
    assert functions_shown("-n", 0) == functions_shown("--tagignore", "tid=99") == {row["name"] for row in Report().rows} == busy | idle


def test_idle_threads_are_shown_if_there_are_no_others():
    write_threads(one=[(1000, 0, {})], two=[(1000, 0, {})])
    assert functions_shown() == {"one", "two"}
