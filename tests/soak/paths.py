"""Draws a parallel program from a seed, records it, and checks `elapsed` against the program's own timing."""
import math
import os
import random
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from oracle import MAX_QUIET_STALL_SHARE, MIN_ATTRIBUTED_SHARE, Fault, ms
from recording import AS_NOBODY, PROFILE, TIMEOUT_SECONDS, busy_loops
from reported import Profile, Stacks

SHAPES = ["phases", "long_first", "short_first", "detached", "stopped", "handoff", "queue", "pipeline", "lock",
          "sleepy_lock", "rwlock", "barrier", "openmp", "openmp_spinning"]
MARGIN = 0.05  # of the run


@dataclass(frozen=True)
class PathCase:
    shape: str
    engine: str
    rounds: int = 30
    major: float = 0.45
    minor: float = 0.15
    decoy: float = 0.15
    as_nobody: bool = True
    loaded: bool = False

    def arguments(self) -> list[str]:
        return [self.shape, *map(str, (self.rounds, self.major, self.minor, self.decoy))]

    def __str__(self) -> str:
        words = [self.engine, "nobody" * self.as_nobody, "loaded" * self.loaded]
        return f"{' '.join(filter(None, words))}: parallel {' '.join(self.arguments())}"


@dataclass(frozen=True)
class PathRecording:
    profile: Profile
    stacks: Stacks
    truth: dict[str, tuple[float, float]]  # CPU and elapsed nanoseconds


def draw_path(seed: int) -> PathCase:
    rng = random.Random(seed)
    major = round(rng.uniform(0.3, 0.7), 2)
    return PathCase(rng.choice(SHAPES), rng.choice(["perf", "ptrace"]), rng.choice([10, 20, 30, 60, 100]), major,
                    round(rng.uniform(0.1, 0.4), 2), round(major * rng.uniform(0.1, 0.5), 2),
                    as_nobody=rng.random() < 0.75, loaded=seed % 2 == 1)


def record_path(case: PathCase, stage: Path, folder: Path) -> PathRecording:
    folder.chmod(0o777)
    command = [*(AS_NOBODY if case.as_nobody else []), str(stage / "bin/sprec"), "--engine", case.engine, "--wall",
               "-o", PROFILE, str(stage / "parallel"), *case.arguments()]
    with busy_loops(len(os.sched_getaffinity(0)) + 1 if case.loaded else 0):
        done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    profile = Profile(stage / "bin", folder / PROFILE)
    return PathRecording(profile, profile.stacks("elapsed"),
                         {name: (float(cpu) * 1e9, float(elapsed) * 1e9)
                          for name, cpu, elapsed in map(str.split, done.stdout.splitlines())})


def judge_path(case: PathCase, recording: PathRecording) -> Iterator[Fault]:
    """A delay may put the decoy on the critical path, so the checks allow for the time by which the run was late."""
    stacks, total = recording.stacks, recording.stacks.total()
    margin, on_cpu = MARGIN * total, sum(low for low, _ in recording.truth.values())
    late = max(total - (case.major + case.minor) * 1e9, 0)
    length, unit = recording.profile.fact("elapsed").split()
    if not math.isclose(total, float(length) * {"ms": 1e6, "s": 1e9}[unit], rel_tol=0.01):
        yield Fault("elapsed total", f"{ms(total)}, in a run of {length} {unit}")
    if (decoy := stacks.inclusive("decoy")) > total - on_cpu + margin:
        yield Fault("elapsed decoy", f"it has {ms(decoy)} of {ms(total)}, where the others ran for {ms(on_cpu)}")
    for name, (low, high) in recording.truth.items():
        reported, bracketed = stacks.inclusive(name), stacks.bracketed_without({name})
        if reported > high + margin:
            yield Fault("elapsed excess", f"{name} took {ms(high)}, and has {ms(reported)}")
        if reported + bracketed < low - late - margin:
            yield Fault("elapsed deficit", f"{name} took {ms(low)}, and has {ms(reported)}, with {ms(bracketed)} in brackets")
        if total - on_cpu <= MAX_QUIET_STALL_SHARE * total and reported < MIN_ATTRIBUTED_SHARE * low - margin:
            yield Fault("elapsed undersampled", f"{name} took {ms(low)}, and only {ms(reported)} was attributed")
