"""The keys that scripts read from each of sprep's views, and how many rows a view has by default."""
import re
from pathlib import Path

import pytest
from harness import PROFILE, Report, refused, run
from profiles import SMALL_PROGRAM, ms, write_profile
from reader import Decoded, fields
from spans import columns


@pytest.fixture
def small():
    write_profile(PROFILE, SMALL_PROGRAM, places={"read": ("/lib/libc.so.6", "read.c")})


def test_the_tree_is_in_preorder_either_way_up(small):
    assert columns("name depth self inclusive", "--tree") == [
        ("main", 0, 0, 1000), ("work", 1, 0, 750), ("step", 2, 500, 500), ("work", 2, 250, 250), ("parse", 1, 0, 250), ("read", 2, 200, 200), ("step", 2, 50, 50)]
    assert columns("name depth inclusive", "--tree", "--invert", "-n", 3) == [("step", 0, 550), ("work", 1, 500), ("main", 2, 500)]


def test_a_long_trunk_does_not_use_up_the_rows_of_the_default_tree():
    trunk = ";".join(f"outer{depth}" for depth in range(70))
    write_profile(PROFILE, [(f"{trunk};left", ms(600)), (f"{trunk};right", ms(395)), (f"{trunk};small", ms(5))])
    text = run("sprep", "--tree").stdout
    assert re.findall(r"\+ (\w+)$", text, re.M) == ["left", "right", "small"] and "left out" not in text


def test_an_address_is_given_as_its_offset_in_the_file():
    write_profile(PROFILE, [("f", ms(2))], start=0x400000)
    (address,) = fields(Decoded(PROFILE).fields[4][0])[3]
    assert columns("name offset", "--by", "address") == [("f", hex(address - 0x400000))]


def test_a_trace_has_its_frames_innermost_first_with_their_lines(small):
    assert columns("trace depth name line self inclusive", "--traces", "-n", 2) == [
        (0, 0, "step", 1, 500, 500), (0, 1, "work", 6, 0, 500), (0, 2, "main", 3, 0, 500), (1, 0, "work", 6, 250, 250), (1, 1, "work", 7, 0, 250), (1, 2, "main", 3, 0, 250)]


def test_a_call_has_the_callers_file_and_line(small):
    assert columns("relation name file library of call_file call_line self inclusive calls", "--callers", "parse") == [
        ("self", "parse", "prog.c", "prog", "parse", "", 0, 0, 250, None),
        ("caller", "main", "prog.c", "prog", "parse", "prog.c", 2, 0, 250, None),
        ("callee", "read", "read.c", "libc.so.6", "parse", "prog.c", 1, 0, 200, None),
        ("callee", "step", "prog.c", "prog", "parse", "prog.c", 1, 0, 50, None)]


def test_counted_calls_go_to_the_innermost_function_that_is_not_inlined():
    samples = [("main:2;f:5;g+h", [7, 10**6]), ("main:2;f:6;g", [3, 0]), ("main:2;f", [1, 10**6]), ("other;f;g", [0, 0])]
    write_profile(PROFILE, samples, metrics=("calls/count", "cpu/nanoseconds"))
    assert columns("name call_line inclusive calls", "--callers", "^f$")[1:] == [("main", 2, 2, 1), ("g", 5, 1, 7), ("g", 6, 0, 3)]
    assert columns("name calls", "--callers", "^h$")[1:] == [("g", 0)]


def test_lines_are_ranked_by_self_and_then_inclusive_cost():
    Path("prog.c").write_text("one\ntwo\nthree\nfour\n")
    write_profile(PROFILE, [("f:1;g", ms(5)), ("f:2;g", ms(9)), ("f:3", ms(1)), ("f:4", ms(2))])
    assert columns("line text self inclusive", "--source", "^f$") == [(4, "four", 2, 2), (3, "three", 1, 1), (2, "two", 0, 9), (1, "one", 0, 5)]


def test_errors_and_totals_are_of_what_the_filters_leave():
    write_profile(PROFILE, [("f", ms(48)), ("f;h", ms(48)), ("other", ms(4))])
    report = Report("--focus", "^f$")
    assert [report.data[key] for key in ("total", "unfiltered_total", "samples", "runs")] == [96e6, 100e6, 96, 1]
    # With two samples more on either side, the shares are 50 and 98 of 100.
    assert [report.row("f")[key] for key in ("self_error", "inclusive_error")] == [round(96e6 * 1.96 * 0.05), round(96e6 * 1.96 * 0.014)]


