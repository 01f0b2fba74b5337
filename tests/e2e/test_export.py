"""spexport, and names that try to be more than text."""
import csv
import io
import json
import os
import re
import shutil
import socket
import urllib.request
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest
from harness import *
from profiles import *

HOSTILE = [b"</script><img src=x onerror=alert(1)>", b"=1+1", b"\x1b[2J\x1b]0;title\x07", b"bad\xff\xc3", b"a;b\nfn=c 5", b"]]><!--", b"@SCRIPT@"]


def export(kind, *arguments):
    run("spexport", "--to", kind, "-o", kind, *arguments)
    return Path(kind)


def test_every_export_has_the_profiles_totals():
    report = record(compiled("ab.c"), "recursion")
    for kind in ("pprof", "folded", "callgrind"):
        again = Report(export(kind))
        assert (again.total, again.value("a"), again.value("b")) == (report.total, report.value("a"), report.value("b")), kind
    (profile,) = json.loads(export("speedscope").read_text())["profiles"]
    assert sum(profile["weights"]) == profile["endValue"] == report.total
    titles = [title.text for title in ElementTree.parse(export("svg")).iter("{http://www.w3.org/2000/svg}title")]
    assert any(title.startswith("b (") and f"{report.share('b'):.2f}%" in title for title in titles)
    assert Report(export("pprof", "--focus", "^b$")).total == report.value("b", "inclusive")


def test_a_picture_too_large_to_draw_counts_what_it_leaves_out():
    stacks = [(["main", f"way{i}", *["again"] * 500], ms(3)) for i in range(200)]
    write_profile(PROFILE, [*stacks, (["main", *["wide"] * 300], ms(400))])
    warning = run("spexport", "-o", "svg", "--to", "svg").stderr
    left_out, boxes, share = re.search(r"(\d+) of (\d+) boxes.* ([\d.]+)% of the total lacks", warning).groups()
    picture = ElementTree.parse("svg")
    names = [title.text.split()[0] for title in picture.iter("{http://www.w3.org/2000/svg}title")]
    assert (int(boxes), int(left_out) + len(names), share) == (1 + 200 * 501 + 300, int(boxes), "60.0")
    assert names.count("wide") == 300 and {f"way{i}" for i in range(200)} <= set(names)
    assert 2_500_000 < os.path.getsize("svg") < 5_000_000
    assert warning.split("warning: ")[-1].strip() in "".join(picture.getroot().itertext())


def test_callgrind_annotate_reads_the_export():
    need("callgrind_annotate")
    report = record(compiled("ab.c"))
    for flag, name, key in (("no", "a", "self"), ("yes", "main", "inclusive")):
        listing = run("callgrind_annotate", f"--inclusive={flag}", "--auto=no", export("callgrind")).stdout
        assert int(re.search(rf"^ *([\d,]+) .*ab\.c:{name}\b", listing, re.M)[1].replace(",", "")) == report.value(name, key)


def test_speedscopes_file_format_is_kept_to():
    write_profile(PROFILE, [("main;a", ms(3)), ("main;b+c", ms(1))])
    data = json.loads(export("speedscope").read_text())
    jsonschema = pytest.importorskip("jsonschema")
    schema = ROOT / "tests/node_modules/speedscope/dist/release/file-format-schema.json"
    if not schema.exists():
        pytest.skip("speedscope is not installed (make setup test)")
    jsonschema.validate(data, json.loads(schema.read_text()))
    names = [[data["shared"]["frames"][frame]["name"] for frame in stack] for stack in data["profiles"][0]["samples"]]
    assert names == [["main", "a"], ["main", "b", "c"]]


def test_pprofs_web_interface_shows_the_export():
    need("dot")
    record(shutil.copy(compiled("ab.c"), "./ab"))
    os.remove("ab")  # Go 1.19's pprof lists no source for a C program that it can open
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def listens():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with background(pprof_program(), "-no_browser", f"-http=127.0.0.1:{port}", export("pprof")):
        wait_for(listens)
        for page, expected in (("", "<svg"), ("flamegraph", '"main"'), ("top", '"Name":"a"'), ("source?f=^a$", "hot line")):
            assert expected in direct.open(f"http://127.0.0.1:{port}/ui/{page}").read().decode(), page


