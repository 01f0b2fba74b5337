"""sprec -p on several processes, and on their children."""
import contextlib
import re
import subprocess

import pytest
from harness import *
from sampling import *
from timing import *

pytestmark = pytest.mark.timed


@contextlib.contextmanager
def at_work(scenario, workers=1):
    with background(compiled("hazards.c"), scenario, stdout=subprocess.PIPE) as process:
        for _ in range(workers):
            process.stdout.readline()
        yield process.pid


def pids_in(function):
    return {int(row["name"]) for row in Report("--by-label", "pid", "--focus", f"^{function}$").rows}


def children_of(pid):
    return set(map(int, run("pgrep", "-P", pid).stdout.split()))


def test_several_processes_whose_main_threads_have_ended(engine):
    with at_work("headless") as first, at_work("headless") as second:
        for pids in (["-p", first, "-p", second], ["-p", f"{first},{second}"]):
            report = record("--engine", engine, "-d", 0.3, *pids)
            assert pids_in("work_on") == {first, second} and facts()["lost"] == "0"
            assert_stacks_reach(report, "work_on")


def test_busy_children_are_named_or_recorded(engine):
    with at_work("older-children", workers=2) as parent:
        workers = children_of(parent)
        warnings = record("--engine", engine, "-d", 0.3, "-p", parent).warnings
        assert all(str(pid) in warnings["descendants"] for pid in workers) and "--descendants" in warnings["descendants"]
        assert "--wall" not in " ".join(warnings.values())
        report = record("--engine", engine, "-d", 0.3, "-p", parent, "--descendants")
    assert pids_in("work_on") == workers and "descendants" not in report.warnings


def test_a_process_that_forks_has_one_figure_for_its_time(engine):
    with at_work("forking", workers=0) as parent:
        said = run("sprec", "--engine", engine, "-d", 0.5, "-p", parent).stderr
    assert 0.05e9 - stolen() < Report().total == pytest.approx(float(re.search(r"([\d.]+) s CPU", said)[1]) * 1e9, abs=0.006e9)
