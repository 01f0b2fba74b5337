"""The data inside the HTML page, decoded as tools/web/data.js describes it."""
import itertools
import json
import os
import re
from pathlib import Path

from harness import FIXTURES, PROFILE, export, refused, run
from profiles import ms, timeline, write_profile, write_timed_profile

BASE, NEW = 0, 1
OWNER_NONE, OWNER_USER, OWNER_SYSTEM, OWNER_KERNEL = range(4)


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
        self.names = [function[0][0] for function in data["functions"]]
        self.functions = {name: (strings[file], strings[library], line, owner) for (name, *_), _, file, library, line, owner in data["functions"]}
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
        labels = (data["labels"][at] for at in read_column(*data["labelSets"]["label"]))
        sets = [" ".join(f"{data['labelKeys'][key]}={text}" for key, text, *_ in itertools.islice(labels, size)) for size in read_column(*data["labelSets"]["size"])]
        for sample, node in zip(self.samples, itertools.accumulate(steps)):
            sample.update(stack=";".join(stacks[node]), labels=sets[sample["labels"]])
        self.metric = data["metrics"][data["metric"]]
        self.warnings = [warning["text"] for warning in self.metric["warnings"]]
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


def test_every_stack_has_its_lines_labels_and_values():
    server, worker = {"tid": 7, "comm": "server"}, {"tid": 8, "comm": "worker"}
    write_profile(PROFILE, [
        ("main:3;work:6+step:9", ms(500), server), ("other:1;copy:2", ms(29), {**worker, "state": "sleeping"}), ("main:3;work:7;work:6;schedule:4", ms(250), worker),
        ("main:3", ms(1), {**worker, "state": "runnable"}), ("main:3;work:7", ms(2), server), ("main:3;work:7", ms(3), worker), ("main:3;work:7", ms(4), {**server, "size": 1}),
        ("[unsampled]:0", [0, 2**52], {}),
    ], places={"copy": ("/lib/libc.so.6", "copy.S"), "schedule": ("[kernel.kallsyms]", "core.c")}, bare=r"\[unsampled\]")
    page, first, second = exported(), "tid=7 comm=server", "tid=8 comm=worker"
    assert page.listed("stack", "labels", "value") == [
        ("[unsampled]:0", "", [0, 2**52]), ("main:3", f"{second} state=runnable", ms(1)), ("main:3;work:6;step:9", first, ms(500)),
        ("main:3;work:7", first, ms(2)), ("main:3;work:7", f"{first} size=1", ms(4)), ("main:3;work:7", second, ms(3)), ("main:3;work:7;work:6;schedule:4", second, ms(250)),
        ("other:1;copy:2", f"{second} state=sleeping", ms(29))]
    assert [page.functions[name] for name in ("work", "copy", "schedule")] == [
        ("prog.c", "prog", 1, OWNER_USER), ("copy.S", "libc.so.6", 1, OWNER_SYSTEM), ("core.c", "[kernel.kallsyms]", 1, OWNER_KERNEL)]
    assert (page.functions["[unsampled]"][3], page.files["copy"], page.files["main"], "moments" in page.data) == (OWNER_NONE, "copy.S", "prog.c", False)


def test_metrics_have_their_kinds_and_samples_their_dispersion():
    """The mean sample weighs 2 ms, so samples of 1 and 4 ms have half and twice its dispersion."""
    write_profile(PROFILE, [("light", [200, 200_000, 5]), ("heavy", [100, 400_000, 0])], metrics=["samples/count", "cpu/microseconds", "space/bytes"])
    page = exported("--metric=cpu")
    keys = ["name", "isTime", "factor", "isDifference", "isHeap"]
    assert [[metric[key] for key in keys] for metric in page.data["metrics"]] == [
        ["samples", 0, 1, 0, 0], ["cpu", 1, 1000, 0, 0], ["space", 0, 1, 0, 0]]
    assert [[step[-1] for step in metric["steps"][:2]] for metric in page.data["metrics"]] == [[], ["ns", "us"], ["B", "KiB"]]
    assert [page.metric[key] for key in ("title", "isSampled", "weight", "counter")] == ["CPU time", 1, 2000, 0]
    assert [(stack, dispersion[1]) for stack, dispersion in page.listed("stack", "dispersion")] == [("heavy:1", 2000), ("light:1", 500)]


