"""
Checks the conclusions of reports by experiment. Records a randomly composed program (tests/sim/compose.h), and then
reruns it with each function's time halved: in the simulator, or natively with --live. Prints each wrong conclusion.
"""
import argparse
import collections
import concurrent.futures
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recording import AS_NOBODY
from stage import COMPILE, install_tools

NEGLIGIBLE, NOTABLE, LARGE = 0.01, 0.05, 0.1  # shares of the run
MAX_FALSE_HOLDER_SHARE = 0.02  # of the time lost to locks
GLUE = "f0"  # its time is wake-up latency, which no experiment can halve


@dataclass(frozen=True)
class Experiment:
    """Times are shares of the run."""
    bin: Path
    profile: Path
    gains: dict[str, float]
    truth: Any  # the simulator's
    noise: float  # the measurement error of a gain

    def report(self, *flags: str) -> Any:
        return json.loads(output_of(self.bin / "sprep", "--format", "json", *flags, self.profile))

    def shares(self, *flags: str) -> dict[str, float]:
        report = self.report("--metric", "elapsed", *flags)
        return {row["name"]: row["inclusive"] / report["unfiltered_total"] for row in report["rows"] if row["name"] in self.gains}

    def limits(self, certain: bool) -> dict[str, float]:
        report = self.report("--metric", "elapsed")
        return {limit["name"]: limit["gain"] / report["total"] for limit in report["path"].get("limits", [])
                if limit["certain"] or not certain}


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout


def judge_elapsed(experiment: Experiment) -> Iterator[tuple[str, str]]:
    gains, shares, limits, noise = experiment.gains, experiment.shares(), experiment.limits(True), experiment.noise
    best = max(gains, key=gains.__getitem__)

    def describe(name: str) -> str:
        return f"{name} has {shares.get(name, 0):.0%} and gains {gains[name]:.1%}"

    for name, share in shares.items():
        if share >= NOTABLE and gains[name] < NEGLIGIBLE - noise and gains[best] >= LARGE:
            if name in experiment.limits(False):
                yield "useless, and said to be limited", describe(name)
                continue
            yield "useless", describe(name)
            if experiment.shares("--tagfocus", "path=known").get(name, 0) >= NOTABLE:
                yield "useless and known", describe(name)
    for name, limit in limits.items():
        if gains.get(name, 0) > limit + NOTABLE + noise:
            yield "false limit", f"{describe(name)}, past {limit:.1%}"
    predicted_gains = {name: min(share / 2, limits.get(name, 1)) for name, share in shares.items()}
    for fault, ranks in ("top by time", shares), ("top", predicted_gains):
        top = max(ranks, key=ranks.__getitem__, default=best)
        if gains[top] < min(0.9 * gains[best], gains[best] - NEGLIGIBLE) - noise:
            yield fault, f"{describe(top)}; {describe(best)}"


def judge_locks(experiment: Experiment) -> Iterator[tuple[str, str]]:
    rows = experiment.report("--locks")["rows"]
    non_holders = {name for name, amounts in experiment.truth["functions"].items() if not amounts["holding"]}
    lost = sum(row["self"] for row in rows if row["relation"] == "lock")
    false = [row for row in rows if row["relation"] == "holder" and row["name"] in non_holders]
    if sum(row["self"] for row in false) > MAX_FALSE_HOLDER_SHARE * lost:
        yield "false holder", f"{false[0]['name']} has {false[0]['self'] / 1e6:.1f} of {lost / 1e6:.1f} ms"


def judge_bursts(experiment: Experiment) -> Iterator[tuple[str, str]]:
    """These programs contain no deliberate stall, but a thread may really wait long for a lock or a CPU."""
    for metric in "cpu", "wall":
        for row in experiment.report("--bursts", "--metric", metric)["rows"]:
            longest = experiment.truth["functions"].get(row["name"], experiment.truth["total"])["longest_step"]
            kind = "burst" if experiment.noise else "false burst" if row["duration"] > 1.5 * longest else "true burst"
            yield f"{kind} in {metric}", f"{row['duration'] / 1e6:.0f} ms in {row['name']}, whose longest call is {longest / 1e6:.0f} ms"


