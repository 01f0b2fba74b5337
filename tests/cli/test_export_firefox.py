"""The export for the Firefox Profiler, read as its processed format defines."""
import json
from pathlib import Path

import pytest
from harness import PROFILE, export, refused
from profiles import ms, timeline, write_profile


def exported(*options):
    return json.loads(export("firefox", *options).read_text())


def rows(table):
    columns = {key: column for key, column in table.items() if isinstance(column, list)}
    assert {len(column) for column in columns.values()} == {table["length"]}
    return [dict(zip(columns, row)) for row in zip(*columns.values())]


def frames_of(data, thread, stack):
    """Root first."""
    if stack is None:
        return []
    node, strings = rows(thread["stackTable"])[stack], dict(enumerate(thread["stringArray"]))
    frame = rows(thread["frameTable"])[node["frame"]]
    function = rows(thread["funcTable"])[frame["func"]]
    resource = rows(thread["resourceTable"])[function["resource"]] if function["resource"] != -1 else None
    assert node["category"] == frame["category"]
    return [*frames_of(data, thread, node["prefix"]), {
        "name": strings[function["name"]], "file": strings.get(function["fileName"]), "start": function["lineNumber"], "line": frame["line"], "depth": frame["inlineDepth"],
        "category": data["meta"]["categories"][frame["category"]]["name"], "library": resource and (strings[resource["name"]], data["libs"][resource["lib"]]["path"])}]


def points(data, *keys):
    """For each sample of the only thread, its leaf function and the given columns."""
    (thread,) = data["threads"]
    leaves = {stack: stack if stack is None else frames_of(data, thread, stack)[-1]["name"] for stack in set(thread["samples"]["stack"])}
    return [(leaves[sample["stack"]], *map(sample.get, keys)) for sample in rows(thread["samples"])]


def write_moments(samples, moments, **options):
    listed = [(stack, ms(count), {"pid": 7, "tid": 7, **dict(zip(["state"], state))}) for stack, count, *state in samples]
    write_profile(PROFILE, listed, period_ns=500_000, extra=[(9, 1234 * 10**6), timeline(len(samples), moments)], **options)


def test_frames_have_their_lines_libraries_owners_and_depth_of_inlining():
    places = {"copy": ("/lib/libc.so.6", "copy.S"), "schedule": ("[kernel.kallsyms]", ""), "[truncated]": ("/bin/prog", "")}
    write_profile(PROFILE, [("[truncated]:0;main:3+outer:4+inner:5;copy:6;schedule:0", ms(1))], places=places, bare=r"\[truncated\]")
    data = exported()
    (thread,), program = data["threads"], ("prog", "/bin/prog")
    assert [tuple(frame.values()) for frame in frames_of(data, thread, thread["samples"]["stack"][0])] == [
        ("[truncated]", None, 1, None, 0, "Other", None), ("main", "prog.c", 1, 3, 0, "Own code", program), ("outer", "prog.c", 1, 4, 1, "Own code", program),
        ("inner", "prog.c", 1, 5, 2, "Own code", program), ("copy", "copy.S", 1, 6, 0, "Libraries", ("libc.so.6", "/lib/libc.so.6")),
        ("schedule", None, 1, None, 0, "Kernel", ("[kernel.kallsyms]", "[kernel.kallsyms]"))]


def test_a_line_of_another_file_is_left_out_and_stacks_share_their_callers():
    Path("input").write_text("events: Ir\nfl=a.c\nfn=main\n3 100\ncfn=f\ncalls=1 1\n4 30\nfi=b.h\n9 1\nfn=f\n20 20\n21 10\n")
    data = exported("input")
    (thread,) = data["threads"]
    stacks = {sample["weight"]: [(frame["name"], frame["line"]) for frame in frames_of(data, thread, sample["stack"])] for sample in rows(thread["samples"])}
    assert stacks == {100: [("main", 3)], 1: [("main", None)], 20: [("main", 4), ("f", 20)], 10: [("main", 4), ("f", 21)], 0: []}
    assert thread["stackTable"]["length"] == 5 and thread["funcTable"]["lineNumber"] == [None, None]
    assert {"estimate", "order"} <= {entry["label"] for entry in data["meta"]["extra"][0]["entries"]}


