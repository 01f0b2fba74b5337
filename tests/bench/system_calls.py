"""The benchmark `io`: short waits and kernel time, as an ordinary user, against a program's own clock and against strace."""
import contextlib
import json
import os
import pathlib
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator

from measure import Command, measure, medians, run_interleaved

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []
ENGINES = ("auto", "perf", "ptrace")
STRACE = ["strace", "-f", "-c", "-w", "-U", "name", "-o", "strace.txt"]


@contextlib.contextmanager
def open_folder(build: pathlib.Path) -> Iterator[None]:
    """Works in a folder, with a copy of the tools, that an ordinary user can reach."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, contextlib.chdir(folder):
        os.chmod(".", 0o777)
        for name in ("bin", "lib"):
            shutil.copytree(build / name, name, symlinks=True)
        yield


@contextlib.contextmanager
def busy_loops(count: int) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            stack.callback(stack.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"])).kill)
        yield


def recorder(engine: str, *options: str) -> list[object]:
    return [*AS_NOBODY, "bin/sprec", "--engine", engine, *options]


def totals(key: str, column: str, *options: str) -> dict[str, float]:
    """Seconds, for each value of `key` in the last recording's rows."""
    report = subprocess.run(["sprep", "--format=json", "-n0", "--tagignore=comm=answerer", *options], check=True, capture_output=True)
    sums: dict[str, float] = {}
    for row in json.loads(report.stdout)["rows"]:
        sums[row[key]] = sums.get(row[key], 0) + row[column] / 1e9
    return sums


def timed_parts(command: Command) -> dict[str, float]:
    return {name: float(seconds) for name, seconds in map(str.split, measure(command).output.splitlines()) if not name.endswith("_turns")}


def wait_shares(engine: str) -> list[float]:
    """Of the time asleep or waiting for the disk, the share that has a stack; and the share found of the shortest and the longest waits."""
    truth = timed_parts([*recorder(engine, "--wall"), "./io", "waits", 150])
    found, waiting = totals("name", "inclusive"), totals("name", "self", "--tagfocus=state=sleeping|disk")
    return [1 - waiting.get("[unsampled]", 0) / sum(waiting.values()), *(found.get(name, 0) / truth[name] for name in ("short_nap", "long_nap"))]


def kernel_share(engine: str) -> float:
    """The share of the CPU time that is in no function, or in the wrong one."""
    truth = timed_parts([*recorder(engine), "./io", "kernel", 2000])
    found, total = totals("name", "inclusive"), sum(totals("name", "self").values())
    return 1 - sum(min(found.get(name, 0) / total, seconds / sum(truth.values())) for name, seconds in truth.items())


def accuracy(rounds: int) -> None:
    print("| Engine | Busy loops | Waiting with a stack | Found of 60 µs waits | of 3 ms waits | CPU time misplaced |\n|---|---|---|---|---|---|")
    for engine in ENGINES:
        for loops in (0, 4):
            with busy_loops(loops):
                runs = [[*wait_shares(engine), kernel_share(engine)] for _ in range(rounds)]
            print(f"| {engine} | {loops} |", " | ".join(f"{statistics.median(column):.0%}" for column in zip(*runs)), "|", flush=True)


def programs() -> dict[str, list[object]]:
    pathlib.Path("rows.sql").write_text("create table t(a, b);\n" + "insert into t values(1, randomblob(200));\n" * 1000)
    shutil.copytree("/usr/include", "tree", symlinks=True)
    return {"20,000 waits a second": ["./io", "rapid", 600],
            "small system calls and page faults": ["./io", "kernel", 300],
            "`tar` of /usr/include": ["sh", "-c", "exec tar cf - tree > /dev/zero"],
            "sqlite, 1,000 transactions": ["sh", "-c", "rm -f db; exec sqlite3 db < rows.sql"]}


def overhead(rounds: int) -> None:
    print("\n| Program | Alone |", " | ".join(ENGINES), "| strace | Top calls: `--io` | strace |\n|---|---|---|---|---|---|---|---|")
    for name, program in programs().items():
        prefixes: dict[str, Command] = {"alone": AS_NOBODY, **{engine: recorder(engine, "--wall") for engine in ENGINES}}
        alone, *others = (medians(runs)[0] for runs in run_interleaved({key: [*prefix, *program] for key, prefix in prefixes.items()}, rounds).values())
        others.append(measure([*AS_NOBODY, *STRACE, *program]).seconds)
        measure([*prefixes["auto"], *program])
        rankings = [list(totals("syscall", "self", "--io"))[:3], pathlib.Path("strace.txt").read_text().split()[2:-2][:3]]
        print(f"| {name} | {alone:.2f} s |", " | ".join([*(f"{seconds / alone:.2f}" for seconds in others), *map(", ".join, rankings)]), "|", flush=True)


def system_calls(build: pathlib.Path, workload: pathlib.Path, rounds: int) -> None:
    with open_folder(build):
        measure(["gcc", "-O2", "-g", "-D_GNU_SOURCE", workload, "-o", "io"])
        accuracy(rounds)
        overhead(rounds)
