"""Callgrind's format, line by line, and the stacks that are estimated from a call graph."""
from pathlib import Path

import pytest
from conversions import PLACE, Conversion
from harness import PROFILE, export, refused, run
from profiles import ms, write_profile


def graph(**functions):
    """Each function is (self cost, {callee: the call's cost})."""
    lines = ["events: Ir"]
    for name, (own, callees) in functions.items():
        lines += [f"fn={name}", f"1 {own}", *(f"cfn={callee}\ncalls=1 1\n2 {cost}" for callee, cost in callees.items())]
    return "\n".join(lines) + "\n"


NAMESAKES = """\
events: Ir
ob=(1) /bin/prog
fl=(1) a.c
fn=(1) main
cob=(2) /lib/libz.so
cfi=(2) z.c
cfn=(2) f
calls=1 40
1 400
cfn=(2)
calls=2 10
2 100
cfl=(3) b.c
cfn=(2)
calls=3 20
3 200
calls=4 10
4 50
fi=(3)
cfn=(2)
calls=5 20
5 25
fn=(2)
11 150
fl=(3)
fn=(2)
21 225
ob=(2)
fl=(2)
fn=(2)
41 400
"""


def test_a_callees_object_and_file_hold_for_one_call_and_are_otherwise_the_present_ones():
    profile = Conversion(NAMESAKES)
    assert profile.stacks("Ir", PLACE) == {
        "prog/a.c/main:1;libz.so/z.c/f:41": 400, "prog/a.c/main:2;prog/a.c/f:11": 100, "prog/a.c/main:3;prog/b.c/f:21": 200,
        "prog/a.c/main:4;prog/a.c/f:11": 50, "prog/b.c/main:5;prog/b.c/f:21": 25}
    assert profile.stacks("calls", PLACE) == {
        "prog/a.c/main:1;libz.so/z.c/f:40": 1, "prog/a.c/main:2;prog/a.c/f:10": 2, "prog/a.c/main:3;prog/b.c/f:20": 3,
        "prog/a.c/main:4;prog/a.c/f:10": 4, "prog/b.c/main:5;prog/b.c/f:20": 5}


def test_a_call_that_lands_on_an_inlined_line_goes_to_the_only_function_of_that_name_and_object():
    calls = "".join(f"cfi=inline.h\ncfn={name}\ncalls=1 1\n1 {cost}\n" for name, cost in [("only", 5), ("twice", 7)])
    others = "fn=only\n2 5\nfn=twice\n3 7\nfl=b.c\nfn=twice\n4 8\nob=lib\nfn=only\n5 9\n"
    assert Conversion(f"events: Ir\nob=prog\nfl=a.c\nfn=main\n{calls}{others}").stacks("Ir", "{name}:{line}") == {
        "main:1;only:2": 5, "twice:3": 7, "twice:4": 8, "only:5": 9}


POSITIONS = """\
version: 1
creator: callgrind-3.19.0
pid: 7
cmd:  ./prog --jobs 4
part: 1
thread: 1

# a comment
desc: Trigger: Program termination
event: Ir : Instructions
positions: instr line
events: Ir\tDr
fl=(1) a.c
fn=(1) main
0x10 10 1 100
+4 +2 2
+0x10\t-5 . 200
* * 4 0x10
jfi=(2) b.h
jfn=(2) later
jump=1 +8 +30
+1 +1
jcnd=1/2 +8 +30
* *
cfn=(2)
calls=6 +100 +42
+1 +1 32
fi=(2)
+1 +1 8
fe=(1)
-3 3 16
fi=(2)
fn=(2)
0x90 51 32
"""


def test_positions_are_relative_to_the_last_cost_line():
    profile = Conversion(POSITIONS)
    form = "{file}/{name}:{line}"
    assert profile.stacks("Ir", form) == {"a.c/main:10": 1, "a.c/main:12": 2, "a.c/main:7": 4, "a.c/main:9;a.c/later:51": 32, "b.h/main:10": 8, "a.c/main:3": 16}
    assert profile.stacks("Dr", form) == {"a.c/main:10": 100, "a.c/main:7": 216}
    assert profile.stacks("calls", form) == {"a.c/main:9;a.c/later:50": 6}
    assert (profile.metrics, profile.default_metric, set(profile.warnings)) == (["Ir/count", "Dr/count", "calls/count"], "Ir", {"estimate"})
    assert [profile.facts[key] for key in ("command", "engine", "exact")] == ["./prog --jobs 4", "callgrind", "1"]


