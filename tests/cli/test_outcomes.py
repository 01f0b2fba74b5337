"""A run's outcome is printed, stored, and repeated by every report."""
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import *
from profiles import *

CRASH = ["sh", "-c", "ulimit -c 0; kill -SEGV $$"]
KEYS = ("status", "signal", "stopped", "stopped.by")


def stored(path=PROFILE):
    return {row["name"]: row["value"] for row in Report("--info", path).rows if row["name"] in KEYS}


def warned(*paths):
    return {code: message for code, message in Report(*paths).warnings.items() if code in KEYS}


def write_run(name, *facts):
    return write_profile(name, [("main;work", ms(500), {"run": name})], comments=[f"sp.{name}.{fact}" for fact in facts])


@pytest.mark.parametrize("arguments,status,facts,code,words", [
    (CRASH, 139, {"signal": "11"}, "signal", "killed by SIGSEGV"),
    (["sh", "-c", "exit 139"], 139, {"status": "139"}, "status", "exited with status 139"),
    (["-d", 0.2, "sleep", 100], 0, {"signal": "15", "stopped": "1", "stopped.by": "duration"}, "stopped", "cut short by the time limit"),
])
def test_the_outcome_is_reported_and_stored(engine, arguments, status, facts, code, words):
    assert words in run("sprec", "--engine", engine, *arguments, status=status).stderr
    assert stored() == facts and list(warned()) == [code] and words in warned()[code]


def test_a_run_that_succeeds_gets_no_warning():
    run("sprec", "-d", 100, "true")
    assert stored() == {"status": "0"} and warned() == {}


def test_an_interrupted_command_was_cut_short_even_if_it_exits_with_0(engine):
    script = "trap 'exit 0' TERM; echo; while :; do :; done"
    with background("sprec", "--engine", engine, "sh", "-c", script, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGTERM)
        assert "cut short by an interrupt" in recorder.communicate(timeout=30)[1]
    assert stored() == {"status": "0", "stopped": "1", "stopped.by": "user"}


def test_quiet_prints_only_what_a_shell_would():
    assert "SIGSEGV" in refused("sprec", "-q", *CRASH, status=139)
    assert run("sprec", "-q", "sh", "-c", "kill -PIPE $$", status=141).stderr == "" and "SIGPIPE" in warned()["signal"]
    assert run("sprec", "-q", "-d", 0.1, "sleep", 100).stderr == ""


def test_the_run_that_ends_a_repeat_is_counted():
    script = f"[ -e ran ] || exec touch ran; {CRASH[-1]}"
    assert "SIGSEGV (Segmentation fault) in 1 of 2 runs" in run("sprec", "--repeat", 5, "sh", "-c", script, status=139).stderr


def test_the_last_interval_has_the_outcome():
    assert "SIGSEGV" in run("sprec", "--every", 0.1, "sh", "-c", f"sleep 0.4; {CRASH[-1]}", status=139).stderr
    *earlier, last = sorted(Path("profiles").iterdir())
    assert [stored(path) for path in earlier] == [{}] * len(earlier) and stored(last) == {"signal": "11"}
    assert "SIGSEGV (Segmentation fault), so" in warned("profiles")["signal"]


def test_a_merge_keeps_each_kind_of_outcome():
    runs = [write_run("a", "status=0"), write_run("b", "signal=11"), write_run("c", "status=3"), write_run("d", "signal=6"),
            write_run("e", "signal=15", "stopped=1", "stopped.by=duration")]
    run("spmerge", "-o", "sum", *runs)
    run("spmerge", "--drop-labels", "-o", "folded", *runs)
    kept, folded = warned("sum"), warned("folded")
    assert "a signal in 2 of 5 runs" in kept["signal"] and "status 3 in 1 of 5 runs" in kept["status"]
    assert "in at least 1 of 5 runs" in folded["signal"] and "other than 0 in at least 1 of 5 runs" in folded["status"]
    assert "time limit in 1 of 5 runs" in kept["stopped"] == folded["stopped"]


def test_every_report_repeats_the_outcome():
    write_run("good", "status=0")
    os.mkdir("new")
    for path in (write_run("fine", "status=0"), write_run("crashed", "signal=11")):
        os.link(path, f"new/{path}")
    assert "SIGSEGV" in run("sprep", "crashed").stderr
    for kind in ("html", "svg", "firefox"):
        assert "SIGSEGV" in run("spexport", "--to", kind, "-o", "-", "crashed").stdout, kind
    run("spexport", "--to", "pprof", "-o", "exported", "crashed")
    assert "SIGSEGV" in warned("exported")["signal"]
    words = "new: the command was killed by SIGSEGV (Segmentation fault) in 1 of 2 runs"
    assert words in run("spdiff", "good", "new").stderr
    for kind in ("markdown", "json", "html"):
        assert words in run("spdiff", "--format", kind, "good", "new").stdout.replace("\\", ""), kind
    run("spdiff", "--format", "pprof", "-o", "difference", "good", "new")
    assert words in run("sprep", "--info", "--format", "json", "difference").stdout


def test_spdiff_distinguishes_a_crash_from_a_status():
    assert "was killed by SIGSEGV" in refused("spdiff", "--run", CRASH[-1], CRASH[-1])
    assert "failed with status 139" in refused("spdiff", "--run", "exit 139", "exit 139")


def test_a_child_that_crashes_behind_a_pipe_is_reported(engine):
    if engine == "perf" and tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 15):
        pytest.skip("this kernel keeps no status of another's child")
    crash = "ulimit -c 0; sh -c 'sleep 0.5; kill -{} $$' | cat"
    assert "(sh) was killed by SIGABRT" in record("--engine", engine, "sh", "-c", crash.format("ABRT")).warnings["child-crashed"]
    assert "child-crashed" not in record("--engine", engine, "sh", "-c", crash.format("TERM")).warnings
