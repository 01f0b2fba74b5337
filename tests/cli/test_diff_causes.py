"""The causes to which spdiff attributes growth."""
import pytest
from comparisons import *

SYSTEM = {"places": {"memcpy": ("/lib/libc.so.6", ""), "push_back": ("/bin/prog", "/usr/include/vector")}, "bare": r"\[.*"}
SMALL_CALLS = {f"main;f{i}": 50 for i in range(6)}

# Each stack's growth from 1000, and the causes as (name, cost, callee).
GROWTH = {
    "the-three-largest": ({"a": 400, "b": 300, "c": 200, "d": 500}, [("d", "self", None), ("a", "self", None), ("b", "self", None)]),
    "a-quarter-of-the-largest": ({"a": 400, "b": 99, "c": 100}, [("a", "self", None), ("c", "self", None)]),
    "a-caller-keeps-what-is-spread-thin": ({"main;big": 400, **SMALL_CALLS}, [("big", "self", None), ("main", "inclusive", None)]),
    "over-two-thirds-self": ({"f": 67, "f;g": 17, "f;h": 16}, [("f", "self", None)]),
    "under-two-thirds-self": ({"f": 66, "f;g": 17, "f;h": 17}, [("f", "inclusive", None)]),
    "growth-that-a-callee-makes-up-for": ({"f": 100, "f;g": -100}, [("f", "self", None)]),
    "not-a-system-library": ({"main;f;memcpy": 100}, [("f", "inclusive", "memcpy")]),
    "not-a-system-header": ({"main;f;push_back;memcpy": 100}, [("f", "inclusive", "push_back")]),
    "not-the-kernel": ({"main;f;[kernel]": 100}, [("f", "inclusive", "[kernel]")]),
    "the-innermost-system-code-if-nothing-else": ({"push_back;memcpy": 100}, [("memcpy", "self", None)]),
    "a-callee-with-most-of-it": ({"f;push_back": 49, "f;memcpy": 51}, [("f", "inclusive", "memcpy")]),
    "no-callee-with-half-of-it": ({"f;push_back": 50, "f;memcpy": 50}, [("f", "inclusive", None)]),
}


@pytest.mark.parametrize("growth, causes", GROWTH.values(), ids=GROWTH)
def test_a_cause_is_the_deepest_user_function_that_explains_the_growth(growth, causes):
    data = compared_counts(dict.fromkeys(growth, 1000), {stack: 1000 + more for stack, more in growth.items()}, **SYSTEM)
    assert fields_of(data["causes"], "name", "cost", "callee") == causes


@pytest.mark.parametrize("rest, causes", [(20250, [("big",)]), (20300, [("big",), ("main",)])])
def test_a_caller_is_not_blamed_for_what_may_be_noise(rest, causes):
    """Its interval reaches 1.96 * sqrt(81,800) = 560 ms each way, and 500 or 600 ms are left to it."""
    write_labelled_runs("base", [{"main;big": 100, "main;x": 20000, "main;y": 20000}])
    write_labelled_runs("new", [{"main;big": 1100, "main;x": rest, "main;y": rest}])
    assert fields_of(compared()["causes"], "name") == causes


@pytest.mark.parametrize("build_id, cause", [("aa", "main"), ("", "main"), ("bb", "inflate")])
def test_a_system_library_is_blamed_if_its_build_changed(build_id, cause):
    options = {"binary": "/usr/lib/libz.so.1", "places": {"main": ("/bin/prog", "prog.c")}}
    write_counts("base", {"main;inflate": 100}, build_id="aa", **options)
    write_counts("new", {"main;inflate": 200}, build_id=build_id, **options)
    assert fields_of(compared()["causes"], "name") == [(cause,)]