def test_a_thread_is_named_by_its_heaviest_samples_and_a_process_by_its_main_thread():
    names = [("before", 5), ("heaviest", 9), ("after", 7)]
    script = ("f", ms(1), {"pid": 9, "tid": 9, "comm": "python3", "command": "python3 dir/job.py"})
    write_profile(PROFILE, [*(("f", ms(count), {"pid": 9, "tid": 7, "comm": name}) for name, count in names), script])
    data = exported().data
    assert {(data["labelKeys"][key], text): (name, command) for key, text, _, name, command, _ in data["labels"] if name} == {
        ("tid", "7"): ("heaviest", ""), ("tid", "9"): ("python3", "python3 dir/job.py"), ("pid", "9"): ("python3", "python3 dir/job.py")}


def test_a_long_name_comes_with_shorter_forms_that_stay_apart():
    names = [f"space::Table<space::{key}, std::allocator<char>, space::Hash, space::Equal>::find(std::string const&)" for key in ("Left", "Right")]
    write_profile(PROFILE, [([name], ms(1)) for name in names])
    assert [(forms[0], forms[-1]) for forms, *_ in exported().data["functions"][:2]] == [(names[0], "space::Table::find [Left]"), (names[1], "space::Table::find [Right]")]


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
    assert "./prog" in page.metric["heading"] and "skipped" in page.data["filters"] and {"first", "second"} <= set(page.warnings)


def test_a_burst_names_its_function_and_its_thread_and_those_left_out_are_counted():
    usual = [("main;serve", 9), ("main;log", 1)] * 40
    write_timed_profile(PROFILE, {f"server#{at}": [*usual, (f"main;stall{at}", 100 + at), *usual] for at in range(63)})
    page = exported()
    table, more = page.metric["sheets"]["bursts"]["blocks"]
    first = table["rows"][0]
    assert (page.names[first["function"]], first["label"], first["time"]) == ("stall62", ["tid", "162"], "0.400:0.562")
    assert (len(table["rows"]), more["text"]) == (60, "3 more; sprep -n 0 shows all.")


def test_only_a_page_takes_a_view_and_a_bad_request_writes_none():
    write_profile(PROFILE, [("main;f", ms(9))])
    assert "only a page has views" in refused("spexport", "--tree", "-o", "x.svg")
    assert "no function matches" in refused("spexport", "--callers=typo", "-o", "x.html") and "no locks" in refused("spexport", "--locks", "-o", "x.html")
    assert not os.path.exists("x.html")
    page = exported("--tree", "--invert")
    assert (page.data["firstView"], page.data["firstFlags"]) == ("tree", "--tree --invert")
    assert [page.names[row["function"]] for row in page.metric["sheets"]["requested"]["blocks"][0]["rows"]] == ["f", "main"]


def test_what_follows_a_function_is_not_included():
    Path("prog.c").write_text("int f() { one(); }\nfirst_secret;\nint g()\n{\n    two();\n}\nsecond_secret;\n")
    write_profile(PROFILE, [("f:1", ms(500))], file=os.path.abspath("prog.c"))
    assert "secret" not in export("html", "--source-path=.").read_text()
    write_profile(PROFILE, [("g:5", ms(500))], file=os.path.abspath("prog.c"))
    assert "second_secret" not in export("html", "--source-path=.").read_text()


def test_no_view_has_source_that_the_page_may_not_include():
    Path("prog.c").write_text("secret\n" * 9)
    write_profile(PROFILE, [("main:3", ms(500))], file=os.path.abspath("prog.c"))
    assert "secret" in export("html", "--source-path=.").read_text()
    for options in ([], ["--source-path=.", "--no-source"]):
        assert "secret" not in export("html", "--source=main", *options).read_text()


