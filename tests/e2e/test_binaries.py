"""However a program was linked, stripped, moved or loaded, in sprec and in spconv alike."""
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import *

HOT_LINE = line_of("ab.c", "hot line")


@pytest.fixture(params=["sprec", "spconv"])
def profile_of(request):
    """Records a command, by sprec or by perf; `options` say where to look for names."""

    def make(*command, options=()):
        if request.param == "sprec":
            run("sprec", *options, *command)
        else:
            perf_record("-N", "--call-graph", "dwarf,65528", *command)
            run("spconv", *options, "perf.data", "-o", PROFILE)
        return Report()

    return make


def assert_whole_ab(report, lines=True, under="main"):
    report.assert_share("a", 75, slack=4)
    report.assert_share("b", 25, slack=4)
    assert report.share(under) > 92 and report.share("[truncated]") < 3 and "binary" not in report.warnings
    if lines:
        assert Report("--annotate").rows[0]["line"] == HOT_LINE
        assert Report("--source", "^a$").rows[0]["file"].endswith("ab.c")


LINKS = ["-fuse-ld=bfd", "-fuse-ld=gold -no-pie", "-fuse-ld=lld", "-fuse-ld=mold", "-static", "-static-pie", "-no-pie -flto", "-flto",
         "-ffunction-sections -Wl,--gc-sections -gdwarf-4", "-Wl,--section-start=.text=0x900000", "-fno-asynchronous-unwind-tables"]


@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("flags", LINKS)
def test_any_way_of_linking(profile_of, cc, flags):
    if "lld" in flags or "mold" in flags or (cc == "clang" and "lto" in flags):
        need("ld.lld", "mold")
    linker = ["-fuse-ld=lld"] if cc == "clang" and "lto" in flags else []
    assert_whole_ab(profile_of(compiled("ab.c", *flags.split(), *linker, cc=cc), "plain", 0.25))


def test_started_through_the_loader(profile_of):
    loader = run("readelf", "-p", ".interp", compiled("ab.c")).stdout.split()[-1]
    assert_whole_ab(profile_of(loader, compiled("ab.c")))


@pytest.mark.parametrize("engine", ["perf", "ptrace"])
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
    assert_whole_ab(record(*start, "./ab", scenario, 0.25, "other", prefix=AS_NOBODY))


def test_written_over_in_place_between_two_runs():
    shutil.copy(compiled("ab.c", "-Wl,--build-id=none"), "ab")
    report = record("sh", "-c", f"./ab; cat {compiled('ab.c', '-Da=second', '-Wl,--build-id=none')} > ab; ./ab")
    report.assert_share("a", 37.5)
    report.assert_share("second", 37.5)


@pytest.mark.parametrize("engine", ["perf", "ptrace"])
@pytest.mark.parametrize("jail", ["chroot", "namespace"])
def test_names_come_from_the_file_inside_a_jail(engine, jail):
    need_root()
    inside = Path(f"root{os.getcwd()}")
    inside.mkdir(parents=True)
    shutil.copy(compiled("ab.c", "-static"), inside / "ab")
    shutil.copy(compiled("ab.c", "-static", "-Da=wrong"), "ab")
    command = ["chroot", "root", Path("ab").resolve()] if jail == "chroot" else ["unshare", "-m", "sh", "-c", f"mount --bind {inside}/ab ab && exec ./ab"]
    assert_whole_ab(record("--engine", engine, *command))


def split_off_debug_data(program="ab", debug="ab.debug"):
    os.makedirs(Path(debug).parent, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug)
    run("strip", program)


def build_id_of(program):
    return run("readelf", "-n", program).stdout.split("Build ID: ")[1].split()[0]


