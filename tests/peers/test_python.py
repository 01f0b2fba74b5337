"""Python's frames, in every supported version. tools/packaging/setup installs them."""
import collections
import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import *
from sampling import assert_ratio, binomial_bounds

sys.path.append(str(ROOT / "tests/bench"))
import python_scripts

VERSIONS = ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15"]
DEBIAN = "/usr/bin/python3"
SPIN = "import time\ndef spin(seconds):\n    end = time.thread_time() + seconds\n    while time.thread_time() < end: sum(range(5000))\n"


def prefix_of(version):
    prefix = ROOT / "tests/.python" / version
    if not prefix.exists():
        pytest.skip(f"Python {version} is not installed")
    return prefix


def python(version):
    return DEBIAN if version == "debian" else prefix_of(version) / "bin/python3"


def script(text, name="script.py"):
    Path(name).write_text(text)
    return name


def python_stacks(metric="samples", path=PROFILE):
    """By the script's own function names, outermost first."""
    stacks = collections.Counter()
    for sample in Decoded(path).samples():
        stacks[tuple(frame.name for frame in reversed(sample.frames) if frame.file.endswith("script.py"))] += sample.values[metric]
    return stacks


def samples_under(name):
    return [sample for sample in Decoded(PROFILE).samples() if name in sample.names]


@pytest.mark.parametrize("version", VERSIONS)
def test_the_table_agrees_with_the_headers(version):
    headers = prefix_of(version) / f"include/python{version}"
    run("gcc", "-w", f"-I{ROOT}", f"-I{headers}", f"-I{headers}/internal", f"-I{headers}/internal/mimalloc",
        WORKLOADS / "python_layout.c", ROOT / "libsample/record/python/layouts.c", "-o", "check")
    assert run("./check").stdout == f"checked {version}\n"


@pytest.mark.timed
@pytest.mark.parametrize("version, engine", [*((version, "perf") for version in VERSIONS), ("debian", "ptrace"), ("3.14", "ptrace")], indirect=["engine"])
def test_a_generated_script_has_its_true_stacks_and_lines(version, engine):
    text = python_scripts.generate(sum(version.encode()), 1.2)
    spent = [float(word) for word in run("sprec", "--engine", engine, python(version), script(text)).stdout.split()]
    lines, read, unread, impossible = text.splitlines(), 0, 0, 0
    for sample in Decoded(PROFILE).samples():
        frames = [(frame.name, frame.line) for frame in reversed(sample.frames) if frame.file == f"{os.getcwd()}/script.py"]
        assert ("python_unread" in sample.labels) == ("[python unread]" in sample.names) and not (frames and "python_unread" in sample.labels)
        read += sample.values["samples"] * bool(frames)
        unread += sample.values["samples"] * ("python_unread" in sample.labels)
        impossible += sample.values["samples"] * bool(frames and not python_scripts.is_possible(lines, frames))
    assert read > 800 and unread <= binomial_bounds(read + unread, 0.05)[1] and impossible <= binomial_bounds(read, 0.001)[1]
    report = Report("--mine", "--by", "line", "-n", 0)
    found = [sum(row["self"] for row in report.rows if row["line"] and f"# loop {index}" in lines[row["line"] - 1]) for index in range(len(spent))]
    for value, seconds in zip(found[:2], spent):
        assert_ratio(report, value, sum(found), 100 * seconds / sum(spent))


FAMILY = SPIN + """
import asyncio, multiprocessing, threading
def in_thread(): spin(0.05)
def in_child(): spin(0.05)
async def inner(): spin(0.05)
async def outer(): await inner()
def größe(): spin(0.05)
def 函数(): spin(0.05)
def deep(levels): return deep(levels - 1) if levels else spin(0.05)
if __name__ == "__main__":
    for worker in threading.Thread(target=in_thread), multiprocessing.get_context("fork").Process(target=in_child):
        worker.start()
        worker.join()
    asyncio.run(outer())
    größe()
    函数()
    deep(500)
"""


@pytest.mark.parametrize("version, engine", [("3.10", "perf"), ("debian", "perf"), ("3.12", "ptrace"), ("3.15", "ptrace")], indirect=["engine"])
def test_threads_children_coroutines_and_deep_recursion(version, engine):
    run("sprec", "--engine", engine, python(version), script(FAMILY))
    spinning = {stack[:-1] for stack in python_stacks() if stack[-1:] == ("spin",)}
    top = "<module>"
    assert spinning == {("in_thread",), (top, "in_child"), (top, "outer", "inner"), (top, "größe"), (top, "函数"), (top, *["deep"] * 501)}


