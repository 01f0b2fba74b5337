"""sprep --io, and system calls as spdiff's causes."""
import pytest
from comparisons import compared, fields_of, report_lines
from harness import PROFILE, Report, refused, run
from profiles import HOSTILE, ms, write_profile

MS = 10**6
LIBC = {name: ("/lib/libc.so.6", "/usr/src/glibc/call.c") for name in ("fdatasync", "read", "openat")}


def call(stack, name, resource, cpu=0, waiting=0, waits=0, **labels):
    """The samples of a call, which ran and waited for that many milliseconds."""
    labels = {**labels, "syscall": name, **({"resource": resource} if resource else {})}
    return [(stack, [cpu, cpu * MS, cpu * MS, 0], {**labels, "state": "running"})] * bool(cpu) + \
           [(stack, [0, 0, waiting * MS, waits], {**labels, "state": "disk"})] * bool(waiting)


def computing(stack, cpu, **labels):
    return [(stack, [cpu, cpu * MS, cpu * MS, 0], {**labels, "state": "running"})]


def write_wall_profile(*parts, path=PROFILE):
    metrics = ("samples/count", "cpu/nanoseconds", "wall/nanoseconds", "waits/count")
    write_profile(path, [sample for part in parts for sample in part], metrics, places=LIBC, extra=[(14, "wall")])


def write_database():
    write_wall_profile(
        call("main:2;commit:7;fdatasync", "fdatasync", "/data/journal", cpu=100, waiting=400, waits=4000),
        call("main:2;commit:9;fdatasync", "fdatasync", "/data/db", waiting=100, waits=1000),
        call("main:3;ask:12;read", "read", "10.0.0.7:5432", waiting=300, waits=3),
        computing("main:4;plan:20", 100))


def lines(*options):
    return [" ".join(line.split()) for line in run("sprep", "--io", *options).stdout.splitlines()]


def test_time_is_split_by_call_resource_and_the_users_line():
    write_database()
    assert fields_of(Report("--io").rows, "syscall", "resource", "name", "line", "self", "cpu", "waiting", "waits", "typical") == [
        ("fdatasync", "/data/journal", "commit", 7, 500 * MS, 100 * MS, 400 * MS, 4000, 100_000),
        ("fdatasync", "/data/db", "commit", 9, 100 * MS, 0, 100 * MS, 1000, 100_000),
        ("read", "10.0.0.7:5432", "ask", 12, 300 * MS, 0, 300 * MS, 3, 100 * MS)]


def test_a_call_with_several_sites_has_a_row_for_its_sum():
    write_database()
    total, journal, database, query = lines()[2:6]
    assert total.startswith("600 ms 60.0%") and total.endswith("100 ms 500 ms 5000 100 us fdatasync")
    assert journal.endswith("/data/journal commit prog.c:7") and database.endswith("/data/db commit prog.c:9")
    assert query.endswith("3 100 ms read 10.0.0.7:5432 ask prog.c:12")


def test_filters_and_the_metric_apply():
    write_database()
    assert fields_of(Report("--io", "--tagfocus", "resource=:5432").rows, "syscall") == [("read",)]
    assert fields_of(Report("--io", "--metric", "cpu").rows, "resource", "self", "waits") == [("/data/journal", 100 * MS, 0)]


def test_many_small_resources_fold_into_their_folder_and_lose_no_time():
    files = [call("main;scan:5;openat", "openat", f"/src/tree/{number}.c", cpu=1) for number in range(50)]
    write_wall_profile(*files, call("main;scan:5;openat", "openat", "/src/huge", cpu=40))
    assert [line.split()[-3] for line in lines() if "scan" in line] == ["/src/tree/*", "/src/huge"]
    rows = Report("--io", "-n", 0).rows
    assert len(rows) == 51 and sum(row["self"] for row in rows) == 90 * MS


def test_kernel_time_and_waits_in_no_known_call_are_counted():
    write_wall_profile(call("main;read", "read", "/a", waiting=500, waits=1), computing("[kernel]", 200),
                       [("[unsampled]", [0, 0, 100 * MS, 0], {"state": "sleeping"})], computing("main", 200))
    assert "Another 300 ms (30.0%) was in the kernel or waiting, in calls that are not known." in lines()


def test_the_calls_of_idle_threads_are_left_out_but_named():
    write_wall_profile(computing("main", 900, tid=1, comm="ticker"), call("start;read", "read", "10.0.0.7:80", waiting=900, waits=1, tid=2, comm="client"))
    assert "1 idle thread (client)" in " ".join(lines()) and "Of that, 900 ms is in read on 10.0.0.7:80." in lines()


