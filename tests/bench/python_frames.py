"""The benchmark `python`: what reading Python's frames costs and how often they are right, beside py-spy, as an ordinary user."""
import importlib
import pathlib
import re
import shutil
import sys

from measure import Command, measure, median_with_interval, run_interleaved
from python_scripts import generate, is_possible
from system_calls import AS_NOBODY, busy_loops, open_folder, recorder

HERE = pathlib.Path(__file__).resolve().parent
PYTHONS = HERE.parent / ".python"
PY_SPY: Command = [*AS_NOBODY, "./py-spy", "record", "-r", 1000, "-f", "raw", "-o", "spy.txt"]
FIXED_WORK = """import time
def leaf(): return sum(turn * turn for turn in range(2000))
def descend(depth): return descend(depth - 1) if depth else leaf()
start = time.monotonic()
for _ in range(10_000): descend(10)
print(time.monotonic() - start)
"""


def outputs(prefixes: dict[str, Command], script: str, rounds: int) -> dict[str, list[float]]:
    # py-spy's status depends on whether it or the kernel reaps the command.
    commands: dict[str, Command] = {name: ["sh", "-c", '"$@" | grep -E "^[0-9.]+$"', "-", *prefix, "/usr/bin/python3", script] for name, prefix in prefixes.items()}
    return {name: [float(run.output) for run in runs] for name, runs in run_interleaved(commands, rounds).items()}


def slowdown(times: dict[str, list[float]], name: str) -> str:
    return median_with_interval([100 * (time / alone - 1) for time, alone in zip(times[name], times["nothing"])])


def overhead(rounds: int) -> None:
    ours: dict[str, Command] = {"nothing": AS_NOBODY, "`sprec --no-python`": recorder("auto", "--no-python"), "`sprec`": recorder("auto"), "`sprec --engine ptrace`": recorder("ptrace")}
    gaps, times = outputs(ours, "clock_gaps.py", 4 * rounds), outputs(ours, "fixed_work.py", 4 * rounds)
    print("| Under | Time lost | A fixed job is slower by |\n|---|---|---|")
    for name in ours:
        print(f"| {name} | {median_with_interval(gaps[name])} | {slowdown(times, name) if name != 'nothing' else ''} |", flush=True)
    spied = outputs({"nothing": AS_NOBODY, "py-spy": [*PY_SPY, "--native", "--"]}, "fixed_work.py", rounds)
    print(f"| `py-spy --native` | | {slowdown(spied, 'py-spy')} |", flush=True)


def judge(script: str) -> tuple[int, int, int]:
    """The last recording's samples: those that were read, those that were not, and the impossible ones."""
    sys.path.append(str(HERE.parent / "support"))
    read = unread = impossible = 0
    for sample in importlib.import_module("reader").Decoded("profile.pb.gz").samples():
        frames = [(frame.name, frame.line) for frame in reversed(sample.frames) if frame.file.endswith("/generated.py")]
        read += sample.values["samples"] * bool(frames)
        unread += sample.values["samples"] * ("python_unread" in sample.labels)
        impossible += sample.values["samples"] * bool(frames and not is_possible(script.splitlines(), frames))
    return read, unread, impossible


def accuracy(pythons: list[pathlib.Path], rounds: int) -> None:
    print("\n| Engine | Busy loops | Samples | With their Python stack, in the worst version | Impossible, in the worst version |\n|---|---|---|---|---|")
    for engine, loops in (("auto", 0), ("auto", 4), ("ptrace", 0)):
        totals = []
        for python in pythons:
            counts = []
            for seed in range(rounds):
                pathlib.Path("generated.py").write_text(script := generate(seed, 2))
                with busy_loops(loops):
                    measure([*recorder(engine), python, "generated.py"])
                counts.append(judge(script))
            totals.append([sum(column) for column in zip(*counts)])
        print(f"| {engine} | {loops} | {sum(read + unread for read, unread, _ in totals):,} | {min(read / (read + unread) for read, unread, _ in totals):.1%} | "
              f"{max(impossible / read for read, _, impossible in totals):.3%} |", flush=True)


def python_frames(build: pathlib.Path, rounds: int) -> None:
    pythons = [folder / "bin/python3" for folder in sorted(PYTHONS.glob("3.*")) if re.fullmatch(r"3\.\d+", folder.name)]
    if not pythons or not (PYTHONS / "py-spy").exists():
        print("SKIPPED: `make setup bench` installs the Pythons and py-spy, with micromamba")
        return
    with open_folder(build):
        shutil.copy(HERE / "clock_gaps.py", ".")
        pathlib.Path("fixed_work.py").write_text(FIXED_WORK)
        shutil.copy(PYTHONS / "py-spy/bin/py-spy", ".")
        overhead(rounds)
        accuracy(pythons, rounds)
