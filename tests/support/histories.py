"""Folders of intervals with known contents, written from specs/format.md."""
import random
import time
from pathlib import Path

from profiles import *

SECOND = 10**9
NOON = 1_800_014_400 * SECOND  # Friday 2027-01-15, 12:00 UTC
USUAL = {"main:2;serve:5;parse:11": 300, "main:2;serve:6;lookup:21": 200, "main:2;serve:6;lookup:22": 100, "main:2;serve:7;reply:31": 250, "main:3;expire:41": 150}


def name_of(start):
    return time.strftime("%Y-%m-%dT%H-%M-%S", time.gmtime(start // SECOND)) + f".{start % SECOND // 10**6:03}Z.pb.gz"


def write_interval(folder, start, costs, seconds=60, run="r", untimed=0, comments=(), **options):
    """`costs` gives each stack's milliseconds per second, which follow one another. `untimed` adds that much [kernel]."""
    samples, moments, now = [], [], 0
    for index, (stack, cost) in enumerate(costs.items()):
        length = round(cost * seconds * 1000)
        samples.append((stack, [length // 10_000, 1000 * length], {"run": run, "pid": 7, "tid": 7, "comm": "server"}))
        moments += [(index, now // 4, length // 4, length)] * (length > 0)
        now += length
    if untimed:
        samples.append(("[kernel]", [0, untimed * seconds * 10**6], {"run": run}))
        moments.append((len(samples) - 1, -1, 0, 1))
    Path(folder).mkdir(parents=True, exist_ok=True)
    comments = ["sp.format=1", "#sp.interval", f"sp.{run}.elapsed={seconds * SECOND}", *comments]
    extra = [(9, start), (10, seconds * SECOND), timeline(len(samples), moments)]
    return write_profile(Path(folder, name_of(start)), samples, comments=comments, period_ns=10**7, extra=extra, bare=r"\[kernel\]", **{"build_id": "aa", **options})


def write_history(folder, count=40, start=NOON, costs=lambda minute: USUAL, options=lambda minute: {}, seed=1):
    """Each cost has 2% of noise."""
    noise = random.Random(seed)
    for minute in range(count):
        noisy = {stack: cost * noise.gauss(1, 0.02) for stack, cost in costs(minute).items()}
        write_interval(folder, start + 60 * SECOND * minute, noisy, **options(minute))


def changing(at, changes={}, load=1):
    return lambda minute: USUAL if minute < at else {stack: load * cost for stack, cost in {**USUAL, **changes}.items()}


def memory_comment(start, mebibytes, run="r"):
    return f"#sp.memory={start} 7 30000000:{int(1024 * mebibytes)}:4096 {run} server"
