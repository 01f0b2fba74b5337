"""Runs commands in interleaved rounds, and summarizes their time and memory."""
import dataclasses
import math
import pathlib
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence

Command = Sequence[object]


@dataclasses.dataclass
class Run:
    seconds: float
    peak_mib: float
    output: str
    ended_at: float


def measure(command: Command) -> Run:
    """Runs under GNU time, because a direct child would inherit Python's peak RSS."""
    with tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile("w+", errors="replace") as output:
        start = time.monotonic()
        process = subprocess.Popen(["time", "-f%M", "-o", peak.name, *map(str, command)], stdout=output, stderr=subprocess.DEVNULL)
        process.wait()
        end = time.monotonic()
        if process.returncode:
            raise SystemExit(f"failed: {command}")
        output.seek(0)
        return Run(end - start, int(peak.read()) / 1024, output.read(4096), end)


def instructions(prefix: Command, program: Command) -> int:
    measure([*prefix, "valgrind", "-q", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=counts", *program])
    return int(pathlib.Path("counts").read_text().split("summary:")[1])


def run_interleaved(commands: Mapping[str, Command], rounds: int) -> dict[str, list[Run]]:
    """Each round runs every command once, in random order."""
    runs: dict[str, list[Run]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name in random.sample(list(commands), len(commands)):
            runs[name].append(measure(commands[name]))
    return runs


def medians(runs: Sequence[Run]) -> tuple[float, float]:
    """Median seconds and MiB."""
    return statistics.median(run.seconds for run in runs), statistics.median(run.peak_mib for run in runs)


def median_with_interval(values: Sequence[float], digits: int = 1) -> str:
    """The median with its distribution-free 95% confidence interval, from order statistics."""
    ordered = sorted(values)
    skipped = max(int((len(ordered) - 1.96 * math.sqrt(len(ordered))) / 2) - 1, 0)
    return f"{statistics.median(ordered):.{digits}f}% ({ordered[skipped]:.{digits}f} to {ordered[-1 - skipped]:.{digits}f})"
