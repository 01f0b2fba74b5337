"""A slow debuginfod server is shown, can be skipped, and costs no profile."""
import http.server
import os
import pty
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from checks import *
from harness import *


@pytest.fixture
def server(monkeypatch):
    """It has the debug file of ./ab, and answers no request until its `awake` is set."""
    need("debuginfod-find")  # which comes with the library
    shutil.copy(compiled("ab.c"), "ab")
    run("objcopy", "--only-keep-debug", "ab", "served")
    run("strip", "ab")
    wanted = f"/buildid/{run('readelf', '-n', 'ab').stdout.split('Build ID: ')[1].split()[0]}/debuginfo"
    contents = Path("served").read_bytes()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path != wanted:
                return self.send_error(404)
            self.server.awake.wait()
            self.send_response(200)
            self.send_header("Content-Length", len(contents))
            self.end_headers()
            self.wfile.write(contents)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.awake = threading.Event()
        threading.Thread(target=mock.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{mock.server_port}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", os.path.abspath("cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield mock
        mock.awake.set()
        mock.shutdown()


@pytest.mark.parametrize("arguments,request_to_stop", [
    (["./ab", "plain", 0.1], signal.SIGINT), (["--repeat", 5, "./ab", "plain", 0.1], signal.SIGINT), (["./ab", "plain", 100], signal.SIGTERM),
])
def test_a_request_to_stop_skips_the_wait_and_the_names_can_be_fetched_later(server, arguments, request_to_stop):
    with background("sprec", *arguments, stderr=subprocess.PIPE, text=True) as recorder:
        assert "waiting for debuginfod to send the names of ab; Ctrl-C skips" in recorder.stderr.readline()
        recorder.send_signal(request_to_stop)
        said = recorder.communicate(timeout=30)[1]
    assert "debuginfod were skipped" in said and "has no function names" in said and "DEBUGINFOD_URLS" not in said
    report = Report()
    assert report.data["runs"] == 1 and not report.value("a") and ("stopped" in report.warnings) == (arguments[-1] == 100)
    server.awake.set()
    shutil.rmtree("cache")  # libdebuginfod 0.188 remembers a download that was called off as a miss
    run("spconv", PROFILE, "-o", "named")
    assert Report("named").value("a") and "debuginfod" not in Report("named").warnings


def test_a_terminal_shows_the_progress(server):
    terminal, far_end = pty.openpty()
    with background("sprec", "./ab", "plain", 0.1, stderr=far_end, env={**os.environ, "TERM": "xterm"}) as recorder:
        os.close(far_end)
        shown = b""
        while b"debuginfod, ab: no data in " not in shown:
            shown += os.read(terminal, 4096)
        server.awake.set()
        assert recorder.wait(30) == 0
    os.close(terminal)
    assert Report().value("a")


def test_debuginfod_is_asked_only_when_it_is_set_up():
    need("debuginfod")
    shutil.copy(compiled("ab.c"), "ab")
    split_off_debug_data(debug="served/ab.debug")
    assert record("./ab").value("a") == 0
    # debuginfod listens on every address, so it gets a network that has only loopback.
    script = f"""ip link set lo up
        debuginfod -p 8002 -d :memory: -F served 2>log & trap "kill $!" EXIT
        export DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH=$PWD/cache
        for i in $(seq 100); do rm -rf cache; debuginfod-find debuginfo {build_id_of("ab")} && break; sleep 0.1; done
        rm -rf cache; sprec ./ab"""
    need("ip")
    need_root()
    run("unshare", "-n", "sh", "-c", script)
    assert Report().rows[0]["name"] == "a" and Report("--annotate").rows[0]["line"] == HOT_LINE
