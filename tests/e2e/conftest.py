import fcntl
import os
import shutil
import tempfile
import time
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

pytest.register_assert_rewrite("harness")
import harness  # only now, so that its assertions show their values

MOST_STOLEN = 0.05
PAUSES = (2, 10, 30)  # seconds before each further run, as such spells last
STOLEN_SHARE = pytest.StashKey[float]()


def refuse_skip(report):
    """CI installs all that the tests need, but for the public files, which no package has."""
    if report.skipped and os.environ.get("CI") == "true" and harness.NO_CORPUS not in report.longrepr[2]:
        report.outcome, report.longrepr = "failed", f"{report.longrepr[2]}; with CI=true no test may be skipped"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    refuse_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    refuse_skip((yield).get_result())


def stolen_seconds():
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item):
    """Only the test itself is timed, as its wait for the machine would dilute the share."""
    start, before = time.monotonic(), stolen_seconds()
    yield
    stolen, elapsed = stolen_seconds() - before, time.monotonic() - start
    item.stash[STOLEN_SHARE] = stolen / elapsed
    item.add_report_section("call", "machine", f"a hypervisor took {stolen:.2f} s in {elapsed:.2f} s")


def pytest_runtest_protocol(item, nextitem):
    """
    While a hypervisor has the CPU, the sampling clock runs on and a workload's own clock does not, so the workload's
    truth is void. A test that fails after much of that is run again, with a warning.
    """
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    reports = runtestprotocol(item, nextitem=nextitem, log=False)
    for pause in PAUSES:
        share = item.stash.get(STOLEN_SHARE, 0)
        if share <= MOST_STOLEN or not any(report.failed for report in reports):
            break
        time.sleep(pause)
        item.warn(pytest.PytestWarning(f"it failed while the hypervisor took {share:.0%} of a CPU, and was run again"))
        reports = runtestprotocol(item, nextitem=nextitem, log=False)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_configure(config):
    config.addinivalue_line("markers", "alone: runs so many busy threads that no other test can run beside it")
    config.addinivalue_line("markers", "slow: mostly waits, or repeats a build; `make test-slow` runs these")


@pytest.fixture(autouse=True)
def share_machine(request):
    """The first lock is a turnstile, without which the other workers would never all be between tests."""
    with open(__file__) as turnstile, open(harness.__file__) as machine:
        fcntl.flock(turnstile, fcntl.LOCK_EX)
        fcntl.flock(machine, fcntl.LOCK_EX if request.node.get_closest_marker("alone") else fcntl.LOCK_SH)
        fcntl.flock(turnstile, fcntl.LOCK_UN)
        yield


@pytest.fixture(scope="session", autouse=True)
def stage():
    """A copy of the tools, and a place for built workloads, that an ordinary user can reach."""
    folder = Path(tempfile.mkdtemp(prefix="libsample-stage-"))
    folder.chmod(0o755)
    shutil.copytree(harness.BUILD / "bin", folder / "bin")
    shutil.copytree(harness.BUILD / "lib", folder / "lib", symlinks=True)
    harness.stage = folder
    os.environ["PATH"] = f"{folder}/bin:{os.environ['PATH']}"
    os.environ["PERF_BUILDID_DIR"] = os.environ["PPROF_TMPDIR"] = os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
    os.environ.pop("DEBUGINFOD_URLS", None)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(autouse=True)
def work(monkeypatch):
    """Each test runs in an empty folder of its own."""
    folder = Path(tempfile.mkdtemp(prefix="libsample-test-"))
    folder.chmod(0o777)
    monkeypatch.chdir(folder)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(params=["perf-root", "perf-user", "ptrace-root", "ptrace-user"])
def sprec(request):
    """The start of a command line, for each engine as root and as an ordinary user."""
    engine, user = request.param.split("-")
    if user == "root":
        harness.need_root()
    return [*(harness.AS_NOBODY if user == "user" else []), "sprec", "--engine", engine]
