"""Each place in which specs/binaries.md says that a binary or its debug data is searched for, and which files are rejected."""
import lzma
import zlib

import pytest
from dwarf import *
from elf_files import *
from harness import compiled

FOUND = [Symbol("found", TEXT, 16)]
RET = b"\xc3"


def id_of(number):
    return f"ab{number:038x}"


def by_id(folder, build_id, suffix=""):
    return f"{folder}/.build-id/{build_id[:2]}/{build_id[2:]}{suffix}"


def debug_link(name, path):
    padded = strings(name) + bytes(-len(strings(name)) % 4)
    return {".gnu_debuglink": padded + words32(zlib.crc32(Path(path).read_bytes()))}


def test_a_binary_is_found_by_its_build_id_in_each_place():
    programs = ["named", "renamed", "rooted", "in-place", "cached", "cached-plainly", "listed", "listed-in-root"]
    ids = {program: id_of(number) for number, program in enumerate(programs)}
    places = ["given/named", "given/other", f"root{os.getcwd()}/rooted", "in-place", by_id("home/.debug", ids["cached"], "/elf"), by_id("home/.debug", ids["cached-plainly"]),
              by_id("second", ids["listed"]), by_id("root/usr/lib/debug", ids["listed-in-root"])]
    for program, place in zip(programs, places):
        write_elf(program, [Symbol("rebuilt", TEXT, 16)], build_id=id_of(99))
        write_elf(place, FOUND, build_id=ids[program])
    environment = {**{name: value for name, value in os.environ.items() if name != "PERF_BUILDID_DIR"}, "HOME": os.path.abspath("home")}
    named = Named([TEXT], "--binary=given/named", "--binary=given/other", "--sysroot=root", "--debug-dir=given", "--debug-dir=second", programs=programs, build_ids=ids, env=environment)
    assert named.names_at(TEXT) == dict.fromkeys(programs, "found") and "is not the build" not in named.warnings


@pytest.mark.parametrize("target, problem", [("none", "was not found"), ("cut", "is damaged"), ("other", "is not the build that was recorded")])
def test_the_warning_explains_why_a_binary_gives_no_symbols(target, problem):
    write_elf("other", FOUND, build_id=id_of(2))
    Path("cut").write_bytes(b"\x7fELF")
    os.symlink(target, "prog")
    named = Named([TEXT], build_ids={"prog": id_of(1)})
    assert "found" not in named.shown()[TEXT] and f"prog {problem}" in named.warnings


def test_a_debug_link_is_followed_to_each_place():
    here = os.getcwd()
    places = {"a/beside": "a/link.debug", "b/hidden": "b/.debug/link.debug", "c/mirrored": f"debug{here}/c/link.debug", "d/flat": "debug/flat.dbg",
              "e/in-root": f"root/usr/lib/debug{here}/e/link.debug", "f/same": "f/.debug/same"}
    for program, place in places.items():
        write_elf(place, FOUND, {".comment": program.encode()})
        write_elf(program, sections=debug_link(Path(place).name, place))
    write_elf("b/link.debug", [Symbol("stale", TEXT, 16)])
    write_elf("root/usr/lib/debug/g/link.debug", FOUND, build_id=id_of(1))
    write_elf("root/g/prog", sections=debug_link("link.debug", "root/usr/lib/debug/g/link.debug"), build_id=id_of(1))
    named = Named([TEXT], "--debug-dir=debug", "--sysroot=root", programs=[*places, "/g/prog"], build_ids={"/g/prog": id_of(1)})
    assert named.names_at(TEXT) == dict.fromkeys([*places, "/g/prog"], "found") and "has a debug file" not in named.warnings


@pytest.mark.parametrize("change, problem", [(lambda whole: whole + b"\0", "is not the build that was recorded"), (lambda whole: whole[:20], "is damaged")], ids=["checksum", "cut"])
def test_a_linked_file_that_does_not_fit_is_named_in_the_warning(change, problem):
    write_elf("prog.debug", FOUND)
    write_elf("prog", sections=debug_link("prog.debug", "prog.debug"), code=RET)
    Path("prog.debug").write_bytes(change(Path("prog.debug").read_bytes()))
    named = Named([TEXT])
    assert named.shown() == {TEXT: "prog+0x1000"} and f"has a debug file, {os.getcwd()}/prog.debug, that {problem}" in named.warnings


