"""Which warnings a report gives, in which order, and with what remedy."""
import re

import pytest
from harness import *
from profiles import ms, write_profile

WALL = ("samples/count", "cpu/nanoseconds", "wall/nanoseconds")


def unseen(milliseconds, cause=None, stack="[unsampled]"):
    return (stack, [0, milliseconds * 10**6], {"cause": cause} if cause else {})


def write(*samples, engine="perf", rate=1000, comments=(), **options):
    write_profile(PROFILE, samples, comments=[f"sp.r.engine={engine}", f"sp.r.rate.asked={rate}", *comments], bare=r"\[.*", **options)


def said(*arguments):
    return run("sprep", *arguments).stderr


@pytest.mark.parametrize("cause", [None, "from-a-later-release"])
def test_no_cause_is_claimed_without_a_known_label(cause):
    write(("main", ms(700)), unseen(300, cause))
    assert Report().warnings["unsampled"] == "30% of the total was seen by no sample ([unsampled]); the cause is not known"


def test_each_notable_cause_is_named_with_its_share_the_largest_first():
    write(("main", ms(595)), unseen(100, "lost"), unseen(200, "privileged", "main;f;[unsampled]"), unseen(60), unseen(40, "throttled"), unseen(5, "busy"))
    message = Report().warnings["unsampled"]
    assert re.search("^4[01]% .*: 20% in a set-user-id .*root.*; 10% in records that were lost .*; 6% for no known cause; 4% while the kernel", message)
    assert "busy" not in message and "short-lived" not in message


def test_hiding_the_frame_does_not_hide_the_warning():
    write(("main", ms(700)), unseen(300, "preempted", "main;[unsampled]"))
    assert "30% waiting for a CPU" in Report("--hide", "unsampled").warnings["unsampled"]


@pytest.mark.parametrize(
    "engine, rate, percent, remedy",
    [
        ("perf", 1000, 14, "sprec -F 5000 "),
        ("perf", 100, 14, "sprec -F 500 "),
        ("perf", 10000, 60, "sprec -F 50000 "),
        ("perf", 50000, 60, "sprec -a, as root"),
        ("ptrace", 1000, 8, "sprec -F 3000 "),
        ("ptrace", 1000, 14, "sprec --engine perf -F 5000 "),
        ("various", "various", 14, "a higher sprec -F "),
    ],
)
def test_short_lived_threads_get_a_rate_that_the_engine_has(engine, rate, percent, remedy):
    write(("main", ms(1000 - 10 * percent)), unseen(10 * percent, "short-lived"), engine=engine, rate=rate)
    assert remedy in Report().warnings["unsampled"]


@pytest.mark.parametrize("cause", ["busy", "many-threads", "preempted"])
@pytest.mark.parametrize("engines", [["ptrace"], ["perf"], ["ptrace", "perf"]])
def test_the_perf_engine_is_advised_only_under_ptrace(cause, engines):
    write(("main", ms(700)), unseen(300, cause), engine=engines[0], comments=[f"sp.other.engine={engines[-1]}"])
    assert ("--engine perf" in Report().warnings["unsampled"]) == (engines == ["ptrace"])


@pytest.mark.parametrize("samples", [0, 3])
@pytest.mark.parametrize("cause", ["privileged", "lost"])
def test_a_longer_recording_is_not_advised_for_a_privileged_program(samples, cause):
    write(("main", ms(samples)), unseen(500, cause), period_ns=10**6)
    assert "few-samples" in Report().warnings and ("for longer" in said()) == (cause != "privileged")


def test_warnings_are_ranked_by_their_share():
    write(("main", ms(480)), ("[truncated];f", ms(20)), ("[kernel]", [0, 10**8]), unseen(400), comments=["sp.r.lost=50", "sp.r.warning.partial=a checkpoint"])
    ranked = [(warning["code"], warning["share"] and round(warning["share"])) for warning in Report().data["warnings"]]
    assert ranked == [("partial", None), ("unsampled", 40), ("kernel", 10), ("lost", 9), ("truncated", 2)]
    assert [line.split()[2] for line in said().splitlines()] == ["a", "40%", "10%", "50", "2.0%"]


