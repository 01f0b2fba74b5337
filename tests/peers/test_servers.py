"""Real servers, while they serve."""
import glob
import socket

from harness import *
from sampling import *
from timing import *


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_redis_under_its_benchmark(engine):
    need("redis-server", "redis-benchmark")
    address = ["-h", "127.0.0.1", "-p", free_port()]
    with background("redis-server", "--bind", "127.0.0.1", "--port", address[-1], "--save", "", stdout=subprocess.DEVNULL) as server:
        wait_for(lambda: run("redis-cli", *address, "ping", status=None).stdout == "PONG\n")
        with background("redis-benchmark", *address, "-l", "-q", "-P", 32, "-t", "lrange_100", stdout=subprocess.DEVNULL) as load:
            wait_for(lambda: "cmdstat_lrange" in run("redis-cli", *address, "info", "commandstats").stdout)
            report, _ = record_at_least(100, "--engine", engine, "-d", 0.7, "-p", server.pid)
            assert load.poll() is None and server.poll() is None
    assert report.share_of_samples("aeMain") > 95 and report.share("[truncated]") < 2 and report.share_of_samples("readQueryFromClient") > 20


@pytest.mark.timed
def test_postgresql_under_pgbench():
    folders = glob.glob("/usr/lib/postgresql/*/bin/postgres")
    if not folders:
        pytest.skip("PostgreSQL is not installed")
    tools = Path(folders[-1]).parent
    # It wants a user with a name, and not root.
    run(*AS_NOBODY, tools / "initdb", "--no-sync", "--auth=trust", "-U", "owner", "data")
    address = ["-h", "127.0.0.1", "-p", free_port()]
    client = [*address, "-U", "owner"]
    Path("query.sql").write_text("select count(*) from generate_series(1, 20000);\n")
    with background(*AS_NOBODY, tools / "postgres", "-D", "data", "-k", "", *address, stderr=subprocess.DEVNULL) as server:
        wait_for(lambda: run(tools / "pg_isready", *client, status=None).returncode == 0)
        with background(tools / "pgbench", *client, "-n", "-c", 2, "-T", 100, "-f", "query.sql", "postgres", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
            wait_for(lambda: len(run("pgrep", "-P", server.pid, "-f", "owner postgres .* SELECT", status=None).stdout.split()) == 2)
            assert "--descendants" in record("-d", 0.3, "-p", server.pid).warnings["descendants"]
            report = record("-d", 0.7, "-p", server.pid, "--descendants")
        # Its children are in sessions of their own.
        server.send_signal(signal.SIGQUIT)
        server.wait()
    assert report.share("PostgresMain") > 90 and report.share("[truncated]") < 2 and len(Report("--by-label", "pid", "--focus", "^ExecScan$").rows) == 2
    assert Report("--by-label", "command").rows[0]["name"].startswith("postgres: owner postgres 127.0.0.1")


@pytest.mark.timed
def test_a_stall_in_redis_agrees_with_its_slow_log():
    need("redis-server", "redis-benchmark")

    def ask(*words):
        return run("redis-cli", "-s", "socket", *words).stdout

    def let_it_serve(seconds):
        """By its own clock: a stall that is most of the profile is no burst."""
        def used():
            return int(Path(f"/proc/{server.pid}/schedstat").read_text().split()[0]) / 1e9
        until = used() + seconds
        wait_for(lambda: used() > until)

    quiet = {"stdout": subprocess.DEVNULL}
    with background("redis-server", "--port", 0, "--unixsocket", "socket", "--save", "", "--enable-debug-command", "yes", **quiet) as server:
        wait_for(Path("socket").exists)
        ask("debug", "populate", 700000)
        with background("redis-benchmark", "-s", "socket", "-t", "get", "-l", "-q", **quiet), background("sprec", "-p", server.pid) as recorder:
            let_it_serve(1)
            ask("slowlog", "reset")
            ask("keys", "nothing*")
            let_it_serve(1)
            recorder.send_signal(signal.SIGINT)
            recorder.wait()
        entries = json.loads(ask("--json", "slowlog", "get", 100))
    (logged_us,) = [entry[2] for entry in entries if entry[3][0] == "keys"]
    # The burst takes the name of a callee, if that has nearly all of it.
    bursts = Report("--bursts").rows
    lengths = [row["duration"] for row in bursts if Report("--time", row["time"]).share("keysCommand") > 80]
    assert lengths == [near(logged_us * 1e3, rel=0.1)], bursts


@pytest.mark.timed
def test_a_change_in_the_queries_to_redis_is_found_and_named():
    need("redis-server", "redis-benchmark")
    quiet = {"stdout": subprocess.DEVNULL}
    with background(*AS_NOBODY, "redis-server", "--port", 0, "--unixsocket", "socket", "--save", "", **quiet) as server:
        wait_for(lambda: run("redis-cli", "-s", "socket", "ping", status=None).stdout == "PONG\n")
        run("redis-benchmark", "-s", "socket", "-t", "set", "-r", 20000, "-n", 40000, "-P", 64)
        with background("redis-benchmark", "-s", "socket", "-l", "-P", 32, "-c", 4, "-t", "get", **quiet), background(*AS_NOBODY, "sprec", "--every", 0.15, "-p", server.pid) as recorder:
            wait_for(lambda: len(list(Path().glob("profiles/*"))) >= 9)
            changed_at = time.time_ns()
            with background("redis-cli", "-s", "socket", "-r", -1, "keys", "absent*", **quiet):
                wait_for(lambda: len(list(Path().glob("profiles/*"))) >= 18)
                recorder.terminate()
                recorder.wait()
    named = {row["name"] for row in Report("--history", "profiles").rows if abs(row["start"] - changed_at) < 0.4e9 and row["after"] > row["before"]}
    assert named & {"keysCommand", "dictNext"}
