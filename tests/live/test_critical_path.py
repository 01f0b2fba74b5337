"""The metric `elapsed`, on parallel programs whose critical path is known. `make soak SOAK_FLAGS=--paths` draws more."""
import sys

import pytest
from harness import *
from timing import *

pytestmark = pytest.mark.timed
sys.path.append(str(ROOT / "tests/soak"))
import paths


@pytest.fixture(scope="module")
def built(stage):
    shutil.copy(compiled("../soak/program/parallel.c", "-fopenmp"), stage)
    return stage


def elapsed(*arguments):
    return Report("--metric", "elapsed", *arguments)


@pytest.mark.parametrize("shape", paths.SHAPES)
def test_each_instant_goes_to_what_the_end_waited_for(built, work, shape, engine):
    case = paths.PathCase(shape, engine)
    assert not list(paths.judge_path(case, paths.record_path(case, built, work)))


def test_the_oracle_refuses_a_cpu_profile(built, work):
    case = paths.PathCase("handoff", "perf")
    recording = paths.record_path(case, built, work)
    wrong = paths.PathRecording(recording.profile, recording.profile.stacks("cpu"), recording.truth)
    assert "elapsed total" in {fault.kind for fault in paths.judge_path(case, wrong)}


@pytest.mark.parametrize("shape", ["short_first", "pipeline", "lock"])
def test_a_cheaper_function_shortens_the_run_as_predicted(built, shape):
    """Other load only lengthens a run, so of each kind the shortest is taken, from rounds that are spread out in time."""
    def timed(major, decoy):
        start = time.monotonic()
        run(built / "parallel", shape, 30, major, 0.1, decoy)
        return time.monotonic() - start

    def recorded():
        run(*AS_NOBODY, "sprec", "--wall", built / "parallel", shape, 30, 0.3, 0.1, 0.1)
        return elapsed()

    reports, *times = zip(*[(recorded(), timed(0.3, 0.1), timed(0.2, 0.1), timed(0.3, 0.2 / 3)) for _ in range(3)])
    report, (before, less_major, less_decoy) = min(reports, key=lambda each: each.total), map(min, times)
    saved = {"major": before - less_major, "decoy": before - less_decoy}
    assert saved == pytest.approx({name: report.value(name, "inclusive") / 3e9 for name in saved}, abs=0.05 * before + stolen() / 3e9)


def test_the_path_goes_into_the_child_whose_signal_wakes_make(built, engine):
    need("make")
    Path("Makefile").write_text("all: " + " ".join(f"job{i}" for i in range(8)) + f"\njob%:\n\t{built}/parallel sleepy_lock 2 0.1 0 0\n")
    run(*AS_NOBODY, "sprec", "--engine", engine, "--wall", "make", "-j2", env={**os.environ, "MAKEFLAGS": ""})
    assert elapsed().value("nap", "inclusive") == near(0.4e9, rel=0.2)


def test_it_is_an_ordinary_metric_that_adds_up_to_the_run(built):
    run("sprec", "--wall", built / "parallel", "long_first", 1, 0.3, 0.1, 0.1)
    report = elapsed()
    assert Report().data["metric"] == "wall" and report.total == int(facts()["elapsed"])
    assert Decoded(PROFILE).top("elapsed")["major"][1] == report.value("major", "inclusive")
    assert report.data["path"]["known"] > 0.9 * report.total - stolen() and not report.data["path"]["shared"]
    assert "The critical path" in run("sprep", "--metric", "elapsed").stdout
    early = elapsed("--time", ":0.2")  # the decoy is on the path for as long as it has the path's CPU
    assert early.share("major") + early.share("decoy") > 80 - stolen_share(early) and early.share("major") > 40 - stolen_share(early)
    late = elapsed("--time", "0.34:")
    assert late.share("minor") > 70 - stolen_share(late)


def test_a_comparison_names_the_function_that_made_the_run_longer(built):
    for name, seconds in {"base": (0.1, 0.03, 0.02), "new": (0.2, 0.03, 0.07)}.items():
        run("sprec", "--wall", "--repeat", 3, "-o", name, built / "parallel", "long_first", 1, *seconds)
    rows = json.loads(run("spdiff", "--metric", "elapsed", "--format", "json", "base", "new").stdout)["rows"]
    change = {row["name"]: row["new"] - row["base"] for row in rows}
    assert change["major"] == near(0.1e9, rel=0.35) and change.get("decoy", 0) < 0.02e9 + stolen()


def test_without_an_end_each_instant_is_shared_among_those_that_ran(built, engine):
    run(*AS_NOBODY, "sprec", "--engine", engine, "--wall", "-d", 0.6, built / "parallel", "long_first", 1, 9, 9, 9)
    report = elapsed()
    assert report.data["path"] == {"known": 0, "guessed": 0, "shared": int(facts()["elapsed"])}
    seen = report.value("major", "inclusive") + report.value("decoy", "inclusive")
    assert seen > 0.5 * report.total - stolen() and report.value("major", "inclusive") == near(seen / 2, rel=0.3)
    assert "no end to wait for" in run("sprep", "--metric", "elapsed").stdout


def test_a_guess_is_counted_and_the_kernels_word_is_not_one(built):
    run(*AS_NOBODY, "sprec", "--wall", "-o", "inferred", built / "parallel", "handoff")
    inferred = elapsed("inferred")
    assert inferred.data["path"]["guessed"] > inferred.total / 2 - stolen() and "which thread woke which" in inferred.warnings["guessed-path"]
    need_root()
    # While both threads share a CPU, as little as a third of the run is waiting.
    run("sprec", "--wall", built / "parallel", "handoff", 60, 0.9, 0.3, 0.3)
    if "path.judged" not in facts():
        pytest.skip("the kernel's tracepoint is not to be had here")
    told = elapsed()
    # A thread that its partner preempts finds little left to wait for, which is a tie. tests/sim has this with CPUs enough.
    assert "which thread woke which" not in told.warnings.get("guessed-path", "")
    assert int(facts()["path.agreed"]) + stolen() > 0.8 * int(facts()["path.judged"]) > 0.2e9 - stolen()


@pytest.mark.parametrize("shape", ["exit_while_main_works", "exit_while_main_joins", "main_leaves_first", "child_ends_a_sleep", "another_child_ends_first", "writer_forks_late"])
def test_an_unusual_end_of_a_run_or_a_wait_leads_to_its_cause(shape, engine):
    run(*AS_NOBODY, "sprec", "--engine", engine, "--wall", compiled("endings.c"), shape)
    report = elapsed()
    assert report.value("critical", "inclusive") + stolen() > 0.8 * (report.total - report.value("[unsampled]")) > 0.1e9 - stolen(), report.rows[:5]