THROWN = SPIN + """
def inner():
    try: yield
    except KeyError: spin(0.05)
    yield
def outer(): yield from inner()
generator = outer()
next(generator)
generator.throw(KeyError)
"""


@pytest.mark.parametrize("version", ["3.10", "3.13"])
def test_a_generator_that_an_exception_resumes_has_its_callers(version):
    run("sprec", "--engine", "ptrace", python(version), script(THROWN))
    assert {stack for stack in python_stacks() if "spin" in stack} == {("<module>", "outer", "inner", "spin")}


def test_jit_code_is_its_functions_time_and_has_no_line():
    text = "def work():\n    x = 1.0\n    for turn in range(2_000_000):\n        y = turn\n        x = x" + " * 1.0" * 20 + "\nwork()"
    run("sprec", "--engine", "ptrace", python("3.14"), script(text), env={**os.environ, "PYTHON_JIT": "1"})
    report = Report("--mine", "--by", "line")
    assert (report.rows[0]["name"], report.rows[0]["line"]) == ("work", 0) and "PYTHON_JIT=0" in report.warnings["python-jit"]


def test_functions_of_one_name_in_one_file_stay_apart():
    run("sprec", "--engine", "ptrace", DEBIAN, script(SPIN + "cheap = lambda: spin(0.02)\ndear = lambda: spin(0.08)\ncheap(), dear()"))
    assert [row["name"] for row in Report("--mine", "--inclusive").rows if "lambda" in row["name"]] == ["<lambda> (line 6)", "<lambda> (line 5)"]
    assert 0 < Report("--focus", "<lambda> (line 5)").total < Report("--focus", "<lambda> (line 6)").total


def test_reused_code_objects_never_lend_their_names():
    text = SPIN + "for turn in range(40):\n    space = {'spin': spin}\n    exec(f'def f{turn}(): spin(0.004)', space)\n    space.pop(f'f{turn}')()\n"
    run("sprec", "--engine", "ptrace", "-F", 2000, DEBIAN, script(text))
    assert len({name for sample in samples_under("spin") for name in sample.names if re.fullmatch(r"f\d+", name)}) > 30


def test_an_embedded_python_stands_between_its_hosts_frames(engine):
    library = prefix_of("3.13") / "lib/libpython3.13.so.1.0"
    code = "import ctypes\ndef middle(): ctypes.CDLL(None).called_back()\nmiddle()"
    run("sprec", "--engine", engine, compiled("python_host.c", "-rdynamic", "-ldl"), library, code, env={**os.environ, "PYTHONHOME": str(library.parents[1])})
    wanted = ["called_back", "PyCFuncPtr_call", "middle", "<module>", "_PyEval_EvalFrameDefault", "main"]
    assert {tuple(name for name in sample.names if name in wanted) for sample in samples_under("called_back") if "python_unread" not in sample.labels} == {tuple(wanted)}
    assert Report("--mine").rows[0]["name"] == "called_back"


def test_a_python_that_is_unloaded_and_loaded_again(engine):
    library = prefix_of("3.11") / "lib/libpython3.11.so.1.0"
    codes = [SPIN.replace("spin", name) + f"{name}(0.06)" for name in ("first", "second")]
    run("sprec", "--engine", engine, compiled("python_host.c", "-rdynamic", "-ldl"), library, *codes, env={**os.environ, "PYTHONHOME": str(library.parents[1])})
    assert samples_under("first") and samples_under("second")


WAITING = "import threading, time\ndef nap(): time.sleep(60)\nthreading.Thread(target=nap).start()\ndef block(): print(flush=True); input()\nblock()"


