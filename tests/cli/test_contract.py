"""Compatibility guarantees: the exported symbols, old profiles, and the spelling of options."""
import json
import re
import shutil
from pathlib import Path

from harness import *


def test_the_library_exports_exactly_the_public_header():
    listing = run("nm", "-D", "--defined-only", BUILD / "lib/libsample.so").stdout
    exported = sorted(re.findall(r" T (\S+)", listing))
    assert exported == (FIXTURES / "exported-symbols.txt").read_text().split()
    assert len(listing.splitlines()) == len(exported) + len({name.split("@")[-1] for name in exported})
    declared = set(re.findall(r"\b(sp_\w+)\(", run("cc", "-E", ROOT / "libsample/sample.h").stdout))
    assert declared == {name.split("@")[0] for name in exported}


def test_the_library_works_in_a_program_that_defines_its_internal_names():
    """The tools do not load libsample.so, so this runs the manual's example against it."""
    symbols = run("nm", "--defined-only", "--extern-only", *(BUILD / "obj/libsample/base").glob("*.o")).stdout
    internal = set(re.findall(r" T (?!sp_)(\w+)", symbols))
    assert "vec_grow" in internal
    example = re.search(r"```c\n(.*?)```", (ROOT / "specs/library.md").read_text(), re.S)[1]
    Path("example.c").write_text(example + "".join(f"void {name}(void) {{ __builtin_trap(); }}\n" for name in internal))
    run("cc", "-rdynamic", f"-I{ROOT}", "example.c", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lsample")
    assert run("./a.out").stdout == "1500 ns in work\n" and Report("example.pb.gz").total == 1500


def test_a_profile_of_format_1_still_opens_whole():
    path = FIXTURES / "format-1.pb.gz"
    then, now = json.loads((FIXTURES / "format-1.json").read_text()), Report(path).data
    assert [{key: row[key] for key in then["rows"][0]} for row in now["rows"]] == then["rows"]
    assert all(now[key] == then[key] for key in ("metric", "unit", "total", "runs", "samples"))
    assert "hot line" in Report("--source", "^a$", path).rows[0]["text"]


def test_a_profile_of_release_1_1_still_opens_with_its_timeline():
    """The JSON is that release's own report."""
    then = json.loads((FIXTURES / "format-1-timeline.json").read_text())
    now = Report("--metric", "wall", "--time", "0.1:0.18", "-n", 0, FIXTURES / "format-1-timeline.pb.gz")
    assert {row["name"]: (row["self"], row["inclusive"]) for row in now.rows} == {row["name"]: (row["self"], row["inclusive"]) for row in then["rows"]}
    assert 0 < now.total == then["total"] < now.data["unfiltered_total"]


def test_the_tools_spell_an_option_the_same_way():
    meaning_of = {}
    for tool in TOOLS:
        assert re.fullmatch(rf"{tool} \(libsample\) [\d.]+\n", run(tool, "--version").stdout)
        for letter, name, argument in listed_options(tool):
            # A tool that records takes the function, and the others show what was recorded.
            name += " FUNCTION" * (name == "--calls" and tool in ("sprec", "spdiff"))
            assert meaning_of.setdefault(name, (letter, argument)) == (letter, argument), (tool, name)
            assert not letter or meaning_of.setdefault(letter, name) == name


def test_help_has_its_descriptions_in_one_column_within_80():
    text = run("sprec", "--help").stdout
    usage, *sections, examples, exit_status = text.split("\n\n")
    assert re.match(r"Usage: sprec .*\n  or:  sprec ", usage) and examples.startswith("Examples:\n") and exit_status.startswith("Exit status:\n")
    lines = [line for section in sections for line in section.splitlines()[1:]]
    assert [line for line in lines if len(line) > 80 or not re.fullmatch(r".{26}  \S.*|  (-\w,|   ) --\S{19,}", line)] == []


def test_the_manuals_example_reads_a_recordings_facts():
    example = re.findall(r"```c\n(.*?)```", (ROOT / "specs/library.md").read_text(), re.S)
    Path("example.c").write_text(example[0].split("int main")[0] + f'int main(void) {{ sp_profile *profile; check(sp_profile_read("-", NULL, &profile)); {example[1]} }}')
    run("cc", "-Wall", "-Werror", f"-I{ROOT}", "example.c", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lsample")
    with open(FIXTURES / "format-1.pb.gz") as profile:
        assert f" took {facts(profile.name)['elapsed']} nanoseconds\n" in run("./a.out", stdin=profile).stdout


def test_setup_lists_the_packages_where_there_is_no_apt():
    Path("bin").mkdir()
    for tool in ("grep", "sort"):
        Path("bin", tool).symlink_to(shutil.which(tool))
    assert "libdwarf-dev" in run(ROOT / "tools/packaging/setup", status=1, env={"PATH": "bin"}).stderr
