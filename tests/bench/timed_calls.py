"""The benchmark `calls`: what timing calls costs, and whether planted slow ones are found, as an ordinary user."""
import json
import pathlib
import statistics
import subprocess

from measure import Command, measure, medians, run_interleaved
from system_calls import AS_NOBODY, busy_loops, open_folder, recorder

CALLS_PER_SECOND = 5000
SECONDS = 2


def exit_address(program: str) -> tuple[str, str]:
    """The addresses of the entry and the return of `steps`."""
    listing = subprocess.run(["objdump", "--disassemble=steps", program], check=True, capture_output=True, text=True).stdout
    lines = [line.split(":")[0].strip() for line in listing.splitlines() if line.startswith("  ")]
    returns = [line.split(":")[0].strip() for line in listing.splitlines() if line.split()[-1:] == ["ret"]]
    return lines[0], returns[0]


def overhead(rounds: int) -> None:
    calls = CALLS_PER_SECOND * SECONDS
    trial = min(measure(["./requests", "steady", 1000, 500_000]).seconds for _ in range(3))
    program = ["./requests", "steady", calls, round(500_000 * 1000 / CALLS_PER_SECOND / trial)]
    bare = [word for address in exit_address("requests") for word in ("-e", f"mem:0x{address}:xu")]
    prefixes: dict[str, Command] = {
        "alone": AS_NOBODY,
        "`perf stat`, counting the same two breakpoints": [*AS_NOBODY, "perf", "stat", *bare],
        "`sprec --wall`, perf": recorder("perf", "--wall"),
        "`sprec --calls`, perf": recorder("perf", "--calls", "steps"),
        "`sprec --calls`, ptrace": recorder("ptrace", "--calls", "steps")}
    runs = run_interleaved({name: [*prefix, *program] for name, prefix in prefixes.items()}, rounds)
    alone = medians(runs.pop("alone"))[0]
    print(f"| At {calls / alone:,.0f} calls a second | Overhead |\n|---|---|")
    for name, own in runs.items():
        print(f"| {name} | {medians(own)[0] / alone - 1:.1%} |", flush=True)


def planted(engine: str, kind: str) -> tuple[int, bool]:
    """How many of the 100 slow calls are among the slowest 1%, and whether their cause is first."""
    measure([*recorder(engine, "--calls", "handle"), "./requests", kind, 10_000])

    def row(*options: str) -> dict[str, object]:
        return dict(json.loads(subprocess.run(["sprep", "--calls", "--format=json", *options], check=True, capture_output=True).stdout)["rows"][0])

    # No other call waits, or runs for half of their 2 ms, unless the machine takes its CPU away.
    return min(int(str(row("--tagfocus=call_time=1000000:")["calls"])), int(str(row("--slowest=1")["calls"]))), row()["cause"] == ("rare_work" if kind == "work" else "handle")


def accuracy(rounds: int) -> None:
    print("\n| Engine | Busy loops | Found of 100 slow calls in 10,000 | Cause first |\n|---|---|---|---|")
    for engine in ("perf", "ptrace"):
        for loops in (0, 4):
            with busy_loops(loops):
                found, is_first = zip(*(planted(engine, "work") for _ in range(rounds)))
            print(f"| {engine} | {loops} | {statistics.median(found):.0f}, at least {min(found)} | {sum(is_first)} of {rounds} |", flush=True)


def timed_calls(build: pathlib.Path, workload: pathlib.Path, rounds: int) -> None:
    with open_folder(build):
        measure(["g++", "-O2", "-g", "-no-pie", "-pthread", workload, "-o", "requests"])
        overhead(rounds)
        accuracy(rounds)
