"""bench.py BUILD [PART]...: prints the tables of specs/performance.md. main() lists the parts; all but `long` run by default."""
import json
import os
import pathlib
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

from deep import deep_stacks
from history import history
from key_latency import key_times
from measure import Command, instructions, measure, median_with_interval, medians, run_interleaved
from pgo import pgo
from python_frames import python_frames
from recorder_scaling import idle_threads, many_cpus
from system_calls import system_calls
from timed_calls import timed_calls

HERE = pathlib.Path(__file__).resolve().parent
BUILD = pathlib.Path(sys.argv[1]).resolve()
ROUNDS = int(os.environ.get("ROUNDS", "5"))
PERF_RECORD = ["perf", "record", "-q", "-e", "cpu-clock", "-F", "1000", "--call-graph", "dwarf"]
PERF_REPORT = ["perf", "report", "--stdio", "--children", "-g", "none"]
# CPython stands for a native program here, and the peers do not read its frames either.
NATIVE: list[object] = ["sprec", "--no-python"]
RECORDERS: dict[str, list[object]] = {
    "`perf record --call-graph dwarf`": [*PERF_RECORD, "-N", "-B", "--no-bpf-event", "-o", "perf.data"],
    "`sprec`": [*NATIVE],
    "`sprec --wall`": [*NATIVE, "--wall"],
    "`sprec --engine ptrace`": [*NATIVE, "--engine=ptrace"],
}


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout.strip()


def python() -> str:
    """The interpreter itself, not a wrapper script."""
    return output_of("python3", "-c", "import sys; print(sys.executable)")


def cpython(seconds: float) -> list[object]:
    return [python(), HERE.parent / "workloads/cpython.py", seconds]


def cached(name: str, command: Command) -> str:
    if not os.path.exists(name):
        measure(command)
    return name


def generated(stacks: int) -> str:
    return cached(f"{stacks}.pb.gz", [BUILD / "generate", stacks, f"{stacks}.pb.gz"])


def perf_data(seconds: int, rate: int = 1000) -> str:
    name = f"{seconds}s-{rate}.data"
    return cached(name, [*PERF_RECORD, "-F", rate, "-m", "16M", "-o", name, *cpython(seconds)])


def varied_recordings() -> list[str]:
    return [cached(f"varied-{seed}.pb.gz", [*NATIVE, "-o", f"varied-{seed}.pb.gz", python(), HERE / "varied_work.py", seed, 3]) for seed in range(20)]


def compare(job: str, ours: Command, peer: Command, rounds: int = ROUNDS) -> None:
    runs = run_interleaved({"ours": ours, "peer": peer}, rounds)
    (seconds, memory), (peer_seconds, peer_memory) = medians(runs["ours"]), medians(runs["peer"])
    print(f"| {job} | {seconds:.3f} s, {memory:.0f} MiB | {peer_seconds:.2f} s, {peer_memory:.0f} MiB | {peer_seconds / seconds:.1f} | {memory / peer_memory:.2f} |", flush=True)


def seconds_to_report(recorder: Command, reporter: Command) -> float:
    """The time from the exit of the program to the end of the report."""
    stamp = "import atexit, runpy, sys, time; atexit.register(lambda: print(time.monotonic())); sys.argv.pop(0); runpy.run_path(sys.argv[0])"
    program = cpython(6)
    ended = float(measure([*recorder, program[0], "-c", stamp, *program[1:]]).output)
    return measure(reporter).ended_at - ended


