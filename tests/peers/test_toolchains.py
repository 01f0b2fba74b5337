"""Other compilers, linkers and packers of debug data, and llvm-symbolizer as a second opinion on names."""
from checks import *
from harness import *
from peers import *


@pytest.mark.parametrize("when", ["before recording", "after recording"])
def test_an_edited_source_is_flagged(when):
    assert_edit_is_flagged("clang", when)


@pytest.mark.parametrize("cc, flags", [*(("clang", f"{flags} -fuse-ld={'lld' if 'lto' in flags else 'bfd'}") for flags in ["", *LINKS]),
                                       *((cc, flags) for cc in ("gcc", "clang") for flags in ("-fuse-ld=gold -no-pie", "-fuse-ld=lld", "-fuse-ld=mold"))])
def test_any_way_of_linking(cc, flags):
    need("ld." + re.search(r"-fuse-ld=(\w+)", flags)[1])
    assert_exactly_ab(fixed_profile(self_sampled("ab.c", *flags.split(), cc=cc)))


def test_debug_data_that_dwz_has_shared():
    need("dwz")
    shutil.copy(self_sampled("ab.c"), "ab")
    shutil.copy(self_sampled("ab.c", "-DB_SHARE=0.5"), "twin")
    run("dwz", "-m", "shared.debug", "-M", "shared.debug", "ab", "twin")
    assert_exactly_ab(fixed_profile("./ab"))


# Neither dwp nor llvm-dwp 14 can pack gcc's DWARF 5.
@x86_only
@pytest.mark.parametrize("cc, version, packer", [("gcc", 4, "dwp"), ("gcc", 5, "llvm-dwp-19"), *(("clang", version, packer) for version in (4, 5) for packer in (None, "llvm-dwp"))])
def test_split_dwarf_with_several_units(cc, version, packer):
    assert_split_dwarf_is_read(cc, version, packer)


@pytest.mark.parametrize("section", [".debug_addr", ".debug_str_offsets", ".debug_str", ".debug_line_str", ".debug_abbrev"])
def test_a_missing_section_costs_only_its_own_part(section):
    run("objcopy", "--rename-section", f"{section}=.other", self_sampled("ab.c", "-gdwarf-5", cc="clang"), "ab")
    report = fixed_profile("./ab")
    assert report.value("a") == 300e6 and "damaged" in report.warnings["binary"]


def disagreements(library):
    """Compares each address of one library in the profile with llvm-symbolizer's answer."""
    raw = pprof("-raw", PROFILE)
    number, start, offset, path = re.search(rf"^(\d+): (0x\w+)/0x\w+/(0x\w+) (\S*/{library}\S*) ", raw.split("Mappings")[1], re.M).groups()
    loads = [[int(word, 16) for word in found] for found in re.findall(r"LOAD +(0x\w+) (0x\w+) 0x\w+ (0x\w+)", run("readelf", "-lW", path).stdout)]
    ours = {}
    for address, frames in re.findall(rf"^ +\d+: (0x\w+) M={number} (.*(?:\n {{13}}.*)*)", raw.split("Locations")[1], re.M):
        in_file = int(address, 16) - int(start, 16) + int(offset, 16)
        (own,) = [in_file - at + base for at, base, size in loads if at <= in_file < at + size]
        ours[own] = [re.fullmatch(r" *(.*) (\S*?):(\d+)(?::\d+)? s=\d+(?:\((.*)\))?", line).groups() for line in frames.splitlines()]
    answers = run("llvm-symbolizer", "--output-style=JSON", "--no-demangle", f"--obj={path}", input="".join(f"{address:#x}\n" for address in ours)).stdout
    names_at = {}
    debug_id = run("readelf", "-n", path).stdout.partition("Build ID: ")[2].split()[:1]
    for file in [path, *(f"/usr/lib/debug/.build-id/{each[:2]}/{each[2:]}.debug" for each in debug_id)]:
        for address, name in re.findall(r"^(\w+) \w ([^@\n]+)", run("nm", file, status=None).stdout, re.M):
            names_at.setdefault(name, set()).add(address)

    def same(mine, theirs):
        name, file, line, linker_name = mine
        name, other = linker_name or name, theirs["FunctionName"]
        is_same_function = name == other or name.partition(".")[0] == other.partition(".")[0] or names_at.get(name, set()) & names_at.get(other, set())
        return is_same_function and int(line) == theirs["Line"] and (not theirs["Line"] or os.path.basename(file) == os.path.basename(theirs["FileName"]))

    compared = [(address, ours[address], json.loads(answer)["Symbol"]) for address, answer in zip(ours, answers.splitlines())]
    compared = [entry for entry in compared if entry[2][0]["FunctionName"] and not entry[1][0][0].endswith(("@plt", "[plt]"))]  # llvm cannot name stubs
    return len(compared), [entry for entry in compared if len(entry[1]) != len(entry[2]) or not all(map(same, entry[1], entry[2]))]


