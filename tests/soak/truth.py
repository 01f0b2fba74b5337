"""Reads what the program printed about itself. Times are in nanoseconds."""
from dataclasses import dataclass


@dataclass(frozen=True)
class Range:
    least: float
    most: float


@dataclass(frozen=True)
class Stalls:
    """The times for which a computing thread had no CPU."""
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
    """`elapsed` is the most that the leading thread, which nothing joins, can have lived."""
    rows = {name: list(map(int, numbers)) for name, *numbers in map(str.split, output.splitlines())}
    stalled, longest, squares_us = rows.pop("stalls")
    _, least_cpu, most_cpu, least_wall, most_wall = rows.pop("total")
    ran = {name: row for name, row in rows.items() if row[0]}
    return Truth(
        calls={name: row[0] for name, row in ran.items()},
        never_ran=rows.keys() - ran.keys() | {"plugin_a_never", "plugin_b_never"},
        functions={"cpu": {name: Range(*row[1:3]) for name, row in ran.items()},
                   "wall": {name: Range(*row[3:5]) for name, row in ran.items()}},
        totals={"cpu": Range(least_cpu, most_cpu), "wall": Range(least_wall, most_wall + elapsed)},
        stalls=Stalls(stalled, longest, squares_us * 10**6))
