"""When it happened: --time, --timeline and --bursts."""
import json
import random
from pathlib import Path

import pytest
from harness import *
from profiles import *

STEADY = [("main;parse", 3), ("main;answer", 1)]
STALLED = {"server": STEADY * 500 + [("main;rehash", 300)] + STEADY * 500, "idle": [("start;wait", 4300, "sleeping")]}


def test_a_range_holds_what_happened_in_it():
    write_timed_profile(PROFILE, STALLED)
    for text in ("2:2.3", "2000ms:2300ms", "2s:2300000us"):
        assert {row["name"]: row["self"] for row in Report("--time", text).rows if row["self"]} == {"rehash": 300e6, "wait": 300e6}
    assert Report("--time", ":2").value("rehash") == Report("--time", "2.3:").value("rehash") == 0
    assert Report("--time", "2.1:", "--focus", "rehash").total == 200e6
    assert "no-match" in Report("--time", "9:").warnings
    for text in ("2", "3:2", "a:b", "-1:2", "1kb:"):
        assert text in refused("sprep", f"--time={text}")


def test_every_tool_takes_a_range():
    write_timed_profile(PROFILE, STALLED)
    run("spexport", "--time", "2:2.1", "-o", "part.pb.gz")
    assert Decoded("part.pb.gz").top()["rehash"][0] == 100e6
    assert json.loads(run("spdiff", "--time", "2:2.1", "--format=json", PROFILE, PROFILE).stdout)["total"]["new"] == 200e6


def test_a_profile_without_times_reports_that():
    write_profile("plain", [("main", ms(5))])
    write_timed_profile("timed", STALLED)
    run("spmerge", "--drop-labels", "-o", "dropped", "timed")
    for file in ("plain", "dropped"):
        for view in ("--time=1:2", "--timeline", "--bursts"):
            assert "has no times" in refused("sprep", view, file)
    assert "some of the profile's runs" in refused("sprep", "--time=1:2", "plain", "timed")


def test_a_merge_keeps_each_runs_timeline():
    write_timed_profile("one", STALLED, run="one")
    write_timed_profile("two", {"server": STEADY * 100 + [("main;collect", 200)] + STEADY * 900}, run="two")
    run("spmerge", "-o", "sum", "one", "two")
    run("spmerge", "-o", "other", "two", "one")
    assert Path("sum").read_bytes() == Path("other").read_bytes()
    assert [(row["name"], row["run"], row["start"]) for row in Report("--bursts", "sum").rows] == [("rehash", "one", 2e9), ("collect", "two", 4e8)]


def test_a_damaged_timeline_costs_only_itself():
    samples = [("main;a", ms(3), {"tid": 1}), ("main;b", ms(1), {"tid": 1})]
    number, whole = timeline(2, [(0, 0, 3000, 3000), (1, 3000, 1000, 1000)])
    damages = [whole[:-1], whole[:5] + b"\xff" + whole[6:], b"", timeline(3, [])[1]]
    for damaged in damages:
        write_profile(PROFILE, samples, extra=[(number, damaged)])
        assert Report().total == 4e6 and "timeline" in Report().warnings
        assert "the timeline is" in refused("sprep", "--timeline")
    write_profile(PROFILE, samples, extra=[timeline(2, [(7, 0, 1, 1)])])
    run("spmerge", "-o", "sum", PROFILE, PROFILE)
    assert Report("sum").total == 8e6 and "timeline" in Report("sum").warnings
    assert "damaged" in refused("sprep", "--timeline")


def test_the_timeline_draws_work_and_waits_with_a_legend():
    write_timed_profile(PROFILE, STALLED)
    text = on_terminal("sprep", "--timeline", NO_COLOR="1")
    assert max(map(len, text.splitlines())) <= 80
    assert re.search(r"^server 100 +4.30 s A+B{3,4}A+$", text, re.M) and re.search(r"^idle 101 +4.30 s a+$", text, re.M)
    assert re.search(r"^B .* rehash", text, re.M) and re.search(r"^a waits .* wait", text, re.M)


def test_hundreds_of_threads_fold_by_name():
    write_timed_profile(PROFILE, {"boss": [("main;plan", 500)], **{f"worker#{i}": [(None, i), ("start;work", 5)] for i in range(300)}})
    assert {(row["comm"], row["threads"]) for row in Report("--timeline").rows} >= {("boss", 1)}
    text = run("sprep", "--timeline").stdout
    assert "worker x300" in text and "boss 100" in text and len(text.splitlines()) < 12