def simulate(stage: Path, folder: Path, seed: int, *settings: str) -> Any:
    return json.loads(output_of(stage / "simulate", seed, *settings, f"output={folder}/profile", f"script={folder}/script"))


def simulated_experiment(stage: Path, folder: Path, seed: int, settings: list[str]) -> Experiment:
    truth = simulate(stage, folder, seed, "drawn", "shape=free", "wall", "loss=none", *settings, "experiment")
    gains = {name: amounts["gain"] / truth["elapsed"] for name, amounts in truth["functions"].items() if name != GLUE}
    return Experiment(stage / "bin", folder / "profile", gains, truth, 0)


def live_experiment(stage: Path, folder: Path, seed: int, settings: list[str]) -> Experiment:
    """Only functions that the profile or the simulator finds notable are rerun natively."""
    settings = ["shape=free", "phase=0.12", "width=2", f"cpus={len(os.sched_getaffinity(0))}", *settings]
    command = [stage / "actor", folder / "script"]

    def seconds(*more: str) -> float:
        simulate(stage, folder, seed, *settings, *more)
        return min(timeit.repeat(lambda: output_of(*command), number=1, repeat=2))

    truth = simulate(stage, folder, seed, *settings, "experiment")
    output_of(*AS_NOBODY, stage / "bin/sprec", "--engine", ["perf", "ptrace"][seed % 2], "--wall", "-o", folder / "real", *command)
    gains = {name: 0.0 for name in truth["functions"] if name != GLUE}
    experiment = Experiment(stage / "bin", folder / "real", gains, truth, 2 * NEGLIGIBLE)
    shares, whole = experiment.shares(), seconds()
    for name in gains:
        if max(shares.get(name, 0), truth["functions"][name]["gain"] / truth["elapsed"]) >= NOTABLE:
            gains[name] = 1 - seconds(f"halve={name[1:]}") / whole
    return experiment


def try_seed(options: argparse.Namespace, stage: Path, seed: int) -> dict[str, str]:
    folder = stage / str(seed)
    folder.mkdir()
    folder.chmod(0o777)
    experiment = (live_experiment if options.live else simulated_experiment)(stage, folder, seed, options.set)
    faults = dict([*judge_elapsed(experiment), *judge_locks(experiment), *judge_bursts(experiment)])
    shutil.rmtree(folder)
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with bin/sprec and simulate")
    parser.add_argument("--seeds", type=int, default=2000, help="run this many programs (2000)")
    parser.add_argument("--first", type=int, default=random.randrange(10**9), help="the seed to count up from")
    parser.add_argument("--live", action="store_true", help="record and run them for real, as an ordinary user")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="a setting for the simulator")
    options = parser.parse_args()
    seeds, counts = range(options.first, options.first + options.seeds), collections.Counter[str]()
    with tempfile.TemporaryDirectory(prefix="libsample-soak-") as name, \
            concurrent.futures.ThreadPoolExecutor(1 if options.live else os.cpu_count()) as pool:
        stage = Path(name)
        install_tools(stage, options.build)
        shutil.copy(options.build / "simulate", stage)
        if options.live:
            output_of(*COMPILE, Path(__file__).parents[1] / "workloads/actor.c", "-o", stage / "actor")
        for seed, faults in zip(seeds, pool.map(lambda seed: try_seed(options, stage, seed), seeds)):
            counts.update(faults.keys())
            for fault, text in faults.items():
                print(f"seed {seed}, {fault}: {text}", flush=True)
    for fault, count in sorted(counts.items()):
        print(f"{count / options.seeds:6.1%} {fault}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
