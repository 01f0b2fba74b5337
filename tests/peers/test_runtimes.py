"""Node and Java, through what each offers. The flags are read from the guide, so they stay true."""
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import *
from peers import *
from sampling import *


def recipe(language):
    """The guide's command, from the runtime's first flag on."""
    return re.search(rf"^\| {language} \| `sprec \S+ (.*?)`", (ROOT / "specs/guide.md").read_text(), re.M)[1].split()


def recorded(*command):
    """Runtimes leave their maps in /tmp, and the profile says under which process."""
    report = record(*command)
    for row in Report("--by-label=process").rows:
        Path(f"/tmp/perf-{row['name']}.map").unlink(missing_ok=True)
    return report


def advice(report):
    return report.warnings.get("runtime") or report.warnings["unnamed"]


def test_node_has_names_and_lines_live_and_from_perf():
    need("node")
    shutil.copy(WORKLOADS / "script.js", ".")
    assert "--perf-basic-prof" in advice(record("node", "script.js"))
    recorded("node", *recipe("JavaScript"))
    perf_record("-k", "mono", "-g", "node", *recipe("JavaScript"))
    for path in (PROFILE, "perf.data"):
        hottest = Report("--mine", "--annotate", path).rows[0]
        assert "inner" in hottest["name"] and (hottest["file"], hottest["line"]) == (os.path.abspath("script.js"), line_of("script.js", "hot line"))
    for dump in Path().glob("jit-*.dump"):
        dump.unlink()
    assert "was not found" in Report("perf.data").warnings["jitdump"]


def test_what_perf_inject_makes_of_a_jitdump_is_named():
    need("node")
    perf_record("-k", "mono", "-g", "node", "--perf-prof", WORKLOADS / "script.js", output="raw.data")
    run("perf", "--buildid-dir", os.environ["PERF_BUILDID_DIR"], "inject", "-j", "-i", "raw.data", "-o", "perf.data")
    assert "inner" in Report("perf.data").rows[0]["name"]


def test_java_has_names_and_whole_stacks():
    need("java", "javac")
    run("javac", "-d", ".", WORKLOADS / "Main.java")
    said = advice(record("java", "Main"))
    assert "-XX:+PreserveFramePointer" in said and "node" not in said
    report = recorded("java", *recipe("Java"))
    assert Report("--mine").rows[0]["name"] == "int Main.inner(int)" and report.share("[truncated]") < 10


@pytest.mark.timed
def test_a_forked_process_has_its_own_generated_code():
    maps = run("sprec", compiled("forked_jit.c")).stdout.split()
    for path in maps:
        os.unlink(path)
    assert_split(Report(), of_child=75, of_parent=25)


SCRIPT = """
function spinning() { let x = 0; for (let i = 0; i < 3e5; i++) x = (x * 31 + i) % 1009; return x; }
for (let i = 0; i < 200; i++) spinning();
console.log(process.pid);
"""


def test_jit_code_is_named_from_its_map():
    need("node")
    done = run("sprec", "node", "--perf-basic-prof", "-e", SCRIPT)
    os.remove(f"/tmp/perf-{done.stdout.strip()}.map")
    report = Report()
    assert report.rows[0]["library"] == "[jit]" and re.search(r"spinning|\[eval\]", report.rows[0]["name"]) 
    assert report.share("_start") > 80
