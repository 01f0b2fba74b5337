"""Profiles for clang, judged by what clang makes of them."""
import re
import shutil
from pathlib import Path

import pytest
from harness import *
from profiles import message

FLAG = "-fdebug-info-for-profiling"


def offset_of(marker):
    return line_of("branches.c", marker) - line_of("branches.c", "int main")


def recorded(*flags, cc="clang", options=()):
    shutil.copy(compiled("branches.c", *flags, cc=cc), "prog")
    run("sprec", *options, "-F", 5000, "./prog", 20_000_000)


@pytest.mark.parametrize("options", [["--engine=ptrace"], ["--wall"]], ids=str)
def test_clang_learns_the_hot_loop_the_cold_branch_and_the_usual_callee(options):
    recorded(FLAG, options=options)
    text = export("llvm", "--mine").read_text()
    main = re.search(r"^main:.*\n((?: .*\n)+)", text, re.M)[1]
    assert re.search(rf"^ {offset_of('cold line')}: 0$", main, re.M)
    assert int(re.search(rf"^ {offset_of('hot line')}: mix:\d+\n  2: (\d+)$", main, re.M)[1]) > 1e5
    callees = dict(re.findall(r"(\w+):(\d+)", re.search(rf"^ {offset_of('indirect call')}: \d+ (.*)", main, re.M)[1]))
    assert int(callees["usual"]) > 2 * int(callees.get("rare", 0))
    built = run("clang", "-O2", "-g", FLAG, "-fprofile-sample-use=llvm", "-Werror", "-Rpass=pgo-icall-prom", "-mllvm", "-sample-profile-check-record-coverage=80", WORKLOADS / "branches.c", "-o", "fast")
    assert "Promote indirect call to usual" in built.stderr and run("./fast", 1000).stdout == run("./prog", 1000).stdout


def test_llvms_own_readers_take_cpp_names():
    need("llvm-profdata")
    run("sprec", "-F", 5000, compiled("../bench/allocations.cc", FLAG, cc="clang++"), 20, 3)
    assert re.search(r"^ +[\d.]+: _ZN", export("llvm").read_text(), re.M)
    for reader in filter(shutil.which, ["llvm-profdata", "llvm-profdata-19"]):
        assert run(reader, "merge", "--sample", "llvm", "-o", "binary").stderr == ""


def test_aarch64_code_is_divided_into_blocks_too():
    need("clang", "ld.lld", "llvm-objdump")
    Path("a.c").write_text("volatile int sink;\nvoid _start(void) {\n for (int i = 0; i < sink; i++)\n  if (sink == 5)\n   sink = sink * 7 + sink * 9 + sink;\n sink = 1;\n}\n")
    run("clang", "--target=aarch64-linux-gnu", "-O2", "-g", FLAG, "-nostdlib", "-static", "-fuse-ld=lld", "-Wl,--image-base=0", "a.c")
    listing = run("llvm-objdump", "-dl", "a.out").stdout
    base = int(re.search(r"LOAD +(\w+) (\w+) .* R E", run("readelf", "-lW", "a.out").stdout)[2], 16) - int(re.search(r"LOAD +(\w+) .* R E", run("readelf", "-lW", "a.out").stdout)[1], 16)
    tests = [int(address, 16) for address in re.findall(r"a\.c:[34]\n +(\w+):", listing)]
    fields = [(1, message((1, 1), (2, 2))), (3, message((1, 1), (2, base), (3, base + 65536), (5, 3))), *((6, text) for text in (b"", b"samples", b"count", b"/a.out"))]
    for number, address in enumerate(tests[1:], 1):
        fields += [(4, message((1, number), (2, 1), (3, address))), (2, message((1, number), (2, 1000)))]
    Path("arm.pb").write_bytes(message(*fields))
    counts = dict(re.findall(r"^ (\d+): (\d+)$", export("llvm", "--binary", "a.out", "arm.pb").read_text(), re.M))
    assert int(counts["2"]) > 20 * int(counts["3"])


@pytest.mark.parametrize("cc, flags, words", [("clang", [], f"built without {FLAG}"), ("gcc", [], "another compiler"), ("clang", ["-g0"], "without debug data")])
def test_a_build_that_clang_cannot_use_is_refused(cc, flags, words):
    recorded(*flags, cc=cc)
    error = refused("spexport", "--to", "llvm", "-o", "out")
    assert f"{Path.cwd()}/prog was" in error and words in error and f"build with clang -O2 -g {FLAG}" in error and not Path("out").exists()


def test_missing_debug_data_and_a_metric_of_memory_are_refused():
    run("clang", "-O2", "-g", "-gsplit-dwarf", FLAG, "-c", WORKLOADS / "branches.c")
    run("clang", "branches.o", "-o", "prog")
    run("sprec", "--heap", "./prog", 20_000_000)
    assert "usual:" in export("llvm").read_text()
    assert "how often code ran" in refused("spexport", "--to", "llvm", "--metric", "alloc_space", "-o", "out")
    Path("branches.dwo").unlink()
    assert "branches.dwo, which is missing" in refused("spexport", "--to", "llvm", "-o", "out")


@pytest.mark.parametrize("link", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_a_missing_or_changed_binary_is_refused(link):
    recorded(FLAG, link)
    Path("prog").rename("kept")
    assert "--binary" in refused("spexport", "--to", "llvm", "-o", "out")
    assert "usual:" in export("llvm", "--binary", "kept").read_text()
    shutil.copy(compiled("branches.c", FLAG, link, "-O1", "-fstack-protector-all", cc="clang"), "prog")
    assert "not the build that was recorded" in refused("spexport", "--to", "llvm", "--binary", "prog", "-o", "out")