def assert_set_aside(code, words, *arguments):
    assert said(*arguments) == "sprep: 1 warning has little bearing on this; sprep --info shows it\n"
    assert words in run("sprep", "--info", *arguments).stdout and words in Report(*arguments).warnings[code]


def test_a_few_lost_samples_get_a_short_line():
    write(("main", ms(99_000)), ("rare", ms(250)), comments=["sp.r.lost=3"])
    assert_set_aside("lost", "3 samples")
    assert_set_aside("lost", "3 samples", "--focus", "rare")
    comment = run("spdiff", "--format", "markdown", PROFILE, PROFILE).stdout
    assert "2 warnings have little bearing" in comment and "were lost" not in comment


def test_unseen_waits_do_not_bear_on_cpu_time():
    write(("main", [500, 5 * 10**8, 5 * 10**8]), ("[unsampled]", [0, 0, 5 * 10**8], {"cause": "short-waits", "state": "sleeping"}), metrics=WALL)
    assert "50% in waits too short" in said("--metric", "wall")
    assert_set_aside("unsampled-wall", "50% in waits too short", "--metric", "cpu")


def test_hidden_waits_bear_only_on_the_threads_that_have_them():
    samples = [("main", [500, 5 * 10**8, 5 * 10**8], {"tid": 1}), ("[unsampled]", [0, 0, 5 * 10**8], {"tid": 2, "cause": "denied"})]
    write(*samples, metrics=WALL, comments=["sp.r.warning.waits-hidden=not read"])
    assert "not read" in said("--metric", "wall") and "right to ptrace" in said("--metric", "wall")
    assert "not read" not in said("--metric", "cpu")
    assert_set_aside("waits-hidden", "not read", "--metric", "wall", "--tagfocus", "tid=1")


def test_threads_that_were_left_out_do_not_bear_on_one_that_was_picked():
    write(("main", ms(500), {"tid": 1}), ("work", ms(500), {"tid": 2}), comments=["sp.r.warning.threads=not followed"])
    assert "not followed" in said("--focus", "work")
    assert_set_aside("threads", "not followed", "--tagfocus", "tid=2")


def test_a_binarys_warning_goes_with_its_frames():
    write(("main;[elsewhere]", ms(500)), ("[elsewhere]", ms(500)), comments=["sp.r.warning.binary=names are missing: /bin/prog is damaged"])
    assert "is damaged" in said() and Report().data["warnings"][0]["share"] == pytest.approx(50)
    assert_set_aside("binary", "is damaged", "--ignore", "main")


def test_a_runs_warning_goes_with_its_samples():
    write(("main", ms(500), {"run": "r"}), ("main", ms(500), {"run": "s"}), comments=["sp.s.warning.cut=cut short"])
    assert "cut short" in said() and "cut short" in said("--tagfocus", "run=s")
    assert_set_aside("cut", "cut short", "--tagfocus", "run=r")


@pytest.mark.parametrize("inferred, is_notable", [(50, False), (300, True)])
def test_much_inferred_time_is_said_in_a_wall_report(inferred, is_notable):
    samples = [("main", [600, 6 * 10**8, 6 * 10**8], {"state": "running"}), ("main", [0, 0, 4 * 10**8], {"state": "runnable"})]
    write(*samples, metrics=WALL, comments=[f"sp.r.inferred={inferred * 10**6}"])
    assert re.search(f"^inferred +{inferred}", run("sprep", "--info").stdout, re.M)
    assert ("30% of the total was spent waiting for a CPU" in said("--metric", "wall")) == is_notable
    assert said("--metric", "cpu") == said("--metric", "wall", "--tagfocus", "state=running") == ""


@pytest.mark.parametrize("fact, code", [("throttled=30", "throttled"), ("assumed=100", "assumed")])
def test_a_count_of_the_recorders_becomes_a_warning(fact, code):
    write(("main", ms(1000)), comments=[f"sp.r.{fact}"])
    assert f"{fact.partition('=')[2]} " in Report().warnings[code]
    write(("main", ms(1000)), comments=[f"sp.r.{code}=0"])
    assert code not in Report().warnings