def peers() -> None:
    pprof = [output_of(os.environ.get("GO", "go"), "tool", "-n", "pprof"), "-symbolize=none"]
    print("| Job | Ours | Peer | Times as fast | Share of memory |\n|---|---|---|---|---|")
    if "SAMPLE_CORPUS" in os.environ:
        large = os.environ["SAMPLE_CORPUS"] + "/pprof/google-large-cpu.pb.gz"
        compare("`sprep` on large", ["sprep", large], [*pprof, "-top", large], 4 * ROUNDS)
        compare("`spdiff`, large against itself", ["spdiff", large, large], [*pprof, "-top", "-diff_base", large, large])
        compare("`spmerge`, 20 of large", ["spmerge", "-o", "out", *[large] * 20], [*pprof, "-proto", "-output=out", *[large] * 20], 2 * ROUNDS)
    else:
        print("SKIPPED: the jobs on the large profile, as SAMPLE_CORPUS is not set")
    varied = varied_recordings()
    compare("`spmerge`, 20 different recordings of CPython", ["spmerge", "-o", "out", *varied], [*pprof, "-proto", "-output=out", *varied], 2 * ROUNDS)
    compare("`sprep` on 200,000 stacks", ["sprep", generated(200_000)], [*pprof, "-top", generated(200_000)], 1)
    compare("`sprep --inclusive` on perf.data", ["sprep", "--inclusive", perf_data(6)], [*PERF_REPORT, "-i", perf_data(6)], 3)
    compare("`sprec true`", ["sprec", "true"], ["perf", "record", "-o", "perf.data", "true"])
    measure(["gcc", "-O2", "-g", HERE / "brief.c", "-o", "brief"])
    brief = ["perf", "record", "-o", "perf.data", "./brief"]
    compare("`sprec` of a 20 ms command", ["sprec", "./brief"], brief, 4 * ROUNDS)
    compare("the same, with no cache", ["env", "XDG_CACHE_HOME=/dev/null", "sprec", "./brief"], brief)
    ours, peer = seconds_to_report(NATIVE, ["sprep", "--inclusive"]), seconds_to_report([*PERF_RECORD, "-o", "perf.data"], [*PERF_REPORT, "-i", "perf.data"])
    print(f"| from a 6 s run's end to its report | {ours:.3f} s | {peer:.2f} s | {peer / ours:.1f} | |")


def slowdowns(program: str, commands: dict[str, Command]) -> None:
    """The workloads time themselves, which excludes a recorder's start-up and shutdown."""
    runs = run_interleaved(commands, 4 * ROUNDS)
    alone = [float(run.output) for run in runs.pop("alone")]
    for name, own in runs.items():
        print(f"| {program} | {name} | {median_with_interval([100 * (float(run.output) / base - 1) for run, base in zip(own, alone)])} |", flush=True)


def recorder_cost(seconds: int) -> tuple[float, float]:
    """The CPU time of sprec's threads, less the symbolizer, in percent of the program's; and its peak MiB."""
    with subprocess.Popen(list(map(str, [*NATIVE, "-q", *cpython(seconds)]))) as recorder:
        time.sleep(seconds - 0.2)
        tasks = list(pathlib.Path(f"/proc/{recorder.pid}/task").iterdir())
        own = sum(int((task / "schedstat").read_text().split()[0]) for task in tasks if (task / "comm").read_text() != "symbolizer\n")
        program = pathlib.Path("/proc", output_of("pgrep", "-P", recorder.pid), "schedstat")
        share = 100 * own / int(program.read_text().split()[0])
        _, recorder.returncode, usage = os.wait4(recorder.pid, 0)
        return share, usage.ru_maxrss / 1024


def recorder() -> None:
    print(f"The recorder's own CPU: {median_with_interval([recorder_cost(6)[0] for _ in range(2 * ROUNDS)], 2)} of the program's")


def interrupts() -> None:
    """Time per sample: far less noisy than whole runs, but excludes a sample's effect on the caches."""
    probe = [python(), HERE / "clock_gaps.py"]
    print("| CPython under | Time taken from it |\n|---|---|")
    for name, runs in run_interleaved({"nothing": probe, **{name: prefix + probe for name, prefix in RECORDERS.items()}}, 4 * ROUNDS).items():
        print(f"| {name} | {median_with_interval([float(run.output) for run in runs])} |")


def syscalls() -> None:
    measure(["gcc", "-O2", "-g", HERE / "call_rate.c", "-o", "call_rate"])
    print("| System calls a second | Time lost alone | Under `sprec --engine ptrace` |\n|---|---|---|")
    for rate in (1, 1000, 3000, 10_000, 100_000, 1_000_000):
        runs = run_interleaved({"alone": ["./call_rate", rate], "ours": ["sprec", "--engine=ptrace", "./call_rate", rate]}, 2 * ROUNDS)
        print(f"| {rate:,} |", " | ".join(median_with_interval([float(run.output) for run in side]) for side in runs.values()), "|", flush=True)