def test_hostile_names_stay_text_everywhere():
    write_profile(PROFILE, [([b"main", name], ms(100), {"comm": name}) for name in HOSTILE], comments=[b"sp.r.command=\x1b[2J", b"sp.r.warning.x=\x1b[2J"], file=b"\x1b[2J.c", binary=b"/\x1b[2J")
    write_profile("base", [("main", ms(700))])
    views = [["sprep", *view.split()] for view in ("--flat", "--annotate", "--callers .", "--tree", "--traces", "--info", "--by-label comm", "--format csv", "--format json")]
    views += [["spdiff", "--format", kind, "base", PROFILE] for kind in ("text", "markdown", "csv")]
    views += [["spexport", "--to", kind, "-o", "-"] for kind in ("svg", "folded", "speedscope", "callgrind", "html", "firefox")]
    for command in views:
        done = run(*command, text=False)
        assert not re.search("[\x00-\x08\x0b-\x1f]", (done.stdout + done.stderr).decode("utf-8")), command
    assert "<img" not in run("spdiff", "--format=markdown", "base", PROFILE).stdout + export("svg").read_text() + export("html").read_text()
    assert "'=1+1" in [row["name"] for row in csv.DictReader(io.StringIO(run("sprep", "--format=csv").stdout))]
    assert HOSTILE[0].decode() in [row["name"] for row in Report().rows]
    assert len(list(ElementTree.parse("svg").iter("{http://www.w3.org/2000/svg}title"))) == len(HOSTILE) + 1
    assert Report(export("folded")).total == Report(export("callgrind")).total == 700e6


TWO_THREADS = {"server": [("main;parse:7", 30), ("main;wait", 50, "sleeping"), ("main;parse:8", 10)], "helper": [(None, 20), ("start;copy", 5)]}


def test_speedscope_gets_each_thread_in_order():
    data = json.loads(export("speedscope", write_timed_profile(PROFILE, TWO_THREADS)).read_text())
    names = [frame["name"] for frame in data["shared"]["frames"]]
    steps = {profile["name"]: [(names[stack[-1]], weight / 1e6) for stack, weight in zip(profile["samples"], profile["weights"])] for profile in data["profiles"]}
    assert steps == {"server 100": [("parse", 30), ("wait", 50), ("parse", 10)], "helper 101": [("copy", 5)]}


@contextlib.contextmanager
def firefox_profiler(file):
    program = ROOT / "tests/node_modules/.bin/profiler-cli"
    if not program.exists():
        pytest.skip("profiler-cli is not installed (make setup test)")

    environment = {**os.environ, "HOME": os.getcwd(), "PROFILER_CLI_SESSION_DIR": os.getcwd()}

    def ask(*words):
        return run(program, *words, env=environment).stdout

    def loads():
        """It gives its daemon only half a second to start."""
        done = run(program, "load", file, env=environment, status=None)
        late = re.search(r"still be running as pid (\d+)", done.stderr)
        assert late or done.returncode == 0, done.stderr
        if late:
            os.kill(int(late[1]), signal.SIGKILL)
        return not late

    def self_times():
        return {row["name"]: row["selfSamples"] for row in json.loads(ask("thread", "functions", "--json"))["functions"] if row["selfSamples"]}

    wait_for(loads)
    try:
        yield ask, self_times
    finally:
        ask("stop")


def test_the_firefox_profiler_reads_threads_times_lines_and_waits():
    with firefox_profiler(export("firefox", write_timed_profile(PROFILE, TWO_THREADS))) as (ask, self_times):
        assert re.search(r"helper \[tid 101\] - 5\.000ms", ask("profile", "info"))
        ask("thread", "select", "t-0")
        assert self_times() == {"parse": 40, "wait": 50}
        assert re.search(r"Waiting +1 markers .*min=50", ask("thread", "markers"))
        ask("zoom", "push", "0.06,0.085")
        assert self_times() == {"parse": 5, "wait": 20}
    thread = json.loads(Path("firefox").read_text())["threads"][0]
    assert {7, 8} < set(thread["frameTable"]["line"]) and "prog.c" in thread["stringArray"]


def test_the_firefox_profiler_reads_a_profile_without_times():
    write_profile(PROFILE, [("main;a", [3]), ("main;b+c", [1])], metrics=["space/bytes"])
    assert "no times" in run("spexport", "-o", "x.firefox.json").stderr
    with firefox_profiler("x.firefox.json") as (_, self_times):
        assert self_times() == {"a": 3, "c": 1}
