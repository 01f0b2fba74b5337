"""sprec on real processes, as far as the result does not depend on timing."""
import os
import re
import resource
import signal
import subprocess
from datetime import datetime, timezone
from pathlib import Path

import pytest
from checks import *
from harness import *


def test_the_command_keeps_its_streams_and_status():
    done = run("sprec", "-q", "sh", "-c", "cat; echo problem >&2; exit 3", input="data", status=3)
    assert (done.stdout, done.stderr) == ("data", "problem\n")


def test_the_command_inherits_nothing_of_the_recorder(engine):
    show = ["sh", "-c", "exec 2>&1; ls /proc/self/fd; ulimit -n; grep -E 'SigBlk|SigIgn|Cpus_allowed:' /proc/self/status; cat /proc/self/timerslack_ns"]
    setup = {"preexec_fn": lambda: (signal.signal(signal.SIGUSR2, signal.SIG_IGN), resource.setrlimit(resource.RLIMIT_NOFILE, (200, 400)))}

    def shown(*recorder):
        """Signals 32 and 33 are the C library's own. make starts its jobs with them ignored, and a thread's start undoes that."""
        return re.sub(r"(?<=SigIgn:\t)\w+", lambda ignored: hex(int(ignored[0], 16) & ~(3 << 31)), run(*recorder, *show, **setup).stdout)

    assert shown("sprec", "-q", "--engine", engine) == shown()


def test_an_earlier_output_is_kept_only_once_the_command_runs():
    Path(PROFILE).write_text("earlier")
    assert "no-such-command: command not found" in refused("sprec", "no-such-command", status=127)
    assert "Permission denied" in refused("sprec", f"./{PROFILE}", status=126)
    assert os.listdir() == [PROFILE] and Path(PROFILE).read_text() == "earlier"
    run("sprec", "true")
    assert Path(f"{PROFILE}.old").read_text() == "earlier" and Report().total > 0


@pytest.mark.parametrize("output", ["missing/out.pb.gz", ".", "-", "x" * 300])
def test_an_unwritable_output_is_found_before_the_command_runs(output):
    refused("sprec", "-o", output, "touch", "ran", status=125)
    assert os.listdir() == []


@pytest.mark.parametrize("arguments", [[], ["-F", "0", "true"], ["--nonsense", "true"], ["-e", "nonsense", "true"], ["-p", "2000000000"], ["--wall", "-a"]])
def test_a_bad_request_is_sprecs_own_failure(arguments):
    refused("sprec", *arguments, status=125)


def test_a_fifo_is_written_in_place():
    os.mkfifo("pipe")
    reader = subprocess.Popen("cat pipe > copy", shell=True)
    run("sprec", "-o", "pipe", "true")
    reader.wait()
    assert Path("pipe").is_fifo() and Report("copy").total > 0


def test_each_run_has_its_own_peak_memory(engine):
    script = "if [ -e ran ]; then size=8M; else size=40M; fi; : >ran; dd if=/dev/zero of=/dev/null bs=$size count=1; true"
    run("sprec", "--engine", engine, "--repeat", 2, "sh", "-c", script)
    peaks = sorted(int(peak) / 2**20 for peak in re.findall(r"\.max_rss=(\d+)", "\n".join(Decoded(PROFILE).comments)))
    assert peaks == pytest.approx([10, 42], abs=2.5)


def test_a_recording_has_the_programs_lines_and_whole_stacks_and_all_its_time(sprec):
    said = run(*sprec, compiled("ab.c"), "fork", 0.2).stderr
    report = Report()
    assert "samples" in said and "elapsed" in said and "next: sprep" in said and facts()["engine"] == sprec[-1]
    assert report.total >= 0.2e9 and len(Report("--by-label", "pid", "--focus", "^[ab]$").rows) == 2
    for name, line in ("a", HOT_LINE), ("b", line_of("ab.c", "BURN(B_SHARE")):
        assert Report("--focus", f"^{name}$").value("main", "inclusive") == report.value(name, "inclusive") > 0
        assert line in [row["line"] for row in Report("--source", f"^{name}$").rows if row["self"]]


