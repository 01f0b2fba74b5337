"""Installing, and the two promises: the exported names, and old profiles."""
import fcntl
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import *

TOOLS = ["sprec", "sprep", "spmerge", "spdiff", "spconv", "spexport"]
FIXTURES = ROOT / "tests/fixtures"


def make(*arguments):
    with open(BUILD / "test.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        run("make", "-s", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", *arguments, timeout=300)


def assert_records_and_reports(prefix):
    alone = {"env": {"PATH": f"{prefix}/bin:/usr/bin:/bin"}}
    run("sprec", compiled("ab.c"), "plain", 0.1, **alone)
    assert "hot line" in run("sprep", "--annotate", **alone).stdout
    assert f"{prefix}/bin/../lib/libsample.so.1" in run("ldd", f"{prefix}/bin/sprep", **alone).stdout


def test_a_private_prefix_works_and_uninstalls(work):
    prefix = work / "prefix"
    make("install", f"PREFIX={prefix}")
    assert_records_and_reports(prefix)
    Path("example.c").write_text(re.search(r"```c\n(.*?)```", (ROOT / "specs/library.md").read_text(), re.S)[1])
    run("sh", "-c", "cc -Wall -Werror example.c $(pkg-config --cflags --libs libsample)", env={**os.environ, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"})
    assert run("./a.out").stdout == "1500 ns in work\n" and Report("example.pb.gz").total == 1500
    completes = f"source {prefix}/share/bash-completion/completions/sprep; COMP_WORDS=(sprep %s); COMP_CWORD=%d; _sprep; echo ${{COMPREPLY[*]}}"
    assert run("bash", "-c", completes % ("--ann", 1)).stdout == "--annotate\n" and run("bash", "-c", completes % ("--format j", 2)).stdout == "json\n"
    need("man", "zsh")
    for tool in TOOLS:
        page = run("man", "--warnings", "-l", prefix / f"share/man/man1/{tool}.1", env={**os.environ, "MANWIDTH": "300"})
        assert page.stderr == "" and all(option in page.stdout for option in re.findall(r"--[a-z-]+", run(tool, "--help").stdout))
        run("zsh", "-n", prefix / f"share/zsh/site-functions/_{tool}")
    make("uninstall", f"PREFIX={prefix}")
    assert [path for path in prefix.rglob("*") if not path.is_dir()] == []


def test_the_deb_works_where_it_is_unpacked(work):
    need("dpkg-deb", "dpkg-shlibdeps")
    make("deb")
    (package,) = BUILD.glob("libsample_*.deb")
    assert re.search("libdwarf.*libcapstone", run("dpkg-deb", "-f", package, "Depends").stdout)
    run("dpkg-deb", "-x", package, "root")
    assert_records_and_reports(work / "root/usr")


@pytest.mark.parametrize("origin", ["tarball", "clone"])
def test_it_builds_from_source_and_outlives_its_build_tree(work, origin):
    if origin == "tarball":
        make("dist")
        os.mkdir("tree")
        run("tar", "-xf", *BUILD.glob("libsample-*.tar.gz"), "-C", "tree", "--strip-components=1")
    elif (ROOT / ".git").exists():
        run("git", "clone", "-q", f"file://{ROOT}", "tree")
    else:
        pytest.skip("this is no git checkout")
    run("make", "-s", "-C", "tree", "install", "CFLAGS=-O0", f"PREFIX={work}/prefix", timeout=400)
    shutil.rmtree("tree")
    assert_records_and_reports(work / "prefix")


def test_the_exported_names_are_the_promised_ones():
    listing = run("nm", "-D", "--defined-only", BUILD / "lib/libsample.so").stdout
    exported = sorted(re.findall(r" T (\S+)", listing))
    assert exported == (FIXTURES / "exported-symbols.txt").read_text().split() and len(listing.splitlines()) == len(exported) + 1
    declared = set(re.findall(r"\b(sp_\w+)\(", run("cc", "-E", ROOT / "libsample/sample.h").stdout))
    assert declared == {name.split("@")[0] for name in exported}


def test_a_profile_of_format_1_still_opens_whole():
    path = FIXTURES / "format-1.pb.gz"
    then, now = json.loads((FIXTURES / "format-1.json").read_text()), Report(path).data
    assert [{key: row[key] for key in then["rows"][0]} for row in now["rows"]] == then["rows"]
    assert all(now[key] == then[key] for key in ("metric", "unit", "total", "runs", "samples"))
    assert "hot line" in Report("--source", "^a$", path).rows[0]["text"]


def test_includes_point_one_way():
    below = {"base": [], "profile": ["base"], "analysis": ["profile"], "binary": ["profile"], "trace": ["binary"], "record": ["trace"], "converters": ["record", "analysis"], "tools": ["converters"]}

    def reach(layer):
        return {layer}.union(*map(reach, below[layer]))

    for layer in below:
        files = list((ROOT / layer if (ROOT / layer).exists() else ROOT / "libsample" / layer).rglob("*.[ch]"))
        used = {name for file in files for name in re.findall(r'#include "(?:libsample/)?(\w+)/', file.read_text())} & set(below)
        assert files and used <= reach(layer), layer


def test_the_tools_spell_an_option_the_same_way():
    meaning_of = {}
    for tool in TOOLS:
        assert re.fullmatch(rf"{tool} \(libsample\) [\d.]+\n", run(tool, "--version").stdout)
        for letter, name, argument in re.findall(r"^  (-\w, |    )(--[\w-]+)(=[A-Z]*)?", run(tool, "--help").stdout, re.M):
            assert meaning_of.setdefault(name, (letter, argument)) == (letter, argument), (tool, name)
            assert not letter.strip() or meaning_of.setdefault(letter, name) == name
