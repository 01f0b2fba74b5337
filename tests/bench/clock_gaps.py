"""Polls the clock from a deep stack, and prints the percentage of time lost in gaps between readings."""
import time

MIN_GAP_NS, MAX_GAP_NS = 2_000, 500_000  # a longer gap is due to another process


def percent_lost(depth: int) -> float:
    if depth:
        return sum(map(percent_lost, [depth - 1]))  # through C, so that the native stack grows
    start = last = time.monotonic_ns()
    lost = 0
    while last - start < 200_000_000:
        now = time.monotonic_ns()
        if MIN_GAP_NS < now - last < MAX_GAP_NS:
            lost += now - last
        last = now
    return 100 * lost / (last - start)


percent_lost(20)  # warm-up: the recorder loads its tables, which is not a per-sample cost
print(percent_lost(20))