def test_a_wait_has_its_stack_its_lock_and_its_place_on_the_critical_path(engine):
    run(*AS_NOBODY, "sprec", "--engine", engine, "--wall", compiled("locks.cc"), "mutex")
    locks = Report("--locks")
    assert (locks.rows[0]["name"], locks.rows[0]["kind"]) == ("store::guard", "mutex") and locks.value("nap()") > 0
    assert line_of("locks.cc", "waits for a mutex") in [row["line"] for row in locks.rows if row["relation"] == "waiter"]
    path = Report("--metric", "elapsed")
    assert path.total == int(facts()["elapsed"]) and path.value("nap()", "inclusive") > 0
    assert Report("--tagfocus", "state=sleeping").value("nap()", "inclusive") > 0


def test_attaching_leaves_the_process_as_it_was(engine):
    with background(*AS_NOBODY, "sh", "-c", "echo; read line; exit 3", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        run(*AS_NOBODY, "sprec", "--engine", engine, "--wall", "-d", 0.2, "-p", target.pid)
        assert "TracerPid:\t0\n" in Path(f"/proc/{target.pid}/status").read_text()
        assert target.communicate(b"\n")[0] == b"" and target.returncode == 3
    assert [row["name"] for row in Report("--by-label", "pid", "--focus", "read").rows] == [str(target.pid)]


def test_where_perf_is_denied_ptrace_takes_over_and_reports_that():
    done = run(*AS_NOBODY, compiled("deny.c"), "docker", "sprec", "true")
    assert "using ptrace" in done.stderr.splitlines()[0] and facts()["engine"] == "ptrace"


def test_page_faults_are_counted_where_they_happen():
    need_perf_events(())
    report = record("-e", "page-faults", compiled("stress.c"), "faults", 50000)
    # The rest are those of the program's start.
    assert report.data["metric"] == "page-faults" and 50000 < report.total < 50500
    assert report.value("touch_pages") + report.value("[unsampled]") > 49500 and report.value("touch_pages") > 0


def test_page_faults_in_a_system_call_are_counted_for_an_ordinary_user_too():
    need_perf_events()
    report = record("-e", "page-faults", compiled("stress.c"), "kernel-faults", 20000, prefix=AS_NOBODY)
    assert 20000 < report.total < 20500
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) >= 2:
        assert report.value("[kernel]") >= 20000 and "happened in the [kernel]" in report.warnings["kernel"]


def test_where_both_are_denied_the_message_gives_the_settings():
    message = refused(compiled("deny.c"), "ptrace", "sprec", "touch", "ran", status=125)
    assert "PERFMON" in message and "SYS_PTRACE" in message and os.listdir() == []


def test_a_child_that_lives_on_idle_does_not_hold_up_the_end():
    with background("sprec", "sh", "-c", "sleep 100 &") as recorder:
        assert recorder.wait(20) == 0
    assert "children" in Report().warnings


def test_a_delay_past_the_end_is_explained():
    assert "ended before" in run("sprec", "--delay", 5, "true", status=None).stderr


def test_intervals_add_up_to_the_run_and_only_the_first_has_what_came_first(engine):
    script = f"{compiled('ab.c')} plain 0.1; mark=$(ls parts | wc -l); until [ $(ls parts | wc -l) -gt $((mark + 1)) ]; do sleep 0.05; done"
    run("sprec", "--engine", engine, "--every", 0.1, "-o", "parts", "sh", "-c", script)
    files = sorted(Path("parts").iterdir())
    starts, lengths = ([Decoded(file).fields[number][0] for file in files] for number in (9, 10))
    assert len(files) >= 3 and starts[1:] == [start + length for start, length in zip(starts, lengths)][:-1]
    assert Report(*files).value("a") > 0 == Report(files[-1]).value("a") and Report(*files).total >= 0.1e9


def test_a_delay_leaves_out_what_came_before_it(engine):
    start = time.monotonic_ns()
    run("sprec", "--engine", engine, "--wall", "--delay", 0.2, "sleep", 0.6)
    assert 0 < int(facts()["elapsed"]) <= time.monotonic_ns() - start - 0.2e9 and "delay" not in Report().warnings


