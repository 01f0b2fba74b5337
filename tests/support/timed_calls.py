"""Profiles of timed calls with known contents, written from specs/format.md."""
from harness import PROFILE
from profiles import write_profile

US, MS = 1000, 10**6
METRICS = ("samples/count", "cpu/nanoseconds", "wall/nanoseconds", "calls/count", "call_running/nanoseconds", "call_runnable/nanoseconds", "call_waiting/nanoseconds")


def calls(count, running, runnable=0, waiting=0, caller="main:2", **labels):
    """Calls of `handle`, each with these times."""
    return [(f"{caller};handle", [0, 0, 0, count, count * running, count * runnable, count * waiting], {"call": "handle", "call_time": running + waiting, **labels})]


def untimed(count, caller="main:2"):
    return [(f"{caller};handle", [0, 0, 0, count, 0, 0, 0], {"call": "handle"})]


def inside(own_time, stack, milliseconds, state="running", **labels):
    """The samples in all the calls with this own time."""
    values = [milliseconds, milliseconds * MS * (state == "running"), milliseconds * MS, 0, 0, 0, 0]
    return [(f"main:2;handle:{stack}", values, {"call": "handle", "call_time": own_time, "state": state, **labels})]


def write_calls(*runs, path=PROFILE, function="handle", facts=(), **options):
    samples = [(stack, values, {**labels, "run": f"{path[0]}{index}"}) for index, run in enumerate(runs) for stack, values, labels in run]
    comments = [f"sp.{path[0]}{index}.{fact}" for index in range(len(runs)) for fact in (f"calls.function={function}", "calls.cost=9000", *facts)]
    return write_profile(path, samples, METRICS, comments, period_ns=MS, extra=[(14, "cpu")], **options)


def write_requests():
    """Of 1,000 calls, ten also rehash; the others only parse."""
    outside = [("main:9;idle", [50, 50 * MS, 50 * MS, 0, 0, 0, 0], {"state": "running"})]
    write_calls(calls(900, 100 * US) + calls(90, 100 * US, caller="main:3") + calls(10, 4100 * US) + inside(100 * US, "4;parse", 99) +
                inside(4100 * US, "4;parse", 1) + inside(4100 * US, "5;rehash:7", 30) + inside(4100 * US, "5;rehash:8;parse", 10) + outside)