def test_each_excerpt_has_its_file_and_lines_and_a_file_is_listed_once():
    for name in "ab":
        Path(f"{name}.c").write_text("".join(f"{name} {number}\n" for number in range(1, 3000)))
    first, second = os.path.abspath("a.c"), os.path.abspath("b.c")
    write_profile(PROFILE, [("main:2;f:2500;g:1", ms(100))], file=first, places={"g": ("/bin/prog", second)}, comments=[f"#sp.source=stale:{second}"])
    done = run("spexport", "--to=html", "--source-path=.", "-o", "-")
    data = Page(done.stdout).data
    assert [(data["strings"][source["file"]], "changed" in data["fileNotes"][str(source["file"])], source["first"], source["lines"]) for source in data["excerpts"]] == [
        (path, changed, start, [f"{Path(path).stem} {number}" for number in range(start, end + 1)])
        for path, changed, start, end in [(first, 0, 1, 5), (first, 0, 2497, 2503), (second, 1, 1, 4)]]
    listed = "".join(line for line in done.stderr.splitlines() if "embedded" in line)
    assert (listed.count("a.c"), listed.count("b.c")) == (1, 1) and any("b.c has changed" in warning for warning in Page(done.stdout).warnings)


def test_the_sides_of_a_difference_merge_despite_different_lines_and_thread_ids():
    write_profile(PROFILE, [("main:3;f:5", ms(30), {"tid": 7, "comm": "w"}), ("main:4;f:6", ms(-20), {"tid": 9, "comm": "w", "pprof::base": "true"})])
    page = exported()
    assert sorted((page.runs[run][0], *rest) for run, *rest in page.listed("run", "stack", "labels", "value")) == [
        (BASE, "main:0;f:0", "comm=w pprof::base=true", ms(-20)), (NEW, "main:0;f:0", "comm=w", ms(30))]
    assert page.data["metrics"][1]["isDifference"] == 1


def test_a_comparison_keeps_each_run_on_its_side_and_matches_lines():
    os.mkdir("base")
    for number in range(2):
        write_profile(f"base/{number}", [("main:2;work:5", ms(300 + number), {"tid": 7 + number, "comm": "w"}), ("main:2;gone:12", ms(80), {"tid": 7, "comm": "w"})])
    write_profile("new", [("fresh:20", [10, 20_000]), ("main:3;work:6", [150, 300_000], {"tid": 9, "comm": "w"})], metrics=["samples/count", "cpu/microseconds"])
    page = compared("--inclusive")
    comparison, (metric,) = page.data["comparison"], page.data["metrics"]
    assert [(run, stack, value * metric["factor"] / 1e6) for run, stack, (value,) in page.listed("run", "stack", "value")] == [
        (0, "main:0;gone:0", 80), (0, "main:0;work:0", 300), (1, "main:0;gone:0", 80), (1, "main:0;work:0", 301), (2, "fresh:0", 20), (2, "main:0;work:0", 300)]
    assert [run[:2] for run in page.runs] == [(BASE, 1), (BASE, 1), (NEW, 1)] and page.data["labelKeys"] == ["comm"]
    assert {page.names[function]: rest[:4] for function, _, *rest in comparison["lines"]} == {
        "main": [2, 3, 1, ""], "work": [5, 6, 1, ""], "gone": [12, 0, 0, ""], "fresh": [0, 20, 0, ""]}
    assert comparison["runs"] == [2, 1]
    assert (comparison["shown"], page.data["metric"], metric["name"], metric["counter"], metric["isDifference"]) == (1, 0, "cpu", -1, 0)


def test_a_comparison_has_moments_only_if_both_sides_do_and_source_only_if_wanted():
    Path("prog.c").write_text("first\nsecond\n")
    write_timed_profile("base", {"w": [("f:1", 1)]}, file=os.path.abspath("prog.c"))
    write_timed_profile("new", {"w": [(None, 2), ("g:2", 1)]}, run="s", file=os.path.abspath("prog.c"))
    page = compared("--source-path=.")
    assert page.moments() == [("f:0", 0, 1000, 1000), ("g:0", 2000, 1000, 1000)] and page.runs == [(BASE, 1, 1000), (NEW, 1, 3000)]
    assert sorted(line[5] for line in page.data["comparison"]["lines"]) == ["first", "second"] and not page.data["comparison"]["shown"]
    write_profile("base", [("f:1", ms(1))], file=os.path.abspath("prog.c"))
    data = compared("--source-path=.", "--no-source").data
    assert "moments" not in data and not data["excerpts"] and [line[5] for line in data["comparison"]["lines"]] == ["", ""]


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