@pytest.mark.parametrize("version", ["3.10", "3.14"])
def test_waits_that_began_before_attaching_have_their_lines(engine, version):
    with background(python(version), script(WAITING), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        wait_for(lambda: all(") S " in path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/stat")))
        run("sprec", "--engine", engine, "--wall", "-d", 0.2, "-p", process.pid)
    assert {stack for stack, value in python_stacks("wall").items() if stack and value} == {("nap",), ("<module>", "block")}
    assert {(row["syscall"], row["line"]) for row in Report("--io").rows} >= {("clock_nanosleep" if version != "3.10" else "pselect6", 2), ("read", 4)}


def test_a_python_in_another_pid_and_mount_namespace(engine):
    need_root()
    inside = f"mount -t tmpfs none /mnt && cp {DEBIAN} /mnt/renamed && /mnt/renamed script.py; true"
    script(SPIN + "import threading\nthreading.Thread(target=spin, args=(0.1,)).start()")
    run("sprec", "--engine", engine, "unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", inside)
    assert python_stacks()[("spin",)]


GIL = SPIN + """
import ctypes, threading
def hog(): ctypes.PyDLL(None).usleep(400_000)
def other(): spin(0.05)
threads = [threading.Thread(target=target) for target in (other, hog)]
for thread in threads: thread.start()
for thread in threads: thread.join()
"""


@pytest.mark.parametrize("version, engine", [("debian", "perf"), ("debian", "ptrace"), ("3.13", "perf")], indirect=["engine"])
def test_the_gil_has_its_waiters_and_its_holder(version, engine):
    run("sprec", "--engine", engine, "--wall", python(version), script(GIL))
    rows = [row for row in Report("--locks").rows if row["lock"] == "GIL"]
    assert {row["kind"] for row in rows} == {"GIL"}
    assert max((row for row in rows if row["relation"] == "holder"), key=lambda row: row["self"])["name"] == "hog"
    assert "spin" in [row["name"] for row in rows if row["relation"] == "waiter"]
    assert "[holder not known]" not in [row["name"] for row in rows]


def test_the_heap_has_pythons_lines(engine):
    text = "kept = []\nfor _ in range(30):\n    kept.append(bytearray(3 << 20))\n    kept.append(bytearray(1 << 20))\n"
    run("sprec", "--engine", engine, "--heap", DEBIAN, script(text))
    rows = Report("--mine", "--by", "line", "--metric", "alloc_space").rows
    assert [(row["line"], round(row["self"] / 2**20 / 30)) for row in rows[:2]] == [(3, 3), (4, 1)]
    assert not any("python_unread" in sample.labels for sample in Decoded(PROFILE).samples() if sample.values["alloc_space"])


def test_perf_trampolines_add_no_second_frame(engine):
    run("sprec", "--engine", engine, python("3.13"), "-X", "perf", script(SPIN + "def outer(): spin(0.2)\nouter()"))
    for row in Report("--by-label=process").rows:
        Path(f"/tmp/perf-{row['name']}.map").unlink(missing_ok=True)
    assert {stack for stack in python_stacks() if "spin" in stack} == {("<module>", "outer", "spin")}
    assert [row["name"] for row in Report("--mine", "-n", 0).rows].count("spin") == 1


def test_spdiff_finds_the_slower_line():
    for side, turns in ("base", 1), ("new", 4):
        script(f"import time\ndef work():\n    for _ in range(1_500_000): pass\n    for _ in range({turns} * 1_500_000): pass\nwork()")
        run("sprec", "--engine", "ptrace", "--embed-source", "--repeat", 3, "-o", side, DEBIAN, "script.py")
    rows = json.loads(run("spdiff", "--format", "json", "--mine", "--source", "^work$", "base", "new").stdout)["rows"]
    grown = max(rows, key=lambda row: row["new"] - row["base"])
    assert (grown["name"], grown["line"]) == ("work", 4)


@pytest.mark.parametrize("path, change, is_changed", [
    ("$PWD/current/work.py", "pass", False),
    ("$PWD/current/work.py", "open('first/work.py', 'a').write('#')", True),
    ("$PWD/current/work.py", "os.remove('current'); os.symlink('second', 'current')", True),
    ("work.py", "os.chdir('first')", True)], ids=["nothing", "edited", "link replaced", "relative"])
def test_source_that_is_not_what_ran_is_said_to_have_changed(path, change, is_changed):
    for folder in "first", "second":
        os.mkdir(folder)
        script(SPIN, f"{folder}/work.py")
    os.symlink("first", "current")
    script("\n" * 9, "work.py")
    code = f"import os, runpy, sys, time\ntime.sleep(0.02)\n{change}\nrunpy.run_path(sys.argv[1])['spin'](0.05)"
    run("sprec", "--engine", "ptrace", DEBIAN, "-c", code, path.replace("$PWD", os.getcwd()))
    assert ("source-changed" in Report("--source", "^spin$").warnings) == is_changed


def test_a_page_lists_the_users_embedded_files_and_counts_the_librarys():
    run("sprec", "--engine", "ptrace", DEBIAN, script("import fractions\nsum(fractions.Fraction(1, 7) for _ in range(30_000))"))
    said = run("spexport", "-o", "page.html").stderr
    assert "/script.py" in said and "fractions.py" not in said and "of installed packages" in said


def test_an_unknown_build_is_named_and_never_read():
    report = record(python("free-threaded"), script(SPIN + "spin(0.1)"))
    assert "free-threaded" in report.warnings["python-build"] and "[python]" not in Decoded(PROFILE).files


def test_no_python_leaves_the_interpreters_own_profile(engine):
    report = record("--engine", engine, "--no-python", DEBIAN, script(SPIN + "spin(0.1)"))
    assert report.value("_PyEval_EvalFrameDefault", "inclusive") and "[python]" not in Decoded(PROFILE).files
