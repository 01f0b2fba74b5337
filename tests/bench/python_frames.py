"""The benchmark `python`: what reading Python's frames costs and how often they are right, beside py-spy, as an ordinary user."""
import pathlib
import re
import shutil
import subprocess
import sys

from measure import Command, measure, median_with_interval, run_interleaved
from python_scripts import generate, is_possible
from system_calls import AS_NOBODY, busy_loops, open_folder, recorder

HERE = pathlib.Path(__file__).resolve().parent
PYTHONS = HERE.parent / ".python"
PY_SPY: Command = [*AS_NOBODY, "./py-spy", "record", "-r", 1000, "-f", "raw", "-o", "spy.txt"]


def overhead(python: pathlib.Path, rounds: int) -> None:
    prefixes = {
        "alone": AS_NOBODY, "`sprec`": recorder("auto"), "`sprec --no-python`": recorder("auto", "--no-python"),
        "`sprec --engine ptrace`": recorder("ptrace"), "`py-spy --native`": [*PY_SPY, "--native", "--"]}
    # py-spy's status depends on whether it or the kernel reaps the command.
    commands: dict[str, Command] = {name: ["sh", "-c", '"$@" | grep -E "^[0-9.]+$"', "-", *prefix, python, "fixed_work.py"] for name, prefix in prefixes.items()}
    runs = run_interleaved(commands, 4 * rounds)
    print("| Under | Slower by |\n|---|---|")
    for name in list(runs)[1:]:
        print(f"| {name} | {median_with_interval([100 * (float(run.output) / float(alone.output) - 1) for run, alone in zip(runs[name], runs['alone'])])} |", flush=True)


def judge(script: str) -> tuple[int, int, int]:
    """The last recording's samples: those that were read, those that were not, and the impossible ones."""
    sys.path.append(str(HERE.parent / "support"))
    read = unread = impossible = 0
    for sample in __import__("reader").Decoded("profile.pb.gz").samples():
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
        shutil.copy(HERE / "fixed_work.py", ".")
        shutil.copy(PYTHONS / "py-spy/bin/py-spy", ".")
        overhead(pathlib.Path("/usr/bin/python3"), rounds)
        accuracy(pythons, rounds)
