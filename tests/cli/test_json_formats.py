"""V8's .cpuprofile and speedscope's JSON, synthesized here or exported."""
import json
from pathlib import Path

import pytest
from conversions import PLACE, Conversion
from harness import *
from profiles import *


def node(number, name, *children, url="file:///my%20app/a.js", lines=()):
    frame = {"functionName": name, "url": url, "lineNumber": 10 * number - 1, "columnNumber": 4}
    return {"id": number, "callFrame": frame, "children": children, "positionTicks": [{"line": line, "ticks": ticks} for line, ticks in lines]}


NODES = [node(1, "(root)", 2, 4, url=""), node(2, "", 3), node(3, "work", lines=[(31, 3), (32, 1)]), node(4, "(idle)", url="")]


def cpuprofile(**changes):
    return json.dumps({"nodes": NODES, "startTime": 1000, "endTime": 1610, "samples": [3, 3, 4, 3, 3, 2], "timeDeltas": [10, 100, 200, -100, 200, 100], **changes})


def speedscope(*profiles, names=("main", "a", "b")):
    return json.dumps({"shared": {"frames": [{"name": name, "file": "a.py", "line": 7} for name in names]}, "profiles": profiles})


def sampled(samples, weights, unit="milliseconds", start=0, name=""):
    return {"type": "sampled", "name": name, "unit": unit, "startValue": start, "endValue": 0, "samples": samples, "weights": weights}


def evented(*events, start=0):
    return {"type": "evented", "name": "", "unit": "seconds", "startValue": start, "endValue": 9, "events": [{"type": kind, "frame": frame, "at": at} for kind, frame, at in events]}


def test_v8s_samples_last_until_the_next_in_order_of_time():
    profile = Conversion(cpuprofile())
    work = "(anonymous a.js:20:5);work"
    assert [moment[:3] for moment in profile.moments()] == [("[unsampled]", 0, 10), (work, 10, 100), (work, 110, 100), (work, 210, 100), ("(idle)", 310, 100), (work, 410, 100), ("(anonymous a.js:20:5)", 510, 100)]
    assert profile.totals() == {"samples": 6, "wall": 610_000}


def test_a_nodes_samples_are_divided_among_its_lines():
    lines = {stack.split(";")[-1]: count for stack, count in Conversion(cpuprofile()).stacks("samples", PLACE).items() if "work" in stack}
    assert lines == {"[jit]//my app/a.js/work:31": 3, "[jit]//my app/a.js/work:32": 1}


def test_methods_of_one_name_in_a_script_stay_apart():
    Conversion(cpuprofile(nodes=[node(1, "(root)", 2, 3), node(2, "run"), node(3, "run")], samples=[2, 2, 3], timeDeltas=[0, 100, 100]))
    assert {row["name"]: row["self"] for row in Report("--metric", "samples").rows} == {"run (line 20)": 2, "run (line 30)": 1}


def test_namesakes_whose_lines_have_shifted_onto_each_other_are_no_regression():
    for name, first in (("base", 2), ("new", 3)):
        nodes = [node(1, "(root)", first, first + 1), node(first, "run"), node(first + 1, "run")]
        Path(name).write_text(cpuprofile(nodes=nodes, samples=[first] * 900 + [first + 1] * 100, timeDeltas=[1] * 1000, endTime=2001))
    assert "Gate: unsure" in run("spdiff", "--metric", "samples", "--fail-above", 10, "base", "new").stdout


@pytest.mark.parametrize("url", ["https://host/a.js?key=s3cret", "https://bob:s3cret@host/a.js", "//bob:s3cret@host/a.js", "file:///a.mjs?key=s3cret", "/a.js?key=s3cret", "https://host/a.js;session=s3cret", "data:text/javascript,key='s3cret'"])
def test_a_urls_secrets_or_contents_are_not_kept(url):
    assert "s3cret" not in str(Conversion(speedscope(sampled([[0]], [1])).replace("a.py", url)).strings)
    assert "s3cret" not in str(Conversion(cpuprofile(nodes=[node(1, "", url=url)], samples=[1], timeDeltas=[0])).strings)


def test_sampled_profiles_are_threads_on_one_clock():
    profile = Conversion(speedscope(sampled([[0, 1], [0, 2], [0, 1]], [1.5, 2, 1], start=10, name="one"), sampled([[2]], [4000], "microseconds", 11000, "two")))
    assert profile.by_label("comm", "time") == {"one": 4.5e6, "two": 4e6} and profile.stacks("time", PLACE)["/a.py/b:7"] == 4e6
    assert [moment[:3] for moment in profile.moments()] == [("main;a", 0, 1500), ("b", 1000, 4000), ("main;b", 1500, 2000), ("main;a", 3500, 1000)]


