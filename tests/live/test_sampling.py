"""The ways in which samplers mislead or disturb, for both engines."""
import os
import resource
import signal
import time
from pathlib import Path

import pytest
from checks import *
from harness import *
from sampling import *
from timing import *

pytestmark = pytest.mark.timed
CLOCK_MONOTONIC_COARSE = 6
KERNEL_TICK_US = round(time.clock_getres(CLOCK_MONOTONIC_COARSE) * 1e6)


@pytest.mark.parametrize("engine,rate,samples", [("perf", 1000, 3000), ("perf", 4000, 6000), ("ptrace", 1000, 3000),
                                                 ("ptrace", 100, 1000)])
def test_a_periodic_loop_is_not_locked_onto(engine, rate, samples):
    report, output = record_at_least(samples, "--engine", engine, "-F", rate, compiled("periodic.c"), 0.35 * samples / rate)
    truth = timed_parts(output)
    for period in (250, 1000, 4000, 10000):
        name = f"rare_{period}"
        percent = 100 * truth[name] / truth["main"]
        if engine == "ptrace" and period % KERNEL_TICK_US == 0:
            # Beside four busy loops it overstates such work by up to 3 points, as specs/sampling.md warns.
            assert percent / 2 - stolen_share(report) < report.share(name) < percent + 7, name
        else:
            assert_share(report, name, percent)


@pytest.mark.parametrize("place", ["thread", "child"])
def test_a_loop_that_is_paced_by_the_clock_keeps_no_step_with_the_sampler(place):
    need_perf_events(())
    report, output = record_at_least(2000, "--engine", "perf", compiled("paced.c"), place, 1)
    assert_split(report, **timed_parts(output))


@pytest.mark.parametrize("rate,seconds", [(50, 1.5), (1000, 0.5), (20000, 0.5)])
@pytest.mark.parametrize("prefix", [[], AS_NOBODY], ids=["self", "user"])
def test_the_rate_asked_is_delivered_or_the_loss_is_shown(rate, seconds, prefix):
    report = record("-F", rate, "bash", "-c", f"{compiled('ab.c')} plain {seconds}; times > times", prefix=prefix)
    lost = int(facts()["lost"])
    # The period wanders by a fifth every 24 samples, which does not even out over 75.
    assert (report.data["samples"] + lost) / rate * 1e9 == near(seconds * 1e9, rel=0.2 if rate * seconds < 100 else 0.1)
    assert ("lost" in report.warnings) == (lost > 0) and ("overhead" in report.warnings) == (rate > 10000)
    # The workload's own clock leaves out its start, its end and its last turn; the kernel's count does not.
    assert report.total == near(1e9 * sum(float(word[2:-1]) for word in Path("times").read_text().split()), rel=0.05)


def test_lost_samples_are_counted_and_their_time_kept():
    program, before = compiled("ab.c"), resource.getrusage(resource.RUSAGE_CHILDREN)
    with background("sprec", "-F", "4000", "sh", "-c", f"kill -STOP $PPID; {program}; kill -CONT $PPID") as recorder:
        assert recorder.wait() == 0
    after, report = resource.getrusage(resource.RUSAGE_CHILDREN), Report()
    lost = int(facts()["lost"])
    assert lost > 500 and "lost" in report.warnings and (report.data["samples"] + lost) * 250e3 == near(0.4e9, rel=0.1)
    assert report.value("[unsampled]") == near(lost * 250e3, rel=0.15)
    # The workload's 0.4 s leave out the start of two programs, which the kernel's count has.
    assert 0.4 < report.total / 1e9 < stolen() / 1e9 + after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@pytest.mark.parametrize("scenario", ["threads", "fork", "orphan"])
def test_threads_and_children_are_followed(sprec, scenario):
    run(*sprec, compiled("ab.c"), scenario)
    assert_ab(Report(), roots=("main", "thread_a"))


@pytest.mark.parametrize("scenario,status", [("term", 143), ("kill", 137), ("abort", 134), ("_exit", 7)])
def test_any_death_leaves_a_whole_profile_and_its_status(sprec, scenario, status):
    run(*sprec, compiled("ab.c"), scenario, status=status)
    assert_ab(Report())


@pytest.mark.parametrize("scenario", ["blocking", "fork", "affinity", "signals"])
def test_the_program_notices_nothing(sprec, scenario):
    run(*sprec, "--wall", compiled("stress.c"), scenario)
    assert_stacks_reach(Report(), "main", "start_thread")


