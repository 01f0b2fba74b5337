"""Reads what the program printed about itself. Times are in nanoseconds."""
from dataclasses import dataclass


@dataclass(frozen=True)
class Range:
    low: float
    high: float


@dataclass(frozen=True)
class Stalls:
    """The intervals in which a computing thread was off the CPU."""
    total: int
    longest: int
    squares: int


@dataclass(frozen=True)
class Truth:
    calls: dict[str, int]  # of the functions that ran
    never_ran: set[str]
    functions: dict[str, dict[str, Range]]  # by metric, then name
    totals: dict[str, Range]
    stalls: Stalls


def parse_truth(output: str, elapsed: int) -> Truth:
    """`elapsed` is an upper bound on the lifetime of the leader thread, which nothing joins."""
    rows = {name: list(map(int, numbers)) for name, *numbers in map(str.split, output.splitlines())}
    stalled, longest, squares_us = rows.pop("stalls")
    _, low_cpu, high_cpu, low_wall, high_wall = rows.pop("total")
    ran = {name: row for name, row in rows.items() if row[0]}
    return Truth(
        calls={name: row[0] for name, row in ran.items()},
        never_ran=rows.keys() - ran.keys() | {"plugin_a_never", "plugin_b_never"},
        functions={"cpu": {name: Range(*row[1:3]) for name, row in ran.items()},
                   "wall": {name: Range(*row[3:5]) for name, row in ran.items()}},
        totals={"cpu": Range(low_cpu, high_cpu), "wall": Range(low_wall, high_wall + elapsed)},
        stalls=Stalls(stalled, longest, squares_us * 10**6))
