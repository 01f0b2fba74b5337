"""Profiles in which each sample is one span of a thread's time, and the columns of reports on them."""
from harness import PROFILE, Report
from profiles import ms, timeline, write_profile

WALL = ("samples/count", "wall/nanoseconds")
LIBC = ("/lib/libc.so.6", "")


def write_spans(spans, **options):
    """A span is (stack, start, length, labels), in milliseconds of wall time. A start of None is not known."""
    samples = [(stack, ms(length), {"run": "r", "pid": 1, "state": "running", **labels}) for stack, _, length, labels in spans]
    moments = [(at, -1, 0, 1) if start is None else (at, 1000 * start, 1000 * length, 1) for at, (_, start, length, _) in enumerate(spans)]
    write_profile(PROFILE, samples, metrics=WALL, extra=[timeline(len(samples), moments)], bare=r"\[.*", **options)


def columns(keys, *arguments):
    """Some keys of each of a report's rows, with times in milliseconds."""
    times = {"self", "inclusive", "start", "duration", "running", "runnable", "sleeping", "disk", "unknown"}
    return [tuple(row[key] / 1e6 if key in times else row[key] for key in keys.split()) for row in Report(*arguments).rows]
