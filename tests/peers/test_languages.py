"""Rust, Go, Fortran and Pascal."""
import harness
from checks import *
from harness import *
from peers import *
from sampling import *
from timing import *


@pytest.mark.timed
def test_rust():
    report = record(built_by_rustc("ab.rs"))
    assert_split(report, **{"ab::a": 75, "ab::b": 25})
    assert report.share("ab::main") > 90
    assert report.row("ab::work")["line"] == line_of("ab.rs", "fn work") and report.share("[truncated]") < 2
    assert not any(row["name"].startswith(("_ZN", "_R")) for row in report.rows)


@pytest.mark.timed
def test_go():
    go("build", "-o", "ab", WORKLOADS / "ab.go")
    report = record("./ab")
    assert_split(report, **{"main.a": 75, "main.b": 25})
    assert report.share("[truncated]") < 10
    assert report.value("main.main", "inclusive") >= report.value("main.b", "inclusive")
    assert report.value("runtime.goexit", "inclusive") >= report.value("main.a") + report.value("main.b")
    hottest = max(Report("--source", "main.a$").rows, key=lambda row: row["self"])
    assert line_of("ab.go", "hot line") - hottest["line"] in (0, 1)  # or the loop's head


@pytest.mark.timed
def test_the_critical_path_moves_with_a_goroutine(sprec):
    go("build", "-o", "bystander", WORKLOADS / "bystander.go")
    run(*sprec, "--wall", "./bystander")
    report = Report("--metric", "elapsed")
    assert report.value("main.needed", "inclusive") + stolen() > 2 * report.value("main.unneeded", "inclusive")


def test_go_goes_on_through_its_system_stack_and_c(sprec):
    program = harness.stage / "switches"
    if not program.exists():
        go("build", "-o", program, WORKLOADS / "switches.go")
    run(*sprec, program)
    report = Report("--inclusive")
    assert report.share("[truncated]") < 5 and report.share_of_samples("main.main") > 80
    assert report.value("main.throughC", "inclusive") >= report.value("spin", "inclusive")
    assert report.share_of_samples("spin") > 20 and report.share_of_samples("main.walks") > 20
    assert all(stack.count("runtime.systemstack") < 2 for stack in stacks_from("main.walks", "--no-inlines") if stack[0] == "main.walks")


@pytest.mark.parametrize("link", ["", "-linkmode=external -extldflags=-fuse-ld=lld"])
def test_stripped_go_has_names_lines_and_inlined_calls(link):
    need("ld.lld")
    go("build", *(["-buildmode=pie"] if link else []), f"-ldflags=-s -w {link}", "-o", "program", WORKLOADS / "inlining.go")
    report = record("./program")
    assert not {"binary", "unnamed"} & set(report.warnings)
    assert report.value("main.main", "inclusive") > report.value("main.outer", "inclusive") > report.value("main.mix") > 0
    assert Report("--source", r"^main\.mix$").rows[0]["line"] == line_of("inlining.go", "hot line")
    callers = {(row["of"], row["name"]): row["call_line"] for row in Report("--callers", r"main\.(mix|twice)").rows if row["relation"] == "caller"}
    assert callers == {("main.mix", "main.twice"): line_of("inlining.go", "mix(mix"), ("main.twice", "main.outer"): line_of("inlining.go", "calls twice")}


def test_a_damaged_go_table_is_named_as_the_cause():
    go("build", "-ldflags=-s -w", "-o", "program", WORKLOADS / "inlining.go")
    run("objcopy", "--dump-section", ".gopclntab=table", "program", "copy")
    whole, header = Path("program").read_bytes(), Path("table").read_bytes()[:72]
    Path("program").write_bytes(whole.replace(header, header[:8] + b"\xff" * 8 + header[16:]))
    report = record("./program")
    assert "Go table" in report.warnings["binary"] and not report.value("main.outer")


@pytest.mark.parametrize("source, build, name, hint", [
    ("namesakes.f90", "gfortran -O0 -g -o prog", "smooth", "coarse"), ("namesakes.pas", "fpc -O2 -g -FE. -oprog", "SMOOTH", "TCOARSE"),
    ("namesakes.rs", "rustc -O -g -o prog", "namesakes::smooth", "150000000")])
def test_functions_of_one_name_have_rows_that_can_be_told_apart(source, build, name, hint):
    need(build.split()[0])
    run(*build.split(), WORKLOADS / source)
    for _ in range(2):
        run("sprec", "-F", 2000, "./prog")
    assert_namesakes_are_told_apart(name, hint)
    assert Report().share("[truncated]") < 5
    if source.endswith(".rs"):
        assert len({row["name"] for row in Report("--inclusive").rows if row["name"].startswith("namesakes::main::{{closure}}")}) == 2


def test_goroutines_waits_are_said_to_be_missing_and_the_guides_recipe_finds_them():
    shutil.copy(WORKLOADS / "contended_test.go", ".")
    Path("go.mod").write_text("module contended\n")
    make, *reports = re.search(r"```console\n(\$ go test.*?)```", (ROOT / "specs/guide.md").read_text(), re.S)[1].splitlines()
    need("go")
    run(*make.split()[1:], timeout=600)
    blocked, held = (Report(*line.split("#")[0].split()[2:]) for line in reports)
    # Three of the four wait for each of 40 holds of 5 ms, except at the end.
    assert blocked.value("contended.hold", "inclusive") > 0.25e9 and blocked.value("contended.await", "inclusive") > 0.19e9
    assert held.share("contended.hold") > 90
    assert "block and mutex profiles" in record("--wall", "./contended.test").warnings["goroutines"]
    assert "goroutines" in Report("--locks").warnings and "goroutines" not in Report("--metric", "cpu").warnings