@pytest.mark.parametrize("way", ["debuglink", "debuglink-crc", "build-id", "sysroot", "binary", "zlib", "zlib-gnu", "zstd", "dwz"])
def test_debug_data_is_found(profile_of, way):
    shutil.copy(compiled("ab.c", *(["-Wl,--build-id=none"] if way == "debuglink-crc" else [])), "ab")
    options = []
    if way.startswith("debuglink"):
        split_off_debug_data(debug=".debug/ab.debug")
        run("objcopy", "--add-gnu-debuglink=.debug/ab.debug", "ab")
    elif way in ("build-id", "sysroot"):
        split_off_debug_data(debug=f"root/usr/lib/debug/.build-id/{build_id_of('ab')[:2]}/{build_id_of('ab')[2:]}.debug")
        options = ["--sysroot", "root"] if way == "sysroot" else ["--debug-dir", "root/usr/lib/debug"]
    elif way == "binary":
        split_off_debug_data()
        options = ["--binary", "ab.debug"]
    elif way == "dwz":
        need("dwz")
        shutil.copy(compiled("ab.c", "-DB_SHARE=0.5"), "twin")
        run("dwz", "-m", "shared.debug", "-M", "shared.debug", "ab", "twin")
    else:
        run("objcopy", f"--compress-debug-sections={way}", "ab")
    assert_whole_ab(profile_of("./ab", "plain", 0.25, options=options))


def test_a_debug_file_of_another_build_is_not_used():
    shutil.copy(compiled("ab.c"), "ab")
    split_off_debug_data()
    run("objcopy", "--add-gnu-debuglink=ab.debug", "ab")
    run("objcopy", "--only-keep-debug", compiled("ab.c", "-Da=wrong"), "ab.debug")
    assert record("./ab").rows[0]["name"].startswith("ab+0x")



@pytest.mark.parametrize("package", [False, True])
@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_split_dwarf_with_several_units(cc, version, package):
    need(cc)
    for source, flags in (("ab.c", ["-Dmain=unused"]), ("leaves.c", [])):
        run(cc, "-O2", "-g", f"-gdwarf-{version}", "-gsplit-dwarf", "-ffunction-sections", *flags, "-c", WORKLOADS / source)
    run(cc, "ab.o", "leaves.o", "-o", "program")
    if package:
        # Neither dwp nor llvm-dwp 14 can pack gcc's DWARF 5.
        packer = "llvm-dwp" if cc == "clang" else "dwp" if version == 4 else "llvm-dwp-19"
        need(packer)
        run(packer, "-o", "program.dwp", "ab.dwo", "leaves.dwo")
        os.remove("leaves.dwo")
    report = record("./program")
    assert report.value("inner_helper", "inclusive") == report.value("outer_helper", "inclusive") > 0 and "binary" not in report.warnings
    assert report.row("inner_helper")["line"] == line_of("leaves.c", "void inner_helper")
    os.remove("program.dwp" if package else "leaves.dwo")
    assert "leaves.dwo" in record("./program").warnings["binary"]


def test_mini_debug_info(profile_of):
    need("xz")
    shutil.copy(compiled("ab.c", "-g0"), "ab")
    split_off_debug_data()
    run("xz", "ab.debug")
    run("objcopy", "--add-section", ".gnu_debugdata=ab.debug.xz", "ab")
    assert_whole_ab(profile_of("./ab"), lines=False)


def test_debuginfod_is_asked_only_when_it_is_set_up():
    need("debuginfod")
    shutil.copy(compiled("ab.c"), "ab")
    split_off_debug_data(debug="served/ab.debug")
    assert record("./ab").value("a") == 0
    # debuginfod listens on every address, so it gets a network that has only loopback.
    script = f"""ip link set lo up
        debuginfod -p 8002 -d :memory: -F served 2>log & trap "kill $!" EXIT
        export DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH=$PWD/cache
        for i in $(seq 100); do rm -rf cache; debuginfod-find debuginfo {build_id_of("ab")} && break; sleep 0.1; done
        rm -rf cache; sprec ./ab"""
    need("ip")
    need_root()
    run("unshare", "-n", "sh", "-c", script)
    assert_whole_ab(Report())


