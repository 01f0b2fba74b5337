"""sprec --calls, as an ordinary user."""
from harness import *
from timing import *

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="calls are timed only on x86-64")


@pytest.fixture
def recorder(engine):
    return [*AS_NOBODY, "sprec", "--engine", engine, "--calls"]


def requests():
    return compiled("requests.cc")


def summary(*options):
    (row,) = Report("--calls", *options).rows
    return row


def callers(function):
    return {row["name"]: row["calls"] for row in Report("--callers", f"^{function}$", "--metric", "calls").rows if row["relation"] == "caller"}


def test_counts_follow_threads_forks_and_execs_from_the_first_call(recorder):
    run(*recorder, "counted", "sh", "-c", f"{requests()} family; true")
    assert callers("counted") == {"from_main": 110, "from_thread": 500, "from_child": 400, "from_exec": 500} and summary()["unseen"] == 0


def test_a_child_is_held_even_if_its_first_stop_is_for_a_sample(recorder):
    run(*recorder, "counted", "-F", 10_000, requests(), "forks")
    assert (summary()["calls"], summary()["unseen"]) == (200, 0) and "calls-late" not in Report().warnings


@pytest.mark.timed
def test_samples_time_a_slow_call_that_never_returns_and_no_later_wait_is_charged_to_one(recorder):
    run(*recorder, "gives_up", requests(), "giving-up")
    row = summary()
    assert (row["calls"], row["unseen"] + row["estimated"]) == (10, 10) and row["unseen"] >= 8 and row["max"] == near(60e6, abs=15e6)


def test_an_ignored_sigtrap_stays_ignored(recorder):
    script = f"trap '' TRAP; sh -c 'kill -TRAP $$' && {requests()} hot 1"
    run(*recorder, "counted", "sh", "-c", script)
    assert "ignores SIGTRAP" in Report().warnings["calls-missed"]


def test_under_perf_a_leak_check_still_runs():
    need_perf_events()
    Path("leaks.c").write_text("void *malloc(unsigned long); void leak(void) { malloc(9); } int main(void) { leak(); leak(); }")
    run("cc", "-fsanitize=leak", "leaks.c", "-o", "leaks")
    assert "detected memory leaks" in run(*AS_NOBODY, "sprec", "--calls", "leak", "./leaks", status=23).stderr and summary()["calls"] == 2


def test_a_library_is_counted_from_its_constructor_on_each_time_it_is_loaded(recorder):
    run(*recorder, "in_plugin", requests(), "plugin", compiled("requests.cc", "-DPLUGIN", "-shared", "-fPIC"))
    assert (summary()["calls"], summary()["unseen"]) == (202, 0)


def test_a_namesake_in_a_second_library_is_reported(recorder):
    first, second = (compiled("requests.cc", "-DPLUGIN", "-shared", "-fPIC"), Path("second.so").resolve())
    shutil.copy(first, second)
    run(*recorder, "in_plugin", "/usr/bin/python3", "-c", f"import ctypes; ctypes.CDLL('{first}'); ctypes.CDLL('{second}')")
    assert "also a function of second.so" in Report().warnings["calls-missed"]


def test_tail_calls_exceptions_recursion_and_a_loop_to_the_entry(recorder):
    for function, expected in {"leaves": (300, 100, 0), "descends": (1500, 0, 1200), "counts_down": (300, 0, 0)}.items():
        run(*recorder, function, requests(), "exits")
        row = summary()
        assert (row["calls"], row["unseen"], row["recursive"]) == expected, function


def test_a_name_that_cannot_be_timed_is_refused_with_candidates():
    def said(name, *command):
        return run("sprec", "--calls", name, *(command or [requests(), "family"]), status=125).stderr

    assert "'shapes::area(int)', 'shapes::area(double)'" in said("area")
    assert re.search("always inlined.*'shapes::area.int.'", said("always_inlined")) and not Path(PROFILE).exists()
    assert re.search("similar names: .*'counted'", said("countd")) and Report().data["runs"] == 1
    assert "only chooses an implementation" in said("strlen", "true")
    run("sprec", "--calls", "partly_inlined", requests(), "family")
    assert "inlined in 'shapes::area(double)'" in Report().warnings["calls-inlined"]
    run("sprec", "--calls", "area(int)", requests(), "family")
    assert (summary()["name"], summary()["calls"]) == ("shapes::area(int)", 1)


def ask(server, count):
    server.stdin.write(f"{count}\n")
    server.stdin.flush()
    assert server.stdout.readline() == "ready\n"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_attaching_counts_exactly_and_leaves_nothing_behind(recorder, ending):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with background(*AS_NOBODY, requests(), "on-demand", **pipes) as server:
        server.stdout.readline()
        # The command starts once the breakpoints are requested, and only sets the duration.
        with background(*recorder, "counted", "-p", server.pid, "sh", "-c", "echo; exec cat", **pipes) as sprec:
            sprec.stdout.readline()
            wait_for(lambda: tracer_of(server.pid) and Path(f"/proc/{server.pid}/stat").read_text().split()[2] == "S")
            ask(server, 300)
            sprec.send_signal(ending)
            sprec.wait()
        wait_for(lambda: not tracer_of(server.pid))
        ask(server, 10**7)
        server.stdin.close()
        assert server.wait() == 0  # it fails if its signal mask has changed
    assert ending == signal.SIGKILL or summary()["calls"] == 300


def test_without_ptrace_late_breakpoints_are_reported():
    need_perf_events()
    run(*AS_NOBODY, compiled("deny.c"), "only-ptrace", "sprec", "--calls", "handle", requests(), "work", 2000)
    assert "calls-late" in Report().warnings and 0 < summary()["calls"] <= 2000


def test_a_hot_function_pauses_the_counting():
    need_perf_events()
    said = run(*AS_NOBODY, "sprec", "--calls", "counted", requests(), "hot", 10**8).stderr
    assert "counting pauses" in said and "calls-paused" in Report().warnings and 20_000 < summary()["calls"] < 10**7


@pytest.mark.timed
@pytest.mark.parametrize("engine, kind, cause", [("perf", "work", "rare_work"), ("ptrace", "lock", "handle")], indirect=["engine"])
def test_planted_slow_calls_are_found_and_explained(recorder, kind, cause):
    run(*recorder, "handle", requests(), kind, 2000)
    row, slowest = summary(), Report("--slowest", 1)
    assert row["calls"] == 2000 and row["p50"] == near(52_000, abs=20_000)
    assert summary("--slowest", 1)["p50"] > 1_500_000
    # A call during which the CPU is stolen is truly slow, and takes the place of a planted one.
    may_be_outweighed = stolen() > 20 * 2_000_000 / 2
    assert row["cause"] == cause or may_be_outweighed
    if kind == "work":
        assert slowest.share("rare_work") > 70 - 2 * stolen_share(slowest)
    else:
        assert [row["lock"] for row in Report("--locks", "--slowest", 1).rows[:1]] == ["table_lock"] or may_be_outweighed
    zoom = re.search(r"--time (\S+)", run("sprep", "--calls").stdout)[1]
    assert summary("--time", zoom)["max"] > 1_500_000
