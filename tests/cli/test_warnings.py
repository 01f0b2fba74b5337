"""Which warnings a report gives, in which order, and with what remedy."""
import os
import re

import pytest
from harness import *
from profiles import ms, write_profile

WALL = ("samples/count", "cpu/nanoseconds", "wall/nanoseconds")


def unsampled(milliseconds, cause=None, stack="[unsampled]"):
    return (stack, [0, milliseconds * 10**6], {"cause": cause} if cause else {})


def write(*samples, engine="perf", rate=1000, comments=(), **options):
    write_profile(PROFILE, samples, comments=[f"sp.r.engine={engine}", f"sp.r.rate.asked={rate}", *comments], bare=r"\[.*", **options)


def said(*arguments):
    return run("sprep", *arguments).stderr


@pytest.mark.parametrize("cause", [None, "from-a-later-release"])
def test_no_cause_is_claimed_without_a_known_label(cause):
    write(("main", ms(700)), unsampled(300, cause))
    assert Report().warnings["unsampled"] == "30% of the total is [unsampled]: the cause is not known"


def test_each_notable_cause_is_named_with_its_share_the_largest_first():
    write(("main", ms(595)), unsampled(100, "lost"), unsampled(200, "privileged", "main;f;[unsampled]"), unsampled(60), unsampled(40, "throttled"), unsampled(5, "busy"))
    message = Report().warnings["unsampled"]
    assert re.search("^4[01]% .*: 20% in a set-user-id .*root.*; 10% in records that were lost .*; 6% for no known cause; 4% while the kernel", message)
    assert "busy" not in message and "short-lived" not in message


def test_hiding_the_frame_does_not_hide_the_warning():
    write(("main", ms(700)), unsampled(300, "preempted", "main;[unsampled]"))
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
    write(("main", ms(1000 - 10 * percent)), unsampled(10 * percent, "short-lived"), engine=engine, rate=rate)
    assert remedy in Report().warnings["unsampled"]


@pytest.mark.parametrize("cause", ["busy", "many-threads", "preempted"])
@pytest.mark.parametrize("engines", [["ptrace"], ["perf"], ["ptrace", "perf"]])
def test_the_perf_engine_is_advised_only_under_ptrace(cause, engines):
    write(("main", ms(700)), unsampled(300, cause), engine=engines[0], comments=[f"sp.other.engine={engines[-1]}"])
    assert ("--engine perf" in Report().warnings["unsampled"]) == (engines == ["ptrace"])


@pytest.mark.parametrize("samples", [0, 3])
@pytest.mark.parametrize("cause", ["privileged", "lost"])
def test_a_longer_recording_is_not_advised_for_a_privileged_program(samples, cause):
    write(("main", ms(samples)), unsampled(500, cause), period_ns=10**6)
    assert "few-samples" in Report().warnings and ("for longer" in Report().warnings["few-samples"]) == (cause != "privileged")


def test_warnings_are_ranked_by_their_share():
    write(("main", ms(480)), ("[truncated];f", ms(20)), ("[kernel]", [0, 10**8]), unsampled(400), comments=["sp.r.lost=50", "sp.r.warning.partial=a checkpoint"])
    ranked = [(warning["code"], warning["share"] and round(warning["share"])) for warning in Report().data["warnings"]]
    assert ranked == [("partial", None), ("unsampled", 40), ("kernel", 10), ("lost", 9), ("truncated", 2)]
    assert [line.split()[2] for line in said().splitlines()[:-1]] == ["a", "40%", "10%", "50", "2.0%"]


def assert_minor(code, words, *arguments):
    assert said(*arguments) == " ".join([f"sprep: for 1 minor warning ({code}), run: sprep --info", *arguments]) + "\n"
    assert words in run("sprep", "--info", *arguments).stdout and words in Report(*arguments).warnings[code]


def test_a_report_gives_short_lines_and_points_to_the_remedies():
    write(("main", ms(600)), unsampled(300, "preempted"), unsampled(100, "lost"))
    os.rename(PROFILE, "my run")
    lines = ["warning: 40% of the total is [unsampled]: 30% waiting for a CPU, at unknown stacks (+1 more)", "for advice, run: sprep --info 'my run'"]
    assert said("my run").splitlines() == [f"sprep: {line}" for line in lines]
    assert run("spexport", "-o", "out.svg", "my run").stderr.splitlines() == [f"spexport: {line}" for line in lines]
    for full in run("sprep", "--info", "my run").stdout, Report("my run").warnings["unsampled"]:
        assert "a quieter machine" in full and "10% in records that were lost (a lower -F" in full


def test_a_warning_that_info_cannot_show_comes_with_its_remedy():
    write_profile(PROFILE, [("main:2", ms(300))], file="/gone/prog.c")
    assert said("--annotate").splitlines()[1:] == ["sprep:   --source-path says where to look"]


