"""
What scripts written for release 1.0.0 rely on. Later releases add to it, so each check is of a
subset. This file passes with SAMPLE_BUILD set to a build of that release, and must go on doing so.
"""
import csv
import json
import os
import re
from pathlib import Path

import pytest
from harness import *
from profiles import *

RECORDING = FIXTURES / "format-1.pb.gz"

# After "=" come all the choices, or else one value that is accepted.
SEARCH = "--binary=/bin/sh --sysroot=/ --debug-dir=. --source-path=. -h,--help --version"
LIMITS = "--max-size=1G --max-depth=64K"
FILTERS = "--metric=cpu --no-inlines --mine --focus=a --ignore=a --hide=a --show=a --tagfocus=a --tagignore=a"
FLAGS = {
    "sprec": f"""--wall -p,--pid=1 -a,--all -d,--duration=0.5 -e,--event=page-faults --repeat=2 -F,--frequency=99
        --engine=auto|perf|ptrace --stack-size=8K -o,--output=out --embed-source -q,--quiet {SEARCH}""",
    "sprep": f"""--flat --inclusive --annotate --source=a --asm=a --callers=a --tree --traces --by-label=tid --info
        --by=function|line|file|library|address --invert --random -n,--rows=0 --format=text|json|csv -o,--output=out
        {FILTERS} {SEARCH} {LIMITS}""",
    "spmerge": f"-o,--output=out --files-from=list --drop-labels -q,--quiet {SEARCH} {LIMITS}",
    "spdiff": f"""--inclusive --source=a --fail-above=2.5 --run --repeat=3 -F,--frequency=99 --wall --keep=kept -n,--rows=0
        --format=text|json|csv|markdown|pprof|html --no-source -o,--output=out {FILTERS} {SEARCH} {LIMITS}""",
    "spconv": f"-o,--output=out --from=pprof|perf|gmon|gperftools|callgrind|perf-script|folded -q,--quiet {SEARCH} {LIMITS}",
    "spexport": f"--to=pprof|html|svg|folded|speedscope|callgrind -o,--output=out --no-source {FILTERS} {SEARCH} {LIMITS}",
}
EVENTS = "page-faults minor-faults major-faults context-switches cycles instructions cache-references cache-misses branches branch-misses"


@pytest.mark.parametrize("tool", FLAGS)
def test_flags_keep_their_names_letters_and_values(tool):
    listed = {name: (letter, bool(equals)) for letter, name, equals in listed_options(tool)}
    for flag in FLAGS[tool].split():
        letter, name, values = re.fullmatch(r"(?:(-\w),)?([\w-]+)=?(.*)", flag).groups("")
        assert listed[name][1] == bool(values) and letter in ("", listed[name][0]), flag
        for value in values.split("|"):
            # Options are read in order, so a bad one is refused before --version is answered.
            run(tool, f"{name}={value}" if value else name, "--version")
    refused(tool, "--no-such-flag", "--version", status=125 if tool == "sprec" else 2)


@pytest.mark.parametrize("event", EVENTS.split())
def test_events_keep_their_names(event):
    need_perf_events(())
    done = run("sprec", "-e", event, "true", status=None)
    assert Report().data["metric"] == event if done.returncode == 0 else re.search("cannot sample the event|--wall", done.stderr)


def metrics():
    profile = Decoded(PROFILE)
    return [metric + "[dflt]" * metric.startswith(f"{profile.default_metric}/") for metric in profile.metrics]


def test_sprec_defaults():
    run("sprec", "true")
    assert metrics()[:2] == ["samples/count", "cpu/nanoseconds[dflt]"]
    assert (facts()["rate.asked"], facts()["engine"], Report().data["runs"]) == ("1000", "perf" if may_open_perf_events() else "ptrace", 1)
    run("sprec", "--wall", "true")
    assert metrics()[:3] == ["samples/count", "cpu/nanoseconds", "wall/nanoseconds[dflt]"]
    assert sorted(os.listdir()) == [PROFILE, f"{PROFILE}.old"]


def test_sprep_and_spexport_defaults():
    write_profile(PROFILE, [(f"main;f{i}", ms(100 + i)) for i in range(40)])
    text = run("sprep").stdout
    assert text == run("sprep", "--flat", "--by=function", "--format=text", "--metric=cpu", "-n25", PROFILE).stdout != run("sprep", "-n24").stdout
    assert len(Report().rows) == len(run("sprep", "--format=csv").stdout.splitlines()) - 1 == 41
    run("spexport", "--to=folded", "-o", "out")
    assert "main;f0 100000000\n" in Path("out").read_text()


def test_spdiff_defaults():
    write_profile(f"{PROFILE}.old", [("main;a", ms(100))])
    write_profile(PROFILE, [("main;a", ms(900))])
    assert run("spdiff").stdout == run("spdiff", "--format=text", "--metric=cpu", f"{PROFILE}.old", PROFILE).stdout
    assert [row["name"] for row in json.loads(run("spdiff", "--format=json").stdout)["rows"] if row["verdict"] == "increase"] == ["a"]
    assert json.loads(run("spdiff", "--format=json", "--run", "--keep=kept", "true", "true").stdout)["runs"] == {"base": 10, "new": 10}
    assert facts(next(Path("kept/new").iterdir()))["rate.asked"] == "1000"


