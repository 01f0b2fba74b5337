"""The guide's Python program: most of its time is in a loop of its own."""
import json


def inner() -> int:
    return sum([turn * turn for turn in range(2_000_000)])


def outer() -> None:
    inner()
    for _ in range(10_000):
        json.dumps(list(range(50)))


outer()
