"""Installing, from the build tree and from each kind of package."""
import fcntl
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import *

VERSION = re.search("VERSION := (.*)", (ROOT / "Makefile").read_text())[1]


def make(*arguments):
    with open(BUILD / "test.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        run("make", "-s", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", *arguments, timeout=300)


def assert_records_and_reports(prefix):
    alone = {"env": {"PATH": f"{prefix}/bin:/usr/bin:/bin"}}
    run("sprec", compiled("ab.c"), "plain", 0.1, **alone)
    assert "hot line" in run("sprep", "--annotate", **alone).stdout
    assert "heap: 9.6" in run("sprec", "--heap-rate", 1, compiled("heap.cc"), "none", 10, **alone).stderr
    run("sprec", "--wall", compiled("waits.c"), "alloca", **alone)
    assert "in_variable_frame" in run("sprep", "--inclusive", **alone).stdout
    run("sprec", "--engine=ptrace", "--calls", "a", compiled("ab.c"), "plain", 0.05, **alone)
    assert Report("--calls").rows[0]["calls"] > 0
    run("sprec", "--every", 0.1, "-o", "history", "python3", "-c", "import time\ndef spin():\n while time.process_time() < 0.25: pass\nspin()", **alone)
    assert Report("history").value("spin", "inclusive") > 0 and len(os.listdir("history")) > 1
    for tool in TOOLS:
        assert VERSION in run(tool, "--version", **alone).stdout
        for pattern in (f"man/man1/{tool}.1*", f"bash-completion/completions/{tool}", f"zsh/*/_{tool}"):
            assert any((prefix / "share").glob(pattern)), pattern
    assert f"{prefix}/bin/../lib/libsample-toolkit-{VERSION}.so" in run("ldd", f"{prefix}/bin/sprep", **alone).stdout


def test_a_private_prefix_works_and_uninstalls(work):
    prefix = work / "prefix"
    make("install", f"PREFIX={prefix}")
    assert_records_and_reports(prefix)
    Path("example.c").write_text(re.search(r"```c\n(.*?)```", (ROOT / "specs/library.md").read_text(), re.S)[1])
    run("sh", "-c", "cc -Wall -Werror example.c $(pkg-config --cflags --libs libsample)", env={**os.environ, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"})
    assert run("./a.out").stdout == "1500 ns in work\n" and Report("example.pb.gz").total == 1500
    completes = f"source {prefix}/share/bash-completion/completions/sprep; COMP_WORDS=(sprep %s); COMP_CWORD=%d; _sprep; echo ${{COMPREPLY[*]}}"
    assert run("bash", "-c", completes % ("--ann", 1)).stdout == "--annotate\n" and run("bash", "-c", completes % ("--format j", 2)).stdout == "json\n"
    need("man")
    for tool in TOOLS:
        page = run("man", "--warnings", "-l", prefix / f"share/man/man1/{tool}.1", env={**os.environ, "MANWIDTH": "300"})
        assert page.stderr == "" and all(option in page.stdout for option in re.findall(r"--[a-z-]+", run(tool, "--help").stdout))
    make("uninstall", f"PREFIX={prefix}")
    assert [path for path in prefix.rglob("*") if not path.is_dir()] == []


def test_the_deb_works_where_it_is_unpacked(work):
    need("dpkg-deb", "dpkg-shlibdeps")
    make("deb")
    (package,) = BUILD.glob(f"libsample_{VERSION}_*.deb")
    assert re.search("libdwarf.*libcapstone", run("dpkg-deb", "-f", package, "Depends").stdout)
    run("dpkg-deb", "-x", package, "root")
    assert_records_and_reports(work / "root/usr")


def test_the_tarball_builds_and_outlives_its_build_tree(work):
    make("dist")
    os.mkdir("tree")
    run("tar", "-xf", BUILD / f"libsample-{VERSION}.tar.gz", "-C", "tree", "--strip-components=1")
    # So this is also the install from a clone.
    if (ROOT / ".git").exists():
        assert {str(path.relative_to("tree")) for path in Path("tree").rglob("*") if not path.is_dir()} >= set(run("git", "-C", ROOT, "ls-files").stdout.splitlines())
    # With the same sources, compiling them again would show nothing more. The rest is built anew.
    for folder in ("gen", "obj"):
        shutil.copytree(BUILD / folder, f"tree/build/{folder}", ignore=shutil.ignore_patterns("tests"))
    run("make", "-s", "-C", "tree", "install", f"PREFIX={work}/prefix", timeout=400)
    shutil.rmtree("tree")
    assert_records_and_reports(work / "prefix")


def test_zsh_completes_options_and_their_values(work):
    need("zsh")
    make("install", f"PREFIX={work}")
    # The shell completes each line, then turns it into a command that saves it.
    keys = "".join(f"zpty -w shell $'{line}\\t\\C-aprint -r -- >>lines '\n" for line in ("sprep --ann", "sprep --format=j", "spexport --to sv", "sprec --engine pt"))
    setup = f"fpath=({work}/share/zsh/site-functions $fpath); bindkey -e; autoload compinit; compinit -u -D"
    script = f"zmodload zsh/zpty; zpty shell zsh -f; zpty -w shell '{setup}'\n{keys}zpty -w shell exit; while zpty -r shell; do :; done"
    run("zsh", "-fc", script, env={**os.environ, "TERM": "xterm"})
    assert Path("lines").read_text().splitlines() == ["sprep --annotate", "sprep --format=json", "spexport --to svg", "sprec --engine ptrace"]