def test_dlopen_and_exceptions_at_a_high_rate(sprec):
    assert run(*sprec, "-F", 4000, compiled("throwing.cc")).stdout == "10000\n"
    assert_stacks_reach(Report(), "main", "start_thread")


@pytest.mark.parametrize("scenario", ["processes 1000", "threads"])
def test_many_short_tasks_still_add_up_to_the_time_used(sprec, scenario):
    done = run(*sprec, "bash", "-c", f"{compiled('stress.c')} {scenario}; times")
    counted = sum(float(word[2:-1]) for word in done.stdout.split())
    assert Report().total == near(counted * 1e9, rel=0.05)


def test_kernel_time_stands_apart_without_privileges():
    done = run(*AS_NOBODY, "sprec", "--engine", "perf", compiled("waits.c"), "mixed")
    report = Report()
    assert_ratio(report, report.value("in_user", "inclusive"), report.total, 40)
    assert Report("--metric", "samples").value("[kernel]") == 0 and "kernel" in report.warnings
    assert "user" in done.stderr and "system" in done.stderr


def test_a_program_that_mostly_waits_is_pointed_to_wall():
    assert "--wall" in run("sprec", "sleep", "0.3").stderr
    assert "--wall" not in run("sprec", "--wall", "sleep", "0.3").stderr


def test_ptrace_is_not_drawn_to_system_calls():
    need_root()
    # What a call costs differs tenfold between machines, so the work between calls is fitted to it.
    command = [compiled("stress.c"), "ioctl", 4 * int(run(compiled("stress.c"), "time-ioctl").stdout)]
    truth = record_at_least(30000, "--engine", "perf", "-F", 10000, *command)[0].share("in_ioctl")
    assert 8 < truth < 45
    assert_share(record_at_least(1500, "--engine", "ptrace", *command)[0], "in_ioctl", truth)


def test_threads_that_wake_each_other_take_no_time_from_other_code_under_ptrace():
    done = run("sprec", "--engine", "ptrace", compiled("stress.c"), "ping-pong")
    assert_share(Report(), "compute", float(done.stdout), most_in_brackets=0.3)  # the switches themselves


def test_ptrace_charges_a_long_system_call_to_its_caller():
    done = run("sprec", "--engine", "ptrace", compiled("stress.c"), "long-calls")
    assert_share(Report(), "in_long_call", float(done.stdout))


def test_a_command_that_outlives_its_time_is_reported():
    with background("sprec", "-d", 0.5, "env", "--ignore-signal=TERM", "sleep", 100, stderr=open("said", "w")) as recorder:
        assert recorder.wait(30) == 0
    assert "still running" in Path("said").read_text()


def test_ptrace_is_not_drawn_to_where_a_rival_takes_the_cpu():
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    with background(*one_cpu, compiled("ab.c"), "plain", 100):
        report = record("--engine", "ptrace", compiled("ab.c"), "plain", 0.8, prefix=one_cpu)
    assert_split(report, a=75, b=25)
    assert "busy" in report.warnings or report.data["samples"] > 700
    assert report.value("a") + report.value("b") > 0.92 * (report.total - report.value("[unsampled]")), (report.warnings, report.data["samples"], report.rows[:4])


def test_under_dockers_filter_threads_are_followed():
    run(*AS_NOBODY, compiled("deny.c"), "docker", "sprec", compiled("ab.c"), "threads")
    assert_ab(Report(), roots=("main", "thread_a"))


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def child_of(pid):
    wait_for(lambda: run("pgrep", "-P", pid, "-x", "ab", status=None).stdout)
    return int(run("pgrep", "-P", pid).stdout)


