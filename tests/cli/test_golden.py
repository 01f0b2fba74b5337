"""
Whole outputs for fixed profiles, which the simulator once made. After a change that is meant to show, UPDATE_GOLDEN=1
rewrites them; read their diff before it is committed.
"""
from checks import *
from harness import *
from profiles import *


REPORTS = {
    "wall": "locks.pb.gz",
    "wall-threads": "--by-label thread locks.pb.gz",
    "wall-timeline": "--timeline locks.pb.gz",
    "wall-info": "--info locks.pb.gz",
    "wall-range": "--time 0.2:0.4 --metric cpu --format csv locks.pb.gz",
    "locks": "--locks locks.pb.gz",
    "elapsed": "--metric elapsed locks.pb.gz",
    "heap": "heap.pb.gz",
    "heap-timeline": "--timeline heap.pb.gz",
    "heap-sizes": "--metric alloc_objects --by-label bytes -n 5 heap.pb.gz",
}


@pytest.mark.parametrize("name", REPORTS)
def test_a_report(name):
    assert_golden(f"{name}.txt", run("sprep", *REPORTS[name].split(), cwd=FIXTURES, env={**os.environ, "TZ": "UTC"}).stdout)


@pytest.mark.parametrize("kind", ["folded", "callgrind", "speedscope", "firefox"])
def test_an_export(kind):
    write_timed_profile(PROFILE, {name: [(stack, length // 10, *state) for stack, length, *state in steps] for name, steps in TWO_THREADS.items()})
    assert_golden(f"export.{kind}", export(kind).read_text().replace(run("spexport", "--version").stdout.split()[-1], "VERSION"))


def test_the_boxes_of_a_flame_graph():
    write_profile(PROFILE, SMALL_PROGRAM)
    assert_golden("boxes.txt", "".join(re.findall(r"^.*<title>.*\n", export("svg").read_text(), re.M)))


def write_builds():
    for side, costs in {"base": (300, 50, 80), "new": (300, 150, 0)}.items():
        os.mkdir(side)
        for number, speed in enumerate([1, 1.02, 0.98, 1.01, 0.99]):
            stacks = ["main:2;work:5", "main:2;work:6;grows:9", "main:3;gone:12"]
            write_profile(f"{side}/{number}", [(stack, ms(round(cost * speed)), {"run": f"{side}{number}"}) for stack, cost in zip(stacks, costs) if cost])


@pytest.mark.parametrize("name, flags", {"text": "--fail-above 50", "markdown": "--format markdown", "lines": "--source work", "csv": "--format csv --inclusive"}.items())
def test_a_comparison(name, flags):
    write_builds()
    assert_golden(f"comparison-{name}.txt", run("spdiff", *flags.split(), "base", "new").stdout)