def test_a_thread_that_wakes_often_is_not_idle_if_kernel_time_has_no_thread():
    write_wall_profile(computing("main", 900, tid=1, comm="worker"), computing("[kernel]", 400),
                       call("start;read", "read", "pipe", waiting=500, waits=5000, tid=2, comm="pump"),
                       call("start;read", "read", "eventfd", waiting=900, waits=1, tid=3, comm="spare"))
    assert "1 idle thread (spare)" in " ".join(lines())


def test_a_plain_recording_says_that_it_lacks_the_waits():
    write_profile(PROFILE, [("main:3;read", ms(30), {"syscall": "read"}), ("main", ms(10))], places=LIBC)
    assert "This is CPU time only; sprec --wall records the waits too." in lines()
    assert fields_of(Report("--io").rows, "syscall", "name", "line", "cpu", "waiting") == [("read", "main", 3, 30 * MS, 0)]


def test_a_profile_without_calls_is_refused():
    write_profile(PROFILE, [("main", ms(10))])
    assert "names no system calls" in refused("sprep", "--io")


@pytest.mark.parametrize("milliseconds, is_mentioned", [(300, True), (30, False)])
def test_the_overview_mentions_calls_that_matter(milliseconds, is_mentioned):
    write_wall_profile(call("main:3;read", "read", "/a/file", cpu=milliseconds), computing("main:4", 700))
    assert ("/a/file" in run("sprep", "--overview").stdout) == is_mentioned


def test_a_resource_stays_text():
    write_wall_profile(*(call("main;read", b"read" + name, name, cpu=10) for name in HOSTILE))
    assert "\x1b" not in run("sprep", "--io").stdout and ",=1+1" not in run("sprep", "--io", "--format", "csv").stdout
    assert len(Report("--io").rows) == len(HOSTILE)


def test_the_mean_wait_leaves_out_time_without_a_cpu():
    write_wall_profile(call("main:3;read", "read", "", waiting=10, waits=10),
                       [("main:3;read", [0, 0, 90 * MS, 0], {"syscall": "read", "state": "runnable"})])
    assert fields_of(Report("--io").rows, "waiting", "typical") == [(100 * MS, MS)]


def write_kernel_side(path, lumped, placed, stack="main:3;load:5;read", **labels):
    write_wall_profile(*(part for run in range(5) for part in [
        computing("main:2;plan:20", 500 + run, run=f"{path}{run}"), computing("[kernel]", lumped + run, run=f"{path}{run}"),
        computing(stack, placed + run, run=f"{path}{run}", **labels)]), path=path)


@pytest.mark.parametrize("labels, status", [({"syscall": "read"}, 0), ({}, 1)])
@pytest.mark.parametrize("sides", [("lumped", "placed"), ("placed", "lumped")])
def test_only_a_system_call_can_trade_time_with_the_kernel_row(labels, status, sides):
    write_kernel_side("lumped", 300, 20, **labels)
    write_kernel_side("placed", 20, 300, **labels)
    assert ("only by cost that moved" in run("spdiff", "--fail-above", 10, *sides, status=status).stdout) == (status == 0)


def test_a_call_that_grew_by_more_than_the_kernel_row_lost_is_a_cause():
    write_kernel_side("base", 300, 20, syscall="read")
    write_kernel_side("new", 20, 600, syscall="read")
    assert fields_of(compared()["causes"], "name", "syscall") == [("load", "read")]


def write_side(path, *calls):
    """Five runs that differ a little."""
    write_wall_profile(*(part for run in range(5) for part in [
        computing("main:2;plan:20", 500 + run, run=f"{path}{run}"),
        *(call(*words, **{**costs, "waiting": costs["waiting"] + run}, run=f"{path}{run}") for *words, costs in calls)]), path=path)


WRITES = ("main:3;commit:7;read", "read", "/data/db", {"waiting": 98, "waits": 100})


def test_a_new_call_is_named_as_the_cause():
    write_side("base", WRITES)
    write_side("new", WRITES, ("main:3;commit:8;fdatasync", "fdatasync", "/data/db", {"waiting": 298, "waits": 3000}))
    assert fields_of(compared()["causes"], "name", "line", "syscall", "resource") == [("commit", 8, "fdatasync", "/data/db")]
    assert "a new system call, fdatasync on /data/db: 0 to 300 ms, and about 0 to 3000 waits per run." in " ".join(report_lines())


def test_a_slower_call_is_named_with_its_unchanged_count():
    write_side("base", WRITES)
    write_side("new", (*WRITES[:3], {"waiting": 398, "waits": 100}))
    assert "the system call read on /data/db: 100 ms to 400 ms, and about 100 to 100 waits per run." in " ".join(report_lines())
