"""Programs that run for long: --delay and --every."""
import itertools
import statistics
from pathlib import Path

import pytest
from harness import *


@pytest.mark.parametrize("engine", ["perf", "ptrace"])
def test_delay_skips_the_start(engine):
    report = record("--engine", engine, "--delay", 0.6, compiled("stall.c"), 1.2, 0.1, 200, prefix=AS_NOBODY)
    assert report.value("rehash", "inclusive") == 0 and report.share("parse") > 50
    assert report.total <= int(facts()["elapsed"]) * 1.02 <= 0.7e9


def test_a_delay_past_the_end_is_explained():
    assert "ended before" in run("sprec", "--delay", 5, "true", status=None).stderr


@pytest.mark.parametrize("flags", ["--engine perf", "--engine ptrace", "--wall"])
def test_intervals_neither_lose_nor_double_time(flags):
    done = run(*AS_NOBODY, "sprec", *flags.split(), "--every", 0.3, "-o", "parts", compiled("ab.c"))
    files = sorted(Path("parts").iterdir())
    assert len(files) >= 2 and all(file.name.endswith(".pb.gz") for file in files), done.stderr
    if "wall" in flags:
        assert Report(*files).total == pytest.approx(sum(int(facts(file)["elapsed"]) for file in files), rel=0.03)
    assert_ab(Report("--metric", "cpu", *files))
    assert Report("--timeline", files[1]).rows[0]["start"] < 1e8


@pytest.mark.slow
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
