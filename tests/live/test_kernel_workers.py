"""The threads that the kernel runs inside a process, which an ordinary user cannot sample."""
from harness import *

pytestmark = pytest.mark.timed


def assert_worker_has_its_time(output, least, most):
    if not output:
        pytest.skip("io_uring is denied, or has no workers in the process")
    seconds, short_reads = map(float, output.split())
    rows = Report("--tagfocus", "cause=kernel-worker", "--by-label", "comm").rows
    assert short_reads == 0 and rows and all(row["name"].startswith("iou-wrk-") for row in rows), (output, rows)
    assert least * seconds < sum(row["self"] for row in rows) / 1e9 < most * seconds


@pytest.mark.parametrize("choice", [["--engine", "perf"], ["--engine", "ptrace"], []], ids=["perf", "ptrace", "default"])
def test_an_io_uring_worker_has_its_time_by_name(choice):
    if "ptrace" not in choice:
        need_perf_events()
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
            pytest.skip("an ordinary user may sample the kernel here")
    assert_worker_has_its_time(run(*AS_NOBODY, "sprec", *choice, compiled("uring_reads.c")).stdout, 0.85, 1.02)
    assert "io_uring" in Report().warnings["unsampled"]


def test_attaching_neither_disturbs_a_worker_nor_counts_its_past():
    need_root()
    with background(compiled("uring_reads.c"), stdout=subprocess.PIPE, text=True) as program:
        wait_for(lambda: has_ended(program.pid) or sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{program.pid}/task").glob("*/schedstat")) > 0.1e9)
        run("sprec", "--engine", "ptrace", "-p", program.pid, status=None)
        assert_worker_has_its_time(program.stdout.read(), 0.1, 0.7)
