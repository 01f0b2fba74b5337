"""Debian's kernels with their stock settings: root gets the perf engine, and others get ptrace. `make test-kernels` runs these."""
import machines
from harness import *
from heaps import TRUTH, own
from sampling import *

OFFLINE = [1, 2, 5, 7]
# The machines are ten times slower than real ones.
RATE = 300


@pytest.fixture(scope="module", params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in machines.MODELS])
def machine(request, stage, tmp_path_factory):
    machine = machines.Machine(machines.MODELS[request.param], tmp_path_factory.mktemp(request.param))
    try:
        machine.read_answer()
        for cpu in OFFLINE if machine.name == "aarch64" else []:
            machine.run("root", "sh", "-c", f"echo 0 >/sys/devices/system/cpu/cpu{cpu}/online")
        yield machine
    finally:
        machine.stop()


@pytest.fixture(params=["root", "nobody"])
def user(request):
    return request.param


@pytest.fixture
def on_last_cpu(machine, user):
    return lambda *command: machine.run(user, "taskset", "40" if machine.name == "aarch64" else "1", *command)


@pytest.fixture
def recorded(on_last_cpu):
    return lambda *arguments: on_last_cpu("sprec", "-F", RATE, *arguments)


def test_the_kernel_is_as_debian_ships_it(machine):
    told = machine.run("root", "cat", "/proc/sys/kernel/osrelease", "/proc/sys/kernel/perf_event_paranoid", "/sys/devices/system/cpu/online")
    release, paranoid, online = told.stdout.split()
    assert (release.rsplit(".", 1)[0], paranoid, online) == {"aarch64": ("6.1", "3", "0,3-4,6"), "x86_64": ("5.10", "3", "0")}[machine.name]


@pytest.mark.parametrize("user, scenario", [("root", "deep"), ("root", "handler"), ("nobody", "handler"), ("nobody", "realigned"), ("nobody", "fork")])
def test_shares_are_right_and_stacks_whole(recorded, user, scenario):
    said = recorded("ab", scenario, 1).stderr
    report = Report()
    assert_ab(report, 1)
    assert report.share("[truncated]") < 1 and ("using ptrace" in said) == (user == "nobody")


def test_each_cpu_that_is_online_is_sampled(machine, user):
    cpus = [cpu for cpu in range(8) if cpu not in OFFLINE] if machine.name == "aarch64" else [0]
    machine.run(user, "sprec", "-F", 100, "sh", "-c", "; ".join(f"taskset {1 << cpu:x} ab plain 0.5" for cpu in cpus))
    seen = [row["self"] for row in Report("--by-label", "pid", "--focus", "^[ab]$").rows]
    assert len(seen) == len(cpus) and 0.05e9 < min(seen) <= max(seen) < 0.7e9


def test_wall_time_shows_as_it_is(recorded):
    truth = timed_parts(recorded("--wall", "waits", "mixed").stdout)
    report = Report()
    for name in ("in_epoll", "in_sleep"):
        assert report.value(name, "inclusive") / 1e9 == pytest.approx(truth[name], rel=0.2)
    assert_split(Report("--metric", "cpu"), in_kernel=60, in_user=40)
    assert report.share("[truncated]") < 1


def test_waits_in_a_function_without_a_frame_have_their_callers_and_end_on_time(recorded):
    truth = timed_parts(recorded("--wall", "waits", "bare").stdout)
    report = Report("--focus", "^main$")
    assert {name: report.value(name, "inclusive") / 1e9 for name in truth} == pytest.approx(truth, rel=0.15)
    assert 0.3 <= truth["bare_epoll"] < 0.36 and Report().share("[truncated]") < 1


def test_the_waiting_line_and_the_critical_path(recorded):
    truth = timed_parts(recorded("--wall", "waits", "places").stdout)
    by_line = {row["line"]: row["inclusive"] / 1e9 for row in Report("--source", "^in_places$").rows}
    assert {place: by_line[line_of("waits.c", f"waits for the {place}")] for place in truth} == pytest.approx(truth, rel=0.2)
    assert Report("--metric", "elapsed").value("release_later", "inclusive") == pytest.approx(0.4e9, rel=0.1)


def test_a_lock_has_its_name_and_holder(recorded):
    recorded("--wall", "locks", "mutex")
    rows = Report("--locks").rows
    assert rows[0]["name"] == "store::guard" and "nap()" in [row["name"] for row in rows if row["relation"] == "holder"]


def test_a_wait_has_its_call_and_resource(recorded):
    recorded("--wall", "io", "resources")
    assert {("recvfrom", "127.0.0.1"), ("read", "pipe from answerer")} <= {(row["syscall"], row["resource"].partition(":")[0]) for row in Report("--io", "-n", 0).rows}


def test_a_link_register_that_cannot_be_read_is_named(machine):
    """A thread that waited before the perf engine came has told it nothing."""
    machine.run("root", "sh", "-c", "waits forever & sleep 0.2; sprec --wall -d 0.3 -p $!; kill $!")
    report = Report()
    if machine.name == "aarch64":
        assert report.share("[truncated]") > 90 and "return address in a register" in report.warnings["truncated"]
        machine.run("root", "sh", "-c", "waits forever & sleep 0.2; sprec --wall --engine ptrace -d 0.3 -p $!; kill $!")
    assert Report().share("main") > 90


@pytest.mark.parametrize("user", ["nobody"])
def test_the_heap(recorded):
    recorded("--heap", "heap", "known")
    for metric in ("alloc_space", "peak_space"):
        seen, errors = own(metric), own(metric, key="self_error")
        assert all(abs(seen[name] - truth) <= 2.5 * errors[name] + 0.01 * truth for name, truth in TRUTH[metric].items()), seen
    assert Report().share("main") > 99


@pytest.mark.parametrize("shape, caller, size", [("filtered", "on_other_stack", 10), ("undumpable", "run_deep_frame", 10), ("raw_clone", "in_child", 3)])
@pytest.mark.parametrize("user", ["nobody"])
def test_the_heap_library_is_a_safe_guest(recorded, shape, caller, size):
    recorded("--heap", "heap_guest", shape)
    assert Report("--metric", "inuse_space").value(caller, "inclusive") == pytest.approx(size * 10**6, rel=0.001)


@pytest.mark.parametrize("scenario", ["blocking", "signals"])
def test_a_traced_program_notices_nothing(machine, scenario):
    # Here the stops cost the tracer half the CPU, and at an equal weight CFS would no longer let it preempt the program.
    machine.run("nobody", "taskset", 1, "sprec", "-F", RATE, "--wall", "sh", "-c", f"renice 5 $$; exec stress {scenario}")
    assert_stacks_reach(Report("--tagfocus", "comm=stress"), "main", "start_thread")


@pytest.mark.parametrize("seed, traits", [(1, []), (2, ["storms"])])
def test_system_calls_give_what_they_give_alone(machine, seed, traits):
    command = ["syscalls", seed, 40, *traits]
    alone = machine.run("nobody", "taskset", 1, *command).stdout
    assert machine.run("nobody", "taskset", 1, "sprec", "-F", RATE, *command).stdout == alone


def test_yama_lets_the_tracer_in(machine):
    """Ubuntu's setting. The tracer is no ancestor of the command."""
    machine.run("root", "sh", "-c", "echo 1 >/proc/sys/kernel/yama/ptrace_scope")
    try:
        machine.run("nobody", "taskset", 1, "sprec", "-F", RATE, "ab", "fork", 1)
        assert_ab(Report(), 1)
    finally:
        machine.run("root", "sh", "-c", "echo 0 >/proc/sys/kernel/yama/ptrace_scope")
