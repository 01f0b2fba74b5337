"""sprec on programs whose profile is known."""
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from harness import *


def test_a_75_25_program_is_reported_as_such_with_the_hot_line_first():
    done = run("sprec", compiled("ab.c"), "plain", 1)
    assert "samples" in done.stderr and "elapsed" in done.stderr and "next: sprep" in done.stderr
    assert_ab(Report(), seconds=1)
    first = Report("--annotate").rows[0]
    assert (first["name"], first["line"]) == ("a", line_of("ab.c", "hot line"))
    assert "hot line" in first["text"]


def test_a_call_line_shows_what_the_call_costs():
    record(compiled("ab.c"))
    report = Report("--source", "^main$")
    (call,) = [row for row in report.rows if row["line"] == line_of("ab.c", "call of a")]
    assert call["inclusive"] == Report().value("a", "inclusive") and call["self"] < report.total / 50


def test_the_total_is_the_kernels_count():
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run("sprec", "sh", "-c", f"{compiled('ab.c')} threads 1; times > times")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    counted = sum(float(word[2:-1]) for word in Path("times").read_text().split())
    assert Report().total / 1e9 == pytest.approx(counted, rel=0.05)
    assert Report().total / 1e9 < after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def test_recursion_never_passes_the_total():
    report = record(compiled("ab.c"), "recursion")
    report.assert_share("even", 75)
    report.assert_share("odd", 75)
    assert max(row["inclusive"] for row in report.rows) <= report.total
    assert sum(row["self"] for row in report.rows) == report.total


@pytest.mark.parametrize("flags", [["-gdwarf-4"], ["-gdwarf-5"], ["-O0"]])
def test_lines_come_from_either_dwarf_version(flags):
    assert_ab(record(compiled("ab.c", *flags)))
    assert Report("--annotate").rows[0]["line"] == line_of("ab.c", "hot line")


def test_without_debug_data_names_come_from_symbols():
    assert_ab(record(compiled("ab.c", "-g0")))
    assert "-g" in Report("--annotate").warnings["no-lines"]


def test_cpp_names_are_demangled_and_kept_apart():
    report = record(compiled("templates.cc"))
    report.assert_share("work<1>(double)", 22.2)
    report.assert_share("work<2>(double)", 11.1)
    report.assert_share("(anonymous namespace)::overloaded(int)", 5.6)
    report.assert_share("(anonymous namespace)::overloaded(char const*)", 5.6)


def test_pprof_agrees_on_self_and_inclusive_values():
    report = record(compiled("ab.c"), "recursion")
    theirs = pprof_top(PROFILE)
    names = [row["name"] for row in report.rows]  # pprof joins two libraries' functions of one name
    named = {row["name"]: (row["self"], row["inclusive"]) for row in report.rows if "+0x" not in row["name"] and names.count(row["name"]) == 1}
    assert len(named) > 5 and named == {name: theirs[name] for name in named}
    build_id = run("readelf", "-n", compiled("ab.c")).stdout.split("Build ID: ")[1].split()[0]
    assert f"Build ID: {build_id}" in pprof("-top", PROFILE)


def test_cpython_has_whole_stacks_in_a_small_file():
    report = record("python3", WORKLOADS / "cpython.py", 3)
    samples = report.data["samples"]
    assert samples + int(facts()["lost"]) == pytest.approx(report.total / 1e6, rel=0.15)
    assert samples > 1000 and int(facts()["truncated"]) <= samples / 100
    assert os.path.getsize(PROFILE) <= 85 * samples


def test_the_compiler_has_whole_stacks():
    Path("r.cc").write_text('#include <regex>\nbool f(const char *s) { return std::regex_match(s, std::regex("a*b")); }\n')
    report = record("g++", "-O2", "-c", "r.cc")
    assert report.data["samples"] > 100 and int(facts()["truncated"]) <= report.data["samples"] / 50


def test_the_command_keeps_its_streams_and_status():
    done = run("sprec", "-q", "sh", "-c", "cat; echo problem >&2; exit 3", input="data", status=3)
    assert (done.stdout, done.stderr) == ("data", "problem\n")


@pytest.mark.parametrize("engine", ["perf", "ptrace"])
def test_the_command_inherits_nothing_of_the_recorder(engine):
    show = ["sh", "-c", "exec 2>&1; ls /proc/self/fd; ulimit -n; grep -E 'SigBlk|SigIgn|Cpus_allowed:' /proc/self/status; cat /proc/self/timerslack_ns"]
    setup = {"preexec_fn": lambda: (signal.signal(signal.SIGUSR2, signal.SIG_IGN), resource.setrlimit(resource.RLIMIT_NOFILE, (200, 400)))}
    assert run("sprec", "-q", "--engine", engine, *show, **setup).stdout == run(*show, **setup).stdout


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


@pytest.mark.parametrize("engine", ["perf", "ptrace"])
def test_each_run_has_its_own_peak_memory(engine):
    script = "if [ -e ran ]; then size=8M; else size=40M; fi; : >ran; dd if=/dev/zero of=/dev/null bs=$size count=1; true"
    run("sprec", "--engine", engine, "--repeat", 2, "sh", "-c", script)
    peaks = sorted(int(peak) / 2**20 for peak in re.findall(r"\.max_rss=(\d+)", pprof("-comments", PROFILE)))
    assert peaks == pytest.approx([10, 42], abs=2.5)