def test_a_burst_is_named_by_what_explains_it():
    shared = [("main;get;memcpy", 3), ("main;set;memcpy", 2)]
    write_timed_profile(PROFILE, {"server": shared * 400 + [("main;keys;memcpy", 2), ("main;keys;match", 1)] * 60 + shared * 400})
    (row,) = Report("--bursts").rows
    assert (row["name"], row["start"], row["duration"], row["tid"]) == ("keys", 2e9, 180e6, 100)
    assert Report("--time", row["time"]).value("keys", "inclusive") == 180e6
    assert "stayed in keys for 180 ms" in run("sprep").stdout


@pytest.mark.parametrize("steps", [
    [("main;read", 1000), ("main;solve", 1500), ("main;write", 800)],
    [("main;frame", 60), ("main;show", 40)] * 30,
    [("main;work", 3000)],
], ids=["phases", "long turns", "one loop"])
def test_what_is_steady_is_not_a_burst(steps):
    write_timed_profile(PROFILE, {"prog": steps})
    assert Report("--bursts").rows == [] and "burst" not in run("sprep").stdout


def test_steady_mixtures_seldom_give_a_burst():
    draw, noisy = random.Random(1), 0
    for _ in range(20):
        means = [draw.choice([1, 1, 2, 5, 10]) for _ in range(draw.randint(2, 6))]
        steps = [(f"main;f{i}", 1 + int(draw.uniform(0, 2 * means[i]))) for i in draw.choices(range(len(means)), k=800)]
        noisy += bool(Report("--bursts", write_timed_profile(PROFILE, {"prog": steps})).rows)
    assert noisy <= 1


def test_the_typical_function_seldom_outranks_a_stall_by_chance():
    draw, noisy = random.Random(1), 0
    for _ in range(40):
        steps = [(stack, 1) for stack in draw.choices(["main;parse", "main;answer"], [74, 26], k=1700)]
        steps.insert(1000, ("main;rehash", 300))
        noisy += [row["name"] for row in Report("--bursts", write_timed_profile(PROFILE, {"prog": steps})).rows] != ["rehash"]
    assert noisy <= 2


def test_a_wait_in_two_pieces_is_one_burst_despite_its_blurred_start():
    labels = {"run": "r", "pid": 100, "tid": 100, "comm": "prog"}
    samples = [("main;work", [1700, 1700010000], labels), ("main;sleep", ms(300), {**labels, "state": "sleeping"})]
    work = [(0, 1000 * start, 1000, 1000) for start in [*range(1000), *range(1300, 2000)]]
    wait = [(1, 1000000, 190000, 190000), (0, 1000500, 10, 10), (1, 1190000, 110000, 110000)]
    moments = sorted(work + wait, key=lambda moment: moment[1])
    write_profile(PROFILE, samples, comments=["sp.format=1", "sp.r.elapsed=2000000000"], period_ns=10**6, extra=[timeline(2, moments)])
    assert [(row["name"], row["duration"]) for row in Report("--bursts").rows] == [("sleep", 300e6)]


@pytest.mark.parametrize("recorder", ["perf", "ptrace"])
def test_ranges_of_a_recording_add_up_to_the_whole(recorder):
    simulated(1, shape="pool", width=3, phase=1.5, wall=1, engine=recorder)
    whole, parts = Report(), [Report("--time", text) for text in (":0.3337", "0.3337:1.1", "1.1:")]
    assert {row["name"]: sum(part.value(row["name"]) for part in parts) for row in whole.rows} == {row["name"]: row["self"] for row in whole.rows}
    assert all(part.total > whole.total / 10 for part in parts)


def test_the_size_of_a_heap_through_time_is_what_each_range_leaves_in_use():
    heap = FIXTURES / "heap.pb.gz"
    sizes = collections.Counter()
    for row in Report("--timeline", heap).rows:
        sizes[row["start"], row["duration"]] += row["self"]
    assert max(sizes.values()) == pytest.approx(Report(heap).total, rel=0.02)
    cells = sorted(sizes)
    assert all(abs(start + duration - after) <= 1 for (start, duration), (after, _) in zip(cells, cells[1:]))


def test_an_exported_range_has_its_own_start_and_length():
    write_profile("in", [("main", ms(3), {"tid": 1})], period_ns=10**6, extra=[(9, 10**18), (10, 3 * 10**6), timeline(1, [(0, 0, 3000, 3000)])])
    run("spexport", "--time", "1ms:9", "-o", "part.pb.gz", "in")
    assert [Decoded("part.pb.gz").fields[number] for number in (9, 10)] == [[10**18 + 10**6], [2 * 10**6]]
