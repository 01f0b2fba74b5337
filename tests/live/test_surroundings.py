"""Recording under load, under limits, and where the kernel keeps things from us."""
import os
import re
import shutil
import subprocess

import pytest
from harness import *
from sampling import *
from timing import *

pytestmark = pytest.mark.timed


def plugins():
    return [compiled("plugin.c", "-shared", "-fPIC", f"-DNAME={name}") for name in "ab"]


@pytest.mark.parametrize("prefix", [[], AS_NOBODY], ids=["self", "user"])
def test_three_hundred_busy_threads_lose_next_to_nothing(prefix):
    report = record("--engine", "perf", compiled("hazards.c"), "crowd", prefix=prefix)
    assert int(facts()["lost"]) < 0.01 * report.data["samples"] + stolen() / 1e6
    assert len(Report("--by-label", "tid").rows) >= 300 and report.share("in_crowd") > 75


def test_a_repeated_crowd_keeps_its_priority():
    need_root()
    done = run("sprec", "--engine", "perf", "--repeat", 2, "sh", "-c", f"nice; {compiled('hazards.c')} idle-crowd")
    assert done.stdout.split() == [str(os.nice(0))] * 2


def test_threads_that_share_a_period_for_want_of_descriptors_are_told_of():
    counters = 4 * os.sysconf("SC_NPROCESSORS_CONF") + 2
    too_few = counters + min(counters, 64)  # leaves less to spare than sprec wants
    done = run("prlimit", f"--nofile={too_few}", "sprec", "--engine", "perf", "-F", 250, compiled("hazards.c"), "crowd")
    assert "in-step" in Report().warnings and "raise ulimit -n" in done.stderr


def test_a_plugin_that_was_replaced_unseen_does_not_get_its_successors_time():
    with background("sprec", "--engine", "perf", compiled("hazards.c"), "unseen-swap", *plugins(), stdout=subprocess.PIPE) as recorder:
        assert len(set(recorder.stdout.read().split())) == 1, "both were at one address"
        assert recorder.wait() == 0
    report = Report()
    assert report.value("a", "inclusive") == near(0.1e9, rel=0.15)
    assert 0.2e9 < report.value("b", "inclusive") < 0.36e9 + stolen() and unseen(PROFILE)["lost"] > 0.02e9


def test_builds_of_one_size_that_are_reloaded_at_one_path_stay_apart(engine):
    copies = [shutil.copy(plugin, f"{number}.so") for number, plugin in enumerate(plugins())]
    report = record("--engine", engine, compiled("hazards.c"), "reloads", *copies)
    assert_split(report, a=75, b=25)


def test_a_thread_that_waits_for_the_tracer_is_not_asleep():
    run("sprec", "--wall", "--engine=ptrace", compiled("hazards.c"), "idle-crowd")
    asleep = Report("--metric=wall", "--tagfocus", "state=sleeping", "-n", 0)
    assert asleep.value("start_thread") < asleep.value("idle", "inclusive") / 1000


def test_a_process_that_is_suspended_is_asleep():
    run("sprec", "--wall", "--engine=ptrace", compiled("hazards.c"), "suspended")
    assert Report("--metric=wall", "--tagfocus", "state=sleeping", "-n", 0).value("raise", "inclusive") > 0.4e9


def test_threads_that_ended_unseen_do_not_go_on_waiting():
    with background("sprec", "--wall", "--engine", "perf", compiled("hazards.c"), "unseen-exits", stdout=subprocess.PIPE, text=True) as recorder:
        truth = timed_parts(recorder.stdout.read())["idle"] * 1e9
        assert recorder.wait() == 0
    report = Report()
    assert 0.3 * truth < report.value("idle", "inclusive") < 1.02 * truth
    assert report.total - unseen(PROFILE)["lost"] < 1.05 * truth < 1.05 * report.total


@pytest.mark.parametrize("mode", [0o711, 0o4755])
def test_a_program_that_the_user_may_not_look_into_stands_in_brackets(mode):
    need_root()
    shutil.copy(compiled("ab.c"), "closed")
    os.chmod("closed", mode)
    report = record("--engine", "perf", "sh", "-c", "./closed; true", prefix=AS_NOBODY)
    assert report.total == near(0.4e9, rel=0.1) and unseen(PROFILE)["privileged"] > 0.9 * report.total - stolen()
    assert "longer" not in " ".join(report.warnings.values())


