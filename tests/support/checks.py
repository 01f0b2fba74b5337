"""What tests in several tiers expect of a self-sampled workload, and helpers to inspect it."""
import collections
import json
import os
import platform
import re
import shutil
from pathlib import Path

import pytest
from harness import PROFILE, ROOT, WORKLOADS, Report, export, facts, fixed_profile, line_of, need, run, self_sampled, self_sampling_object
from reader import Decoded

HOT_LINE = line_of("ab.c", "hot line")
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="code is followed, and stepped through, on x86-64 alone")


def assert_exactly_ab(report, lines=True):
    """Checks the profile of ab.c in the current folder."""
    assert [report.value("a"), report.value("b"), report.value("main", "inclusive"), report.total] == [300e6, 100e6, 400e6, 400e6]
    assert not {"binary", "truncated"} & set(report.warnings)
    if lines:
        hottest = Report("--annotate").rows[0]
        assert (hottest["line"], Path(hottest["file"]).name, hottest["self"]) == (HOT_LINE, "ab.c", 300e6)


def stacks_from(name, *options):
    """Each stack's value, by its frames from `name` on; without kernel frames, as root has them."""
    values = collections.Counter()
    text = run("spexport", "--to=folded", r"--hide=kernel\.kallsyms", *options, "-o", "-").stdout
    for stack, value in (line.rsplit(" ", 1) for line in text.splitlines()):
        frames = stack.split(";")
        values[tuple(frames[frames.index(name) :] if name in frames else frames)] += int(value)
    return values


def assert_direct_callers():
    """Checks the callers in leaves.c, at each of its instructions."""
    stacks = stacks_from("main", "--no-inlines")
    callers = collections.defaultdict(set)
    for stack in stacks:
        assert stack[0] == "main", stack
        for caller, callee in zip(stack, stack[1:]):
            callers[callee.lstrip("_").split("_")[0]].add(caller)
    assert callers["tiny"] == {"calls_tiny"} and callers["strlen@plt"] == {"calls_through_plt"} and callers["cloned"] == {"main"}
    assert {stack[1] for stack in stacks if len(stack) > 2} == {"calls_tiny", "calls_through_plt", "calls_memset", "calls_vdso"}
    assert any(row["library"] == "[vdso]" for row in Report().rows)


def split_off_debug_data(program="ab", debug="ab.debug"):
    os.makedirs(Path(debug).parent, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug)
    run("strip", program)


def build_id_of(program):
    return run("readelf", "-n", program).stdout.split("Build ID: ")[1].split()[0]


def assert_golden(name, text):
    path = ROOT / "tests/cli/golden" / name
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_text(text)
    assert text == path.read_text()


def build_here(*flags, cc="gcc"):
    """./ab, from copies of its sources."""
    need(cc)
    for name in ("ab.c", "burn.h", "self_sampling.h"):
        shutil.copy(WORKLOADS / name, name)
    run(cc, "-O2", "-g", "-pthread", "ab.c", *flags, "-o", "ab")


def assert_edit_is_flagged(cc, when):
    """By the digest in clang's debug data, or else by the file's time."""
    build_here("-DSELF_SAMPLED", self_sampling_object(), cc=cc)
    fixed_profile("./ab")
    assert "source-changed" not in Report("--annotate").warnings
    Path("ab.c").write_text("// a new line\n" + Path("ab.c").read_text())
    os.utime("ab.c", (os.path.getmtime("ab") + 1,) * 2)
    if when == "before recording":
        fixed_profile("./ab")
    assert "ab.c has changed" in Report("--annotate").warnings["source-changed"]


# Of calls.c.
CALLS = {"a": 1, "b": 1, "shared": 40, "even": 3, "odd": 2, "countdown": 3}


def converted(path, *options):
    run("spconv", "-o", PROFILE, *options, path)
    return Report(PROFILE)


def assert_calls(runs=1):
    calls = Decoded(PROFILE).top("calls")
    assert {name: calls[name][0] for name in CALLS} == {name: runs * count for name, count in CALLS.items()}


LINKS = ["-static", "-static-pie", "-no-pie -flto", "-flto", "-ffunction-sections -Wl,--gc-sections -gdwarf-4", "-Wl,--section-start=.text=0x900000",
         "-fno-asynchronous-unwind-tables"]


def assert_split_dwarf_is_read(cc, version, packer=None):
    need(cc, *filter(None, [packer]))
    for source, flags in (("ab.c", ["-Dmain=unused"]), ("leaves.c", [])):
        run(cc, "-O2", "-g", f"-gdwarf-{version}", "-gsplit-dwarf", "-ffunction-sections", "-DSELF_SAMPLED", *flags, "-c", WORKLOADS / source)
    run(cc, "ab.o", "leaves.o", self_sampling_object(), "-Wl,-z,now", "-o", "program")
    if packer:
        run(packer, "-o", "program.dwp", "ab.dwo", "leaves.dwo")
        os.remove("leaves.dwo")
    report = fixed_profile("./program")
    assert report.value("inner_helper", "inclusive") == report.value("outer_helper", "inclusive") > 0 and "binary" not in report.warnings
    assert report.row("inner_helper")["line"] == line_of("leaves.c", "void inner_helper")
    os.remove("program.dwp" if packer else "leaves.dwo")
    assert "leaves.dwo" in fixed_profile("./program").warnings["binary"]


NO_TABLES = ["-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-fno-omit-frame-pointer"]
DEEP_SCENARIOS = ["large-frame", "deep", "handler", "realigned", "recursion"]


def assert_tail_calls_are_restored(cc):
    fixed_profile(self_sampled("tail_calls.c", cc=cc))
    assert stacks_from("main") == {("main", "outer", "inner", "leaf"): 100e6, ("main", "forks", "leaf"): 100e6, ("main", "ping", "leaf"): 100e6}
    callers = {row["name"]: row["call_line"] for row in Report("--callers", "^leaf$").rows if row["relation"] == "caller"}
    assert callers["inner"] == line_of("tail_calls.c", "the inner jump") and facts()["tail_calls"] == "300"


def assert_inlined_frames_are_in_every_view(program):
    report = fixed_profile(program)
    assert stacks_from("main")["main", "has_helpers", "outer_helper", "inner_helper"] == report.value("inner_helper") > 0
    for view in (["--tree"], ["--traces"], ["--source", "helper"], ["--callers", "inner_helper"]):
        assert Report(*view).value("inner_helper") == Decoded(PROFILE).top()["inner_helper"][0]


def assert_namesakes_are_told_apart(name, hint):
    """Two functions of one name, in the current folder's profile and in the one before it."""
    shown = re.findall(rf"{name} \(.*?\)+", run("sprep", "--no-inlines").stdout)
    assert len(shown) == 2 and hint in shown[0] and hint not in shown[1]
    assert set(shown) <= set(Decoded(export("pprof")).top()) and all(row in export("folded").read_text() for row in shown)
    assert Report("--focus", f"^{name}$").total > Report("--focus", shown[0]).total > Report("--focus", shown[1]).total > 0
    compared = [row for row in json.loads(run("spdiff", "--format=json", "--inclusive").stdout)["rows"] if row["name"].startswith(name)]
    assert [row["presence"] for row in compared] == ["", ""]
