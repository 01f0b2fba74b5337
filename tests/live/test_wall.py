"""sprec --wall."""
import pytest
from harness import *
from sampling import *
from timing import *

pytestmark = pytest.mark.timed
FRAME_POINTERS = [pytest.param([], id="tables"), pytest.param(["-fno-omit-frame-pointer"], id="frame-pointers")]


def states():
    """Nanoseconds in each state."""
    return {row["name"]: row["self"] for row in Report("--by-label", "state").rows}


@pytest.mark.parametrize("flags", FRAME_POINTERS)
def test_user_kernel_and_waiting_time_show_as_they_are(sprec, flags):
    done = run(*sprec, "--wall", compiled("waits.c", *flags), "mixed")
    truth = timed_parts(done.stdout)
    report, cpu, elapsed = Report(), Report("--metric", "cpu"), sum(truth.values())
    assert report.data["metric"] == "wall" and report.total == near(elapsed * 1e9, rel=0.07)
    for name in ("in_epoll", "in_sleep"):
        assert_share(report, name, 100 * truth[name] / elapsed)
    assert_split(cpu, in_user=40, **{"[kernel]" if cpu.value("[kernel]") else "in_kernel": 60})
    assert report.share("[truncated]") < 2
    # A thread that ptrace has stopped sleeps too, for as long as a busy machine keeps the recorder.
    stopped = Report("--tagfocus", "state=sleeping").value("[unsampled]") if "ptrace" in sprec else 0
    assert states()["running"] == near(0.5e9, rel=0.2) and states()["sleeping"] - stopped == near(0.5e9, rel=0.2)


@pytest.mark.parametrize("flags", [*FRAME_POINTERS, ["-O0"]])
def test_the_waiting_line_is_pointed_at(sprec, flags):
    truth = timed_parts(run(*sprec, "--wall", compiled("waits.c", *flags), "places").stdout)
    by_line = {row["line"]: row["inclusive"] / 1e9 for row in Report("--source", "^in_places$").rows}
    for place in ("mutex", "pipe", "shell"):
        # The program's own figure is 0.2 s of sleep plus any wait for a CPU, which may stand elsewhere.
        assert 0.75 * min(0.2, truth[place]) - stolen() / 1e9 < by_line[line_of("waits.c", f"waits for the {place}")] < 1.25 * truth[place] + stolen() / 1e9
    assert Report().value("main", "inclusive") == near(sum(truth.values()) * 1e9, rel=0.2)


def test_a_frame_that_cannot_be_sized_is_marked_not_guessed(sprec):
    run(*sprec, "--wall", compiled("waits.c"), "late-alloca" if "ptrace" in sprec else "alloca")
    report = Report("--focus", "^in_variable_frame$")
    # A stop at the call's entry shows the frame pointer, which /proc does not.
    root, other = ("main", "[truncated]") if "ptrace" in sprec else ("[truncated]", "main")
    assert report.total > 0.9 * 0.3e9 - stolen() and report.share(root) > 90 and report.share(other) < 5


def test_a_wait_that_is_still_open_at_the_end_counts(sprec):
    run(*sprec, "--wall", "-d", 0.5, "sleep", 100)
    elapsed = int(facts()["elapsed"])
    assert 0.45e9 < elapsed < 0.9e9 + stolen() and Report().total == near(elapsed, rel=0.2)


def test_an_uninterruptible_wait_is_told_apart(sprec):
    truth = timed_parts(run(*sprec, "--wall", compiled("waits.c"), "vfork").stdout)
    assert states()["disk"] == near(truth["disk"] * 1e9, rel=0.25)


def test_waiting_for_a_cpu_is_told_apart(sprec):
    truth = timed_parts(run(*sprec, "--wall", compiled("waits.c"), "rivals").stdout)
    assert {state: states()[state] for state in truth} == near_each(truth, rel=0.15)
    assert Report().total == near(sum(truth.values()) * 1e9, rel=0.1)


def test_threads_that_have_long_been_idle_are_seen_to_move_on(sprec):
    truth = timed_parts(run(*sprec, "--wall", compiled("waits.c"), "stages").stdout)
    assert {name: Report().value(name, "inclusive") for name in truth} == near_each(truth, rel=0.2)


def test_five_hundred_idle_threads_each_have_their_stack(sprec):
    truth = timed_parts(run(*sprec, "--wall", compiled("waits.c"), "idle").stdout)
    assert Report().value("idle", "inclusive") == near(truth["idle"] * 1e9, rel=0.2)
    assert Report().total == near(truth["idle"] * 1e9, rel=0.2)
    cpu = Report("--metric", "cpu")
    assert cpu.value("in_user", "inclusive") == near(0.5e9, rel=0.2)
