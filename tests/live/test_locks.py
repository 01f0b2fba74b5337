"""sprep --locks on real locks."""
from harness import *
from timing import *

pytestmark = pytest.mark.timed


def record_locks(shape, engine="perf"):
    run(*AS_NOBODY, "sprec", "--engine", engine, "--wall", compiled("locks.cc"), shape)


def related(report, relation):
    return [row for row in report.rows if row["relation"] == relation and row["lock"] == report.rows[0]["name"]]


@pytest.mark.parametrize("shape, name, kind, marker, has_holder", [
    ("mutex", "store::guard", "mutex", "waits for a mutex", True),
    ("heap", "0x[0-9a-f]+", "mutex", "waits for a mutex", True),
    ("member", r"store::account\+0x8", "mutex", "waits for a while", True),
    ("writer", "store::catalogue", "rwlock", "waits to read", True),
    ("reader", "store::catalogue", "rwlock", "waits to write", False)])
def test_a_lock_has_its_name_its_waiting_line_and_its_holders_work(engine, shape, name, kind, marker, has_holder):
    record_locks(shape, engine)
    report = Report("--locks")
    lock = report.rows[0]
    assert re.fullmatch(name, lock["name"]) and (lock["relation"], lock["kind"], lock["threads"]) == ("lock", kind, 1)
    assert lock["self"] == near(0.3e9, rel=0.2)
    assert [row["line"] for row in related(report, "waiter")] == [line_of("locks.cc", marker)]
    holders = related(report, "holder")
    assert sum(row["self"] for row in holders) == pytest.approx(lock["self"], rel=1e-3)
    if not has_holder:
        assert holders[0]["name"] == "[holder not known]"
        return
    (nap,) = [row for row in holders if (row["name"], row["state"]) == ("nap()", "sleeping")]
    assert nap["self"] == near(0.1e9, rel=0.2) and nap["line"] == line_of("locks.cc", "sleeps with the lock")
    assert 0.16e9 - stolen() < report.value("compute()") < 0.23e9 + stolen()


def test_what_follows_a_short_hold_is_not_blamed():
    record_locks("turns")
    report = Report("--locks")
    assert report.value("inside()") > 3 * report.value("outside()") and report.value("inside()") > 0.3 * report.rows[0]["self"] - stolen()


def test_filters_choose_the_waits_and_leave_the_holder():
    record_locks("mutex")
    assert Report("--locks", "--focus", "^take").value("nap()") == near(0.1e9, rel=0.2)
    assert Report("--locks", "--mine").rows[0]["kind"] == "mutex"
    early = Report("--locks", "--time", ":0.15")
    assert 0.1e9 - stolen() < early.rows[0]["self"] <= 0.15e9 and not early.value("nap()")
    assert not [row for row in Report("--locks", "--ignore", "^take").rows if row["lock"] == "store::guard"]
    run("spexport", "--to", "pprof", "-o", "plain")
    text = run("sprep", "--locks", "plain").stdout
    assert "store::guard (mutex)" in text and "holders did is not known" in text


def test_an_idle_thread_is_no_contention_and_folds_into_a_line(engine):
    record_locks("idle", engine)
    assert "condition variables" in run("sprep", "--locks").stdout
    assert sum(row["self"] for row in Report("--locks").rows) < 0.05e9 + stolen()
    text = run("sprep").stdout
    assert "1 idle thread" in text and "--metric elapsed" in text and "pthread_cond_wait" not in text
    assert "clock_nanosleep" in text, "a sleep on the critical path is not idleness"
    assert "pthread_cond_wait" in run("sprep", "-n", 0).stdout
    assert any("pthread_cond_wait" in row["name"] for row in Report().rows)

    idle, busy = sorted(Report("--by-label", "thread").rows[:2], key=lambda row: row["running"])
    assert idle["sleeping"] > 0.8 * idle["self"] - stolen() and busy["sleeping"] == near(0.1e9, rel=0.3)
    assert sum(busy[state] for state in ("running", "runnable", "sleeping", "disk", "unknown")) == busy["self"]
    assert re.search("running .*sleeping .*thread", run("sprep", "--by-label", "thread").stdout)


def test_a_wait_for_a_flag_is_no_lock(engine):
    record_locks("futex", engine)
    assert "store::bare_word" not in {row["lock"] for row in Report("--locks").rows}


@pytest.mark.parametrize("place", ["pid namespace", "musl"])
def test_a_holder_is_named_whatever_ids_its_lock_keeps(place):
    """musl's usual mutex keeps none, so only the perf engine can tell."""
    need_perf_events()
    inside = ["unshare", "-Urpf"] if place == "pid namespace" else []
    if run(*AS_NOBODY, *inside, "true", status=None).returncode:
        pytest.skip("there are no user namespaces here")
    run(*AS_NOBODY, "sprec", "--wall", *inside, compiled("sleeping_holder.c", *["-static"] * (not inside), cc="gcc" if inside else "musl-gcc"))
    report = Report("--locks", "--hide", "usleep|nanosleep|syscall")
    assert report.value("inside") > 0.8 * report.rows[0]["self"] - stolen() and report.value("outside") < 0.02 * report.rows[0]["self"]
