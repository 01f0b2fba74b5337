import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent / "support"))
pytest.register_assert_rewrite("harness", "peers", "sampling", "checks")
import harness  # only now, so that its assertions show their values
import timing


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


@pytest.fixture(scope="session", autouse=True)
def stage():
    """A copy of the tools, and a place for built workloads, that an ordinary user can reach."""
    folder = Path(tempfile.mkdtemp(prefix="libsample-stage-"))
    folder.chmod(0o755)
    shutil.copytree(harness.BUILD / "bin", folder / "bin")
    shutil.copytree(harness.BUILD / "lib", folder / "lib", symlinks=True)
    harness.stage = folder
    # A folder that may not be searched would turn "not found" into "permission denied".
    os.environ["PATH"] = ":".join([f"{folder}/bin", *(path for path in os.get_exec_path() if os.access(path, os.X_OK))])
    # Newer releases of Go build pprof on its first use, which takes a while.
    os.environ.setdefault("GOCACHE", f"{os.environ.get('XDG_CACHE_HOME') or Path.home() / '.cache'}/go-build")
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


@pytest.fixture(params=["perf", "ptrace"])
def engine(request):
    """One that an ordinary user can have too."""
    if request.param == "perf":
        harness.need_perf_events()
    return request.param


@pytest.fixture(params=["perf-root", "perf-user", "ptrace-user"])
def sprec(request):
    """The start of a command line, for each engine as an ordinary user, and for perf as root, who may sample the kernel."""
    engine, user = request.param.split("-")
    prefix = harness.AS_NOBODY if user == "user" else []
    if user == "root":
        harness.need_root()
    if engine == "perf":
        harness.need_perf_events(prefix)
    return [*prefix, "sprec", "--engine", engine]


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.get_closest_marker("long"))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item):
    is_timed = item.get_closest_marker("timed")
    timing.stolen_at_start = timing.stolen_since_boot() if is_timed else None
    yield
    if is_timed:
        item.add_report_section("call", "machine", f"a hypervisor took {timing.stolen() / 1e9:.2f} s")
