"""The workloads of sprec --heap, and what they allocate."""
import collections

from harness import AS_NOBODY, Report, compiled, run


MB, MIB = 10**6, 2**20
EXACT = ["--heap-rate", 1]
# Of the shape "known".
TRUTH = {"alloc_space": {"leak": 20 * MB, "many_small": 10 * MB, "few_huge": 30 * MB, "grow": 505 * MB, "short_peak": 50 * MB},
         "alloc_objects": {"leak": 20000, "many_small": 100000, "few_huge": 3, "grow": 100, "short_peak": 10000},
         "inuse_space": {"leak": 20 * MB}, "inuse_objects": {"leak": 20000},
         "peak_space": {"leak": 20 * MB, "short_peak": 50 * MB}}


def heap_program(*flags):
    return compiled("heap.cc", *flags)


def record_heap(shape, *options, engine="auto", **settings):
    return run(*AS_NOBODY, "sprec", "--heap", "--engine", engine, *options, heap_program(), shape, **settings)


def own(metric, *arguments, key="self"):
    """By each of the workload's functions that allocated."""
    sums = collections.Counter()
    for row in Report("--metric", metric, *arguments).rows:
        if row["self"] and row["file"].endswith("heap.cc"):
            sums[row["name"].split("(")[0]] += row[key]
    return sums


def guest():
    return compiled("heap_guest.c")


def record_guest(*arguments, engine="auto", options=()):
    """Returns the program's output. Under -q, all that stderr could hold is the program's or its loader's."""
    done = run(*AS_NOBODY, "sprec", "-q", "--heap", "--engine", engine, *options, guest(), *arguments)
    assert done.stdout.endswith("ok\n") and done.stderr == ""
    return done.stdout


def value(metric, name, key="self"):
    return Report("--metric", metric).value(name, key)


def bytes_by_process(name):
    rows = Report("--metric", "inuse_space", "--focus", f"^{name}$", "--by-label", "pid").rows
    return {row["name"]: row["self"] for row in rows}