def test_job_control_passes_through(engine):
    with background("sprec", "--engine", engine, compiled("ab.c"), "plain", 1) as recorder:
        child = child_of(recorder.pid)
        os.killpg(recorder.pid, signal.SIGTSTP)
        wait_for(lambda: state_of(recorder.pid) == "T" and state_of(child) in "Tt")
        os.killpg(recorder.pid, signal.SIGCONT)
        assert recorder.wait(30) == 0
    assert_ab(Report(), seconds=1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_to_sprec_leaves_a_whole_profile(engine, number):
    with background("env", "--default-signal", "sprec", "--engine", engine, compiled("ab.c"), "plain", 100) as recorder:
        child = child_of(recorder.pid)
        wait_for(lambda: int(Path(f"/proc/{child}/schedstat").read_text().split()[0]) > 2e8)
        recorder.send_signal(number)
        assert recorder.wait(30) == 128 + number
    assert_stacks_reach(Report(), "a")
    assert Report().total > 1.9e8 and os.listdir() == [PROFILE]


def test_attaching_follows_new_threads_and_leaves_the_process_as_it_was(sprec):
    with background(*sprec[: sprec.index("sprec")], compiled("stress.c"), "new-threads", 100000) as target:
        wait_for(lambda: Path(f"/proc/{target.pid}/comm").read_text() == "stress\n")
        run(*sprec, "-p", target.pid, "-d", 0.7)
        # A thread of 4 ms can end before a busy machine lets a tick through.
        report = Report()
        assert report.share("worker") > 0.7 * (100 - report.share("[unsampled]")) > 50 - stolen_share(report)
        assert "TracerPid:\t0\n" in Path(f"/proc/{target.pid}/status").read_text() and state_of(target.pid) in "RSD"


FORKS_WORKERS = """
import os, sys, time
print(flush=True)
sys.stdin.readline()
for _ in range(6):
    time.sleep(0.003)
    if not os.fork():
        time.sleep(0.4)
        while time.process_time() < 0.04: sum(range(1000))
        os._exit(0)
for _ in range(6): os.wait()
"""


def test_attaching_finds_the_workers_that_start_meanwhile(sprec):
    with background(*sprec[: sprec.index("sprec")], "/usr/bin/python3", "-c", FORKS_WORKERS, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        target.stdin.close()
        run(*sprec, "--no-python", "--descendants", "-p", target.pid)
    assert sum(row["self"] > 1e7 for row in Report("--by-label", "pid").rows if row["name"].isdigit() and row["name"] != str(target.pid)) == 6


def test_attaching_ends_with_the_process_and_fails_no_call(sprec):
    with background(*sprec[: sprec.index("sprec")], compiled("stress.c"), "blocking") as target:
        wait_for(lambda: Path(f"/proc/{target.pid}/comm").read_text() == "stress\n")
        run(*sprec, "--wall", "-p", target.pid)
        assert target.wait() == 0
    assert_stacks_reach(Report(), "main")


def test_the_whole_machine_has_kernel_names():
    need_root()
    report = record("-a", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=5000")
    assert report.row("vfs_read")["library"] == "[kernel.kallsyms]" and report.value("vfs_read", "inclusive") > 1e7


def test_context_switches_are_sampled_by_root_and_explained_to_others():
    need_root()
    done = run("sprec", "-e", "context-switches", compiled("stress.c"), "blocking")
    assert Report().total == pytest.approx(int(done.stdout), rel=0.1)  # its ten children add a few
    assert "--wall" in refused(*AS_NOBODY, "sprec", "-e", "context-switches", "true", status=125)


def test_a_hardware_event_works_or_is_named_as_absent():
    done = run("sprec", "-e", "cycles", compiled("ab.c"), status=None)
    assert Report().share("a") > 50 if done.returncode == 0 else "cannot sample the event 'cycles'" in done.stderr


def test_a_terminal_gets_a_status_line():
    with background("sleep", 100) as target:
        assert "recording for" in on_terminal("sprec", "-p", target.pid, "-d", 0.6)
        assert "recording for" not in run("sprec", "-p", target.pid, "-d", 0.3).stderr


def test_a_75_25_program_is_reported_as_such_with_the_hot_line_first():
    done = run("sprec", compiled("ab.c"), "plain", 2)
    assert "samples" in done.stderr and "elapsed" in done.stderr and "next: sprep" in done.stderr
    assert_ab(Report(), seconds=2)
    first = Report("--annotate").rows[0]
    assert (first["name"], first["line"]) == ("a", line_of("ab.c", "hot line"))
    assert "hot line" in first["text"]


def test_the_total_is_the_kernels_count():
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run("sprec", "sh", "-c", f"{compiled('ab.c')} threads 1; times > times")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    counted = sum(float(word[2:-1]) for word in Path("times").read_text().split())
    assert Report().total == near(counted * 1e9, rel=0.05)
    assert (Report().total - stolen()) / 1e9 < after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
