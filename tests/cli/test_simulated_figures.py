"""
Exact figures of simulated recordings, so that any change in the accounting, the critical path or the heap's estimates shows.
The table says what they are, and tests/sim whether they are right. After a change that is meant to show, UPDATE_GOLDEN=1 rewrites it.

The C library's exp, pow, log1p and expm1 reach these figures only through rounding to whole nanoseconds or bytes, and through
comparisons. The table stays the same when their results are off by a thousand units in the last place.
"""
import collections

from checks import assert_golden
from harness import simulated
from reader import Decoded

SHAPES = ["serial", "threads", "processes", "pool", "lock", "queue", "hand-off", "pipeline"]
RECORDERS = ["engine=perf", "engine=perf root=1", "engine=ptrace"]
SCENARIOS = [
    *(f"shape={shape} width=3 cpus=2 rivals=1 bystanders=2 step=0.002 phase=0.06 {recorder}" for shape in SHAPES for recorder in RECORDERS),
    *(f"shape={shape} width=20 cpus=16 bystanders=4 step=0.0005 phase=0.01 {recorder}" for shape in ["pool", "lock", "queue"] for recorder in RECORDERS[::2]),
    *(f"shape=hand-off width=3 step=0.0002 phase=0.1 bystanders=1 {recorder}" for recorder in RECORDERS[::2]),
    *(f"shape=hand-off width=2 step=0.004 phase=0.6 bystanders=1 loss={loss}" for loss in ["samples", "switches", "tasks"]),
    *(f"shape=queue width=3 phase=0.1 step=0.003 bystanders=1 {cut}=0.037 {recorder}" for cut in ["every", "checkpoint"] for recorder in RECORDERS[::2]),
    "shape=pool width=3 phase=0.1 step=0.003 bystanders=1 stolen=0.2",
    *(f"shape=heap wall=0 step=0.0002 phase=0.15 bystanders=0 heap_rate={heap}" for heap in ["524288", "131072 thinning=2", "131072 thinning=1 every=0.12"]),
]
FACTS = ["inferred", "path.judged", "path.agreed", "heap.thinned"]


def function_of(sample):
    """The program's own function, and the bracket that the stack ends in."""
    names = [name for name in sample.names if name[0] == "[" or name[1:].isdigit()]
    return "".join(reversed(names)) or sample.names[0]


def figures(profile):
    """A line for each metric and each set of the labels that say how a value is known. `cpu` is the running part of `wall`."""
    sums = collections.defaultdict(collections.Counter)
    for sample in profile.samples():
        labels = [sample.labels[key] for key in ["path", "state", "cause"] if key in sample.labels]
        for metric, value in sample.values.items():
            if value and metric not in ["samples", "cpu"]:
                sums[" ".join([metric, *labels])][function_of(sample)] += value
        sums["samples"][function_of(sample)] += sample.values["samples"]
    for comment in profile.comments:
        key, _, value = comment.split(".", 2)[-1].partition("=")
        if key in FACTS:
            sums["facts"][key] += int(value)
    return "".join(f"  {row}: {' '.join(f'{name}={value}' for name, value in sorted(sums[row].items()) if value)}\n" for row in sorted(sums))


def test_each_scenario_gives_the_same_figures_to_the_nanosecond():
    table = ""
    for seed, scenario in enumerate(SCENARIOS):
        settings = {"wall": "1", **dict(word.split("=") for word in scenario.split())}
        simulated(seed, **settings)
        table += f"simulate {seed} {' '.join(f'{name}={value}' for name, value in settings.items())}\n{figures(Decoded('profile.pb.gz'))}"
    assert_golden("simulated-figures.txt", table)
