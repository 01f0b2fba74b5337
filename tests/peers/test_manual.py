"""Every command that the README, the manual and --help show."""
import os
import re
import shutil

import pytest
from harness import *
from peers import *


@pytest.fixture
def stage_set():
    """The files that the examples speak of."""
    quick = "-DSECONDS=0.1"
    for name, flags in (("prog", [quick]), ("old", [quick]), ("prog-pg", [quick, "-pg"])):
        shutil.copy(compiled("wordfreq.c", WORKLOADS / "first_wait.c", *flags), name)
    shutil.copy(ROOT / "specs/sampling.md", "input.txt")
    shutil.copy(WORKLOADS / "script.py", ".")
    run("./prog-pg", "input.txt")
    perf_record("--call-graph", "dwarf", "./prog", "input.txt")
    run("sh", "-ec", "for name in profile base new; do sprec -o $name.pb.gz ./prog input.txt; done; mkdir runs; cp base.pb.gz new.pb.gz runs")


def commands_in(path):
    lines = [line for block in re.findall(r"```sh\n(.*?)```", path.read_text(), re.S) for line in block.splitlines()]
    return [line for line in lines if not line.startswith(("make ", "spview"))]  # the first runs this, and the second needs a terminal


def run_all(commands, **options):
    assert commands
    for command in commands:
        run("bash", "-o", "pipefail", "-c", command, **options)


@pytest.mark.parametrize("page", [page for page in [ROOT / "README.md", *sorted(ROOT.glob("specs/*.md"))] if commands_in(page)], ids=lambda page: page.name)
def test_the_manuals_commands_work(stage_set, page):
    need("parallel")
    if page.name == "guide.md":
        shutil.rmtree("runs")
    with background("sh", "-c", "while :; do :; done") as server:
        run_all(commands_in(page), env={**os.environ, "PID": str(server.pid)})


def test_the_examples_in_help_work(stage_set):
    with background("sleep", 100) as target:
        for tool in set(TOOLS) - {"spview"}:  # it needs a terminal
            examples = run(tool, "--help").stdout.split("Examples:\n")[1].split("\n\n")[0]
            run_all(examples.splitlines(), env={**os.environ, "PID": str(target.pid)})