def test_events_give_each_stack_the_time_until_the_next():
    profile = Conversion(speedscope(evented(("O", 0, 2), ("O", 1, 2.5), ("C", 1, 4), ("C", 0, 5), ("O", 2, 7), ("C", 2, 8), start=2)))
    assert profile.stacks("time") == {"main": 1.5e9, "main;a": 1.5e9, "b": 1e9} and profile.moments()[-1][:3] == ("b", 5e6, 1e6)


def test_units_are_never_summed_and_fractions_are_kept():
    assert Conversion(speedscope(sampled([[0]], [3], "bytes"), sampled([[0]], [4], "none"))).totals() == {"space": 3, "weight": 4}
    assert Conversion(speedscope(sampled([[0], [1]], [0.25, 2], "none"))).stacks("weight") == {"main": 250_000, "a": 2_000_000}


def test_equal_weights_count_samples_so_the_gate_allows_for_their_error():
    for name, count in (("base", 81), ("new", 88)):
        Path(name).write_text(speedscope(sampled([[0, 1]] * count, [10] * count)))
    assert Report("base").data["samples"] == 81 and "Gate: unsure" in run("spdiff", "--fail-above", 5, "base", "new").stdout


def test_namesakes_in_two_files_stay_apart_and_a_functions_lines_together():
    frames = [{"name": "run", "file": file, "line": line} for file, line in (("x.py", 5), ("x.py", 3), ("y.py", 9))]
    Path("input").write_text(json.dumps({"shared": {"frames": frames}, "profiles": [sampled([[0], [1], [2]], [1, 2, 4], "none")]}))
    assert [(row["file"], row["self"]) for row in Report("input").rows] == [("y.py", 4), ("x.py", 3)]


def test_commands_in_names_are_masked_or_dropped():
    command = "python app.py --token s3cr3t!"
    assert "s3cr3t" not in str(Conversion(speedscope(sampled([[0]], [1], name=command), names=[f'process 7:"{command}"'])).strings)


@pytest.mark.parametrize("source", ["format-1.pb.gz", "locks.pb.gz", "heap.pb.gz", "difference", "fractions"])
def test_an_export_reads_back_with_every_functions_values(source):
    write_profile("difference", [("main;a", [1, 50]), ("main;b", [-1, -20])])
    Path("fractions").write_text("main;a 1.5\nmain;b 20.25\n")
    source = source if Path(source).exists() else FIXTURES / source
    before, after = (sorted((row["name"].split(" (")[0], row["self"], row["inclusive"]) for row in Report("-n", 0, path).rows) for path in (source, export("speedscope", source)))
    assert before == after and before


def test_an_export_has_times_only_if_its_source_had():
    assert Conversion(export("speedscope", FIXTURES / "locks.pb.gz").read_text()).moments()
    assert not Conversion(export("speedscope", FIXTURES / "format-1.pb.gz").read_text()).moments()


@pytest.mark.parametrize("text", [cpuprofile(), speedscope(sampled([[0, 1]], [2]))])
def test_a_file_that_an_editor_saved_reads_the_same(text):
    saved = "\n" + json.dumps(json.loads(text), indent=2, sort_keys=True).replace("\n", "\r\n")
    assert Conversion(saved.encode("utf-16")).moments() == Conversion(text).moments()


@pytest.mark.parametrize("text, options, words", [
    (cpuprofile()[:-9], [], "truncated"),
    (cpuprofile(samples=[3]), [], "1 samples, but 6 times"),
    (cpuprofile(samples=[9], timeDeltas=[1]), [], "no node 9"),
    (cpuprofile(nodes=[node(2, "a", 3), node(3, "b", 2, 4), node(4, "c")]), [], "cycle"),
    (cpuprofile(endTime=0), [], "endTime"),
    (cpuprofile(), ["--max-size=2K"], "limit of 256 bytes; --max-size"),
    (speedscope(sampled([[3]], [1])), [], "profile 1: there is no frame 3"),
    (speedscope(sampled([[0]], [-1])), [], "valid weight"),
    (speedscope(sampled([[0]], [1e300])), [], "too large"),
    (speedscope(sampled([[0]], [1], "furlongs")), [], "not a unit"),
    (speedscope(sampled([[0, 1]], [1])), ["--max-depth=1"], "--max-depth"),
    (speedscope(evented(("O", 0, 1), ("C", 1, 2))), [], "event 2: it neither"),
    (speedscope(evented(("O", 0, 2), ("C", 0, 1))), [], "out of order"),
], ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "")
def test_what_cannot_be_a_profile_is_refused(text, options, words):
    Path("input").write_text(text)
    assert words in refused("spconv", *options, "input", "-o", PROFILE)
