"""
Live recordings by a recorder that was built with sanitizers; `make sanitize` names this file.
Such a recorder is slow and may lose samples, so the checks are only that each path was taken. A
sanitizer's finding shows as an exit status.
"""
import re
import shutil
import signal
from pathlib import Path

import pytest
from harness import *


@pytest.fixture
def recorder(engine):
    """--wall takes nearly every path of a plain recording too."""
    return ["sprec", "--engine", engine, "--wall"]


def assert_sampled(*names, path=PROFILE):
    report = Report(path)
    assert all(report.value(name, "inclusive") > 0 for name in names), report.rows[:8]


def test_the_tools_are_instrumented():
    for binary in [*(BUILD / "bin").iterdir(), *(path for path in (BUILD / "lib").glob("*.so") if "heap" not in path.name)]:
        assert re.search(r" U __[at]san_init", run("nm", "-D", binary).stdout), binary


@pytest.mark.parametrize("scenario", ["threads", "fork", "handler"])
def test_threads_children_and_signal_frames(engine, scenario):
    run("sprec", "--engine", engine, "--embed-source", compiled("ab.c"), scenario)
    assert_sampled("a", "b", "main")


@pytest.mark.parametrize("engine, scenario, options", [
    ("perf", "relatives", ["--wall"]), ("ptrace", "relatives", ["--wall"]), ("perf", "turmoil", []), ("ptrace", "phases", ["--delay", 0.1])], indirect=["engine"])
def test_the_heap(engine, scenario, options):
    run("sprec", "--engine", engine, "--heap-rate", 1000, *options, compiled("heap.cc"), scenario, 3)
    in_use = Report("--metric", "inuse_space")
    assert in_use.total >= 3e6 or "recorder stalled" in in_use.warnings.get("heap-lost", "")
    assert Report("--timeline").rows


def test_locks_and_the_critical_path(recorder):
    run(*recorder, compiled("locks.cc"), "mutex")
    assert Report("--locks").value("nap()") > 0 and Report("--metric", "elapsed").value("nap()", "inclusive") > 0
    assert "<html" in run("spexport", "--to", "html", "-o", "-").stdout  # its views are filled side by side


def test_pythons_frames(recorder):
    threads = "import runpy, sys, threading\nfor _ in 1, 2: threading.Thread(target=runpy.run_path, args=sys.argv[1:]).start()"
    run(*recorder, "--heap", "/usr/bin/python3", "-c", threads, WORKLOADS / "script.py")
    assert Report("--metric", "cpu").value("outer", "inclusive") > 0


def test_as_an_ordinary_user(recorder):
    run(*AS_NOBODY, *recorder, compiled("waits.c"), "mixed")
    assert_sampled("in_user", "in_epoll", "in_sleep")


@pytest.mark.parametrize("engine", ["auto", "perf", "ptrace"])
def test_short_waits_and_kernel_time(engine):
    io = compiled("io.c")
    run(*AS_NOBODY, "sprec", "--engine", engine, "--wall", "sh", "-c", f"{io} waits 30; {io} kernel 100; {io} resources")
    assert {"fdatasync", "read"} <= {row["syscall"] for row in Report("--io").rows}


@pytest.mark.parametrize("scenario", ["processes 100", "new-threads 50", "blocking"])
def test_tasks_and_calls_that_come_and_go(recorder, scenario):
    run(*recorder, compiled("stress.c"), *scenario.split())
    assert Report().data["samples"] > 0


def test_interrupted_system_calls(recorder):
    assert run(*recorder, compiled("syscalls.c"), 1, 20, "storms", "threads").stdout.endswith("done\n")


def test_libraries_that_replace_each_other(recorder):
    for name in "ab":
        shutil.copy(compiled("plugin.c", f"-DNAME={name}", "-shared", "-fPIC"), f"lib{name}.so")
    run(*recorder, "--repeat", 2, compiled("plugin.c"), "./liba.so", "./libb.so")
    assert_sampled("a", "b")


def test_five_hundred_threads(recorder):
    run(*recorder, compiled("waits.c"), "idle")
    assert_sampled("in_user", "idle")


def test_attaching(recorder):
    with background(compiled("ab.c"), "threads", 100) as target:
        wait_for(lambda: len(list(Path(f"/proc/{target.pid}/task").iterdir())) == 2)
        run(*recorder, "-p", target.pid, "-d", 0.5)
    assert_sampled("a", "b")


def test_an_event():
    run("sprec", "-e", "page-faults", compiled("stress.c"), "faults", 50000)
    assert_sampled("touch_pages")


def test_a_checkpoint_and_then_a_signal(engine):
    script = "import time\nwhile True: sum(range(500_000)); time.sleep(0.1)"
    with background("sprec", "--engine", engine, "--wall", "python3", "-c", script) as recorder:
        wait_for(Path(f"{PROFILE}.partial").exists, seconds=60)
        assert_sampled("_PyEval_EvalFrameDefault", path=f"{PROFILE}.partial")
        recorder.terminate()
        assert recorder.wait(60) == 128 + signal.SIGTERM
    assert_sampled("_PyEval_EvalFrameDefault")


def test_inputs_that_load_side_by_side():
    run("sprec", "python3", WORKLOADS / "cpython.py", 1)
    sample_itself(self_sampled("ab.c"))
    run("spmerge", "-o", "sum", PROFILE, "perf.data", PROFILE, "perf.data")
    assert_sampled("_PyEval_EvalFrameDefault", "a", path="sum")


def test_code_is_collected_between_intervals():
    churn = "for i in $(seq 90); do cp /bin/true t$i; ./t$i; done"
    symbols = run("sprec", "--heap", "--every", 0.1, "-o", "out", "sh", "-c", f"{compiled('service.c')} jit 1 & {churn}; wait").stdout
    Path(symbols.strip()).unlink()
    assert any(row["name"].startswith("version_") for row in Report("--metric", "cpu", "out").rows)
    assert Report("--history", "out").total > 0


def test_timed_calls(engine):
    run("sprec", "--engine", engine, "--calls", "counted", "--every", 0.1, "-o", "out", compiled("requests.cc"), "family")
    assert Report("--calls", "out").rows[0]["calls"] == 1510