@pytest.mark.parametrize("command", ["sprep", "spexport -o out.svg", "spconv -o out", f"spmerge -o out {PROFILE}", f"spdiff {PROFILE}"])
def test_quiet_leaves_only_errors(command):
    write(("main", ms(600)), unsampled(400))
    assert run(*command.split(), PROFILE).stderr and run(*command.split(), "-q", PROFILE).stderr == ""
    assert "No such file" in refused(*command.split(), "--quiet", "missing")


def test_a_few_lost_samples_are_a_minor_warning():
    write(("main", ms(99_000)), ("rare", ms(250)), comments=["sp.r.lost=3"])
    assert_minor("lost", "3 samples")
    assert_minor("lost", "3 samples", "--focus", "rare")
    comment = run("spdiff", "--format", "markdown", PROFILE, PROFILE).stdout
    assert "2 minor warnings (lost)" in comment and "were lost" not in comment


def test_unsampled_waits_are_minor_for_cpu_time():
    write(("main", [500, 5 * 10**8, 5 * 10**8]), ("[unsampled]", [0, 0, 5 * 10**8], {"cause": "short-waits", "state": "sleeping"}), metrics=WALL)
    assert "50% in waits too short" in said("--metric", "wall")
    assert_minor("unsampled-wall", "50% in waits too short", "--metric", "cpu")


def test_hidden_waits_affect_only_the_threads_that_have_them():
    samples = [("main", [500, 5 * 10**8, 5 * 10**8], {"tid": 1}), ("[unsampled]", [0, 0, 5 * 10**8], {"tid": 2, "cause": "denied"})]
    write(*samples, metrics=WALL, comments=["sp.r.warning.waits-hidden=not read"])
    assert "not read" in said("--metric", "wall") and "may not read" in said("--metric", "wall")
    assert "not read" not in said("--metric", "cpu")
    assert_minor("waits-hidden", "not read", "--metric", "wall", "--tagfocus", "tid=1")


def test_threads_that_were_left_out_do_not_affect_one_that_was_picked():
    write(("main", ms(500), {"tid": 1}), ("work", ms(500), {"tid": 2}), comments=["sp.r.warning.threads=not followed"])
    assert "not followed" in said("--focus", "work")
    assert_minor("threads", "not followed", "--tagfocus", "tid=2")


def test_a_binarys_warning_goes_with_its_frames():
    write(("main;[elsewhere]", ms(500)), ("[elsewhere]", ms(500)), comments=["sp.r.warning.binary=names are missing: /bin/prog is damaged"])
    assert "is damaged" in said() and Report().data["warnings"][0]["share"] == pytest.approx(50)
    assert_minor("binary", "is damaged", "--ignore", "main")


def test_a_runs_warning_goes_with_its_samples():
    write(("main", ms(500), {"run": "r"}), ("main", ms(500), {"run": "s"}), comments=["sp.s.warning.cut=cut short"])
    assert "cut short" in said() and "cut short" in said("--tagfocus", "run=s")
    assert_minor("cut", "cut short", "--tagfocus", "run=r")


@pytest.mark.parametrize("inferred, is_notable", [(50, False), (300, True)])
def test_much_inferred_time_is_reported_in_a_wall_report(inferred, is_notable):
    samples = [("main", [600, 6 * 10**8, 6 * 10**8], {"state": "running"}), ("main", [0, 0, 4 * 10**8], {"state": "runnable"})]
    write(*samples, metrics=WALL, comments=[f"sp.r.inferred={inferred * 10**6}"])
    assert re.search(f"^inferred +{inferred}", run("sprep", "--info").stdout, re.M)
    assert ("30% of the total was spent waiting for a CPU" in said("--metric", "wall")) == is_notable
    assert said("--metric", "cpu") == said("--metric", "wall", "--tagfocus", "state=running") == ""


@pytest.mark.parametrize("fact, code", [("throttled=30", "throttled"), ("assumed=100", "assumed")])
def test_a_recorder_counter_becomes_a_warning(fact, code):
    write(("main", ms(1000)), comments=[f"sp.r.{fact}"])
    assert f"{fact.partition('=')[2]} " in Report().warnings[code]
    write(("main", ms(1000)), comments=[f"sp.r.{code}=0"])
    assert code not in Report().warnings


def test_only_the_users_own_missing_source_is_a_warning():
    places = {"copy": ("/lib/libc.so.6", "./string/copy.c"), "inlined": ("/bin/prog", "/usr/include/gone.h")}
    write(("main;copy", ms(600)), ("main+inlined", ms(400)), file="/gone/prog.c", places=places)
    assert [warning["message"].partition(";")[0] for warning in Report("--source=.").data["warnings"]] == ["/gone/prog.c was not found"]
    assert Report("--source=copy|inlined").data["warnings"] == []
