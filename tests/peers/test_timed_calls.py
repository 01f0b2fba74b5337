"""Timed calls beside gprof, callgrind and pprof, and in real servers."""
import glob

from harness import *
from peers import *
from timing import *

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="calls are timed only on x86-64")


def calls_of(function, *arguments):
    return Report("--metric", "calls", *arguments).value(function)


def test_counts_equal_gprofs_and_callgrinds_and_pprof_reads_them():
    need("gprof", "valgrind")
    once = "-DSECONDS=0"
    Path("input.txt").write_text((ROOT / "specs/heap.md").read_text())
    run(compiled("wordfreq.c", once, "-pg"), "input.txt")
    by_gprof = int(re.search(r"(\d+) +[\d.]+ +[\d.]+ +find_word", run("gprof", "-b", "-p", compiled("wordfreq.c", once, "-pg")).stdout)[1])
    run("valgrind", "--tool=callgrind", "--callgrind-out-file=callgrind.out", compiled("wordfreq.c", once), "input.txt")
    assert calls_of("find_word", "callgrind.out") == by_gprof > 500
    for engine in ("auto", "ptrace"):
        run(*AS_NOBODY, "sprec", "--engine", engine, "--calls", "find_word", compiled("wordfreq.c", once), "input.txt")
        assert calls_of("find_word") == by_gprof
    assert re.search(rf"^ +{by_gprof} +100%.*find_word$", pprof("-top", "-sample_index=calls", PROFILE), re.M)


@pytest.mark.timed
def test_a_rare_slow_command_in_redis_is_explained_and_agrees_with_its_slow_log():
    need("redis-server", "redis-benchmark")

    def ask(*words):
        return run("redis-cli", "-s", "socket", *words).stdout

    with background("redis-server", "--port", 0, "--unixsocket", "socket", "--save", "", "--enable-debug-command", "yes", stdout=subprocess.DEVNULL) as server:
        wait_for(Path("socket").exists)
        ask("debug", "populate", 200000)
        ask("slowlog", "reset")
        load = "redis-benchmark -s socket -t get -n 3000 -q"
        run("sprec", "--calls", "call", "-p", server.pid, "sh", "-c", f"{load}; redis-cli -s socket keys 'nothing*'; {load}")
        (logged_us,) = [entry[2] for entry in json.loads(ask("--json", "slowlog", "get", 100)) if entry[3][0] == "keys"]
    (row,) = Report("--calls").rows
    assert row["calls"] > 6000 and row["cause"] == "keysCommand" and row["max"] == near(logged_us * 1e3, rel=0.1)


def test_a_wait_for_a_row_lock_in_postgresql_is_explained():
    folders = glob.glob("/usr/lib/postgresql/*/bin/postgres")
    if not folders:
        pytest.skip("PostgreSQL is not installed")
    tools = Path(folders[-1]).parent
    run(*AS_NOBODY, tools / "initdb", "--no-sync", "--auth=trust", "-U", "owner", "data")
    psql = [tools / "psql", "-qAt", "-h", os.getcwd(), "-U", "owner", "postgres"]
    with background(*AS_NOBODY, "sprec", "--calls", "PortalRun", tools / "postgres", "-D", "data", "-k", os.getcwd(), "-h", "", "-F", stderr=subprocess.DEVNULL) as recorder:
        wait_for(lambda: run(*psql, "-c", "create table t as select 0 as v", status=None).returncode == 0)
        run(*psql, input="update t set v = v + 1;\n" * 200)
        with background(*psql, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
            holder.stdin.write("begin; update t set v = 0 returning v;\n\\! sleep 0.4\ncommit;\n")
            holder.stdin.flush()
            holder.stdout.readline()
            run(*psql, "-c", "update t set v = 1")
        recorder.send_signal(signal.SIGINT)
        recorder.wait()
    (row,) = Report("--calls").rows
    assert row["calls"] > 200 and row["waiting"] > 1e8 and re.search(r"Top call path: .*XactLockTableWait", " ".join(run("sprep", "--calls").stdout.split()))
