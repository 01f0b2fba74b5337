"""perf's many ways to record, each beside perf's own report."""
import collections
import itertools
import random
import re
from pathlib import Path

import pytest
from harness import *
from peers import *
from timing import *

STACKS = [["-g"], ["--call-graph", "dwarf"], ["-g", "--user-callchains"], []]
STORAGE = [[], ["-z"], ["--overwrite", "-m", "1024"], ["--tail-synthesize"], ["--threads"], ["--aio"]]
FIELDS = [[], ["-d", "--sample-cpu"], ["-W", "-T"], ["--buildid-mmap"], ["-k", "monotonic"], ["-s", "--switch-events"], ["--all-user"], ["--namespaces", "--all-cgroups"]]


def framed():
    return compiled("ab.c", "-fno-omit-frame-pointer")


def combinations():
    """Each way to store, with each kind of stack; the rest is drawn."""
    dice = random.Random(1)
    return [[*stacks, *storage, *dice.choice(FIELDS)] for stacks, storage in itertools.product(STACKS, STORAGE) if stacks or not storage]


def perfs_counts():
    text = run("perf", "report", "--stdio", "--no-demangle", "--no-children", "--no-inline", "-g", "none", "-F", "sample,sym").stdout
    counts = collections.Counter()
    for count, name in re.findall(r"^ *(\d+) +\[.\] (\S+)", text, re.M):
        counts[name] += int(count)
    return counts


def assert_equal_to_perf():
    theirs, ours = perfs_counts(), Report("--no-inlines", "--metric=samples", "perf.data")
    assert ours.total == sum(theirs.values()) and theirs["a"] > 20
    assert (ours.value("a"), ours.value("b")) == (theirs["a"], theirs["b"])
    return ours


@pytest.mark.parametrize("flags", combinations(), ids=" ".join)
def test_any_flags_give_perfs_own_figures(flags):
    perf_record(*flags, framed(), "fork", 0.1)
    ours = assert_equal_to_perf()
    assert not {"cut", "damaged", "unknown-records", "unknown-fields", "late-maps"} & set(ours.warnings)
    if {"-g", "dwarf"} & set(flags):
        assert ours.value("main", "inclusive") >= ours.value("a") + ours.value("b")
    else:
        assert "no-stacks" in ours.warnings


@pytest.mark.parametrize("flag", ["--overwrite", "--tail-synthesize"])
def test_mappings_that_come_last_still_name_the_samples(flag):
    with background(framed(), "plain", 100) as target:
        perf_record("-g", flag, "-p", target.pid, "--", "sleep", 0.4)
    theirs, ours = perfs_counts(), Report("--no-inlines", "--metric=samples", "perf.data")
    # perf itself cannot name the samples of a round that ends before the mappings come.
    unnamed = sum(count for name, count in theirs.items() if name.startswith("0x"))
    assert ours.total == sum(theirs.values()) and 20 < theirs["a"] <= ours.value("a") <= theirs["a"] + unnamed
    assert ours.share("main") > 90


def test_without_the_kernels_callers_the_leaf_is_still_the_kernels():
    need_root()
    perf_record("-g", "--user-callchains", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=3000")
    (name, count), ours = perfs_counts().most_common(1)[0], Report("--metric=samples", "perf.data")
    assert ours.value(name) == count and "partial-stacks" in ours.warnings


def test_a_folder_without_its_parts_is_refused():
    perf_record("--threads", framed(), "plain", 0.1)
    run("spconv", "perf.data", "-o", PROFILE)
    assert Report().total == Report("perf.data").total > 0
    Path("perf.data/data").rename("alone")
    assert "pass the folder" in refused("sprep", "alone")


@pytest.mark.timed
def test_two_clocks_are_not_summed():
    perf_record("-e", "cpu-clock,cpu-clock", framed(), "plain", 0.3)
    report = Report("perf.data")
    assert report.total == near(0.3e9, rel=0.25) and "alike-events" in report.warnings