def test_a_stripped_program_has_a_row_per_function_and_can_be_named_later(profile_of):
    run("strip", "-o", "ab", compiled("ab.c"))
    report = profile_of("./ab")
    report.assert_share(report.rows[0]["name"], 75, slack=4)
    assert report.rows[0]["name"].startswith("ab+0x") and f"{os.getcwd()}/ab" in report.warnings["unnamed"] and "--binary" in report.warnings["unnamed"]
    assert "not the build" in refused("spconv", PROFILE, "--binary", compiled("ab.c", "-O0"), "-o", "wrong")
    misled = Report("--binary", compiled("ab.c", "-O0"))
    assert "not the build" in misled.warnings["binary-unused"] and misled.rows == report.rows
    run("sprec", "-o", "other", compiled("ab.c", "-O0"), "plain", 0.05)
    for command in (["spmerge", "-o", "sum"], ["spdiff"]):
        assert "fits no" in run(*command, "--binary", compiled("ab.c"), "other", "other").stderr
        assert "fits no" not in run(*command, "--binary", compiled("ab.c"), "other", PROFILE).stderr
    run("spconv", PROFILE, "--binary", compiled("ab.c"), "-o", PROFILE)
    assert_whole_ab(Report())
    assert Report().total == report.total and "unnamed" not in Report().warnings


@pytest.mark.parametrize("section", [".debug_info", ".debug_abbrev", ".debug_line", ".eh_frame"])
def test_a_damaged_section_costs_only_its_own_part(profile_of, section):
    run("objcopy", "--dump-section", f"{section}=contents", compiled("ab.c"), "ab")
    whole, contents = Path("ab").read_bytes(), Path("contents").read_bytes()
    Path("ab").write_bytes(whole.replace(contents, contents[:4] + b"\xf7" * (len(contents) - 4)))
    report = profile_of("./ab")
    report.assert_share("a", 75, slack=4)
    assert "damaged" in report.warnings["binary"]


def test_a_line_table_that_names_a_missing_folder_costs_only_that_path():
    program = compiled("ab.c", "-gdwarf-5")
    listing = run("readelf", "--debug-dump=rawline", program).stdout
    folder_count, first_file = re.search(r"Directory Table \(offset \w+, lines (\d+).*?File Name Table \(offset (\w+)", listing, re.S).groups()
    run("objcopy", "--dump-section", ".debug_line=contents", program, "ab")
    whole = bytearray(Path("ab").read_bytes())
    whole[whole.index(Path("contents").read_bytes()) + int(first_file, 16) + 4] = int(folder_count)
    Path("ab").write_bytes(whole)
    assert "damaged" in record("./ab", "plain", 0.1).warnings["binary"]
    assert Report("--annotate").rows[0]["line"] == HOT_LINE


@pytest.mark.parametrize("section", [".debug_addr", ".debug_str_offsets", ".debug_str", ".debug_line_str", ".debug_abbrev"])
def test_a_missing_section_costs_only_its_own_part(section):
    run("objcopy", "--rename-section", f"{section}=.other", compiled("ab.c", "-gdwarf-5", cc="clang"), "ab")
    report = record("./ab", "plain", 0.1)
    assert report.rows[0]["name"] == "a" and "damaged" in report.warnings["binary"]


def test_sibling_links_that_lead_back_into_the_tree_cannot_hang_a_recording():
    """A unit over all addresses, with 60 nested namespaces that each name their first child as their sibling."""
    Path("maze.s").write_text(""".section .debug_abbrev,""; .byte 1,0x11,1, 0x11,1, 0x12,7, 0,0,  2,0x39,1, 1,0x13, 0,0,  0
        .section .debug_info,""; unit: .long end-unit-4; .short 4; .long 0; .byte 8, 1; .quad _start, 1<<20
        .rept 60; .byte 2; .long .-unit+4; .endr; .fill 64; end:
        .section .note.GNU-stack,""
""")
    run("gcc", "-O2", "-pthread", "-fno-toplevel-reorder", "-fno-reorder-functions", WORKLOADS / "ab.c", "maze.s", "-o", "ab")
    report = record("./ab", "plain", 0.1)
    assert report.rows[0]["name"] == "a" and "DW_AT_sibling" in report.warnings["binary"]