def test_a_copy_without_debug_data_does_not_end_the_search():
    for path in ("prog", by_id("first", id_of(1), ".debug")):
        write_elf(path, build_id=id_of(1))
    write_elf(by_id("second", id_of(1), ".debug"), FOUND, build_id=id_of(1), code_type=NOBITS)
    write_elf(by_id("third", id_of(1), ".debug"), [Symbol("later", TEXT, 16)], build_id=id_of(1))
    assert_frames({TEXT: "found"}, options=["--debug-dir=first", "--debug-dir=second", "--debug-dir=third"])


def test_mini_debug_info_adds_to_the_files_own_symbols_however_well_it_compresses():
    write_elf("mini", FOUND, {".padding": bytes(1 << 17)})
    write_elf("prog", [Symbol("exported", TEXT + 16, 16)], {".gnu_debugdata": lzma.compress(Path("mini").read_bytes(), preset=0)})
    assert_frames({TEXT: "found", TEXT + 16: "exported"})
    write_elf("prog", FOUND, {".gnu_debugdata": b"no xz"})
    assert "prog is damaged" in Named([TEXT]).warnings


def write_dwz_pair(program, link, place, number):
    shared = Units(unit(function("shared_inline", label="origin"), at=None))
    write_elf(place, sections={**shared.sections(), ".debug_str": strings("", "shared_name")}, build_id=id_of(number))
    call = die("inlined_subroutine", abstract_origin=(REF_ALT, words32(shared.offsets["origin"])), at=(TEXT, 8))
    own = Units(unit(function((STRP_ALT, words32(1)), call, at=(TEXT, 16))))
    write_elf(program, FOUND, {**own.sections(), ".debug_str": strings("", "own_string"), ".gnu_debugaltlink": strings(link) + bytes.fromhex(id_of(number))})


def test_dwzs_shared_file_is_found_in_each_place():
    ways = {"bin/relative": ("../dwz/one", "dwz/one"), "rooted": ("/no/two", "root/no/two"), "by-id": ("three", by_id("debug", id_of(2), ".debug")),
            "below": ("/no/.dwz/x/four", "debug/.dwz/x/four"), "flat": ("/no/five", "debug/five")}
    for number, (program, (link, place)) in enumerate(ways.items()):
        write_dwz_pair(program, link, place, number)
    assert Named([TEXT], "--sysroot=root", "--debug-dir=debug", programs=ways).names_at(TEXT) == dict.fromkeys(ways, "shared_name;shared_inline")


def test_a_shared_file_of_another_build_is_not_used():
    write_dwz_pair("prog", "common", "common", 1)
    write_dwz_pair("other", "common", "common", 2)
    named = Named([TEXT])
    assert named.shown() == {TEXT: "found;[inlined]"} and "needs common, which is missing or from another build" in named.warnings


def write_skeletons(program, folder, *names):
    """Unit n has the id n + 1, and 16 bytes of code with the line n + 1."""
    tables = [line_table(file_lists(["/s"], [("zero.c", 0), (f"{number}.c", 0)]), row(TEXT + 16 * number, 16, 1, number + 1)) for number in range(len(names))]
    skeletons = [die("skeleton_unit", at=(TEXT + 16 * number, 16), dwo_name=name, comp_dir=folder, addr_base=8 + 8 * number, stmt_list=len(b"".join(tables[:number])))
                 for number, name in enumerate(names)]
    addresses = with_length(struct.pack("<HBB", 5, 8, 0) + packed(*range(TEXT, TEXT + 16 * len(names), 16)))
    units = Units(*skeletons, kind="skeleton", split_ids=range(1, len(names) + 1))
    write_elf(program, FOUND, {**units.sections(), ".debug_addr": addresses, ".debug_line": b"".join(tables)})


def split_sections(split_id):
    """Its inlined call is the one byte at `split_id` in its function."""
    OFFSET_PAIR = 4
    call = inlined("in", ranges=(RNGLISTX, b"\0"), call_file=1, call_line=70)
    root = unit(function(f"in{split_id}", label="in"), function(f"f{split_id}", call, low_pc=(ADDRX, b"\0"), high_pc=16), at=None)
    lists = with_length(struct.pack("<HBB", 5, 8, 0) + words32(1, 4) + bytes([OFFSET_PAIR, split_id, split_id + 1, 0]))
    return {**Units(root, kind="split", split_ids=[split_id]).sections(".dwo"), ".debug_rnglists.dwo": lists}


