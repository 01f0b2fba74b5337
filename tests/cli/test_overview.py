"""--overview, which leads with what a recording was made for; and views as Markdown."""
from checks import assert_golden
from harness import *
from heap_blocks import write_blocks
from profiles import *
from spans import LIBC, WALL


def answers(*arguments):
    return [(row["metric"], row["name"], row["line"], row["self"]) for row in Report("--overview", *arguments).rows]


def test_library_time_counts_for_the_users_calling_line():
    write_profile(PROFILE, [("main:2;copy", ms(500)), ("main:2", ms(100)), ("main:3;f:9", ms(300)), ("main:4", ms(50))], places={"copy": LIBC})
    assert answers("-n", 2) == [("cpu", "main", 2, 600e6), ("cpu", "f", 9, 300e6)]
    assert answers("--ignore=copy", "--metric=samples")[0] == ("samples", "f", 9, 300)


def test_a_heap_has_its_peak_and_what_was_never_freed():
    write_blocks(("leak", 200, 0, "exit"), ("scratch", 400, 50_000, 59_500))
    assert answers() == [("inuse_space", "leak", 1, 200)]
    assert "200 B of memory never freed (--flat --metric inuse_space)" in run("sprep", "--overview").stdout


def test_commands_come_first_if_the_path_has_several_and_time_without_one_is_no_command():
    def write(*commands):
        samples = [("main", [0, 10**9, 10**9], {"command": command} if command else {}) for command in commands]
        write_profile(PROFILE, samples, metrics=(*WALL, "elapsed/nanoseconds"), extra=[(14, "wall")])

    write("cc a.c", None)
    assert answers() == [("elapsed", "main", 1, 2e9)]
    write("cc a.c", "cc b.c", None, None)
    assert [name for _, name, *_ in answers()] == ["cc a.c", "cc b.c", "main"] and "For 50% of the time, the command is not known" in run("sprep", "--overview").stdout
    assert answers("--metric=wall") == [("wall", "main", 1, 4e9)]


def test_each_kind_of_recording_has_its_own_answer():
    assert_golden("overview.txt", "".join(run("sprep", "--overview", FIXTURES / f"{name}.pb.gz").stdout + "\n" for name in ("locks", "heap")))


def test_markdown_is_for_sharing_so_it_masks_commands_and_takes_no_unverified_source():
    Path("prog.c").write_text("private text\n")
    write_profile(PROFILE, [(["a|b"], ms(900), {"run": "r"})], file=os.path.abspath("prog.c"), comments=["sp.format=1", "sp.r.command=./prog --password hunter2"])
    text, markdown = (run("sprep", "--annotate", f"--format={kind}").stdout for kind in ("text", "markdown"))
    assert [secret in text for secret in ("hunter2", "private text")] == [True, True]
    assert [secret in markdown for secret in ("hunter2", "private text")] == [False, False]
    assert "| 900 ms | 100.0% | 0.3 | 900 ms | 100.0% | 0.3 | a\\|b | prog.c:1 |" in run("sprep", "--format=markdown").stdout