def overhead() -> None:
    work = [python(), HERE / "fixed_work.py"]
    print("| Program | Under | Slower by |\n|---|---|---|")
    slowdowns("CPython", {"alone": work, **{name: prefix + work for name, prefix in RECORDERS.items()}})
    for name, flag in (("calls", "-g"), ("calls-pg", "-pg")):
        measure(["gcc", "-O2", flag, "-pthread", HERE / "calls.c", "-o", name])
    slowdowns("calls", {"alone": ["./calls"], "`sprec`": ["sprec", "./calls"], "`sprec --wall`, 500 idle threads": ["sprec", "--wall", "./calls", 500], "`gcc -pg`": ["./calls-pg"]})


def heap() -> None:
    measure(["g++", "-O2", "-g", HERE / "allocations.cc", "-o", "allocations"])
    print("| Nested calls | Allocations a second | Alone | `sprec --heap` | heaptrack | Times as fast | More instructions |\n|---|---|---|---|---|---|---|")
    for depth in (0, 20):
        work: list[object] = ["./allocations", 300, depth]
        runs = run_interleaved({"alone": work, "ours": ["sprec", "--heap", *work], "peer": ["heaptrack", "-o", "heaptrack", *work]}, ROUNDS)
        alone, ours, peer = (medians(runs[name])[0] for name in ("alone", "ours", "peer"))
        more = instructions(["sprec", "--heap"], work) / instructions([], work) - 1
        # Read from the run under cachegrind, which confirms that it was sampled too.
        objects = json.loads(output_of("sprep", "--format=json", "--metric=alloc_objects"))["total"]
        print(f"| {depth} | {objects / alone / 1e6:.1f} million | {alone:.2f} s | {ours:.2f} s | {peer:.2f} s | {peer / ours:.1f} | {more:.1%} |", flush=True)
    measure(["gcc", "-O2", "-g", "-D_GNU_SOURCE", "-pthread", HERE.parent / "workloads/heap_guest.c", "-o", "heap_guest"])
    print("\n| Loop of malloc and free | Turns | Alone | `sprec --heap` | Times as long |\n|---|---|---|---|---|")
    for size, iterations in ((1 << 20, 100_000), (1 << 20, 3_000_000), (64 << 10, 3_000_000), (1000, 10_000_000)):
        loop: list[object] = ["./heap_guest", "scratch", iterations, size]
        # Timed by the program itself, because sprec's start-up would dominate such a short loop.
        pairs = [[float(output_of(*command).split()[0]) for command in (loop, ["sprec", "-q", "--heap", *loop])] for _ in range(3 * ROUNDS)]
        alone, ours = (statistics.median(side) for side in zip(*pairs))
        print(f"| {size:,} bytes | {iterations:,} | {alone * 1e3:.1f} ms | {ours * 1e3:.1f} ms | {ours / alone:.2f} |", flush=True)


def print_scaling(job: str, small: Command, large: Command, rounds: int = 1) -> None:
    runs = run_interleaved({"small": small, "large": large}, rounds)
    (seconds, memory), (more_seconds, more_memory) = medians(runs["small"]), medians(runs["large"])
    print(f"| {job} | {seconds:.2f} s, {memory:.0f} MiB | {more_seconds:.2f} s, {more_memory:.0f} MiB | {more_seconds / seconds:.1f} | {more_memory / memory:.1f} |", flush=True)


def with_debug_data(copies: int) -> str:
    """A small program, linked with many copies of a unit that has much debug data and never runs."""
    name = f"debug-{copies}"
    cached("unit.o", ["g++", "-O2", "-g", "-c", "-Dmain=unused", HERE.parent / "workloads/templates.cc", "-o", "unit.o"])
    units = ["unit.o"] * copies
    return cached(name, ["g++", "-O2", "-g", "-xc", HERE.parent / "workloads/ab.c", "-xnone", *units, "-Wl,-z,muldefs", "-o", name])


