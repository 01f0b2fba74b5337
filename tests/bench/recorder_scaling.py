"""Measures the recorder's CPU time with many busy CPUs, and with many idle threads."""
import collections
import os
import pathlib
import shlex
import statistics
import subprocess
import time

from measure import Command, measure

HERE = pathlib.Path(__file__).resolve().parent
WARM_UP_SECONDS, MEASURED_SECONDS = 3, 3


def replay(cpus: int, program: Command) -> dict[str, float]:
    """The percent of samples that were lost, and of a core that each kind of thread used."""
    script = shlex.join(map(str, program)) + "; exec sleep 30"
    environment = {**os.environ, "LD_PRELOAD": os.path.abspath("many_cpus.so"), "BUSY_CPUS": str(cpus)}
    done = subprocess.run(["sprec", "-q", "--no-python", "sh", "-c", script], env=environment, capture_output=True, text=True, check=False)
    if "replay seconds" not in done.stdout:
        raise RuntimeError(f"the replay did not finish: status {done.returncode}, {done.stderr}")
    figures: dict[str, dict[str, float]] = collections.defaultdict(lambda: collections.defaultdict(float))
    for line in done.stdout.splitlines():
        when, name, value = line.split()
        figures[when][name] += float(value)
    run = figures["replay"]
    shares = {name: 100 * (used - figures["before"][name]) / 1e9 / run["seconds"] for name, used in figures["after"].items()}
    offered = run["written"] + run["lost"]
    return {**shares, "lost": 100 * run["lost"] / offered, "rate": offered / run["seconds"]}


def many_cpus(rounds: int, program: Command) -> None:
    measure(["gcc", "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", HERE / "many_cpus.c", "-o", "many_cpus.so"])
    print("| Busy CPUs | Samples a second | Lost | Worst run | Sampler | Main | Symbolizer | The replay itself |\n|---|---|---|---|---|---|---|---|")
    for cpus in (16, 32, 64, 96, 128):
        runs = [replay(cpus, program) for _ in range(rounds)]
        medians = {name: statistics.median(run[name] for run in runs) for name in ("rate", "lost", "sampler", "sprec", "symbolizer", "kernel")}
        threads = " | ".join(f"{medians[name]:.0f}%" for name in ("sampler", "sprec", "symbolizer", "kernel"))
        print(f"| {cpus} | {medians['rate']:,.0f} | {medians['lost']:.1f}% | {max(run['lost'] for run in runs):.1f}% | {threads} |", flush=True)


def cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in pathlib.Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def with_tracer(recorder: int) -> list[int]:
    """The ptrace engine's tracer is not a child of the recorder."""
    (command,) = " ".join(path.read_text() for path in pathlib.Path(f"/proc/{recorder}/task").glob("*/children")).split()
    tracer = int(pathlib.Path(f"/proc/{command}/status").read_text().split("TracerPid:")[1].split()[0])
    return [recorder, tracer] if tracer else [recorder]


def share_of_a_core(engine: str, threads: int, is_busy: bool) -> float:
    """The CPU use of all the recorder's threads, in percent, after the program's threads have started."""
    program = ["./idle", str(threads), str(WARM_UP_SECONDS + MEASURED_SECONDS + 1), *["busy"] * is_busy]
    with subprocess.Popen(["sprec", "-q", "--wall", "--engine", engine, *program]) as recorder:
        time.sleep(WARM_UP_SECONDS)
        processes = with_tracer(recorder.pid)
        start, before = time.monotonic(), sum(map(cpu_seconds, processes))
        time.sleep(MEASURED_SECONDS)
        return 100 * (sum(map(cpu_seconds, processes)) - before) / (time.monotonic() - start)


def idle_threads(rounds: int) -> None:
    measure(["gcc", "-O2", "-g", "-pthread", HERE / "idle.c", "-o", "idle"])
    cases = [(2000, False), (2000, True), (0, True)]
    print("| Engine | 2,000 idle threads | And a busy one | The busy one alone |\n|---|---|---|---|")
    for engine in ("perf", "ptrace"):
        runs = [[share_of_a_core(engine, *case) for case in cases] for _ in range(rounds)]
        print(f"| {engine} | " + " | ".join(f"{statistics.median(shares):.1f}%" for shares in zip(*runs)) + " |", flush=True)
