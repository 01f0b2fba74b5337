"""
Statistical checks of real recordings. A check allows for sampling error and stolen time alone, and fails by chance at most once in
100,000 times. A run has room for 900 of them, so that all together raise a false alarm in under 1% of runs.
"""
import itertools
import math
import os

from harness import Report, run, unseen
from timing import stolen, stolen_share

FALSE_ALARM = 1e-5
MOST_CHECKS = 900 // int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
checks_made = itertools.count(1)
# Of a workload that computes. Most of it is the ptrace engine's.
MOST_IN_BRACKETS = 0.15


def binomial_bounds(trials, chance):
    """The minimum and maximum plausible number of successes."""
    def probability(count):
        return math.exp(math.lgamma(trials + 1) - math.lgamma(count + 1) - math.lgamma(trials - count + 1)
                        + count * math.log(chance) + (trials - count) * math.log1p(-chance))

    def first_past_the_tail(counts):
        return next(count for count, tail in zip(counts, itertools.accumulate(map(probability, counts))) if tail > FALSE_ALARM / 2)

    return first_past_the_tail(range(trials + 1)), first_past_the_tail(range(trials, -1, -1))


def percent_bounds(trials, percent):
    return [100 * count / max(trials, 1) for count in binomial_bounds(trials, percent / 100)]


def assert_ratio(report, part, whole, percent, in_brackets=0):
    """`part`, with some of what is `in_brackets`, is that share of `whole`. Too few samples for a fair check fail it."""
    assert next(checks_made) <= MOST_CHECKS, "the checks have used up their chance of a false alarm"
    sampled = report.total - report.value("[unsampled]") - report.value("[kernel]")
    trials = round(report.data["samples"] * min(whole / max(sampled, 1), 1))
    least, most = percent_bounds(round(trials * (1 + stolen() / whole)), percent)
    assert percent / 2 < least and 100 - most > (100 - percent) / 2, f"{trials} samples are too few"
    least, most = percent_bounds(trials, percent)
    at_most, at_least = 100 * (part + in_brackets + stolen()) / whole, 100 * (part - stolen()) / whole
    assert least <= at_most and at_least <= most, (trials, report.warnings, report.rows[:6])


def assert_split(report, **percents):
    """Checks the split among these functions, of which none calls another. A program's start and unsampled time are left out."""
    whole = sum(report.value(name, "inclusive") for name in percents)
    for name in list(percents)[:-1]:
        assert_ratio(report, report.value(name, "inclusive"), whole, 100 * percents[name] / sum(percents.values()))


def assert_share(report, name, percent, most_in_brackets=MOST_IN_BRACKETS):
    """Checks a share of the total. The function has no more, and what it lacks is under bracketed frames."""
    assert_ratio(report, report.value(name, "inclusive"), report.total, percent, report.value("[unsampled]"))
    assert report.share("[unsampled]") < 100 * most_in_brackets + stolen_share(report), unseen(*report.arguments)


def assert_stacks_reach(report, *roots):
    """Only a program's start and its exit have no such frame, and they take a few milliseconds."""
    sampled = report.total - report.value("[unsampled]") - report.value("[kernel]")
    assert sum(report.value(root, "inclusive") for root in roots) > 0.95 * sampled, (report.warnings, report.rows[:8])


def assert_ab(report, seconds=0.4, roots=("main",)):
    """Checks a recording of tests/workloads/ab.c."""
    assert_split(report, a=75, b=25)
    assert_stacks_reach(report, *roots)
    assert seconds * 1e9 <= report.total < 1.05 * seconds * 1e9 + stolen(), (report.rows[:8], report.warnings)
    assert report.value("a", "inclusive") + report.value("b", "inclusive") > (1 - MOST_IN_BRACKETS) * seconds * 1e9 - stolen(), unseen(*report.arguments)


def record_at_least(samples, *arguments):
    """Repeats a recording, as a busy machine lets fewer samples through. Returns the sum, and all output."""
    files, output = [], ""
    while not files or Report(*files).data["samples"] < samples:
        assert len(files) < 30, f"{len(files)} recordings have fewer than {samples} samples"
        files.append(f"part-{len(files)}")
        output += run("sprec", "-o", files[-1], *arguments).stdout
    return Report(*files), output
