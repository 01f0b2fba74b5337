"""A name only where the address is shown to be its, and a row for each function."""
from pathlib import Path

import pytest
from harness import *
from profiles import *


@pytest.mark.parametrize("link", ["", "-linkmode=external -extldflags=-fuse-ld=lld"])
def test_stripped_go_has_names_lines_and_inlined_calls(link):
    need("go", "ld.lld")
    run("go", "build", *(["-buildmode=pie"] if link else []), f"-ldflags=-s -w {link}", "-o", "program", WORKLOADS / "inlining.go")
    report = record("./program")
    assert not {"binary", "unnamed"} & set(report.warnings)
    assert report.value("main.main", "inclusive") > report.value("main.outer", "inclusive") > report.value("main.mix") > 0
    assert Report("--source", r"^main\.mix$").rows[0]["line"] == line_of("inlining.go", "hot line")
    callers = {(row["of"], row["name"]): row["call_line"] for row in Report("--callers", r"main\.(mix|twice)").rows if row["relation"] == "caller"}
    assert callers == {("main.mix", "main.twice"): line_of("inlining.go", "mix(mix"), ("main.twice", "main.outer"): line_of("inlining.go", "calls twice")}


def test_a_damaged_go_table_is_named_as_the_cause():
    need("go")
    run("go", "build", "-ldflags=-s -w", "-o", "program", WORKLOADS / "inlining.go")
    run("objcopy", "--dump-section", ".gopclntab=table", "program", "copy")
    whole, header = Path("program").read_bytes(), Path("table").read_bytes()[:72]
    Path("program").write_bytes(whole.replace(header, header[:8] + b"\xff" * 8 + header[16:]))
    report = record("./program")
    assert "Go table" in report.warnings["binary"] and not report.value("main.outer")


def built_namesakes(language):
    source = WORKLOADS / f"namesakes.{language}"
    commands = {"f90": ["gfortran", "-O0", "-g", source, "-o", "prog"], "pas": ["fpc", "-O2", "-g", "-FE.", "-oprog", source],
                "rs": ["rustc", "-O", "-g", source, "-o", "prog"]}
    if language in commands:
        need(commands[language][0])
        run(*commands[language])
        return "./prog"
    for part, seconds in (("first", 0.15), ("second", 0.05)):
        os.mkdir(part)
        shutil.copy(WORKLOADS / "namesakes.c", part)
        run("gcc", "-O2", language, f"-I{WORKLOADS}", f"-DPART={part}", f"-DSECONDS={seconds}", "-c", f"{part}/namesakes.c", "-o", f"{part}.o")
    run("gcc", WORKLOADS / "namesakes.c", "first.o", "second.o", "-o", "prog")
    return "./prog"


@pytest.mark.parametrize("language, name, hint", [("-g", "step", "first/"), ("-g0", "step", "#2"), ("f90", "smooth", "coarse"), ("pas", "SMOOTH", "TCOARSE"), ("rs", "namesakes::smooth", "150000000")])
def test_functions_of_one_name_have_rows_that_can_be_told_apart(language, name, hint):
    program = built_namesakes(language)
    run("sprec", "-F", 2000, program)
    run("spexport", "--to=pprof", "-o", "plain.pb.gz")
    shown = re.findall(rf"{name} \(.*?\)+", run("sprep", "--no-inlines").stdout)
    assert len(shown) == 2 and hint in shown[0] and hint not in shown[1]
    assert set(shown) <= set(pprof_top("plain.pb.gz")) and all(row in run("spexport", "--to=folded", "-o", "-").stdout for row in shown)
    assert Report("--focus", f"^{name}$").total > Report("--focus", shown[0]).total > Report("--focus", shown[1]).total > 0
    run("sprec", "-F", 2000, program)
    compared = [row for row in json.loads(run("spdiff", "--format=json", "--inclusive").stdout)["rows"] if row["name"].startswith(name)]
    assert [row["presence"] for row in compared] == ["", ""]
    assert Report().share("[truncated]") < 5
    if language == "rs":
        assert len({row["name"] for row in Report("--inclusive").rows if row["name"].startswith("namesakes::main::{{closure}}")}) == 2


@pytest.mark.parametrize("linker", ["lld", "mold", "gold"])
@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_folded_functions_share_a_row_under_both_names(linker, debug):
    need(f"ld.{linker}")
    report = record(compiled("folded.c", debug, "-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all"))
    assert report.rows[0]["name"] == "busy_twin | idle_twin"
    assert Report("--focus", "^busy_twin$").total >= report.rows[0]["self"]
    run("sprec", compiled("folded.c", debug))
    assert [row["presence"] for row in json.loads(run("spdiff", "--format=json").stdout)["rows"] if "twin" in row["name"]] == [""]


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_names_that_the_compiler_made_up_are_readable(debug):
    names = [row["name"] for row in record(compiled("generated_names.cc", "-std=c++20", "-fopenmp", debug)).rows[:3]]
    assert sorted(name[:9] for name in names) == ["long_inst", "region() ", "resumable"] and "_Z" not in "".join(names)
    lines = run("sprep", "-n", 3).stdout.splitlines()[2:5]
    assert len({line.index("%") for line in lines}) == 1 and all(any(line.endswith(name) for line in lines) for name in names)


def test_a_static_programs_stubs_have_their_own_names():
    program = compiled("leaves.c", "-static")
    for caller, name in (("calls_through_plt", "strlen@plt"), ("calls_memset", "memset@plt")):
        stub = int(re.search(r"(?:call|bl) +(\w+) <", run("objdump", f"--disassemble={caller}", program).stdout.replace("\t", " "))[1], 16)
        words = struct.pack("<11Q", 0, 3, 0, 10000, 0, 1, 1, stub, 0, 1, 0)
        Path("cpu.prof").write_bytes(words + f"400000-600000 r-xp 0 00:00 0 {program}\n".encode())
        assert Report("--binary", program, "cpu.prof").rows[0]["name"] == name


def test_the_hottest_lines_are_listed_whichever_function_has_them():
    spread = [(f"main;{name}:{line}", ms(100)) for name in "ab" for line in range(1, 5)]
    write_profile(PROFILE, [*spread, ("main;c:7", ms(200))])
    assert [(row["name"], row["line"]) for row in Report("--annotate", "-n", 2).rows][0] == ("c", 7)


def test_a_process_goes_by_its_main_threads_name():
    threads = [(7, "server", 1), (8, "idle", 900)]
    write_profile(PROFILE, [("main", ms(cost), {"pid": 7, "tid": tid, "comm": comm}) for tid, comm, cost in threads])
    assert Report("--by-label=process").rows[0]["comm"] == "server"
