"""sprec -p on several processes, on their children, and on real servers."""
import contextlib
import glob
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import *

ENGINES = pytest.mark.parametrize("engine", ["perf", "ptrace"])


@contextlib.contextmanager
def at_work(scenario, workers=1):
    with background(compiled("hazards.c"), scenario, stdout=subprocess.PIPE) as process:
        for _ in range(workers):
            process.stdout.readline()
        yield process.pid


def pids_in(function):
    return {int(row["name"]) for row in Report("--by-label", "pid", "--focus", f"^{function}$").rows}


def children_of(pid):
    return set(map(int, run("pgrep", "-P", pid).stdout.split()))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@ENGINES
def test_several_processes_whose_main_threads_have_ended(engine):
    with at_work("headless") as first, at_work("headless") as second:
        for pids in (["-p", first, "-p", second], ["-p", f"{first},{second}"]):
            report = record("--engine", engine, "-d", 0.3, *pids)
            assert pids_in("work_on") == {first, second} and report.share("work_on") > 90 and facts()["lost"] == "0"


@ENGINES
def test_busy_children_are_named_or_recorded(engine):
    with at_work("older-children", workers=2) as parent:
        workers = children_of(parent)
        warnings = record("--engine", engine, "-d", 0.3, "-p", parent).warnings
        assert all(str(pid) in warnings["descendants"] for pid in workers) and "--descendants" in warnings["descendants"]
        assert "--wall" not in " ".join(warnings.values())
        report = record("--engine", engine, "-d", 0.3, "-p", parent, "--descendants")
    assert pids_in("work_on") == workers and "descendants" not in report.warnings


@ENGINES
def test_a_process_that_forks_has_one_figure_for_its_time(engine):
    with at_work("forking", workers=0) as parent:
        said = run("sprec", "--engine", engine, "-d", 0.5, "-p", parent).stderr
    assert 0.05e9 < Report().total == pytest.approx(float(re.search(r"([\d.]+) s CPU", said)[1]) * 1e9, abs=0.006e9)


@ENGINES
def test_redis_under_its_benchmark(engine):
    need("redis-server", "redis-benchmark")
    address = ["-h", "127.0.0.1", "-p", free_port()]
    with background("redis-server", "--bind", "127.0.0.1", "--port", address[-1], "--save", "", stdout=subprocess.DEVNULL) as server:
        wait_for(lambda: run("redis-cli", *address, "ping", status=None).stdout == "PONG\n")
        with background("redis-benchmark", *address, "-l", "-q", "-P", 32, "-t", "lrange_100", stdout=subprocess.DEVNULL) as load:
            wait_for(lambda: "cmdstat_lrange" in run("redis-cli", *address, "info", "commandstats").stdout)
            report, _ = record_at_least(100, "--engine", engine, "-d", 0.7, "-p", server.pid)
            assert load.poll() is None and server.poll() is None
    assert report.share("aeMain") > 75 and report.share("[truncated]") < 2 and report.share("readQueryFromClient") > 20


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
    assert report.share("PostgresMain") > 90 and report.share("[truncated]") < 2 and len(pids_in("ExecScan")) == 2
    assert Report("--by-label", "command").rows[0]["name"].startswith("postgres: owner postgres 127.0.0.1")
