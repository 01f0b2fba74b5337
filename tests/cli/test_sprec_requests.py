"""How sprec interprets its options, and what it prints about a recording."""
import os
import re
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from harness import *


def numbers(key, path=PROFILE):
    """A fact's value in each run."""
    return [int(value) for value in re.findall(rf"^sp\.[^.]+\.{key}=(\d+)$", "\n".join(Decoded(path).comments), re.M)]


@pytest.mark.parametrize("arguments, words", [
    ("--descendants", "--descendants goes with -p"),
    ("--wall -e page-faults", "does not go with -e"),
    ("--engine ptrace -e page-faults", "-e needs the perf engine"),
    ("--heap-rate 1 -p 2000000000", "--heap must start the program itself, so it does not go with -p"),
    ("--every 1 --repeat 2", "--every and --repeat do not go together"),
    ("-p 2000000000", "there is no process 2000000000"),
])
def test_options_that_do_not_go_together_are_refused_by_name(arguments, words):
    assert words in refused("sprec", *arguments.split(), "touch", "ran", status=125) and os.listdir() == []


def test_cpu_time_under_an_events_name_goes_with_all_that_cpu_time_does():
    run("sprec", "-e", "task-clock", "--wall", "--engine", "ptrace", "-F", 250, "true")
    assert Decoded(PROFILE).metrics[1:3] == ["cpu/nanoseconds", "wall/nanoseconds"] and facts()["rate.asked"] == "250"


def test_a_path_that_is_missing_is_not_called_an_unknown_command():
    assert "cannot run ./missing: No such file" in refused("sprec", "./missing", status=127)


@pytest.mark.parametrize("options", [["--engine", "perf"], ["-e", "page-faults"]])
def test_ptrace_does_not_take_over_what_only_perf_was_asked_for(options):
    done = run(compiled("deny.c"), "docker", "sprec", *options, "touch", "ran", status=125)
    assert "perf_event_open is denied" in done.stderr and "using ptrace" not in done.stderr and os.listdir() == []


def test_the_change_of_engine_is_reported_once_and_not_when_quiet():
    denied = [compiled("deny.c"), "docker", "sprec"]
    assert run(*denied, "--repeat", 2, "true").stderr.count("using ptrace") == 1
    assert run(*denied, "-q", "true").stderr == ""


def test_the_summary_sums_the_runs_and_quotes_the_file_for_a_shell():
    in_both_modes = "i=0; while [ $i -lt 25000 ]; do i=$((i + 1)); done; dd if=/dev/urandom of=/dev/null bs=1M count=12 status=none"
    said = run("sprec", "--repeat", 2, "-o", "my file", "sh", "-c", in_both_modes).stderr
    elapsed, user, system = (sum(numbers(key, "my file")) for key in ("elapsed", "user", "system"))
    samples = sum(sample.values["samples"] for sample in Decoded("my file").samples())
    assert (f"sprec: {samples:,} sample{'s' * (samples != 1)}; {elapsed / 1e9:.2f} s elapsed, {(user + system) / 1e9:.2f} s CPU "
            f"({user / 1e9:.2f} s user, {system / 1e9:.2f} s system)") in said.splitlines()
    assert said.endswith("wrote my file; next: sprep 'my file', or sprep --annotate 'my file'\n") and "stopped after" not in said
    assert run("sprec", "true").stderr.endswith(f"wrote {PROFILE}; next: sprep, or sprep --annotate\n")


def test_the_summary_of_a_heap_is_of_one_run():
    said = run("sprec", "--heap-rate", 1, "--repeat", 2, "dd", "if=/dev/zero", "of=/dev/null", "bs=200M", "count=1", "iflag=count_bytes", "status=none", env={**os.environ, "LC_ALL": "C"}).stderr
    assert re.search(r"heap, per run: 200 MiB at its peak \(peak resident size [^)]+\); 200 MiB allocated", said), said


def test_a_last_run_that_fails_has_stopped_nothing():
    assert "stopped after" not in run("sprec", "--repeat", 2, "sh", "-c", "[ -e ran ] && exit 3; : >ran", status=3).stderr


def test_the_runs_before_one_that_cannot_start_are_written():
    Path("once").write_text("#!/bin/sh\nrm once\n")
    os.chmod("once", 0o755)
    said = run("sprec", "--repeat", 3, "./once", status=125).stderr
    assert "stopped after 1 of 3 runs" in said and "cannot run ./once" in said and numbers("status") == [0]


def test_an_interrupted_run_is_the_last_even_if_it_exits_with_0():
    said = run("sprec", "--repeat", 3, "sh", "-c", "trap 'exit 0' TERM; kill $PPID; while :; do :; done").stderr
    assert "stopped after 1 of 3 runs" in said and numbers("status") == [0]


def test_only_a_command_is_reported_as_sent_sigterm():
    assert "the time was up, so the command was sent SIGTERM\n" in run("sprec", "-d", 0.01, "sleep", 100).stderr
    with background("sleep", 100) as target:
        assert "SIGTERM" not in run("sprec", "-d", 0.01, "-p", target.pid).stderr and target.poll() is None


def test_a_command_that_interrupts_itself_gives_a_status_and_no_message():
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    assert run("sprec", "-q", "sh", "-c", "kill -INT $$", status=130, **restore).stderr == ""


def test_a_parent_that_ignores_sigchld_passes_that_on_and_still_gets_the_status():
    ignore = {"preexec_fn": lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)}
    ignored = run("sprec", "-q", "grep", "SigIgn", "/proc/self/status", "missing", status=2, timeout=30, **ignore).stdout.split()[-1]
    assert int(ignored, 16) >> (signal.SIGCHLD - 1) & 1


def test_messages_that_nobody_reads_cost_neither_the_profile_nor_the_status():
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing) as unread:
        assert subprocess.run(["sprec", "sh", "-c", "exit 3"], stderr=unread).returncode == 3
    assert facts()["status"] == "3"


def test_a_file_size_limit_is_a_failure_to_write_and_not_a_signal():
    assert "File too large" in refused("sh", "-c", "ulimit -f 0; exec sprec true", status=125) and os.listdir() == []


def test_a_threads_id_selects_its_process_which_is_named_once():
    need_perf_events(())
    done = threading.Event()
    thread = threading.Thread(target=done.wait)
    thread.start()
    try:
        run("sprec", "--engine", "perf", "-p", f"{thread.native_id},{os.getpid()}", "true")
    finally:
        done.set()
    assert facts()["command"] == f"process {os.getpid()}"


def test_a_recording_with_descendants_ends_with_the_process_that_was_named(engine):
    Path(PROFILE).touch()
    with background(*AS_NOBODY, "sh", "-c", "sleep 100 & echo $!; read line", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        with background("sprec", "-q", "--engine", engine, "--descendants", "-p", parent.pid) as recorder:
            wait_for(Path(f"{PROFILE}.old").exists)
            parent.stdin.close()
            assert recorder.wait(20) == 0 and not has_ended(child)
