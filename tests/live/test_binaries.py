"""Binaries that vanish, change or hide while they are recorded."""
from checks import *
from harness import *
from sampling import *

pytestmark = pytest.mark.timed


def assert_named_ab(report, seconds=0.4):
    assert_ab(report, seconds)
    assert "binary" not in report.warnings and Report("--annotate").rows[0]["line"] == HOT_LINE


def test_two_plugins_at_one_address(engine):
    for name in "ab":
        shutil.copy(compiled("plugin.c", f"-DNAME={name}", "-shared", "-fPIC"), f"lib{name}.so")
    first, second = run("sprec", "--engine", engine, compiled("plugin.c"), "./liba.so", "./libb.so").stdout.split()
    report = Report()
    assert first == second and (report.row("a")["library"], report.row("b")["library"]) == ("liba.so", "libb.so")
    assert_ab(report)


@pytest.mark.parametrize("link", [[], ["-Wl,--build-id=none"]])
@pytest.mark.parametrize("scenario", ["delete-self", "replace-self"])
@pytest.mark.parametrize("start", [["--engine=perf"], ["--engine=perf", "env"], ["--engine=ptrace", "env"]], ids=" ".join)
def test_deleted_or_rebuilt_as_its_first_act(start, scenario, link):
    shutil.copy(compiled("ab.c", *link), "ab")
    shutil.copy(compiled("ab.c", "-Da=wrong", *link), "other")
    assert_named_ab(record(*start, "./ab", scenario, 0.4, "other", prefix=AS_NOBODY))


def test_written_over_in_place_between_two_runs():
    shutil.copy(compiled("ab.c", "-Wl,--build-id=none"), "ab")
    report = record("sh", "-c", f"./ab; cat {compiled('ab.c', '-Da=second', '-Wl,--build-id=none')} > ab; ./ab")
    assert_split(report, a=50, second=50)


@pytest.mark.parametrize("jail", ["chroot", "namespace"])
def test_names_come_from_the_file_inside_a_jail(engine, jail):
    need_root()
    inside = Path(f"root{os.getcwd()}")
    inside.mkdir(parents=True)
    shutil.copy(compiled("ab.c", "-static"), inside / "ab")
    shutil.copy(compiled("ab.c", "-static", "-Da=wrong"), "ab")
    command = ["chroot", "root", Path("ab").resolve()] if jail == "chroot" else ["unshare", "-m", "sh", "-c", f"mount --bind {inside}/ab ab && exec ./ab"]
    assert_named_ab(record("--engine", engine, *command))


@pytest.mark.parametrize("flags", ["-static", "-static-pie", "-no-pie", "-Wl,--section-start=.text=0x900000"])
def test_each_engine_finds_a_program_wherever_it_was_linked(engine, flags):
    assert_named_ab(record("--engine", engine, compiled("ab.c", flags)))
