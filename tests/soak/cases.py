"""Draws a case from a seed: a program, and the environment in which it is recorded."""
import math
import random
from dataclasses import dataclass, replace

DEFAULT_RATE = 1000
MIN_STEP_US, MAX_STEP_US = 50, 50_000
WORK_US = 700_000  # the total length of all steps of all tasks
MAX_TASKS = {"threads": 2000, "processes": 500}

COMPUTING = ["compute_a", "compute_b", "compute_c", "compute_d"]
OTHER_STEPS = [["call_kernel"], ["sleep_a"], ["sleep_a", "sleep_b"], ["ask_by_pipe"], ["hold_lock"],
               ["raise_signal"], ["use_plugin_a", "use_plugin_b"]]
# Steps that call another measured function, once per call.
CALLEES = {"raise_signal": "in_handler", "use_plugin_a": "plugin_a_hot", "use_plugin_b": "plugin_b_hot"}


@dataclass(frozen=True)
class Program:
    shape: str  # single, threads, processes, idle-pool or busy-pool
    tasks: int
    width: int  # concurrent tasks
    pool: int
    steps: dict[str, int]  # each task runs these in order, each for this many microseconds
    traits: list[str]
    status: int

    def arguments(self) -> list[str]:
        return [self.shape, *map(str, (self.tasks, self.width, self.pool, self.status)),
                ",".join(self.traits) or "plain", *(f"{name}={length}" for name, length in self.steps.items())]

    def calls(self) -> dict[str, int]:
        """The program's result: how often it calls each function."""
        calls = {name: self.tasks for name in self.steps}
        calls |= {callee: self.tasks for step, callee in CALLEES.items() if step in self.steps}
        if "ask_by_pipe" in self.steps:
            calls |= {"answer": self.tasks, "await_asker": self.tasks + 1}
        if self.pool:
            calls["await_task"] = self.tasks + self.pool
        return calls

    def threads(self) -> int:
        """The number of threads that run tasks."""
        return 1 if self.shape == "single" else self.pool or self.tasks

    def processes(self) -> int:
        return 1 + self.tasks if self.shape == "processes" else 1


@dataclass(frozen=True)
class Case:
    seed: int
    program: Program
    engine: str
    wall: bool
    rate: int
    as_nobody: bool
    limits: list[str]  # options of prlimit
    loaded: bool

    @property
    def attaches(self) -> bool:
        return "gate" in self.program.traits

    def __str__(self) -> str:
        words = [self.engine, f"-F {self.rate}", "--wall" * self.wall, "-p" * self.attaches,
                 "nobody" * self.as_nobody, *self.limits, "loaded" * self.loaded]
        return f"{' '.join(filter(None, words))}: {' '.join(self.program.arguments())}"


def draw_length(rng: random.Random) -> int:
    """A quarter of the lengths are round numbers, like those of timers and frames."""
    if rng.random() < 0.25:
        return rng.choice([100, 250, 500, 1000, 2000, 4000, 10_000, 20_000])
    return round(math.exp(rng.uniform(math.log(MIN_STEP_US), math.log(MAX_STEP_US))))


def draw_steps(rng: random.Random, max_task_us: int) -> dict[str, int]:
    names = rng.sample(COMPUTING, rng.randint(1, 3))
    for group in rng.sample(OTHER_STEPS, rng.randint(len(names) == 1, 3)):
        names += [name for name in group if name not in names]
    rng.shuffle(names)
    # With similar lengths, each step has a share that is large enough to check.
    typical = draw_length(rng)
    lengths = [draw_length(rng) if rng.random() < 0.2 else typical * rng.choice([0.25, 0.5, 1, 1, 2, 3])
               for _ in names]
    scale = min(1, max_task_us / sum(lengths))
    return {name: min(max(round(length * scale), MIN_STEP_US), MAX_STEP_US)
            for name, length in zip(names, lengths)}


def draw_program(rng: random.Random) -> Program:
    shape = rng.choice(["single", "single", "threads", "threads", "processes", "processes", "idle-pool", "busy-pool"])
    pool = rng.choice({"idle-pool": [8, 60, 520, 1500, 3000], "busy-pool": [4, 16, 300, 1000]}.get(shape, [0]))
    width = {"single": 1, "busy-pool": pool}.get(shape) or rng.choice([1, 1, 2, 8])
    steps = draw_steps(rng, WORK_US // width)
    tasks = max(width, min(WORK_US // sum(steps.values()), MAX_TASKS.get(shape, 5000)))

    chances = {"gate": 0.25, "main-exits": 0.15, "answerer": "ask_by_pipe" in steps}
    if shape == "processes":
        chances |= {"exec": 0.4, "ignore-sigchld": 0.35}
    traits = [trait for trait, chance in chances.items() if rng.random() < chance]
    return Program(shape, tasks, width, pool, steps, traits, status=rng.choice([0, 0, 3]))


def draw(seed: int, longer: int = 1) -> Case:
    """A `longer` program has that many times the tasks, which makes a smaller bias detectable."""
    rng = random.Random(seed)
    program = draw_program(rng)
    program = replace(program, tasks=program.tasks * longer)
    limits = [rng.choice(choices) for choices in (["--nofile=64", "--nofile=1024"], ["--memlock=0", "--memlock=65536"])
              if rng.random() < 0.12]
    return Case(seed, program, engine=rng.choice(["perf", "perf", "ptrace"]), wall=rng.random() < 0.45,
                rate=rng.choice([DEFAULT_RATE] * 5 + [250, 2000, 4000]), as_nobody=rng.random() < 0.5,
                limits=limits, loaded=seed % 2 == 1)
