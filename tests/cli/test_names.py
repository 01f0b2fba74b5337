"""An address is named only where its function is certain, and each function has one row."""
from pathlib import Path

import pytest
from checks import *
from harness import *
from profiles import *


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


def test_a_process_is_named_after_its_main_thread():
    threads = [(7, "server", 1), (8, "idle", 900)]
    write_profile(PROFILE, [("main", ms(cost), {"pid": 7, "tid": tid, "comm": comm}) for tid, comm, cost in threads])
    assert Report("--by-label=process").rows[0]["comm"] == "server"


@pytest.mark.parametrize("debug, hint", [("-g", "first/"), ("-g0", "#2")])
def test_functions_of_one_name_have_rows_that_are_distinguishable(debug, hint):
    for part, seconds in (("first", 0.15), ("second", 0.05)):
        os.mkdir(part)
        shutil.copy(WORKLOADS / "namesakes.c", part)
        run("gcc", "-O2", debug, f"-I{WORKLOADS}", "-DSELF_SAMPLED", f"-DPART={part}", f"-DSECONDS={seconds}", "-c", f"{part}/namesakes.c", "-o", f"{part}.o")
    run("gcc", WORKLOADS / "namesakes.c", "first.o", "second.o", self_sampling_object(), "-o", "prog")
    assert [row["self"] for row in fixed_profile("./prog").rows if row["name"].startswith("step")] == [150e6, 50e6]
    shutil.copy(PROFILE, f"{PROFILE}.old")
    assert_namesakes_are_told_apart("step", hint)


@x86_only
def test_cpp_names_are_demangled_and_kept_apart():
    report = fixed_profile(self_sampled("templates.cc", "-Wl,-z,now"))
    truth = {"work<1>(double)": 200e6, "work<2>(double)": 100e6, "(anonymous namespace)::overloaded(int)": 50e6, "(anonymous namespace)::overloaded(char const*)": 50e6}
    assert {name: report.value(name) for name in truth} == truth


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_names_that_the_compiler_made_up_are_readable(debug):
    names = [row["name"] for row in fixed_profile(self_sampled("generated_names.cc", "-std=c++20", "-fopenmp", debug)).rows[:3]]
    assert sorted(name[:9] for name in names) == ["long_inst", "region() ", "resumable"] and "_Z" not in "".join(names)
    lines = run("sprep", "-n", 3).stdout.splitlines()[2:5]
    assert len({line.index("%") for line in lines}) == 1 and all(re.search(rf"  {re.escape(name)}  +generated_names\S*$", line) for name, line in zip(names, lines))