def test_generated_code_of_a_forked_process_has_its_own_names(engine):
    for path in run("sprec", "--engine", engine, compiled("forked_jit.c")).stdout.split():
        os.unlink(path)
    pids = [{row["name"] for row in Report("--by-label=pid", "--focus", name).rows} for name in ("of_parent", "of_child")]
    assert len(pids[0]) == len(pids[1]) == 1 and pids[0] != pids[1]


def test_an_older_child_is_named_or_recorded(engine):
    with background("sh", "-c", f"{compiled('ab.c')} plain 100 & echo $!; wait", stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        assert str(child) in record("--engine", engine, "-d", 0.3, "-p", parent.pid).warnings["descendants"] and not Report().value("a")
        assert record("--engine", engine, "-d", 0.3, "-p", parent.pid, "--descendants").value("a") > 0


def test_a_small_stack_size_truncates_the_stacks():
    need_perf_events(())
    record("-e", "page-faults", "--stack-size", 64, compiled("stress.c"), "faults", 2000)
    touching = Report("--focus", "^touch_pages$")
    assert touching.total > 0 == touching.value("_start", "inclusive")


def record_intervals(*arguments, prefix=(), **options):
    """The command runs its script and then idles into a new interval. Returns the files and stderr."""
    *flags, script = arguments
    pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
    with background(*prefix, "sprec", "--every", 0.1, *flags, "sh", "-c", f"{script}; echo; read line; true", text=True, **pipes, **options) as recorder:
        recorder.stdout.readline()
        done = time.time_ns()
        wait_for(lambda: any(Decoded(file).fields[9][0] + Decoded(file).fields[10][0] > done for file in Path("profiles").glob("*.gz")))
        said = recorder.communicate(timeout=30)[1]
        assert recorder.returncode == 0, said
    return sorted(Path("profiles").iterdir()), said


def test_intervals_start_after_the_delay_and_are_one_run_in_files_named_for_their_start_in_utc():
    before = time.time_ns()
    files, said = record_intervals("--delay", 0.15, "--embed-source", ":", env={**os.environ, "TZ": "EAST-5"})
    starts = [Decoded(file).fields[9][0] for file in files]
    assert all(start >= before + 150e6 + number * 100e6 for number, start in enumerate(starts))
    names = [f"{datetime.fromtimestamp(start // 10**9, timezone.utc):%Y-%m-%dT%H-%M-%S}.{start // 10**6 % 1000:03}Z.pb.gz" for start in starts]
    assert [file.name for file in files] == names
    assert datetime.strptime(files[0].name, "%Y-%m-%dT%H-%M-%S.%f%z.pb.gz").timestamp() * 1000 >= before // 10**6 + 149
    assert len({comment.split(".")[1] for file in files for comment in Decoded(file).comments if ".elapsed=" in comment}) == 1
    assert f"wrote {len(files)} profiles in profiles;" in said and said.count("embed") >= len(files)


def test_a_later_interval_has_none_of_the_cpu_time_of_an_earlier_one():
    files, _ = record_intervals(f"{compiled('ab.c')} plain 0.1")
    times = [int(facts(file)["user"]) + int(facts(file)["system"]) for file in files]
    assert sum(times) >= 0.1e9 > max(times[-1], sum(sample.values["cpu"] for sample in Decoded(files[-1]).samples()))


def test_a_later_interval_has_none_of_the_page_faults_of_an_earlier_one():
    need_perf_events()
    files, _ = record_intervals("-e", "page-faults", f"{compiled('stress.c')} kernel-faults 2000", prefix=AS_NOBODY)
    assert Report("profiles").total > 2000 > sum(sample.values["page-faults"] for sample in Decoded(files[-1]).samples())


def test_another_users_process_is_refused_with_the_true_remedy():
    need_root()
    yama = Path("/proc/sys/kernel/yama/ptrace_scope")
    with background("sleep", 100) as target:
        message = refused(*AS_NOBODY, "sprec", "--engine", "ptrace", "-p", target.pid, status=125)
    assert ("ptrace_scope=0" if yama.exists() and int(yama.read_text()) else "SYS_PTRACE") in message