MOVES = {
    "under-a-third-has-moved": ({"main;old": 330}, {"main;fresh": 1000}, ["fresh"]),
    "over-a-third-has-moved": ({"main;old": 340}, {"main;fresh": 1000}, ["main"]),
    "a-stray-use-does-not-count": ({"main;old": 960, "main;f": 40}, {"main;f": 1000}, []),
    "both-sides-use-it": ({"main;old": 940, "main;f": 60}, {"main;f": 1000}, ["f"]),
    "a-renamed-root": ({"old": 1000}, {"fresh": 1000}, []),
    "a-loss-elsewhere-moves-no-more": ({"p;f": 2000, "q;f": 100, "q": 100}, {"p;f": 100, "q;f": 200, "q": 500}, ["q"]),
}


@pytest.mark.parametrize("base, new, causes", MOVES.values(), ids=MOVES)
def test_growth_is_excused_if_much_of_it_has_moved(base, new, causes):
    assert [cause["name"] for cause in compared_counts(base, new)["causes"]] == causes


def test_with_inclusive_only_inclusive_cost_counts_and_recursion_counts_once():
    base = {"main;old": 200, "f": 100, "f;g": 900}
    data = compared_counts(base, {"main;fresh;fresh;fresh": 1000, "f": 900, "f;g": 100}, "--inclusive")
    assert fields_of(data["causes"], "name", "cost", "base", "new") == [("fresh", "inclusive", 0, 1000)]


def test_a_cause_has_the_new_line_and_the_path_that_grew_most():
    write_counts("base", {"p;f:10;memcpy": 900, "p;f:12;push_back": 500, "q;f:12;push_back": 100}, file="/old/v1.c", **SYSTEM)
    write_counts("new", {"p;f:12;memcpy": 910, "p;f:14;push_back": 520, "q;f:14;push_back": 170}, file="/new/v2.c", **SYSTEM)
    assert compared()["causes"] == [{"name": "f", "file": "/new/v2.c", "line": 14, "callee": "push_back", "syscall": None, "resource": None, "cost": "inclusive",
                                     "base": 1500, "new": 1600, "low": 100, "high": 100, "verdict": "increase"}]
    assert report_lines()[4:6] == ["Cause: f, inclusive cost +100 (95% CI +100 to +100), largest at v2.c:14, in its calls to push_back.", "Top call path (+70): q > f"]


def test_a_path_starts_at_main_or_has_its_last_eight_frames_and_folds_recursion():
    stacks = {"start;main;r;r;r;x:0": 300, "a;b;c;d;e;f;g;h;y:7": 200, "z:9": 100}
    write_counts("base", dict.fromkeys(stacks, 1000))
    write_counts("new", {stack: 1000 + growth for stack, growth in stacks.items()})
    assert report_lines()[4:10] == [
        "Cause: x, self cost +300 (95% CI +300 to +300).",
        "Top call path (+300): main > r > x",
        "Cause: y, self cost +200 (95% CI +200 to +200), largest at prog.c:7.",
        "Top call path (+200): ... > b > c > d > e > f > g > h > y",
        "Cause: z, self cost +100 (95% CI +100 to +100), largest at prog.c:9.",
        "",
    ]


def test_the_first_three_moves_among_the_rows_shown_are_named():
    write_counts("base", {"main;old": 1500, "main;grows": 1000})
    write_counts("new", {"main;a": 500, "main;b": 400, "main;c": 300, "main;d": 200, "main;e": 100, "main;grows": 1450})
    moves = [f"{name} grew, but only by cost that moved from old." for name in "abc"]
    assert report_lines()[-4:] == [*moves, "2 more grew by cost that moved."] and report_lines("-n5")[-3:] == moves


def test_a_partial_move_has_its_amount_and_its_own_source():
    write_counts("base", {"p;old_p": 400, "q;old_q": 900})
    write_counts("new", {"p;a": 1000, "q;b": 900})
    assert {"a grew, but 400 of that moved from old_p.", "b grew, but only by cost that moved from old_q."} <= set(report_lines())


def test_between_two_snapshots_of_a_heap_nothing_has_moved():
    metrics = ("inuse_objects/count", "inuse_space/bytes")
    write_profile("base", [("main;cache", [40, 40 << 20])], metrics=metrics)
    write_profile("new", [("main;leak", [50, 50 << 20])], metrics=metrics)
    text = run("spdiff", "base", "new").stdout
    assert "Cause: leak" in text and " moved" not in text