def test_the_critical_path_reports_how_much_is_guessed():
    write_profile(PROFILE, [("f", [cost], {"path": rule}) for rule, cost in {"known": 60, "guessed": 10, "shared": 30}.items()], metrics=["elapsed/nanoseconds"])
    data = Report().data
    assert data["path"] == {"known": 60, "guessed": 10, "shared": 30} and data["samples"] is None and "total_error" not in data
    text = run("sprep").stdout
    assert "10% of it is guessed" in text and "For 30% of the time there was no end" in text
    assert "critical path" not in run("sprep", "--tagfocus", "path=shared").stdout


def test_info_has_each_fact_with_its_exact_number():
    runs = {"a": "one", "b": "two", "c": "three"}
    comments = [f"sp.{name}.{fact}" for name, command in runs.items() for fact in (f"command={command}", "rate.asked=1000", "user=500000001", "max_rss=2048", "exact=1")]
    write_profile(PROFILE, [("f", ms(2), {"run": name}) for name in runs], comments=["sp.format=1", "a remark", "#hidden", *comments], build_id="abcd",
                  places={"g": ("/lib/x.so", ""), "h": ("/lib/y.so", ""), "k": ("/lib/z.so", "")}, extra=[(9, 86401 * 10**9)])
    assert columns("name value number", "--info", "-n", 2) == [
        ("recorded", "1970-01-02 00:00:01 UTC", None), ("runs", "3", 3), ("command", "one", None), ("command", "two", None), ("rate.asked", "1000", 1000),
        ("user", "1.50 s", 1500000003), ("max_rss", "2.00 KiB", 2048), ("comment", "a remark", None), ("metric", "samples: 6", 6), ("metric", "cpu: 6.00 ms (shown)", 6e6),
        ("labels", "run", None), ("binary", "/bin/prog (no lines; build id abcd)", None), ("binary", "/lib/x.so (no lines)", None), ("more binaries", "2", None),
        ("precision", "exact counts", None)]
    assert re.search(r"^command +two\n +1 more; -n 0 shows all", run("sprep", "--info", "-n", 2).stdout, re.M)


def test_info_has_its_warnings_on_stdout_only():
    write_profile(PROFILE, [("f", ms(2))])
    done = run("sprep", "--info")
    assert re.search("^warning +too few samples", done.stdout, re.M) and "none" not in done.stdout.split("warning", 1)[1] and done.stderr == ""
    assert "too few samples" in run("sprep", "--info", "--format", "csv").stderr


@pytest.fixture
def wide():
    write_profile(PROFILE, [(f"main;f{number}", ms(number), {"tid": number}) for number in range(1, 31)])


@pytest.mark.parametrize("view, rest", [
    ("--flat", "6 more rows have 3.2% self"),
    ("--by-label tid", "\n5 more;"),
    ("--traces", "25 more stacks"),
    ("--callers ^f", "20 more functions"),
    ("--callers main", "\n15 more;"),
    ("--source ^f", "10 more functions"),
    ("--tree", "Branches under 2.6% are left out"),
])
def test_text_counts_the_rows_past_its_default_limit(wide, view, rest):
    assert rest in run("sprep", *view.split()).stdout


def test_json_has_every_row_unless_traces_are_random(wide):
    assert len(Report("--tree").rows) == len(Report().rows) == 31 and len(Report("--traces", "--random").rows) == 2 * 5
    assert columns("name", "-n", 3) == [("f30",), ("f29",), ("f28",)]


@pytest.mark.parametrize("view", ["--inclusive", "--annotate", "--info", "--timeline", "--bursts", "--locks", "--source=f", "--asm=f", "--callers=f", "--by-label=f"])
def test_no_view_goes_with_another(view):
    assert "choose one view" in refused("sprep", "--flat", view)


def test_random_goes_with_traces_alone():
    assert "--random with --traces" in refused("sprep", "--tree", "--random")


def test_a_report_can_go_to_a_file(small):
    assert run("sprep", "-o", "report").stdout == "" and Path("report").read_text() == run("sprep").stdout
