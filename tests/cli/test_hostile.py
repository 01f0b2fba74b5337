"""Malicious or broken input and environments."""
import gzip
import os
import resource
import subprocess
import zlib
from pathlib import Path

import pytest
from harness import *
from profiles import *


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (5, 5))


def test_a_gzip_bomb_is_refused_within_little_memory_and_time():
    packer = zlib.compressobj(9, wbits=31)
    first = packer.compress(bytes(1 << 24)) + packer.flush(zlib.Z_FULL_FLUSH)
    again = packer.compress(bytes(1 << 24)) + packer.flush(zlib.Z_FULL_FLUSH)
    Path("one").write_bytes(first + again * 63 + b"\3\0" + bytes(4) + (1000).to_bytes(4, "little"))
    Path("many").write_bytes(gzip.compress(bytes(1 << 24)) * 64)
    for bomb in ("one", "many"):
        assert "--max-size" in refused("sprep", bomb, preexec_fn=capped)


def test_limits_are_stated_and_adjustable():
    Path("deep").write_text("f;" * 70000 + "g 1\n")
    assert "65536 frames; --max-depth" in refused("sprep", "deep", preexec_fn=capped)
    assert Report("--max-depth=100K", "deep").total == 1
    assert "1024 bytes; --max-size" in refused("sprep", "--max-size=1K", "deep")
    with open("vast", "wb") as vast:
        vast.write(b"f 1\n" * 20000)
        vast.truncate(3 << 30)
    assert "--max-size" in refused("sprep", "vast", preexec_fn=capped)


@pytest.mark.parametrize("contents", [
    b"\x0a\x00\x32\x00\x12" + varint(1 << 60),
    b"PERFILE2" + b"".join(value.to_bytes(8, "little") for value in (104, 128, 104, 1 << 60, 200, 1 << 60, 0, 0, 0, 0, 0, 0)),
], ids=["pprof", "perf"])
def test_a_count_that_is_only_claimed_costs_nothing(contents):
    Path("in").write_bytes(contents)
    assert "cut short" in refused("sprep", "in", preexec_fn=capped)


def test_a_profiles_own_pattern_cannot_tie_up_the_report():
    write_profile(PROFILE, [("main;f", ms(1))], extra=[(7, "((a{30000}){30000}){30000}")])
    assert "invalid or too complex" in run("sprep", preexec_fn=capped).stderr


@pytest.mark.parametrize("path", ["fifo", "/dev/zero", "/dev/tty", "."])
def test_a_path_inside_a_profile_is_only_opened_as_a_regular_file(work, path):
    os.mkfifo("fifo")
    write_profile(PROFILE, [("main", ms(1))], file=str(work / path), binary=str(work / path), build_id="abcd")
    assert "not found" in run("sprep", "--annotate", timeout=20).stderr
    assert "cannot disassemble" in refused("sprep", "--asm", "main", timeout=20)
    assert "embedded" not in run("spexport", "--to=html", "-o", "page", timeout=20).stderr


def test_a_page_embeds_only_the_files_it_lists(work):
    Path("secret").write_text("password\n")
    write_profile(PROFILE, [("main", ms(1))], file=str(work / "secret"))
    assert f"embedded source from {work}/secret" in run("spexport", "--to=html", "--source-path", work, "-o", "page").stderr
    run("spexport", "--to=html", "--source-path", work, "--no-source", "-o", "bare")
    assert "password" in Path("page").read_text() and "password" not in Path("bare").read_text()


WRITERS = [["spmerge"], ["spconv"], ["sprep", "-n0"], ["spexport", "--to=html"], ["spdiff", "--format=json", "in"]]


@pytest.mark.parametrize("command", WRITERS, ids=lambda command: command[0])
@pytest.mark.parametrize("on_limit", ["--ignore-signal=XFSZ", "--default-signal=XFSZ"], ids=["full disk", "killed"])
def test_a_failed_write_leaves_the_earlier_output_and_nothing_else(command, on_limit):
    write_profile("in", [(f"main;f{i}", ms(i + 1)) for i in range(2000)])
    Path("out").write_text("earlier")
    done = run("prlimit", "--fsize=4096", "--core=0", "env", on_limit, *command, "in", "-o", "out", status=None)
    assert done.returncode < 0 or (done.returncode == 2 and "cannot write out" in done.stderr)
    assert sorted(os.listdir()) == ["in", "out"] and Path("out").read_text() == "earlier"


def test_a_full_device_and_a_closed_pipe_are_failures():
    write_profile(PROFILE, [("main", ms(1))])
    assert "No space left" in refused("sprep", "-o", "/dev/full")
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run(["sprep"], stdout=writer).returncode != 0


def test_root_trusts_no_link_that_another_user_planted():
    need_root()
    Path("victim").write_text("intact")
    run(*AS_NOBODY, "ln", "-s", "victim", PROFILE)
    assert "another user" in refused("sprec", "true", status=125)
    assert Path("victim").read_text() == "intact"


@pytest.mark.parametrize("planted", [None, "file", "link"])
def test_root_trusts_no_map_file_that_another_user_planted(planted):
    need_root()
    Path("map").write_text("0 7fffffffffff from_the_map\n")
    plant = {None: "cp map", "file": " ".join(AS_NOBODY) + " cp map", "link": " ".join(AS_NOBODY) + " ln -s $PWD/map"}[planted]
    done = run("sprec", "sh", "-c", f"echo $$; {plant} /tmp/perf-$$.map; exec {compiled('generated_code.c')}")
    os.remove(f"/tmp/perf-{done.stdout.strip()}.map")
    assert Report().rows[0]["library"] == "[jit]" and (Report().rows[0]["name"] == "from_the_map") == (planted is None)