def scale() -> None:
    print("| Job | Typical | Ten times that | Time grows | Memory grows |\n|---|---|---|---|---|")
    print_scaling("`sprep`, 2 million stacks", ["sprep", generated(200_000)], ["sprep", generated(2_000_000)])
    small, large = perf_data(3, 4000), perf_data(30, 4000)
    print_scaling(f"`sprep`, a perf.data of {os.path.getsize(large) / 1e9:.1f} GB", ["sprep", small], ["sprep", large])
    one = cached("one.pb.gz", [*NATIVE, "-o", "one.pb.gz", *cpython(0.2)])
    merge = ["spmerge", "--drop-labels", "-o", "out"]
    print_scaling("`spmerge --drop-labels`, 10,000 files", merge + [one] * 1000, merge + [one] * 10000)
    copies = 200_000_000 * 20 // os.path.getsize(with_debug_data(20))
    small, large = with_debug_data(copies // 10), with_debug_data(copies)
    print_scaling(f"`sprec`, {os.path.getsize(large) / 1e6:.0f} MB of debug data", ["sprec", f"./{small}", "plain", 0.05], ["sprec", f"./{large}", "plain", 0.05], 3)


def long() -> None:
    print("| CPython for | The recorder's own CPU | Peak memory | Distinct stacks |\n|---|---|---|---|")
    for seconds in (60, 600):
        share, memory = recorder_cost(seconds)
        raw = output_of(os.environ.get("GO", "go"), "tool", "pprof", "-symbolize=none", "-raw", "profile.pb.gz")
        print(f"| {seconds} s | {share:.2f}% | {memory:.0f} MiB | {raw.count('run:[')} |", flush=True)


def viewers() -> None:
    """The page on a million samples of two CPythons, and both viewers on the large profile."""
    both = " & ".join([" ".join(map(str, cpython(26)))] * 2)
    profiles = {"million": cached("million.pb.gz", [*NATIVE, "-F", 20000, "--stack-size", "32K", "-o", "million.pb.gz", "sh", "-c", f"{both}; wait"])}
    if "SAMPLE_CORPUS" in os.environ:
        large = profiles["large"] = os.environ["SAMPLE_CORPUS"] + "/pprof/google-large-cpu.pb.gz"
        print(f"`sprep` on large: {1000 * medians(run_interleaved({'sprep': ['sprep', large]}, ROUNDS)['sprep'])[0]:.0f} ms")
        print("`spview` on large:", ", ".join(f"{key} {1000 * seconds:.0f} ms" for key, seconds in key_times(large).items()), end="\n\n", flush=True)
    else:
        print("SKIPPED: the jobs on the large profile, as SAMPLE_CORPUS is not set")
    for name, profile in profiles.items():
        measure(["spexport", "-o", f"{name}.html", profile])
    subprocess.run(["/usr/bin/python3", HERE / "page.py", *(f"{name}.html" for name in profiles)], check=True)


def simulator() -> None:
    start = time.monotonic()
    truths = [json.loads(output_of(BUILD / "simulate", seed, "drawn")) for seed in range(300)]
    simulated = sum(truth["total"]["wall"] for truth in truths) / 1e9
    print(f"{simulated / (time.monotonic() - start):,.0f} simulated thread-seconds a second, over {len(truths)} drawn scenarios")


def main() -> None:
    os.makedirs(BUILD / "bench", exist_ok=True)
    os.chdir(BUILD / "bench")
    os.environ["PATH"] = f"{BUILD}/bin:{os.environ['PATH']}"
    os.environ["PERF_BUILDID_DIR"] = f"{BUILD}/bench/perf-cache"
    os.environ["XDG_CACHE_HOME"] = f"{BUILD}/bench/cache"
    parts: dict[str, Callable[[], None]] = {
        "peers": peers,
        "interrupts": interrupts,
        "syscalls": syscalls,
        "overhead": overhead,
        "recorder": recorder,
        "cpus": lambda: many_cpus(ROUNDS, cpython(2)),
        "idle": lambda: idle_threads(ROUNDS),
        "io": lambda: system_calls(BUILD, HERE.parent / "workloads/io.c", ROUNDS),
        "calls": lambda: timed_calls(BUILD, HERE.parent / "workloads/requests.cc", ROUNDS),
        "python": lambda: python_frames(BUILD, ROUNDS),
        "heap": heap,
        "history": history,
        "pgo": lambda: pgo(ROUNDS),
        "scale": scale,
        "deep": lambda: deep_stacks(ROUNDS),
        "viewers": viewers,
        "simulator": simulator,
        "long": long,
    }
    for part in sys.argv[2:] or [name for name in parts if name != "long"]:
        parts[part]()
        print()


main()