@pytest.mark.parametrize("library", ["python", "libc.so", "templates", "ab"])
def test_frames_agree_with_llvm_symbolizer(library):
    need("llvm-symbolizer")
    python = ["python3", WORKLOADS / "cpython.py", 1.5]
    record("-F", 4000, *{"templates": lambda: [compiled("templates.cc")], "ab": lambda: [built_by_rustc("ab.rs")]}.get(library, lambda: python)())
    if library == "python":  # the interpreter is in a library, or in the program itself
        library = Report().row("_PyEval_EvalFrameDefault")["library"]
    if not any(row["library"].startswith(library) and row["file"] for row in Report().rows):
        pytest.skip(f"there is no debug data for {library}")
    count, wrong = disagreements(library)
    print(f"{library}: {len(wrong)} of {count} differ")
    # How many addresses the samples fall on depends on the processor; the fewest seen is about 150.
    assert count > 50 and len(wrong) <= count / 1000, json.dumps([len(wrong), count, wrong[:3]])


@pytest.mark.parametrize("build", ["gcc", "gcc -flto -flto-partition=1to1", "gcc -gdwarf-4 -ffunction-sections", "gcc -gsplit-dwarf", "clang -gdwarf-aranges"])
def test_units_that_are_opened_singly_agree_with_llvm_symbolizer(build):
    """There are more of them than are opened so, and the last has no entry in .debug_aranges."""
    need("llvm-symbolizer", build.split()[0])
    units = range(110)
    for i in units:
        Path(f"unit{i}.c").write_text("\n" * i + f"static void inner{i}(void) {{\n for (volatile int n = 0; n < 2000000 + {i}; n++);\n}}\n"
                                      f"__attribute__((noinline)) void outer{i}(void) {{\n inner{i}();\n}}\n")
    Path("main.c").write_text("".join(f"void outer{i}(void);\n" for i in units) + "int main(void) {\n" + "".join(f"outer{i}();\n" for i in units) + "}\n")
    run(*build.split(), "-O2", "-g", "-c", *Path().glob("*.c"))
    if "-flto" not in build:
        run("objcopy", "--remove-section=.debug_aranges", f"unit{units[-1]}.o")
    run(*build.split(), "-O2", "-g", *Path().glob("*.o"), "-o", "many")
    report = record("-F", 4000, "./many")
    count, wrong = disagreements("many")
    assert count > 150 and not wrong, wrong[:3]
    assert sum(report.value(f"inner{i}") > 0 for i in units) > 100


@pytest.mark.parametrize("scenario", DEEP_SCENARIOS)
def test_clangs_stacks_go_on_to_main(scenario):
    assert_exactly_ab(fixed_profile(self_sampled("ab.c", cc="clang"), scenario))


@x86_only
@pytest.mark.parametrize("flags", [[], ["-fuse-ld=lld", "-Wl,-z,now"], NO_TABLES])
def test_clangs_direct_callers_are_never_skipped(flags):
    """lld gives the stub of lazy binding no unwind table, so a stack there is cut."""
    fixed_profile(self_sampled("leaves.c", "-fno-builtin", *flags, cc="clang"))
    assert_direct_callers()


@x86_only
def test_clangs_inlined_frames_and_tail_calls():
    assert_inlined_frames_are_in_every_view(self_sampled("leaves.c", "-fno-builtin", cc="clang"))
    assert_tail_calls_are_restored("clang")


@x86_only
@pytest.mark.parametrize("linker", ["lld", "mold", "gold"])
@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_folded_functions_share_a_row_under_both_names(linker, debug):
    need(f"ld.{linker}")
    report = fixed_profile(self_sampled("folded.c", debug, "-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all"))
    assert Report("--focus", "^busy_twin$").total == report.value("busy_twin | idle_twin") > 0
    os.rename(PROFILE, f"{PROFILE}.old")
    fixed_profile(self_sampled("folded.c", debug))
    assert [row["presence"] for row in json.loads(run("spdiff", "--format=json").stdout)["rows"] if "twin" in row["name"]] == [""]
