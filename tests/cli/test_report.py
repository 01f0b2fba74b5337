"""sprep's main views, on profiles with known contents."""
import csv
import gzip
import io
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import *
from profiles import *


@pytest.mark.parametrize("path,metric,total", corpus("pprof"))
def test_public_pprof_files_read_with_their_totals(path, metric, total):
    report = Report("--metric", metric, path)
    assert report.total == total == sum(row["self"] for row in report.rows)


def test_inclusive_counts_recursion_once():
    write_profile(PROFILE, [("main;f;f;g;f", ms(750)), ("main;h+g", ms(250))])
    rows = [(row["name"], row["self"] // 10**6, row["inclusive"] // 10**6) for row in Report("--inclusive").rows]
    assert rows == [("g", 250, 1000), ("main", 0, 1000), ("f", 750, 750), ("h", 0, 250)]


def test_each_share_has_its_sampling_error():
    write_profile(PROFILE, [("main;a", ms(750)), ("main;b", ms(250))])
    assert Report().row("a")["self_error"] / 1e7 == pytest.approx(2.68, abs=0.02)
    assert re.search(r"750 ms +75\.0% +2\.7 ", run("sprep").stdout)
    assert "few-samples" not in Report().warnings
    write_profile(PROFILE, [("main;a", ms(15)), ("main;b", ms(5))])
    assert "too few samples (20)" in run("sprep").stderr


def test_csv_has_the_rows_of_json():
    write_profile(PROFILE, [(["main", 'f(int, "x")'], ms(3)), ("", ms(1))])
    rows = list(csv.DictReader(io.StringIO(run("sprep", "--format", "csv").stdout)))
    assert [(row["name"], int(row["self"])) for row in rows] == [(row["name"], row["self"]) for row in Report().rows]
    assert [row["name"] for row in rows] == ['f(int, "x")', "[no stack]", "main"]


def test_text_fits_a_terminal_without_making_two_names_alike():
    names = [f"ns::table<std::basic_string<char, {'traits, ' * 9}{kind}>, {'more, ' * 9}>::find(int)" for kind in ("int", "long")]
    write_profile(PROFILE, [(["main", name], ms(500)) for name in names])
    for columns in (60, 80, 120):
        lines = on_terminal("sprep", columns=columns, NO_COLOR="1").splitlines()
        assert max(map(len, lines)) <= columns and not any("\033" in line for line in lines)
        assert len({line for line in lines if "find" in line}) == 2
    assert "\033[" in on_terminal("sprep")
    piped = run("sprep").stdout
    assert all(name in piped for name in names) and "\033" not in piped


def test_long_commands_keep_the_words_that_differ():
    commands = [f"/usr/lib/gcc/cc1 -quiet {'-I /usr/include/common ' * 4}file{i}.c -O2 -g -mtune=generic -fasynchronous-unwind-tables" for i in range(20)]
    write_profile(PROFILE, [("main", ms(100 - i), {"command": command}) for i, command in enumerate(commands)])
    lines = on_terminal("sprep", "--by-label", "command", NO_COLOR="1").splitlines()[2:]
    assert len(lines) == 20 and all(len(line) <= 80 and re.search(rf" cc1 .* file{i}\.c ", line) for i, line in enumerate(lines))
    assert commands[7] in run("sprep", "--by-label", "command").stdout


LIBC = ("/usr/lib/libc.so.6", "")


@pytest.mark.parametrize("startup, places", [
    (["_start", "__libc_start_main"], {"__libc_start_main": LIBC}),
    (["prog+0x1040", "__libc_start_main"], {"prog+0x1040": ("/bin/stripped", ""), "__libc_start_main": LIBC}),
    (["runtime.goexit", "runtime.main"], dict.fromkeys(["runtime.goexit", "runtime.main"], ("/bin/prog", "/go/src/runtime/proc.go"))),
    (["shim", "std::sys::backtrace::__rust_begin_short_backtrace"], {}),
    (["__libc_start_main", "libc.so.6+0x271c0"], dict.fromkeys(["__libc_start_main", "libc.so.6+0x271c0"], LIBC)),
])
def test_inclusive_leaves_out_startup_code(startup, places):
    samples = [([*startup, "main", "qsort", "compare"], ms(700)), (["clone3", "start_thread", "busy_pool", "task"], ms(200)), (["clone3", "start_thread", "busy_pool"], ms(100))]
    write_profile(PROFILE, samples, places={**places, **dict.fromkeys(["qsort", "clone3", "start_thread", "busy_pool"], LIBC)})

    def names(*flags):
        return re.findall(r"^.*% +[\d.]+  (\S+) +\S+$", run("sprep", "--inclusive", *flags).stdout, re.M)

    assert names() == ["compare", "main", "qsort", "busy_pool", "task"] and names("-n2") == ["compare", "main"]
    assert "startup code is left out" in run("sprep", "--inclusive").stdout
    assert set(names("-n0")) == {row["name"] for row in Report("--inclusive").rows} == {*names(), *startup, "clone3", "start_thread"}


def test_inclusive_keeps_a_library_that_calls_back_and_the_users_own_start_thread():
    stacks = [["_start", "__libc_start_main", "exit", "handler"], ["_start", "__libc_start_main", "main", "start_thread", "work"], ["clone3", "serve", "dispatch", "request"]]
    write_profile(PROFILE, [(stack, ms(300)) for stack in stacks], places=dict.fromkeys(["__libc_start_main", "exit", "clone3", "serve", "dispatch"], LIBC))
    shown = re.findall(r"^.*% +[\d.]+  (\S+) +\S+$", run("sprep", "--inclusive").stdout, re.M)
    assert {name for stack in stacks for name in stack} - set(shown) == {"_start", "__libc_start_main"}


def test_moved_sources_are_found_and_missing_ones_listed_by_number():
    write_profile(PROFILE, [("main:2", ms(300))], file="/gone/src/prog.c")
    report = Report("--annotate")
    assert "/gone/src/prog.c" in report.warnings["source-missing"] and report.rows[0]["line"] == 2
    os.makedirs("here/src")
    Path("here/src/prog.c").write_bytes(b"\xef\xbb\xbfint main() {\r\n  work();\r\n}\r\n")
    report = Report("--annotate", "--source-path", "here")
    assert report.rows[0]["text"] == "  work();" and not report.warnings


def test_generated_code_is_no_missing_file():
    write_profile(PROFILE, [("main:2", ms(300))], file="<autogenerated>")
    assert Report("--annotate").rows[0]["line"] == 2 and not Report("--annotate").warnings


def test_standard_input_and_plain_protobuf_are_read():
    write_profile("in", [("main", ms(7))])
    output = run("sprep", "--format=csv", "-", input=gzip.decompress(Path("in").read_bytes()), text=False).stdout
    assert b"main,prog.c,prog,7000000" in output


def test_bad_input_gets_one_clear_message():
    whole = Path(write_profile("whole", [("main;a", ms(7))])).read_bytes()
    Path("empty").touch()
    Path("cut").write_bytes(whole[:-20])
    Path("cut-plain").write_bytes(gzip.decompress(whole)[:-3])
    shutil.copy("/bin/true", "foreign")
    for name, cause in [("missing", "No such file"), ("empty", "empty"), ("cut", "cut short"), ("cut-plain", "cut short"), ("foreign", "profile")]:
        message = refused("sprep", name)
        assert message.startswith(f"sprep: {name}: ") and cause in message
    assert "'samples', 'cpu'" in refused("sprep", "--metric", "wall", "whole")
    assert "similar names: 'main'" in refused("sprep", "--source", "mian", "whole")


def test_shares_of_negative_values_are_of_their_sizes():
    write_profile(PROFILE, [("main;cache", [-40 << 20]), ("main;leak", [30 << 20])], metrics=("inuse_space/bytes",))
    text = run("sprep").stdout
    assert re.search(r"-57\.1% .* cache", text) and re.search(r" 42\.9% .* leak", text)
