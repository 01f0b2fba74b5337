"""sprec --wall."""
import re

import pytest
from harness import *

FRAME_POINTERS = [pytest.param([], id="tables"), pytest.param(["-fno-omit-frame-pointer"], id="frame-pointers")]


def states():
    """Seconds in each state, according to pprof."""
    section = pprof("-tags", "-unit=s", PROFILE).split("state:")[1].split("\n\n")[0]
    return {name: float(seconds) for seconds, name in re.findall(r"([\d.]+)s \(.*\): (\w+)", section)}


@pytest.mark.parametrize("flags", FRAME_POINTERS)
def test_user_kernel_and_waiting_time_show_as_they_are(sprec, flags):
    done = run(*sprec, "--wall", compiled("waits.c", *flags), "mixed")
    truth = {name: float(seconds) for name, seconds in map(str.split, done.stdout.splitlines())}
    report, cpu, elapsed = Report(), Report("--metric", "cpu"), sum(truth.values())
    assert report.data["metric"] == "wall" and report.total / 1e9 == pytest.approx(elapsed, rel=0.07)
    for name in ("in_epoll", "in_sleep"):
        report.assert_share(name, 100 * truth[name] / elapsed)
    cpu.assert_share("in_user", 40)
    cpu.assert_share("[kernel]" if cpu.value("[kernel]") else "in_kernel", 60)
    assert report.share("[truncated]") < 2
    assert states()["running"] == pytest.approx(0.5, abs=0.1) and states()["sleeping"] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("flags", [*FRAME_POINTERS, ["-O0"]])
def test_the_waiting_line_is_pointed_at(sprec, flags):
    run(*sprec, "--wall", compiled("waits.c", *flags), "places")
    by_line = {row["line"]: row["inclusive"] / 1e9 for row in Report("--source", "^in_places$").rows}
    for place in ("mutex", "pipe", "shell"):
        assert 0.15 < by_line[line_of("waits.c", f"waits for the {place}")] < 0.4
    assert Report().value("main", "inclusive") > 0.5e9


def test_a_frame_that_cannot_be_sized_is_marked_not_guessed(sprec):
    run(*sprec, "--wall", compiled("waits.c"), "alloca")
    report = Report()
    assert report.share("in_variable_frame") > 90 and report.share("[truncated]") > 90 and report.share("main") < 5


def test_a_wait_that_is_still_open_at_the_end_counts(sprec):
    run(*sprec, "--wall", "-d", 0.5, "sleep", 100)
    assert Report().total == pytest.approx(0.5e9, rel=0.2)


def test_an_uninterruptible_wait_is_told_apart(sprec):
    run(*sprec, "--wall", compiled("waits.c"), "vfork")
    assert states()["disk"] == pytest.approx(0.3, abs=0.1)


def test_waiting_for_a_cpu_is_told_apart(sprec):
    run(*sprec, "--wall", "taskset", "-c", "0", compiled("ab.c"), "threads", 0.8)
    assert states()["runnable"] >= 0.3 and states()["running"] == pytest.approx(0.8, abs=0.1)


def test_five_hundred_idle_threads_each_have_their_stack(sprec):
    run(*sprec, "--wall", compiled("waits.c"), "idle")
    assert Report().value("idle", "inclusive") > 500 * 0.4e9
    assert Report("--metric", "cpu").value("in_user", "inclusive") == pytest.approx(0.5e9, rel=0.2)
