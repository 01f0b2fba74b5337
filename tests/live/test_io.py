"""Short waits, kernel time, and what each system call was for, as an ordinary user."""
from harness import *
from sampling import *
from timing import *

WAITING_PARTS = ("short_nap", "middling_nap", "long_nap", "sync_file", "ask_child")
KERNEL_PARTS = ("compute", "copy_zeros", "tiny_calls", "touch_pages", "drop_pages")


@pytest.fixture(params=["auto", "ptrace"])
def recorder(request):
    if request.param == "auto":
        need_perf_events()
    return [*AS_NOBODY, "sprec", "--engine", request.param]


def site(marker):
    """The costliest row of --io for the line with that comment."""
    return max((row for row in Report("--io", "-n", 0).rows if row["line"] == line_of("io.c", marker)), key=lambda row: row["self"])


@pytest.mark.timed
@pytest.mark.parametrize("engine", ["auto", "perf", "ptrace"])
def test_short_waits_get_their_stacks_as_long_ones_do(engine):
    if engine != "ptrace":
        need_perf_events()
    truth = timed_parts(run(*AS_NOBODY, "sprec", "--wall", "--engine", engine, compiled("io.c"), "waits", 100).stdout)
    report, waits = Report(), Report("--metric", "waits")
    # Ticks alone find a sixth of the shortest. The figures are in `make bench`.
    for name in WAITING_PARTS:
        in_lump = report.value("[kernel]") if name == "sync_file" else 0
        assert 0.4e9 * truth[name] - in_lump - stolen() < report.value(name, "inclusive") < 1.6e9 * truth[name] + stolen(), name
    assert waits.value("short_nap", "inclusive") > 5 * waits.value("long_nap", "inclusive") * (1 - stolen_share(report) / 100)
    assert (site("syncs")["syscall"], site("syncs")["resource"]) == ("fdatasync", os.path.abspath("synced"))
    assert (site("awaits the answer")["syscall"], site("awaits the answer")["resource"]) == ("read", "pipe from answerer")


@pytest.mark.timed
def test_kernel_time_goes_to_the_line_that_caused_it(recorder):
    truth = timed_parts(run(*recorder, compiled("io.c"), "kernel", 1200).stdout)
    report = Report()
    assert report.share("[kernel]") < 10 + stolen_share(report)
    for name in ("compute", "copy_zeros"):
        assert_share(report, name, 100 * truth[name] / sum(truth[part] for part in KERNEL_PARTS))
    assert (site("copies")["syscall"], site("copies")["resource"]) == ("read", "/dev/zero")
    assert site("faults")["syscall"] == "[page fault]" or os.uname().machine != "x86_64"


@pytest.mark.parametrize("engine, is_docker", [("auto", False), ("ptrace", False), ("ptrace", True)])
def test_each_wait_says_what_it_was_for(engine, is_docker):
    done = run(*AS_NOBODY, *[compiled("deny.c"), "docker"] * is_docker, "sprec", "--wall", "--engine", engine, compiled("io.c"), "resources")
    peer = f"127.0.0.1:{done.stdout.split()[1]}"
    found = {(row["syscall"], row["resource"]) for row in Report("--io", "-n", 0, "--tagfocus", "comm=^io$").rows}
    assert found >= {("recvfrom", peer), ("read", "pipe from answerer"), ("openat", os.path.abspath("fifo")), ("wait4", "child sleep")}
    assert {resource for call, resource in found if call.startswith("epoll_")} >= {peer}
    assert {resource for call, resource in found if call in ("poll", "ppoll")} == {f"any of echo.socket, {peer}"}
    assert os.uname().machine != "x86_64" or site("inline")["syscall"] == "clock_nanosleep"


@pytest.mark.timed  # other recorders' preemptions would cost it kernel time
def test_a_program_that_computes_is_never_traced():
    need_perf_events()
    done = run(*AS_NOBODY, "sprec", compiled("ab.c"))
    assert "kernel.traced" not in facts() and "ptrace" not in done.stderr


BUSY_IN_THE_KERNEL = """
import os, sys, time
def tracer(): return int(open("/proc/self/status").read().split("TracerPid:")[1].split()[0])
def work_until(is_done, work):
    deadline = time.monotonic() + 20
    while not is_done():
        assert time.monotonic() < deadline
        work()
work_until(tracer, lambda: os.urandom(100_000))
"""


@pytest.mark.parametrize("ending", [
    pytest.param("work_until(lambda: not tracer(), lambda: sum(range(1_000_000)))", id="computing"),
    pytest.param("os.execlp('grep', 'grep', '-q', 'TracerPid:.0', '/proc/self/status')", id="exec"),
    pytest.param("sys.exit(os.wait()[1] != 0 if os.fork() else tracer() != 0)", id="child")])
def test_the_tracer_comes_for_kernel_time_and_leaves_after_it(ending):
    need_perf_events()
    run(*AS_NOBODY, "sprec", "/usr/bin/python3", "-c", BUSY_IN_THE_KERNEL + ending)


def test_a_process_that_is_unsafe_to_trace_keeps_its_lump_and_is_told_why():
    need_perf_events()
    done = run(*AS_NOBODY, "sprec", compiled("io.c", "-fsanitize=address"), "kernel", 100)
    assert "kernel.traced" not in facts() and "LeakSanitizer has encountered" not in done.stderr
    assert "LeakSanitizer" in Report().warnings["kernel-untraced"] and Report().value("[kernel]") > 0


@pytest.mark.parametrize("crash", ["segv", "abort"])
def test_the_tracer_leaves_before_a_crash_handler_attaches(crash):
    need_perf_events()
    assert run(*AS_NOBODY, "sprec", compiled("crash_dump.c"), crash).stdout == "attached to 2\n"
    assert "kernel.traced" in facts() and "crash signal" in Report().warnings["kernel-untraced"]


def test_the_summary_points_to_the_calls(recorder):
    assert "sprep --io" in run(*recorder, compiled("io.c"), "kernel", 200).stderr
    assert "sprep --io" in run(*recorder, "sleep", 0.3).stderr


def test_a_traced_childs_exit_reaches_its_parent_with_its_pidfd():
    need_perf_events()
    child = BUSY_IN_THE_KERNEL + "os._exit(0)"
    run(*AS_NOBODY, "sprec", "/usr/bin/python3", "-c", f"""
import os, select
for _ in range(20):
    pid = os.fork() or exec({child!r})
    select.select([os.pidfd_open(pid)], [], [])
    assert os.waitpid(pid, os.WNOHANG) == (pid, 0)
""")


def test_roots_late_samples_name_the_call_but_no_file():
    need_root()
    need_perf_events(())
    run("sprec", compiled("io.c"), "kernel", 100)
    assert (site("copies")["syscall"], site("copies")["resource"]) == ("read", "")


def test_root_names_a_socket_in_another_network_namespace():
    need_root()
    run("sprec", "--wall", "unshare", "--net", "python3", "-c",
        "import select, socket; listener = socket.create_server(('', 7001)); select.select([listener], [], [], 0.1)")
    assert "socket at 0.0.0.0:7001" in {row["resource"] for row in Report("--io", "-n", 0).rows}


def test_a_preempted_call_is_not_taken_for_a_wait():
    with background("sh", "-c", "while :; do :; done & while :; do :; done"):
        run(*AS_NOBODY, "sprec", "--wall", "--engine", "ptrace", compiled("io.c"), "kernel", 200)
    assert site("copies")["waits"] < 10