def test_long_samples_are_split_gaps_are_empty_and_untimed_cost_comes_last():
    """At an interval of 0.5 ms, a piece lasts under 1 ms, and a gap counts from over 1 ms."""
    write_moments([("long", 3), ("near", 1), ("far", 1), ("untimed", 2)], [(0, 2000, 2400, 1), (1, 5400, 500, 1), (2, 7000, 500, 1)])
    data = exported()
    assert points(data, "time", "weight", "threadCPUDelta") == [
        ("long", 2, 1, 0), ("long", 2.8, 1, 800), ("long", 3.6, 1, 800), ("near", 5.4, 1, 800), (None, 5.9, 0, 500), ("far", 7, 1, 0), ("untimed", 7.5, 2, 500), (None, 7.5, 0, 0)]
    assert [data["meta"]["interval"], data["meta"]["startTime"], data["threads"][0]["registerTime"], data["threads"][0]["unregisterTime"]] == [0.5, 1234, 2, 7.5]


def test_each_unbroken_wait_is_one_marker():
    samples = [("main;f", 3, "sleeping"), ("main;f", 1, "runnable"), ("main;f", 1, "running"), ("main;g", 1, "disk"), ("main;untimed", 1, "sleeping")]
    write_moments(samples, [(sample, start, 500, 1) for sample, start in [(0, 0), (0, 500), (0, 1100), (1, 1600), (2, 2100), (3, 2600)]])
    data = exported()
    (thread,) = data["threads"]
    markers = [(thread["stringArray"][marker["name"]], marker["startTime"], marker["endTime"], data["meta"]["categories"][marker["category"]]["name"],
                [frame["category"] for frame in frames_of(data, thread, marker["data"]["cause"]["stack"])]) for marker in rows(thread["markers"])]
    waits = [("Waiting", 0, 1), ("Waiting", 1.1, 1.6), ("Waiting for a CPU", 1.6, 2.1), ("Waiting", 2.6, 3.1)]
    assert markers == [(name, start, end, name, ["Own code", name]) for name, start, end in waits]
    assert thread["samples"]["threadCPUDelta"] == [0, 0, 0, 0, 0, 500, 0, 0]


@pytest.mark.parametrize("unit, kind, weights, times", [
    ("microseconds", "tracing-ms", [3, 5, 0], [0, 3, 8]), ("kilobytes", "bytes", [3000 * 1024, 5000 * 1024, 0], [0, 1, 2]), ("count", "samples", [3000, 5000, 0], [0, 1, 2])])
def test_without_times_samples_follow_each_other_in_the_profilers_units(unit, kind, weights, times):
    write_profile(PROFILE, [("a", [3000]), ("b", [5000])], metrics=[f"cost/{unit}"])
    data = exported()
    assert points(data, "weight", "time") == list(zip(["a", "b", None], weights, times))
    (thread,) = data["threads"]
    assert (thread["name"], thread["samples"]["weightType"], "threadCPUDelta" in thread["samples"]) == ("All threads", kind, kind == "tracing-ms")


def test_threads_belong_to_the_process_of_their_own_run():
    threads = [("r", 7, 7, "server"), ("r", 7, 8, "worker"), ("s", 7, 8, "helper"), ("s", 7, 7, "client"), ("s", 20, 21, "orphan")]
    write_profile(PROFILE, [("f", ms(9 - at), dict(zip(["run", "pid", "tid", "comm"], thread))) for at, thread in enumerate(threads)])
    assert [tuple(thread[key] for key in ("name", "processName", "pid", "tid", "isMainThread")) for thread in exported()["threads"]] == [
        ("server", "server", "7", 7, True), ("worker", "server", "7", 8, False), ("helper", "client", "7.1", "8.1", False), ("client", "client", "7.1", "7.1", True),
        ("orphan", "orphan", "20.1", "21.1", False)]


def test_an_empty_profile_is_refused():
    write_profile(PROFILE, [("f", ms(0))])
    assert "rejects empty profiles" in refused("spexport", "--to=firefox", "-o", "out")


def test_a_long_run_is_split_into_about_2000_pieces():
    write_moments([("f", 10_000)], [(0, 0, 10_000_000, 1)])
    assert exported()["threads"][0]["samples"]["stack"] == [0] * 2001 + [None]