def test_default_limits():
    Path("deep").write_text("f;" * 65535 + "g 1\n")
    assert Report("deep").total == 1
    with open("vast", "w") as vast:
        vast.write("f 1\n" * 20000)
        vast.truncate((2 << 30) + 1)
    assert str(2 << 30) in refused("sprep", "vast")


@pytest.mark.parametrize("status,command", [
    (0, "sprec true"), (1, "sprec false"), (0, "sprec -d 0.1 sleep 100"), (143, "sprec ./ends-itself"),
    (125, "sprec"), (125, "sprec -o missing/out true"), (126, "sprec ./base"), (127, "sprec ./missing"),
    (0, "sprep base"), (2, "sprep"), (2, "sprep junk"), (2, "sprep --metric=missing base"),
    (0, "spmerge -o out base new"), (2, "spmerge base new"), (2, "spmerge -o out base junk"),
    (0, "spdiff base new"), (1, "spdiff --fail-above=5 base new"), (0, "spdiff --fail-above=5 new base"),
    (0, "spdiff --fail-above=5 base base"), (2, "spdiff base"), (2, "spdiff base junk"), (2, "spdiff --run true false"),
    (0, "spconv base -o out"), (2, "spconv base"), (2, "spconv junk -o out"),
    (0, "spexport --to=svg -o out base"), (2, "spexport -o out base"), (2, "spexport --to=svg -o out junk"),
])
def test_exit_codes(status, command):
    write_profile("base", [("main;a", ms(1000))])
    write_profile("new", [("main;a", ms(2000))])
    Path("junk").write_text("some words\n")
    Path("ends-itself").write_text("#!/bin/sh\nkill $$\n")
    Path("ends-itself").chmod(0o755)
    run(*command.split(), status=status)


NUMBER = (int, float)
MAYBE_NUMBER = (*NUMBER, type(None))
NAMED = {"name": str, "file": str, "library": str}
ROW = {**NAMED, "self": int, "inclusive": int}
FLAT = {**ROW, "line": int, "self_error": NUMBER, "inclusive_error": NUMBER}
CHANGE = {"base": NUMBER, "new": NUMBER, "low": NUMBER, "high": NUMBER, "verdict": str}
HEADS = {
    "sprep": {"metric": str, "unit": str, "unfiltered_total": int, "total": int, "runs": int, "samples": NUMBER, "warnings": list},
    "spdiff": {"metric": str, "unit": str, "runs": {"base": int, "new": int}, "total": CHANGE, "warnings": list},
}
ROWS = {
    "sprep --flat": FLAT,
    "sprep --inclusive": FLAT,
    "sprep --by=line": FLAT,
    "sprep --by=file": FLAT,
    "sprep --by=library": FLAT,
    "sprep --by=address": {**FLAT, "offset": str},
    "sprep --annotate": {**ROW, "line": int, "text": str},
    "sprep --source=^a$": {**ROW, "line": int, "text": str},
    "sprep --asm=^a$": {**ROW, "line": int, "address": str, "text": str},
    "sprep --callers=^a$": {**ROW, "relation": str, "of": str, "call_file": str, "call_line": int, "calls": MAYBE_NUMBER},
    "sprep --tree": {**ROW, "depth": int},
    "sprep --traces": {**ROW, "line": int, "trace": int, "depth": int},
    "sprep --by-label=thread": {**ROW, "comm": str},
    "sprep --info": {**ROW, "value": str, "number": MAYBE_NUMBER},
    "spdiff": {**NAMED, **CHANGE, "presence": str},
    "spdiff --source=^a$": {**NAMED, **CHANGE, "base_line": int, "line": int, "text": str},
}


def assert_has(value, shape, key=""):
    assert isinstance(value, dict if isinstance(shape, dict) else shape), (key, value)
    for key in shape if isinstance(shape, dict) else ():
        assert_has(value[key], shape[key], key)


@pytest.mark.parametrize("view", ROWS)
def test_json_keys_and_csv_columns(view):
    tool, *options = view.split()
    command = [tool, *options, *[RECORDING] * (2 if tool == "spdiff" else 1)]
    if "--asm" in view:  # which needs the binary
        fixed_profile(self_sampled("ab.c"))
        command[-1] = PROFILE
    data = json.loads(run(*command, "--format=json").stdout)
    assert_has(data, HEADS[tool])
    assert data["rows"]
    for row in data["rows"]:
        assert_has(row, ROWS[view])
    columns = next(csv.reader(run(*command, "--format=csv").stdout.splitlines()))
    assert columns[: len(ROWS[view])] == list(ROWS[view])


def test_a_warning_has_a_code_and_a_message():
    (warning,) = [each for each in Report(RECORDING).data["warnings"] if each["code"] == "few-samples"]
    assert_has(warning, {"code": str, "message": str})
