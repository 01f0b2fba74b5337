"""Watches the clock from a stack of some depth, and prints the percentage of time that went missing."""
import time

SHORTEST_NS, LONGEST_NS = 2_000, 500_000  # a longer gap is another process's doing


def watch(depth: int) -> float:
    if depth:
        return sum(map(watch, [depth - 1]))  # through C, so that the native stack grows
    start = last = time.monotonic_ns()
    stolen = 0
    while last - start < 200_000_000:
        now = time.monotonic_ns()
        if SHORTEST_NS < now - last < LONGEST_NS:
            stolen += now - last
        last = now
    return 100 * stolen / (last - start)


watch(20)  # meanwhile a recorder loads its tables, which is no cost per sample
print(watch(20))