def test_an_unreadable_program_stands_in_brackets_under_ptrace():
    need_root()
    shutil.copy(compiled("ab.c"), "closed")
    os.chmod("closed", 0o711)
    report = record("--engine", "ptrace", "sh", "-c", "./closed; true", prefix=AS_NOBODY)
    assert report.total == near(0.4e9, rel=0.1) and unseen(PROFILE)["privileged"] > 0.9 * report.total


def test_a_time_namespace_adds_no_time(engine):
    need_root()
    report = record("--engine", engine, "--wall", "sleep", 0.3, prefix=["unshare", "-T", "--monotonic=100000", "--fork"])
    assert 0.3e9 < report.total < 1.05 * int(facts()["elapsed"]) < 5e9
    assert report.value("clock_nanosleep", "inclusive") > 0.2e9


def test_cpus_that_are_only_possible_take_no_locked_memory():
    preload = f"LD_PRELOAD={compiled('offline_cpus.c', '-shared', '-fPIC')}"
    report = record("--engine", "perf", "--wall", compiled("ab.c"), prefix=[*AS_NOBODY, "prlimit", "--memlock=8388608", "env", preload])
    assert "small-ring" not in report.warnings and facts()["lost"] == "0" and not report.value("[truncated]", "inclusive")
    in_user_space = Report("--metric", "cpu", "--focus", "^main$")
    assert_split(in_user_space, a=75, b=25)
    assert in_user_space.total > 0.2e9


def test_each_sample_of_many_busy_cpus_arrives():
    need_root()
    preload = compiled("../bench/many_cpus.c", "-shared", "-fPIC")
    said = run("env", "BUSY_CPUS=40", f"LD_PRELOAD={preload}", "sprec", "--engine=perf", "sh", "-c", f"{compiled('ab.c')}; exec sleep 30", status=None).stdout
    written = int(re.search(r"replay written (\d+)", said)[1])
    replayed = [row for row in Report("--metric=samples", "--by-label=tid", "-n", 0).rows if int(row["name"]) >= 1 << 23]
    assert len(replayed) == 40 and sum(row["self"] for row in replayed) == written > 10000


def test_a_recording_leaves_locked_memory_for_another():
    inner = ["sprec", "--engine", "perf", "-o", "inner", compiled("ab.c")]
    # A user of its own, as the allowance is shared by all of a user's processes.
    user = [word.replace("65534", "65001") for word in AS_NOBODY]
    run(*user, "prlimit", "--memlock=0", "sprec", "--engine", "perf", *inner)
    assert_split(Report("inner"), a=75, b=25)
    assert_split(Report(), a=75, b=25)


def test_a_program_that_was_only_preempted_is_not_said_to_wait():
    cpu = str(min(os.sched_getaffinity(0)))
    with background("taskset", "-c", cpu, "sh", "-c", "for i in 1 2 3 4; do while :; do :; done & done; wait"):
        report = record("taskset", "-c", cpu, compiled("ab.c"), "plain", 0.15)
    assert "the machine was busy" in report.warnings["preempted"] and "waiting" not in report.warnings


def test_what_a_run_leaves_behind_is_reported_and_not_charged_to_the_next(engine):
    command = ["sprec", "--engine", engine, "--repeat", 3, "-d", 0.25, "sh", "-c", f"{compiled('ab.c')} plain 30; true"]
    with background(*command, stderr=subprocess.DEVNULL) as recorder:
        assert recorder.wait() == 0
    runs, processes = Report("--by-label", "run"), Report("--by-label", "pid", "--focus", "^a$")
    assert len(runs.rows) == len(processes.rows) == 3 and max(row["self"] for row in runs.rows) < 0.3e9 + stolen()
    assert re.search(r"still running .*\(ab \d+", runs.warnings["children"])


def test_processes_of_one_program_are_told_apart_by_their_command_lines(engine):
    program = compiled("ab.c")
    record("--engine", engine, "sh", "-c", f"{program} first 0.1 & {program} second 0.3; wait")
    times = {row["name"]: row["self"] for row in Report("--by-label", "command").rows}
    starting = max(sum(times.values()) - 0.4e9, 0)  # the workloads' own clocks leave that out
    assert 0.085e9 - stolen() < times[f"{program} first 0.1"] < 0.115e9 + starting + stolen()
    assert times[f"{program} second 0.3"] == near(0.3e9, rel=0.15)


def test_a_proc_of_another_pid_namespace_is_named_as_the_cause():
    need_root()
    for mount, is_foreign in ([], True), (["--mount-proc"], False):
        assert ("foreign-proc" in record("--wall", "sleep", 0.1, prefix=["unshare", "-pf", *mount]).warnings) == is_foreign
