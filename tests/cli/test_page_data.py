"""The data inside the HTML page, decoded as tools/web/data.js describes it."""
import itertools
import json
import os
import re
from pathlib import Path

from harness import FIXTURES, PROFILE, export, run
from profiles import ms, timeline, write_profile, write_timed_profile

BASE, NEW = 0, 1
OWNER_NONE, OWNER_USER, OWNER_SYSTEM, OWNER_KERNEL = range(4)
RUNNING, RUNNABLE, SLEEPING = range(3)


def read_column(length, text):
    numbers, shift = [], 0
    for digit in (ord(character) - ord("?") for character in text.replace("!", "\\")):
        numbers.append((numbers.pop() if shift else 0) | digit % 32 << shift)
        shift = shift + 5 if digit >= 32 else 0
    values, numbers = [], iter(numbers)
    for number in numbers:
        values += [-(number >> 2) if number & 2 else number >> 2] * (next(numbers) if number & 1 else 1)
    assert len(values) == length
    return values


def read_rows(table):
    return [dict(zip(table, row)) for row in zip(*(read_column(*column) for column in table.values()))]


class Page:
    def __init__(self, html):
        self.data = data = json.loads(re.search('<script id="data" type="application/json">(.*?)</script>', html, re.S)[1])
        strings = data["strings"]
        self.names = [function[0] for function in data["functions"]]
        self.functions = {name: (strings[file], strings[library], line, owner) for name, file, library, line, owner in data["functions"]}
        self.runs = [tuple(row.values()) for row in read_rows(data["runs"])]
        frames = read_rows(data["frames"])
        self.files = {self.names[frame["function"]]: strings[frame["file"]] for frame in frames}
        stacks = [[]]
        for node in read_rows(data["nodes"])[1:]:
            frame = frames[node["frame"]]
            stacks.append([*stacks[-1][: len(stacks[-1]) - node["rise"]], f"{self.names[frame['function']]}:{frame['line']}"])
        self.samples = read_rows(data["samples"])
        steps = [sample["node"] for sample in self.samples]
        assert min(steps) >= 0
        for sample, node in zip(self.samples, itertools.accumulate(steps)):
            sample.update(stack=";".join(stacks[node]), thread=tuple(data["threads"][sample["thread"]]))
        for sample, *metrics in zip(self.samples, *map(read_rows, data["values"])):
            sample.update({key: [metric[key] for metric in metrics] for key in ("value", "dispersion")})

    def listed(self, *keys):
        return sorted(tuple(sample[key] for key in keys) for sample in self.samples)

    def moments(self):
        """(stack, start, duration, weight)"""
        columns = {key: read_column(*column) for key, column in self.data["moments"].items()}
        stacks = [sample["stack"] for sample, count in zip(self.samples, columns["count"]) for _ in range(count)]
        weights = map(sum, zip(columns["duration"], columns["weight"]))
        return sorted(zip(stacks, itertools.accumulate(columns["start"]), columns["duration"], weights))


def exported(*options):
    return Page(export("html", *options).read_text())


def compared(*options):
    return Page(run("spdiff", "--format=html", *options, "base", "new").stdout)


def test_every_stack_has_its_lines_thread_state_and_values():
    server, worker = {"tid": 7, "comm": "server"}, {"tid": 8, "comm": "worker"}
    write_profile(PROFILE, [
        ("main:3;work:6+step:9", ms(500), server), ("other:1;copy:2", ms(29), {**worker, "state": "sleeping"}), ("main:3;work:7;work:6;schedule:4", ms(250), worker),
        ("main:3", ms(1), {**worker, "state": "runnable"}), ("main:3;work:7", ms(2), server), ("main:3;work:7", ms(3), worker), ("main:3;work:7", ms(4), {**server, "size": 1}),
        ("[unsampled]:0", [0, 2**52], {}),
    ], places={"copy": ("/lib/libc.so.6", "copy.S"), "schedule": ("[kernel.kallsyms]", "core.c")}, bare=r"\[unsampled\]")
    page, first, second = exported(), ("server", 7), ("worker", 8)
    assert page.listed("stack", "thread", "state", "value") == [
        ("[unsampled]:0", ("[no thread]", 0), RUNNING, [0, 2**52]), ("main:3", second, RUNNABLE, ms(1)), ("main:3;work:6;step:9", first, RUNNING, ms(500)),
        ("main:3;work:7", first, RUNNING, ms(6)), ("main:3;work:7", second, RUNNING, ms(3)), ("main:3;work:7;work:6;schedule:4", second, RUNNING, ms(250)),
        ("other:1;copy:2", second, SLEEPING, ms(29))]
    assert [page.functions[name] for name in ("work", "copy", "schedule")] == [
        ("prog.c", "prog", 1, OWNER_USER), ("copy.S", "libc.so.6", 1, OWNER_SYSTEM), ("core.c", "[kernel.kallsyms]", 1, OWNER_KERNEL)]
    assert (page.functions["[unsampled]"][3], page.files["copy"], page.files["main"], "moments" in page.data) == (OWNER_NONE, "copy.S", "prog.c", False)


