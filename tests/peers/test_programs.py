"""Large programs that nobody here wrote."""
import random

from checks import *
from harness import *
from timing import *


@x86_only
def test_debians_jpeg_codec_has_whole_stacks():
    need("cjpeg")
    Path("in.ppm").write_bytes(b"P6 2000 2000 255\n" + random.Random(1).randbytes(60_000) * 200)
    report = record("--repeat", 6, "cjpeg", "-outfile", "out.jpg", "in.ppm")
    assert report.share("[truncated]") < 5 and report.share("jpeg_write_scanlines") > 50
    assert sum(row["self"] for row in report.rows[:8]) > report.total / 2, "a row for each instruction"


@x86_only
def test_debians_video_codec_has_whole_stacks_and_no_borrowed_name():
    need("x264")
    noise = random.Random(1).randbytes(400_000)
    Path("in.y4m").write_bytes(b"YUV4MPEG2 W640 H360 F25:1 C420\n" + b"".join(b"FRAME\n" + noise[i : i + 345_600] for i in range(20)))
    report = record("x264", "--quiet", "--trellis", 0, "--threads", 1, "-o", "out.264", "in.y4m")
    assert report.share("[truncated]") < 10 and not any("trellis" in row["name"] for row in report.rows)


@pytest.mark.timed
def test_cpython_has_whole_stacks_in_a_small_file():
    report = record("python3", WORKLOADS / "cpython.py", 3)
    samples = report.data["samples"]
    assert (samples + int(facts()["lost"])) * 1e6 == near(report.total, rel=0.15)
    assert samples > 1000 and int(facts()["truncated"]) <= samples / 100
    assert os.path.getsize(PROFILE) <= 85 * samples


def test_the_compiler_has_whole_stacks():
    Path("r.cc").write_text('#include <regex>\nbool f(const char *s) { return std::regex_match(s, std::regex("a*b")); }\n')
    report = record("g++", "-O2", "-c", "r.cc")
    assert report.data["samples"] > 100 and int(facts()["truncated"]) <= report.data["samples"] / 50


SLOW_SERVER = """
import http.server, time
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(0.05)
        self.send_error(404)
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""


@pytest.fixture(params=["auto", "ptrace"])
def wall_recorder(request):
    return [*AS_NOBODY, "sprec", "--wall", "--engine", request.param]


def test_a_client_of_a_slow_server_has_the_top_call_that_strace_finds(wall_recorder):
    need("strace")
    with background("python3", "-c", SLOW_SERVER, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        peer = f"127.0.0.1:{server.stdout.readline().strip()}"
        client = ["/usr/bin/python3", "-c", "import http.client\nfor _ in range(8):\n"
                  f" link = http.client.HTTPConnection('{peer}'); link.request('GET', '/'); link.getresponse()"]
        run(*wall_recorder, *client)
        run("strace", "-c", "-w", "-U", "name", "-o", "calls", *client)
    top = Report("--io").rows[0]
    assert (top["syscall"], top["resource"]) == (Path("calls").read_text().split()[2], peer)


def test_a_socket_is_named_without_a_duplicate_that_would_outlive_its_close():
    need("strace")
    need_perf_events()
    run("strace", "-f", "--seccomp-bpf", "-e", "pidfd_getfd", "-o", "calls", "sprec", "--wall", "--engine", "perf", compiled("io.c"), "resources")
    assert "pidfd_getfd" not in Path("calls").read_text()
    assert any(row["resource"].startswith("127.0.0.1:") for row in Report("--io", "--tagfocus", "syscall=recvfrom").rows)


def test_sqlites_flushes_are_named_with_their_file(wall_recorder):
    need("sqlite3")
    run(*wall_recorder, "sqlite3", "db", input="create table t(a);\n" + "insert into t values(1);\n" * 400)
    rows = Report("--io", "-n", 0, "--focus", "^sqlite3_step$").rows
    assert ("fdatasync", os.path.abspath("db-journal")) in {(row["syscall"], row["resource"]) for row in rows}


def test_tars_calls_are_named_with_the_tree_that_it_reads(wall_recorder):
    run(*wall_recorder, "tar", "cf", "/dev/zero", "-C", "/", "usr/include")
    reads = Report("--io", "--tagfocus", "syscall=^(read|openat|newfstatat)$", "-n", 0)
    assert sum(row["self"] for row in reads.rows if row["resource"].startswith("/usr/include/")) > reads.total / 2
