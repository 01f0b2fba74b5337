"""Python, Node and Java, through what each offers. The flags are read from the guide, so they stay true."""
import glob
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


def modern_python():
    folders = [*os.get_exec_path(), str(ROOT / "tests/.python/bin"), *glob.glob(os.path.expanduser("~/.pyenv/versions/3.1[2-9]*/bin"))]
    for path in (f"{folder}/python3" for folder in folders):
        if os.access(path, os.X_OK) and run(path, "-c", "import sys; sys.activate_stack_trampoline", status=None).returncode == 0:
            return path
    pytest.skip("Python 3.12 or later is not installed")


def recorded(*command):
    """Runtimes leave their maps in /tmp, and the profile says under which process."""
    report = record(*command)
    for row in Report("--by-label=process").rows:
        Path(f"/tmp/perf-{row['name']}.map").unlink(missing_ok=True)
    return report


def advice(report):
    return report.warnings.get("runtime") or report.warnings["unnamed"]


def test_python_functions_stand_among_the_native_ones(sprec):
    python = modern_python()
    if sprec[0] != "sprec" and run(*sprec[: sprec.index("sprec")], python, "-V", status=None).returncode:
        sprec = sprec[sprec.index("sprec") :]
    shutil.copy(WORKLOADS / "script.py", ".")
    run(*sprec, python, *recipe("Python"))
    report = Report("--inclusive")
    for row in Report("--by-label=process").rows:
        Path(f"/tmp/perf-{row['name']}.map").unlink(missing_ok=True)
    assert report.share("[truncated]") < 5 and "runtime" not in report.warnings
    assert report.share_of_samples(f"py::outer:{os.getcwd()}/script.py") > 50 and report.share_of_samples("_PyEval_EvalFrameDefault") > 50
    mine = Report("--mine")
    assert sum(row["self"] for row in mine.rows if row["name"].endswith("script.py")) > 0.6 * (mine.total - mine.value("[kernel]") - mine.value("[unsampled]"))


def test_python_without_names_is_given_its_flag():
    assert "-X perf" in advice(record("python3", WORKLOADS / "script.py"))


def test_node_has_names_and_lines_live_and_from_perf():
    need("node")
    shutil.copy(WORKLOADS / "script.js", ".")
    assert "--perf-basic-prof" in advice(record("node", "script.js"))
    recorded("node", *recipe("JavaScript"))
    perf_record("-k", "mono", "-g", "node", *recipe("JavaScript"))
    for path in (PROFILE, "perf.data"):
        hottest = Report("--mine", "--annotate", path).rows[0]
        assert "inner" in hottest["name"] and hottest["line"] == line_of("script.js", "hot line")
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
