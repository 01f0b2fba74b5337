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
