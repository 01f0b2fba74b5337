"""sprep --locks and the metric `elapsed`, on profiles whose truth is known."""
import pytest
from harness import *
from profiles import *


def test_same_named_locks_stay_apart_and_a_shared_lock_is_one():
    def wait(milliseconds, **labels):
        return ("main;pthread_mutex_lock", ms(milliseconds), {"state": "sleeping", "tid": labels["pid"], **labels})

    samples = [wait(300, pid=1, lock="lock", lock_address=16), wait(200, pid=1, lock="lock", lock_address=32), wait(50, pid=1, lock="0x10 shared"), wait(50, pid=2, lock="0x10 shared")]
    write_profile(PROFILE, samples, metrics=("samples/count", "wall/nanoseconds"))
    locks = [(row["name"], row["address"], row["threads"], row["self"]) for row in Report("--locks").rows if row["relation"] == "lock"]
    assert locks == [("lock", 16, 1, 300e6), ("lock", 32, 1, 200e6), ("0x10 shared", 0, 2, 100e6)]


def test_a_profile_without_waits_is_refused():
    run("sprec", "true")
    assert "sprec --wall" in refused("sprep", "--locks")


def related(report, relation):
    return {row["name"]: row["self"] for row in report.rows if row["relation"] == relation and row.get("state") != "runnable"}


@pytest.mark.parametrize("recorder", ["perf", "ptrace"])
def test_a_simulated_lock_has_its_name_its_waiter_and_its_holders_work(recorder):
    """f1 takes the lock, f2 runs with it, and f3 without."""
    truth = simulated(1, shape="lock", width=2, step=0.04, phase=2, cpus=4, bystanders=0, wall=1, engine=recorder)["functions"]
    report = Report("--locks")
    lock = report.rows[0]
    assert (lock["name"], lock["kind"], lock["threads"]) == ("objects", "mutex", 2)
    assert lock["self"] == pytest.approx(truth["f1"]["on_lock"], rel=0.01)
    assert related(report, "waiter") == {"f1": lock["self"]} and related(report, "holder")["f2"] > 0.97 * lock["self"]


@pytest.mark.parametrize("recorder", ["perf", "ptrace"])
def test_elapsed_is_an_ordinary_metric_that_adds_up_to_the_run(recorder):
    truth = simulated(2, shape="threads", width=3, step=0.05, phase=1, cpus=8, bystanders=2, wall=1, engine=recorder)
    report = Report("--metric", "elapsed")
    assert report.total == truth["elapsed"] == sum(report.data["path"].values()) and Report().data["metric"] == "wall"
    assert {name: report.value(name, "inclusive") for name in truth["functions"]} == pytest.approx(
        {name: amounts["on_path"] for name, amounts in truth["functions"].items()}, abs=0.01 * report.total)


@pytest.mark.parametrize("shape, name, kind, has_holder", [
    ("heap", "0x[0-9a-f]+", "mutex", True), ("member", r"store::account\+0x8", "mutex", True), ("writer", "store::catalogue", "rwlock", True),
    ("reader", "store::catalogue", "rwlock", False)])
def test_a_real_lock_has_its_name_and_a_holder_where_its_memory_records_one(shape, name, kind, has_holder):
    run("sprec", "--wall", compiled("locks.cc"), shape)
    report = Report("--locks")
    assert re.fullmatch(name, report.rows[0]["name"]) and report.rows[0]["kind"] == kind and (report.value("nap()") > 0) == has_holder


def test_a_wait_for_a_flag_is_not_a_lock():
    run("sprec", "--wall", compiled("locks.cc"), "futex")
    assert Report("--locks").rows == [] and "store::bare_word" in run("sprep", "--by-label", "lock").stdout


def test_the_path_goes_through_a_pipe_to_its_writer(engine):
    """The shell waits for the reader alone, and the last sleeper is a decoy."""
    for name in "writer", "decoy":
        shutil.copy(shutil.which("sleep"), name)
    run(*AS_NOBODY, "sprec", "--engine", engine, "--wall", "sh", "-c", "./decoy 0.3 >/dev/null & (exec ./writer 0.5 &) | cat")
    on_path = Report("--metric", "elapsed", "--by-label", "comm")
    assert on_path.value("writer") > 0.4e9 and on_path.value("decoy") < 0.1e9
