"""Which functions and lines spdiff matches between two builds."""
import csv
from pathlib import Path

import pytest
from comparisons import *
from harness import refused


class DistinctName(str):
    """A function that is distinct from all others of its name."""

    __eq__, __hash__ = object.__eq__, object.__hash__


def write_same_named(path, functions):
    """Each is (file, library, scope, cost), and is called f."""
    named = {DistinctName("f"): function for function in functions}
    write_counts(path, {(name,): cost for name, (*_, cost) in named.items()},
                 places={name: (library, file) for name, (file, library, *_) in named.items()},
                 symbols={name: f"f.scope={scope}" for name, (_, _, scope, _) in named.items() if scope})


# The base's functions, the new ones, and the rows as (name, base, new).
SAME_NAMES = {
    "by-file-name": ([("/v1/x.c", "/p", "", 1), ("/v1/y.c", "/p", "", 2)], [("/v2/y.c", "/q", "", 20), ("/v2/x.c", "/q", "", 10)], [("f (y.c)", 2, 20), ("f (x.c)", 1, 10)]),
    "by-path": ([("/v1/a/x.c", "/p", "", 1), ("/v1/b/x.c", "/p", "", 2), ("/v1/y.c", "/p", "", 3)], [("/v2/b/x.c", "/p", "", 20), ("/v2/a/x.c", "/p", "", 10)],
                [("f (b/x.c)", 2, 20), ("f (a/x.c)", 1, 10), ("f (v1/y.c)", 3, 0)]),
    "by-library": ([("x.c", "/v1/a.so", "", 1), ("x.c", "/v1/b.so", "", 2)], [("x.c", "/v2/b.so", "", 20), ("x.c", "/v2/a.so", "", 10)], [("f (b.so)", 2, 20), ("f (a.so)", 1, 10)]),
    "only-the-new-side-has-two": ([("x.c", "/p", "", 1)], [("y.c", "/p", "", 20), ("x.c", "/p", "", 10)], [("f (y.c)", 0, 20), ("f (x.c)", 1, 10)]),
    "copies-of-one-library": ([("x.c", "/v1/a.so", "", 1), ("x.c", "/v2/a.so", "", 2)], [("y.c", "/b.so", "", 10)], [("f", 3, 10)]),
    "by-scope": ([("x.c", "/p", "a", 1), ("x.c", "/p", "b", 2)], [("y.c", "/p", "b", 20), ("y.c", "/p", "a", 10)], [("f (b)", 2, 20), ("f (a)", 1, 10)]),
    "an-added-scope": ([("x.c", "/p", "a", 1)], [("x.c", "/p", "b", 20), ("x.c", "/p", "a", 10)], [("f (b)", 0, 20), ("f (a)", 1, 10)]),
    "renamed-scopes": ([("x.c", "/p", "a", 1), ("x.c", "/p", "b", 2), ("x.c", "/p", "c", 4)], [("x.c", "/p", "a", 10), ("x.c", "/p", "d", 60)], [("f (x.c)", 6, 60), ("f (a)", 1, 10)]),
    "a-build-without-scopes": ([("x.c", "/p", "a", 1), ("x.c", "/p", "b", 2)], [("x.c", "/p", "", 10)], [("f", 3, 10)]),
}


@pytest.mark.parametrize("base, new, rows", SAME_NAMES.values(), ids=SAME_NAMES)
def test_functions_with_the_same_name_are_distinguished_by_the_least_detail(base, new, rows):
    write_same_named("base", base)
    write_same_named("new", new)
    table = [line.strip("| ").split(" | ") for line in report_lines("--format=markdown") if line.startswith("| ")][1:]
    assert [(cells[5].replace("\\", ""), int(cells[0]), int(cells[1])) for cells in table] == rows


def test_functions_that_either_build_folds_are_compared_together():
    places = {"a": ("/bin/prog", "a.c"), "c": ("/bin/prog", "c.c")}
    write_counts("base", {("a | b",): 1, "c": 2, "d": 4}, symbols={"a | b": "a"}, places=places)
    write_counts("new", {"a": 10, ("b | c",): 20, "d": 4}, symbols={"b | c": "b"}, places=places)
    assert fields_of(compared()["rows"], "base", "new", "presence") == [(3, 30, ""), (4, 4, "")]


