"""Binaries that change while they are read."""
import os
import shutil
from pathlib import Path

import pytest
from harness import *

DAMAGES = {"cut": ": > {}", "replaced": "cat other > {}", "patched": "dd if=other of={} conv=notrunc status=none"}


def enlarged(source, path):
    """Too large to be copied, so that it is mapped."""
    Path(path).write_bytes(Path(source).read_bytes() + bytes(5 << 20))
    os.chmod(path, 0o755)


def once_named(command):
    """Naming lags a fraction of a second behind the program."""
    return f"sleep 1.5; {command}"


def assert_nothing_foreign(report):
    assert not [row for row in report.rows if "other_" in row["name"]] and report.total > 0.3e9


@pytest.mark.parametrize("kind, damage", [("program", "cut"), ("program", "patched"), ("library", "replaced")])
def test_names_outlive_the_file_that_they_came_from(damage, kind):
    flags = ["-DLIBRARY", "-shared", "-fPIC"] * (kind == "library")
    enlarged(compiled("phases.c", *flags), "file")
    enlarged(compiled("phases.c", *flags, "-DPREFIX=other_"), "other")
    if kind == "library":
        run("gcc", "-DCALLER", WORKLOADS / "phases.c", "./file", "-o", "caller")
    program = "./caller" if kind == "library" else "./file"
    report = record("sh", "-c", f"{program}; " + once_named(DAMAGES[damage].format("file")))
    assert_nothing_foreign(report)
    assert report.value("early", "inclusive") > 0.15e9 and report.value("late", "inclusive") > 0.05e9


def split_off_debug_file():
    for name, flags in [("other", ["-DPREFIX=other_"]), ("file.debug", [])]:
        run("objcopy", "--only-keep-debug", compiled("phases.c", *flags), name)
        enlarged(name, name)
    run("objcopy", "--strip-debug", "--add-gnu-debuglink=file.debug", compiled("phases.c"), "file")


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_debug_file_that_changes_costs_only_later_lines(damage):
    split_off_debug_file()
    report = record("./file", once_named(DAMAGES[damage].format("file.debug")))
    assert_nothing_foreign(report)
    assert report.row("early")["file"].endswith("phases.c") and report.row("late")["file"] == ""
    assert "file.debug, that was overwritten" in report.warnings["binary"]


@pytest.mark.parametrize("damage, cause", [("truncate -s 2000 {}", "is damaged"), (DAMAGES["replaced"], "is not the build")])
def test_a_debug_file_that_changed_before_its_first_use_is_named(damage, cause):
    split_off_debug_file()
    report = record("sh", "-c", damage.format("file.debug") + "; ./file")
    assert report.value("early") > 0 and f"file.debug, that {cause}" in report.warnings["binary"]


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_program_that_is_overwritten_as_it_ends_has_its_own_names_or_a_warning(damage):
    enlarged(compiled("phases.c"), "file")
    enlarged(compiled("phases.c", "-DPREFIX=other_"), "other")
    report = record("sh", "-c", "./file; " + DAMAGES[damage].format("file"))
    assert_nothing_foreign(report)
    assert report.value("late", "inclusive") > 0.05e9 or "/file was overwritten" in report.warnings["binary"]


def test_a_program_that_is_large_only_for_its_data_loses_nothing():
    Path("data.c").write_text("char data[6 << 20] = {1};\n")
    run("gcc", "-O2", "-g", WORKLOADS / "phases.c", "data.c", "-o", "file")
    report = record("sh", "-c", "./file; : > file")
    assert report.value("late", "inclusive") > 0.05e9 and report.share("main") > 85 and "binary" not in report.warnings


def test_a_build_that_is_copied_over_itself_is_read_again():
    enlarged(compiled("phases.c"), "file")
    shutil.copy("file", "other")
    report = record("sh", "-c", "./file 'kill $PPID'; " + once_named("cp other file; ./file"))
    assert report.value("late", "inclusive") > 0.05e9
