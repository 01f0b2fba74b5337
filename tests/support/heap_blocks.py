"""Heap profiles with known blocks. Each lasts 100 ms."""
from harness import PROFILE
from profiles import timeline, write_profile
from spans import LIBC

METRICS = ("alloc_space/bytes", "released_space/bytes", "inuse_space/bytes", "peak_space/bytes")
LAST_US = 99_999


def write_blocks(*blocks):
    """A block is (function, size, allocated at, freed at), in microseconds. None is before or after the profile, and "exit" at its end."""
    samples, moments = [], []

    def add(function, metric, size, time, **labels):
        if time is not None:
            moments.append((len(samples), time, 0, 1))
        samples.append((f"main;{function};malloc", [size * (name == f"{metric}/bytes") for name in METRICS], {"event": metric, "bytes": size, "rate": 1, "block": len(samples) + 1, **labels}))

    for function, size, start, end in blocks:
        if start is not None:
            add(function, "alloc_space", size, start)
        if end in (None, "exit"):
            add(function, "inuse_space", size, start)
        if end == "exit":
            add(function, "released_space", size, LAST_US, released="exit")
        elif end is not None:
            add(function, "released_space", size, end)
    write_profile(PROFILE, samples, metrics=METRICS, comments=["sp.sum-1.heap.rate=1"], extra=[timeline(len(samples), moments)], places={"malloc": LIBC})