# Without source: the base's stacks, the new ones, and the pairs of lines.
LINES = {
    "position": ({"f:5": 100}, {"f:4": 100, "f:5": 100, "f:6": 100}, [(0, 4), (5, 5), (0, 6)]),
    "cost": ({"f:5": 100}, {"f:6": 900, "f:7": 100, "f:8": 10}, [(0, 6), (5, 7), (0, 8)]),
    "callee": ({"f:5;a": 100}, {"f:5;b": 100, "f:6;a": 100}, [(0, 5), (5, 6)]),
    "a-call-is-no-plain-line": ({"f:5;a": 100}, {"f:6": 100, "f:7;a": 100}, [(0, 6), (5, 7)]),
    "another-callee": ({"f:5;a": 100}, {"f:5;b": 100}, [(5, 0), (0, 5)]),
    "cost-over-all-callers": ({"p;f:5": 50, "q;f:5": 50}, {"p;f:6": 50, "p;f:7": 100}, [(0, 6), (5, 7)]),
    "source-order": ({"f:9": 10, "f:0": 5, "f:5": 20}, {"f:5": 20, "f:9": 10}, [(5, 5), (9, 9)]),
}


@pytest.mark.parametrize("base, new, pairs", LINES.values(), ids=LINES)
def test_lines_without_source_are_paired_by_what_else_they_share(base, new, pairs):
    data = compared_counts(base, new, "--source=^f$")
    assert fields_of(data["rows"], "base_line", "line") == pairs
    assert ("lines-inferred" in data["warned"]) == any(all(pair) for pair in pairs) and "source-missing" in data["warned"]


def write_two_versions(**base_options):
    Path("old.c").write_text("f() {\nkept;\ngone;\nlast;\ng() {\nbody;\n")
    Path("new.c").write_text("f() {\nfresh;\n    kept;\nlast;\n\ng() {\nbody;\n")
    write_counts("base", {"f:2": 100, "f:3": 20, "f:4;g:6": 40}, file="old.c", **base_options)
    write_counts("new", {"f:2": 100, "f:3": 300, "f:4;g:7": 30}, file="new.c")


def test_lines_are_paired_by_their_text_however_it_is_indented():
    write_two_versions()
    assert fields_of(compared("--source=.")["rows"], "name", "file", "base_line", "line", "text", "base", "new") == [
        ("f", "new.c", 0, 2, "fresh;", 0, 100), ("f", "new.c", 2, 3, "    kept;", 100, 300), ("f", "old.c", 3, 0, "gone;", 20, 0),
        ("f", "new.c", 4, 4, "last;", 40, 30), ("g", "new.c", 6, 7, "body;", 40, 30)]
    heading = "Base New Change +/- Verdict Base line Line Source (inclusive)"
    assert [line for line in report_lines("--source=.")[4:] if line] == [
        "f (new.c)", heading, "0 100 +100 0 added 2 fresh;", "100 300 +200 0 +200.0% 2 3 kept;", "20 0 -20 0 removed 3 gone;", "40 30 -10 0 -25.0% 4 4 last;",
        "g (new.c)", heading, "40 30 -10 0 -25.0% 6 7 body;"]
    rows = csv.DictReader(report_lines("--source=^g$", "--format=csv"))
    assert fields_of(rows, "base_line", "line", "text", "total_base") == [("6", "7", "body;", "160")]


def test_source_that_has_changed_since_pairs_no_lines():
    write_two_versions(comments=["#sp.source=0123456789abcdef:old.c"])
    data = compared("--source=^f$")
    assert "lines-inferred" in data["warned"] and fields_of(data["rows"], "base_line", "line") == [(2, 2), (3, 3), (4, 4)]


def test_a_pattern_that_matches_no_lines_reports_why():
    write_counts("base", {"plain:0": 1})
    assert "has no line numbers" in refused("spdiff", "--source=plain", "base", "base")
    assert "has no line numbers" not in refused("spdiff", "--source=typo", "base", "base")