def test_each_part_has_its_own_events_and_positions_and_their_totals_add_up():
    first = "events: Ir Dr\nsummary: 99 99\nfn=f\n3 1 10\ntotals: 1 10\n"
    second = "positions: instr\nevents: Dr calls Ir\nsummary: 99 99 99\nfn=f\n0x30 20 7 2\ntotals: 20 7 2\n"
    profile = Conversion(first + second)
    assert [profile.stacks(metric, "{line}") for metric in ("Ir", "Dr", "calls_event", "calls")] == [{"3": 1, "0": 2}, {"3": 10, "0": 20}, {"0": 7}, {}]
    assert "totals" not in profile.warnings
    assert Conversion(first + second.replace("totals: 20", "totals: 21")).warnings["totals"] == 'the costs of Dr add up to 30, but the file says "totals: 31"'


def test_names_lose_their_recursion_level_and_are_demangled():
    names = ["(1) f'2", "f'12", "g'", "h'2x", "'3", "_Z4betav'2", "(below main)", "(12x", "???"]
    profile = Conversion("events: Ir\nob=???\nfl=???\n" + "".join(f"fn={name}\n1 {1 << at}\n" for at, name in enumerate(names)))
    assert profile.stacks("Ir", "{library}{file}{name}") == {"f": 3, "g'": 4, "h'2x": 8, "'3": 16, "beta()": 32, "(below main)": 64, "(12x": 128, "[unknown]": 256}
    assert "_Z4betav" in profile.stacks("Ir", "{symbol}") and not profile.mappings


def test_a_damaged_line_is_counted_and_never_becomes_the_callers_self_cost():
    damaged = ["calls=x 1\n1 100", "calls=1 1\nfn=f\n1 2", "1 100 100", "*1 100", f"1 {2**63}", "odd: 1", "calls=1 1\n1 \0\n1 4", "fn=(9)\n1 8", "calls=1 1"]
    profile = Conversion("events: Ir\nfn=f\n1 1\ncfn=g\n" + "\n".join(damaged) + "\n", "--from=callgrind")
    assert profile.stacks("Ir") == {"f": 7, "[unknown]": 8} and not profile.stacks("calls")
    assert profile.warnings["unread-lines"] == "skipped 10 unreadable lines; line 5 is not understood: 'calls=x 1'"


@pytest.mark.parametrize("header, words", [
    ("events: Ir Dr Ir", "line 2 lists the event Ir twice"), ("events:", "line 2 lists no events"), ("positions: a b c d", "1 to 3 kinds"), ("fn=f", '"events:" line')])
def test_an_invalid_header_is_refused(header, words):
    Path("input").write_text(f"# callgrind format\n{header}\n")
    assert words in refused("spconv", "input", "-o", PROFILE)


def test_each_path_gets_its_share_of_a_functions_self_cost_and_of_its_callees():
    profile = Conversion(graph(leaf=(60, {}), a=(1, {"shared": 50}), b=(2, {"shared": 30}), c=(3, {"shared": 20}), shared=(40, {"leaf": 60})))
    assert profile.stacks("Ir") == {
        "a": 1, "b": 2, "c": 3, "a;shared": 20, "b;shared": 12, "c;shared": 8, "a;shared;leaf": 30, "b;shared;leaf": 18, "c;shared;leaf": 12}
    assert profile.warnings["estimate"] == "stacks and inclusive values are estimated from call costs"


def test_cost_that_no_call_accounts_for_has_no_caller_and_calls_get_no_more_than_there_is():
    profile = Conversion(graph(a=(0, {"more": 30, "less": 300}), b=(0, {"less": 100}), more=(100, {}), less=(40, {})))
    assert profile.stacks("Ir") == {"a;more": 30, "more": 70, "a;less": 30, "b;less": 10}


