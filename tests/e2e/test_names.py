"""A name only where the address is shown to be its, and a row for each function."""
from pathlib import Path

import pytest
from harness import *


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