def test_metrics_have_their_kinds_and_samples_their_dispersion():
    """The mean sample weighs 2 ms, so samples of 1 and 4 ms have half and twice its dispersion."""
    write_profile(PROFILE, [("light", [200, 200_000, 5]), ("heavy", [100, 400_000, 0])], metrics=["samples/count", "cpu/microseconds", "space/bytes"])
    page = exported("--metric=cpu")
    keys = ["name", "unit", "kind", "factor", "isDifference", "isHeap"]
    assert [[metric[key] for key in keys] for metric in page.data["metrics"]] == [
        ["samples", "count", "count", 1, 0, 0], ["cpu", "microseconds", "time", 1000, 0, 0], ["space", "bytes", "size", 1, 0, 0]]
    assert [page.data["metrics"][page.data["metric"]][key] for key in ("title", "isSampled", "weight", "counter")] == ["CPU time", 1, 2000, 0]
    assert [(stack, dispersion[1]) for stack, dispersion in page.listed("stack", "dispersion")] == [("heavy:1", 2000), ("light:1", 500)]


def test_a_thread_is_named_by_its_heaviest_sample_and_keyed_by_name_without_an_id():
    names = [("before", 5), ("heaviest", 9), ("after", 7)]
    unnumbered = [("f", ms(1), {"thread_name": "pool"}), ("f", ms(1), {"comm": "other"})]
    script = ("f", ms(1), {"pid": 9, "tid": 9, "comm": "python3", "command": "python3 dir/job.py"})
    write_profile(PROFILE, [*(("f", ms(count), {"tid": 7, "comm": name}) for name, count in names), ("f", ms(1), {"tid": 8, "comm": "heaviest"}), *unnumbered, script])
    assert exported().data["threads"] == [["heaviest", 7], ["heaviest", 8], ["pool", 0], ["other", 0], ["python3 job.py", 9]]


def test_moments_follow_their_samples_and_a_range_is_left_to_the_page():
    samples = [("main;a", ms(2), {"run": "r"}), ("skipped", ms(1), {"run": "r"}), ("other", ms(3), {"run": "s"}), ("main;hidden;b", ms(4), {"run": "r"}),
               ("main;a", ms(5), {"run": "r", "size": 1})]
    moments = [(0, 5000, 1000, 1000), (1, 0, 1000, 1000), (2, 100, 3000, 7), (3, 1000, 4000, 4000), (0, 7000, 500, 1000), (4, 5500, 10, 10)]
    comments = ["sp.format=1", "sp.r.elapsed=9000000", "sp.r.command=./prog", "sp.s.command=./prog", "sp.s.runs=3", "sp.r.warning.x=first", "sp.r.warning.y=second"]
    write_profile(PROFILE, samples, comments=comments, period_ns=10**6, extra=[timeline(len(samples), moments)])
    page = exported("--ignore=skipped", "--hide=hidden", "--time=1ms:6ms")
    assert page.listed("stack", "run", "value") == [("main:1;a:1", 0, ms(2)), ("main:1;a:1", 0, ms(5)), ("main:1;b:1", 0, ms(4)), ("other:1", 1, ms(3))]
    assert page.moments() == [("main:1;a:1", 5000, 1000, 1000), ("main:1;a:1", 5500, 10, 10), ("main:1;a:1", 7000, 500, 1000), ("main:1;b:1", 1000, 4000, 4000), ("other:1", 100, 3000, 7)]
    assert page.runs == [(NEW, 1, 9000), (NEW, 3, 3100)] and page.data["range"] == [1000, 6000]
    assert "./prog" in page.data["subject"] and "skipped" in page.data["filters"] and {"first", "second"} <= set(page.data["warnings"])


def test_a_burst_names_its_function_and_its_thread():
    usual = [("main;serve", 9), ("main;log", 1)] * 100
    write_timed_profile(PROFILE, {"idle": [("start;poll", 10)], "server": [*usual, ("main;stall", 300), *usual]})
    page = exported()
    ((function, thread, start, end),) = page.data["bursts"]
    assert (page.names[function], page.data["threads"][thread], start, end, page.data["burstCount"]) == ("stall", ["server", 101], 1_000_000, 1_300_000, 1)


def test_each_excerpt_has_its_file_and_lines_and_a_file_is_listed_once():
    for name in "ab":
        Path(f"{name}.c").write_text("".join(f"{name} {number}\n" for number in range(1, 3000)))
    first, second = os.path.abspath("a.c"), os.path.abspath("b.c")
    write_profile(PROFILE, [("main:2;f:2500;g:1", ms(100))], file=first, places={"g": ("/bin/prog", second)}, comments=[f"#sp.source=stale:{second}"])
    done = run("spexport", "--to=html", "--source-path=.", "-o", "-")
    data = Page(done.stdout).data
    assert [(data["strings"][source["file"]], source["changed"], source["first"], source["lines"]) for source in data["sources"]] == [
        (path, changed, start, [f"{Path(path).stem} {number}" for number in range(start, end + 1)])
        for path, changed, start, end in [(first, 0, 1, 5), (first, 0, 2497, 2503), (second, 1, 1, 4)]]
    listed = "".join(line for line in done.stderr.splitlines() if "embedded" in line)
    assert (listed.count("a.c"), listed.count("b.c")) == (1, 1) and any("b.c has changed" in warning for warning in data["warnings"])


