"""The unit and the recipes of specs/history.md, as they stand there."""
import gzip
import http.server
import shlex
import threading
import urllib.parse

from harness import *
from histories import *
from reader import fields, one


def block_with(words):
    (found,) = [block for block in re.findall(r"```\w+\n(.*?)```", (ROOT / "specs/history.md").read_text(), re.S) if words in block]
    return found


def test_the_unit_is_valid_and_its_command_records_until_it_is_stopped():
    need("systemd-analyze")
    unit = block_with("[Service]")
    Path("sprec@.service").write_text(unit)
    Path("demo.service").write_text("[Service]\nExecStart=/bin/true\n")
    assert "sprec@" not in run("systemd-analyze", "verify", "./sprec@demo.service", "./demo.service").stderr
    command = shlex.split(re.search(r"^ExecStart=(.*)", unit, re.M)[1].replace("%i", "demo").replace("$$", "$"))
    with background("sh", "-c", "while :; do :; done") as service:
        Path("systemctl").write_text(f'#!/bin/sh\n[ "$*" = "show --value -p MainPID demo.service" ] && echo {service.pid}\n')
        Path("systemctl").chmod(0o755)
        Path("state").mkdir()
        with background(*command, env={**os.environ, "PATH": f"{os.getcwd()}:{os.environ['PATH']}", "STATE_DIRECTORY": "state"}) as recorder:
            wait_for(lambda: any(task.read_text() == "symbolizer\n" for task in Path(f"/proc/{recorder.pid}/task").glob("*/comm")))
            recorder.terminate()
            assert recorder.wait() == 0 and service.poll() is None
    assert Report("--history", "state").total > 0


def test_the_fleet_recipe_sums_the_hosts_histories():
    need("parallel")
    for host in range(3):
        write_history(f"hosts/h{host}", costs=changing(25, {"main:3;expire:41": 250}), options=lambda minute: {"run": f"h{host}"}, seed=host)
    output = run("bash", "-ec", block_with("parallel spmerge"), env={**os.environ, "TZ": "UTC"}).stdout
    assert "the sum of 3 runs" in output and "12:25:00: expire costs more" in output


class Pyroscope(http.server.BaseHTTPRequestHandler):
    """Applies the server's default limits on samples, size and age."""

    def do_POST(self):
        query = urllib.parse.parse_qs(urllib.parse.urlparse(self.path).query)
        plain = gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))
        profile = fields(plain)
        age = time.time() - one(profile, 9) / SECOND
        is_valid = query["format"] == ["pprof"] and re.fullmatch(r"demo\{host=[^{}]+\}", query["name"][0])
        accepts = self.server.is_up and is_valid and len(plain) <= 2 << 20 and len(profile[2]) <= 16000 and -600 < age < 3600
        self.server.starts += [one(profile, 9)] * bool(accepts)
        self.send_response(200 if accepts else 422)
        self.end_headers()

    def log_message(self, *arguments):
        pass


def test_the_pyroscope_recipe_sends_each_recent_interval_once():
    need("curl")
    now = time.time_ns() // SECOND * SECOND

    def finish_interval(minutes_ago, costs=USUAL):
        start = now - minutes_ago * 60 * SECOND
        os.utime(write_interval("profiles", start, costs), ns=(start + 60 * SECOND,) * 2)
        return start

    with http.server.HTTPServer(("127.0.0.1", 0), Pyroscope) as server:
        server.starts, server.is_up = [], True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        environment = {**os.environ, "PYROSCOPE": f"http://127.0.0.1:{server.server_port}", "SERVICE": "demo", "no_proxy": "127.0.0.1"}
        finish_interval(90)
        starts = [finish_interval(5), finish_interval(4, {f"main;f{i % 150};g{i // 150}": 0.05 for i in range(17000)})]
        run("bash", "-c", block_with("/ingest"), env=environment)
        starts.append(finish_interval(3))
        server.is_up = False
        assert run("bash", "-c", block_with("/ingest"), env=environment, status=None).returncode
        server.is_up = True
        run("bash", "-c", block_with("/ingest"), env=environment)
        server.shutdown()
    assert server.starts == starts