def write_package(path, split_ids):
    INFO, ABBREVIATIONS, RANGE_LISTS = 1, 3, 8
    parts = [split_sections(split_id) for split_id in split_ids]
    sections, offsets, sizes = dict.fromkeys(parts[0], b""), [], []
    for part in parts:
        for name, contents in part.items():
            offsets.append(len(sections[name]))
            sizes.append(len(contents))
            sections[name] += contents
    slots = [slot if slot in split_ids else 0 for slot in range(4)]
    index = words32(5, 3, len(parts), len(slots)) + packed(*slots) + words32(*(slot and split_ids.index(slot) + 1 for slot in slots))
    write_elf(path, sections={**sections, ".debug_cu_index": index + words32(INFO, ABBREVIATIONS, RANGE_LISTS, *offsets, *sizes)})


def test_a_split_unit_is_found_in_each_place_but_not_taken_from_another_build():
    here = os.getcwd()
    ways = {"written": (here, "obj/a.dwo", "obj/a.dwo"), "absolute": ("/no", f"{here}/obj/b.dwo", "obj/b.dwo"), "rooted": ("/no", "obj/c.dwo", "root/no/obj/c.dwo"),
            "bin/beside": ("/no", "obj/d.dwo", "bin/d.dwo"), "flat": (here, "obj/e.dwo", "debug/e.dwo")}
    for program, (folder, name, place) in ways.items():
        write_skeletons(program, folder, name)
        write_elf(place, sections=split_sections(1))
    write_elf("obj/e.dwo", sections=split_sections(2))
    named = Named([TEXT + 1], "--sysroot=root", "--debug-dir=debug", programs=ways)
    assert named.names_at(TEXT + 1) == dict.fromkeys(ways, "f1;in1") and "needs" not in named.warnings
    named = Named([TEXT + 1], programs=["flat"])
    assert named.names_at(TEXT + 1, "{name}:{line}") == {"flat": "found:1"} and "needs obj/e.dwo, which is missing or from another build" in named.warnings


@pytest.mark.parametrize("place", ["bin/prog.dwp", "debug/prog.dwp"])
def test_each_unit_of_a_package_has_its_own_share_of_the_sections(place):
    write_skeletons("bin/prog", "/no", "a.dwo", "b.dwo", "c.dwo")
    os.mkdir("debug")
    write_package(place, [3, 1, 2])
    expected = {TEXT + 1: "f1 /s/0.c:70;in1 /s/0.c:1", TEXT + 2: "f1 /s/0.c:1", TEXT + 17: "f2 /s/1.c:2", TEXT + 18: "f2 /s/1.c:70;in2 /s/1.c:2", TEXT + 35: "f3 /s/2.c:70;in3 /s/2.c:3"}
    assert Named(expected, "--debug-dir=debug", programs=["bin/prog"]).shown("{name} {file}:{line}", "bin/prog") == expected


def test_debuginfod_is_asked_for_what_is_missing_only_if_it_has_servers():
    os.symlink(compiled("debuginfod_stand_in.c", "-shared", "-fPIC", "-O0", "-g0"), "libdebuginfod.so.1")
    ids = {program: id_of(number) for number, program in enumerate(["absent", "stripped", "dwz", "misserved"])}
    write_elf(f"served/{ids['absent']}.executable", FOUND, build_id=ids["absent"])
    write_elf("stripped", build_id=ids["stripped"], code=RET)
    write_elf(f"served/{ids['stripped']}.debuginfo", FOUND, build_id=ids["stripped"])
    write_dwz_pair("dwz", "common", f"served/{id_of(9)}.debuginfo", 9)
    write_elf("misserved", build_id=ids["misserved"], code=RET)
    write_elf(f"served/{ids['misserved']}.debuginfo", FOUND, build_id=id_of(8))

    def names_with(servers):
        environment = {**os.environ, "LD_LIBRARY_PATH": os.getcwd(), "DEBUGINFOD_URLS": servers}
        return list(Named([TEXT], programs=ids, build_ids={"absent": ids["absent"]}, env=environment).names_at(TEXT).values())

    assert names_with(f"file://{os.getcwd()}/served") == ["found", "found", "shared_name;shared_inline", "misserved+0x1000"]
    assert names_with(" ")[1:] == ["stripped+0x1000", "found;[inlined]", "misserved+0x1000"]