def test_the_sides_of_a_difference_merge_despite_different_lines_and_thread_ids():
    write_profile(PROFILE, [("main:3;f:5", ms(30), {"tid": 7, "comm": "w"}), ("main:4;f:6", ms(-20), {"tid": 9, "comm": "w", "pprof::base": "true"})])
    page = exported()
    assert sorted((page.runs[run][0], *rest) for run, *rest in page.listed("run", "stack", "thread", "value")) == [
        (BASE, "main:0;f:0", ("w", 0), ms(-20)), (NEW, "main:0;f:0", ("w", 0), ms(30))]
    assert page.data["metrics"][1]["isDifference"] == 1


def test_a_comparison_keeps_each_run_on_its_side_at_the_new_lines():
    os.mkdir("base")
    for number in range(2):
        write_profile(f"base/{number}", [("main:2;work:5", ms(300 + number), {"tid": 7 + number, "comm": "w"}), ("main:2;gone:12", ms(80), {"tid": 7, "comm": "w"})])
    write_profile("new", [("fresh:20", [10, 20_000]), ("main:3;work:6", [150, 300_000], {"tid": 9, "comm": "w"})], metrics=["samples/count", "cpu/microseconds"])
    page = compared("--inclusive")
    comparison, (metric,) = page.data["comparison"], page.data["metrics"]
    assert [(run, stack, value * metric["factor"] / 1e6) for run, stack, (value,) in page.listed("run", "stack", "value")] == [
        (0, "main:3;gone:-12", 80), (0, "main:3;work:6", 300), (1, "main:3;gone:-12", 80), (1, "main:3;work:6", 301), (2, "fresh:20", 20), (2, "main:3;work:6", 300)]
    assert [run[:2] for run in page.runs] == [(BASE, 1), (BASE, 1), (NEW, 1)] and page.data["threads"] == [["w", 0], ["[no thread]", 0]]
    assert {page.names[function]: rest for function, *rest in comparison["lines"]} == {
        "main": [2, 3, 1, ""], "work": [5, 6, 1, ""], "gone": [12, 0, 0, ""], "fresh": [0, 20, 0, ""]}
    assert [(shape["runs"], shape["groups"], shape["weight"] * metric["factor"]) for shape in comparison["shapes"]] == [(2, 2, 1e6), (1, 1, 2e6)]
    assert (comparison["isInclusive"], page.data["metric"], metric["name"], metric["counter"], metric["isDifference"]) == (1, 0, "cpu", -1, 0)


def test_a_comparison_has_moments_only_if_both_sides_do_and_source_only_if_wanted():
    Path("prog.c").write_text("first\nsecond\n")
    write_timed_profile("base", {"w": [("f:1", 1)]}, file=os.path.abspath("prog.c"))
    write_timed_profile("new", {"w": [(None, 2), ("g:2", 1)]}, run="s", file=os.path.abspath("prog.c"))
    page = compared("--source-path=.")
    assert page.moments() == [("f:-1", 0, 1000, 1000), ("g:2", 2000, 1000, 1000)] and page.runs == [(BASE, 1, 1000), (NEW, 1, 3000)]
    assert sorted(line[-1] for line in page.data["comparison"]["lines"]) == ["first", "second"] and not page.data["comparison"]["isInclusive"]
    write_profile("base", [("f:1", ms(1))], file=os.path.abspath("prog.c"))
    data = compared("--source-path=.", "--no-source").data
    assert "moments" not in data and not data["sources"] and [line[-1] for line in data["comparison"]["lines"]] == ["", ""]


def test_heap_metrics_are_flagged():
    metrics = exported(FIXTURES / "heap.pb.gz").data["metrics"]
    assert {metric["name"] for metric in metrics if metric["isHeap"]} >= {"alloc_space", "inuse_space", "peak_space"}


def test_a_comparison_excludes_an_outlier_run():
    os.mkdir("base")
    for number, cost in enumerate([300, 301, 900, 299, 302]):
        write_profile(f"base/{number}", [("f", ms(cost))])
    write_profile("new", [("f", ms(400))])
    assert [(run, value / 1e6) for run, (value,) in compared().listed("run", "value")] == [(0, 300), (1, 301), (3, 299), (4, 302), (5, 400)]


def test_control_characters_are_shown_as_in_a_report_and_any_digit_is_safe_in_a_string():
    needs_the_backslash = (ord("\\") - ord("?")) << 3
    write_profile(PROFILE, [(["a\x1bb"], [needs_the_backslash])], metrics=["cost/count"])
    assert exported().listed("stack", "value") == [("a\\x1bb:1", [needs_the_backslash])]
