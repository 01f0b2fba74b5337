"""
Holds the simulator to the real kernel and the real engines. One generated program is simulated, and also performed by
workloads/actor.c and recorded; what the two profiles say must agree.
"""
from harness import *
from timing import *

pytestmark = pytest.mark.timed
# Both have the same few CPUs, so that threads compete alike.
CPUS = sorted(os.sched_getaffinity(0))[:2]
MOST_DRIFT = 10  # points; the model has no scheduler but a queue, and its recorder takes no CPU
MOST_BUSY = 30  # percent; the real tracer misses about a tenth of the CPU time of a program that fills every CPU
WIDTHS = {"serial": 1, "threads": 2, "processes": 2, "pool": 2, "lock": 2, "queue": 1, "hand-off": 1, "pipeline": 2}


def features(path, engine):
    """Each is a percentage of its metric. A forked child has its parent's frames too, so only a stack's innermost function counts."""
    found = collections.Counter()
    samples = list(Decoded(path).samples())
    for metric in ("cpu", "wall", "elapsed"):
        total = sum(sample.values[metric] for sample in samples)
        for names, values, labels, _ in samples:
            place = next((name for name in names if re.fullmatch(r"f\d+|\[(unsampled|kernel)\]", name)), "elsewhere")
            # The ptrace engine's stops take no time in the model. In a real profile they are waits for a CPU.
            state = "running" if (engine, labels["state"]) == ("ptrace", "runnable") else labels["state"]
            place = "busy" if labels.get("cause") == "busy" else place
            for feature in filter(None, [place, state, "holder" in labels and "with a holder"]):
                found[f"{metric}: {feature}"] += 100 * values[metric] / total
    return found


@pytest.mark.parametrize("engine, as_root", [("perf", False), ("perf", True), ("ptrace", False)])
@pytest.mark.parametrize("shape", WIDTHS)
def test_a_simulated_recording_is_like_a_real_one(shape, engine, as_root):
    if as_root:
        need_root()
    simulated(1, shape=shape, width=WIDTHS[shape], step=0.02, phase=0.7, bystanders=0, cpus=len(CPUS), wall=1, engine=engine,
              root=int(as_root), output="simulated", script="script")
    run("taskset", "-c", ",".join(map(str, CPUS)), *AS_NOBODY * (not as_root), "sprec", "--engine", engine, "--wall", "-o", "real", compiled("actor.c"), "script")
    real, made = features("real", engine), features("simulated", engine)
    lost = stolen_share(Report("--metric", "elapsed", "real"))
    most = MOST_DRIFT + lost
    for name in {*real, *made}:
        metric, feature = name.split(": ")
        if feature == "busy":
            assert real[name] < MOST_BUSY + lost, name
        else:
            # What the tracer missed for want of a CPU may be lacking anywhere.
            assert made[name] - most - real[f"{metric}: busy"] <= real[name] <= made[name] + most, name