def test_a_cycle_is_folded_under_its_first_name_and_plain_recursion_is_not_a_cycle():
    profile = Conversion(graph(main=(1, {"z": 30, "again": 32, "p": 192}), z=(2, {"m": 28}), m=(4, {"b": 24}), b=(8, {"z": 9, "leaf": 16}), leaf=(16, {}),
                               again=(32, {"again": 20}), p=(64, {"q": 128}), q=(128, {"p": 5})))
    assert profile.stacks("Ir") == {
        "main": 1, "main;[cycle with b];z": 2, "main;[cycle with b];m": 4, "main;[cycle with b];b": 8, "main;[cycle with b];b;leaf": 16, "main;again": 32,
        "main;[cycle with p];p": 64, "main;[cycle with p];q": 128}
    assert profile.top("calls")["again"][0] == 2 and "(2 in all)" in profile.warnings["estimate"]


def test_shares_of_large_costs_do_not_overflow():
    large = 10**18
    assert Conversion(graph(a=(0, {"f": 3 * large}), b=(0, {"f": large}), f=(4 * large, {}))).stacks("Ir") == {"a;f": 3 * large, "b;f": large}


def test_estimated_stacks_keep_to_the_limit_on_depth():
    assert Conversion(graph(a=(0, {"b": 1}), b=(0, {"c": 1}), c=(1, {})), "--max-depth=3").stacks("Ir") == {"a;b;c": 1}
    assert "--max-depth" in refused("spconv", "--max-depth=2", "input", "-o", PROFILE)


def test_an_export_keeps_each_call_with_its_count_and_its_callees_object():
    Path("first").write_text("events: Ir\nob=prog\nfl=a.c\nfn=main\n3 1\ncob=lib\ncfi=z.c\ncfn=f\ncalls=7 40\n4 20\nob=lib\nfl=z.c\nfn=f\n41 20\n")
    done = run("spexport", "--to=callgrind", "-o", "-", "first")
    profile = Conversion(done.stdout)
    assert profile.stacks("Ir", PLACE) == {"prog/a.c/main:3": 1, "prog/a.c/main:4;lib/z.c/f:41": 20}
    assert profile.stacks("calls") == {"main;f": 7} and "totals" not in profile.warnings and "a count of 1" not in done.stderr


def test_an_export_gives_the_lines_and_calls_of_a_second_file_to_that_file():
    lines = "fl=a.c\nfn=main\n3 100\nfi=b.h\n4 2\ncfi=a.c\ncfn=f\ncalls=1 9\n5 8\nfe=a.c\ncfn=g\ncalls=1 9\n6 4\nfn=f\n9 8\nfn=g\n9 4\n"
    first = Conversion(f"events: Ir\n{lines}", name="first")
    assert Conversion(export("callgrind", "first").read_text()).stacks("Ir", PLACE) == first.stacks("Ir", PLACE)


def test_an_export_spells_any_metric_as_an_event():
    write_profile(PROFILE, [("main", ms(1))], metrics=["samples/count", "2nd-level/count"])
    assert "\nevents: value2nd_level\n" in export("callgrind").read_text()


def test_an_exported_call_goes_from_its_own_line_to_the_callees_first_and_counts_once():
    done = run("spexport", "--to=callgrind", "-o", "-", write_profile(PROFILE, [("main:3;f:7", ms(5))]))
    assert "\ncalls=1 1\n3 5000000\n" in done.stdout and "a count of 1" in done.stderr


def test_costs_may_be_relative_like_positions():
    profile = Conversion("events: A B\nfn=f\n1 10 5\n+1 +2 *\n+1 -4 +1\n")
    assert (profile.stacks("A", "{line}"), profile.totals()["B"]) == ({"1": 10, "2": 12, "3": 8}, 16) and "unread-lines" not in profile.warnings


@pytest.mark.parametrize("events, scale", [("Time_(10ns) Memory_(bytes)", 10), ("Time Memory", 1000)], ids=["Xdebug 3", "Xdebug 2"])
def test_xdebugs_appended_runs_are_read_as_time(events, scale):
    part = f"\n==== NEW PROFILING FILE ====\nversion: 1\ncreator: xdebug 3.2.0\n\nevents: {events}\n\nfl=(1) a.php\nfn=(1) f\n1 7 64\n2 3 -32\n\nsummary: 12 8000\n"
    profile = Conversion(2 * part)
    assert profile.metrics[0] == "Time/nanoseconds" and (profile.totals()["Time"], profile.totals()["Memory"]) == (20 * scale, 128)
    assert profile.facts["runs"] == "2" and not {"totals", "unread-lines", "cut"} & set(profile.warnings)
    for text in (part, 2 * part):
        assert "no summary" in Conversion(text.removesuffix("summary: 12 8000\n")).warnings["cut"]
