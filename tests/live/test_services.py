"""Programs that run for long: --delay, --every and checkpoints."""
import itertools
import resource
import statistics
from pathlib import Path

import pytest
from harness import *
from recorders import *
from sampling import *
from timing import *


@pytest.mark.timed
def test_delay_skips_the_start(engine):
    report = record("--engine", engine, "--delay", 0.6, compiled("stall.c"), 1.2, 0.1, 200, prefix=AS_NOBODY)
    assert report.value("rehash", "inclusive") == 0
    assert_split(report, parse=75, answer=25)
    assert report.total <= int(facts()["elapsed"]) * 1.02 <= 0.7e9 + stolen()


@pytest.mark.timed
@pytest.mark.parametrize("flags", ["--engine perf", "--engine ptrace", "--wall"])
def test_intervals_neither_lose_nor_double_time(flags):
    done = run(*AS_NOBODY, "sprec", *flags.split(), "--every", 0.3, "-o", "parts", compiled("ab.c"))
    files = sorted(Path("parts").iterdir())
    assert len(files) >= 2 and all(file.name.endswith(".pb.gz") for file in files), done.stderr
    if "wall" in flags:
        assert Report(*files).total == near(sum(int(facts(file)["elapsed"]) for file in files), rel=0.03)
    assert_ab(Report("--metric", "cpu", *files))
    assert Report("--timeline", files[1]).rows[0]["start"] < 1e8 + stolen()


def test_memory_stays_flat_while_processes_come_and_go():
    def resident_kib(pid):
        return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])

    def wait_for_turns(count):
        wait_for(lambda: Path("turns").exists() and Path("turns").stat().st_size >= count, seconds=100)

    with background("sprec", "--every", 0.2, "sh", "-c", "while :; do /bin/echo >>turns; done") as recorder:
        sizes = []
        for turns in range(1500, 4501, 600):
            wait_for_turns(turns)
            sizes.append(resident_kib(recorder.pid))
        # A leak shows in each stretch; a rare sample that needs more debug data, in one.
        assert statistics.median(after - before for before, after in itertools.pairwise(sizes)) < 600, sizes


@pytest.mark.long
def test_checkpoints_stay_apart_and_outlive_a_killed_recorder():
    with recording("killed", "-o", "out") as killed, recording("b", "-o", "out") as b:
        wait_for(lambda: Path("out.partial").exists() and Path("out.2.partial").exists())
        killed.kill()
        killed.wait()
        finish(b)
    assert owners() == {"out.partial": "killed", "out.2": "b"}
    run("sprec", "-o", "out", "--repeat", 3, "sh", "-c", "sleep 1.1", "c")
    assert owners() == {"out.partial.old": "killed", "out.2": "b", "out": "c"}


def test_a_checkpoint_between_runs_says_what_it_is():
    with background("sprec", "--repeat", 50, "sleep", 0.7):
        wait_for(Path(f"{PROFILE}.partial").exists)
    assert "of 50 runs" in Report(f"{PROFILE}.partial").warnings["partial"]


@pytest.mark.long
def test_a_kill_costs_only_the_time_since_the_last_checkpoint():
    partial = Path(f"{PROFILE}.partial")
    with background("sprec", "--wall", "sh", "-c", f"sleep 9; {compiled('ab.c')} plain; exec sleep 100"):
        wait_for(partial.exists)
        first = partial.stat().st_ino
        wait_for(lambda: partial.stat().st_ino != first)
    report, cpu = Report(partial), Report(partial, "--metric", "cpu")
    assert "partial" in report.warnings and not Path(PROFILE).exists()
    elapsed = int(facts(partial)["elapsed"])
    assert 16e9 <= elapsed < 20e9
    # The shell waits beside its children, and waits are passed on once a second.
    assert report.total == pytest.approx(elapsed + 9.4e9, abs=3e9)
    assert_split(cpu, a=75, b=25)
    assert Decoded(partial).top()["a"][1] == cpu.value("a", "inclusive")


@pytest.mark.long
def test_a_disk_that_fills_up_keeps_the_last_checkpoint():
    with background("sprec", "--wall", "sleep", 100, stderr=subprocess.PIPE, text=True) as recorder:
        wait_for(Path(f"{PROFILE}.partial").exists)
        resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, (64, 64))
        recorder.terminate()
        assert recorder.wait() == 125 and f"kept as {PROFILE}.partial" in recorder.stderr.read()
    assert os.listdir() == [f"{PROFILE}.partial"] and 6e9 < Report(f"{PROFILE}.partial").total < 10e9
