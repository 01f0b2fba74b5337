"""Whole stacks, or marked ones, in C and other languages."""
import json
import os
import re
from pathlib import Path

import pytest
from harness import *

COMPILERS = [("gcc", []), ("clang", []), ("gcc", ["-flto"])]


@pytest.mark.parametrize("cc,flags", COMPILERS)
@pytest.mark.parametrize("scenario", ["large-frame", "deep", "handler", "realigned", "recursion"])
def test_the_stack_goes_on_to_main(cc, flags, scenario):
    assert_ab(record(compiled("ab.c", *flags, cc=cc), scenario))


def test_a_stack_past_the_copy_is_marked_and_counted():
    report = record(compiled("ab.c"), "huge-frame")
    report.assert_share("[truncated]", 75)
    report.assert_share("main", 25)
    assert "truncated" in report.warnings and int(facts()["truncated"]) == Report("--metric=samples").value("[truncated]", "inclusive")


def callers_of(pattern):
    return {row["name"] for row in Report("--no-inlines", "--callers", pattern).rows if row["relation"] == "caller"}


NO_TABLES = ["-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-fno-omit-frame-pointer"]


@pytest.mark.parametrize("cc,flags", [*COMPILERS, ("clang", ["-fuse-ld=lld"]), ("gcc", NO_TABLES), ("clang", NO_TABLES)])
def test_the_direct_caller_is_never_skipped(cc, flags):
    report = record("-F", 4000, compiled("leaves.c", "-fno-builtin", *flags, cc=cc))
    assert report.share("main") > 0.97 * (100 - report.share("[unsampled]")) > 75, (report.rows[:8], report.warnings)
    assert "main" not in callers_of("^_*strlen")
    assert callers_of("^(tiny|strlen@plt)$") <= {"calls_tiny", "calls_through_plt"}
    assert "main" not in callers_of("^_*memset") and "calls_memset" in callers_of("^_*memset")
    assert any(row["library"] == "[vdso]" for row in report.rows) and report.share("calls_vdso") > 0.5
    assert report.value("cloned") > 0 and not any(re.search(r"cloned\W", row["name"]) for row in report.rows)


@pytest.mark.parametrize("cc,flags", COMPILERS)
def test_inlined_frames_are_the_same_in_every_view(cc, flags):
    report = record(compiled("leaves.c", *flags, cc=cc))
    run("spexport", "--to=folded", "-o", "folded")
    assert f"main;has_helpers;outer_helper;inner_helper {report.value('inner_helper')}\n" in Path("folded").read_text()
    for view in (["--tree"], ["--traces"], ["--source", "helper"], ["--callers", "inner_helper"]):
        assert Report(*view).value("inner_helper") == pprof_top(PROFILE)["inner_helper"][0] > 0


def rust_program():
    need("rustc")
    run("rustc", "-O", "-g", WORKLOADS / "ab.rs")
    return "./ab"


def test_rust():
    report = record(rust_program())
    report.assert_share("ab::a", 75)
    report.assert_share("ab::b", 25)
    assert report.share("ab::main") > 90
    assert report.row("ab::work")["line"] == line_of("ab.rs", "fn work") and report.share("[truncated]") < 2
    assert not any(row["name"].startswith(("_ZN", "_R")) for row in report.rows)


def test_go():
    need("go")
    run("go", "build", "-o", "ab", WORKLOADS / "ab.go")
    report = record("./ab")
    report.assert_share("main.a", 75, slack=4)  # the runtime's own threads take some
    report.assert_share("main.b", 25, slack=4)
    assert report.share("[truncated]") < 10
    assert report.value("main.main", "inclusive") >= report.value("main.b", "inclusive")
    assert report.value("runtime.goexit", "inclusive") >= report.value("main.a") + report.value("main.b")
    hottest = max(Report("--source", "main.a$").rows, key=lambda row: row["self"])
    assert line_of("ab.go", "hot line") - hottest["line"] in (0, 1)  # or the loop's head


SCRIPT = """
function spinning() { let x = 0; for (let i = 0; i < 3e5; i++) x = (x * 31 + i) % 1009; return x; }
for (let i = 0; i < 200; i++) spinning();
console.log(process.pid);
"""


def test_jit_code_is_named_from_its_map():
    need("node")
    done = run("sprec", "node", "--perf-basic-prof", "-e", SCRIPT)
    os.remove(f"/tmp/perf-{done.stdout.strip()}.map")
    report = Report()
    assert report.rows[0]["library"] == "[jit]" and re.search(r"spinning|\[eval\]", report.rows[0]["name"]) 
    assert report.share("_start") > 80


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
    record("-F", 4000, *{"templates": lambda: [compiled("templates.cc")], "ab": lambda: [rust_program()]}.get(library, lambda: python)())
    if library == "python":  # the interpreter is in a library, or in the program itself
        library = Report().row("_PyEval_EvalFrameDefault")["library"]
    if not any(row["library"].startswith(library) and row["file"] for row in Report().rows):
        pytest.skip(f"there is no debug data for {library}")
    count, wrong = disagreements(library)
    print(f"{library}: {len(wrong)} of {count} differ")
    # How many addresses the samples fall on depends on the processor; the fewest seen is about 150.
    assert count > 50 and len(wrong) <= count / 1000, json.dumps([len(wrong), count, wrong[:3]])


@pytest.mark.parametrize("build", ["gcc", "gcc -flto -flto-partition=1to1", *(
    pytest.param(build, marks=pytest.mark.slow) for build in ("gcc -gdwarf-4 -ffunction-sections", "gcc -gsplit-dwarf", "clang -gdwarf-aranges"))])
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
