"""Every view that sprep's --help lists, in every front end."""
import collections
import csv
import io

import pytest
from harness import *
from histories import *
from profiles import *
from screen import on_screen
from timed_calls import write_requests

pytest.importorskip("selenium.webdriver")
from pages import Page

ARGUMENTS = {"REGEX": "^(a|f2|work|rehash)$", "KEY": "thread"}
# A screen has room for more stacks, and folds the tree itself.
SAME_LIMITS = {"traces": ["-n", "3"], "tree": ["-n", "0"]}
# At these widths, spview's charts have the 100 cells of a pipe's and of the page's.
COLUMNS = {"heap": 111}
PAGE_LINES = """$$("%s :is(h2, p, tr)").filter((node) => !node.matches(".notable")).map((node) =>
    [...(node.cells ?? [node])].map((part) => textOf(part, ".short-heading, .more, .callee")).join(" "))"""


def views():
    listed = run("sprep", "--help").stdout.partition("\nViews")[2].partition("--by=")[0]
    return re.findall(r"^ {6}--([\w-]+)(?:=([A-Z]+))?", listed, re.M)


def write_case(case):
    if case == "code":
        fixed_profile(self_sampled("ab.c"))
    elif case == "bursts":
        Path("prog.c").write_text("".join(f"\tline {number}\n" for number in range(1, 30)))
        steady = [("main:2;parse:4", 3), ("main:3;answer:6", 1)] * 200
        write_timed_profile(PROFILE, {"server": [*steady, ("main:4;rehash:5", 300), *steady]}, file=os.path.abspath("prog.c"))
    elif case == "io":
        calls = [("main:2;commit:7", "fdatasync", "/data/journal", 400), ("main:2;commit:9", "fdatasync", "/data/db", 100), ("main:3;ask:12", "read", "10.0.0.7:5432", 300)]
        samples = [(stack, [0, 0, count * 10**6, count], {"syscall": call, "resource": resource, "state": "disk"}) for stack, call, resource, count in calls]
        write_profile(PROFILE, [*samples, ("main:4", [*ms(100), 10**8, 0], {"state": "running"})],
                      ("samples/count", "cpu/nanoseconds", "wall/nanoseconds", "waits/count"), extra=[(14, "wall")])
    elif case == "history":
        write_history(PROFILE, costs=changing(25, {"main:2;serve:6;lookup:22": 160}), options=lambda minute: {"comments": [memory_comment(NOON + 60 * SECOND * minute, 100 + minute)]})
    elif case == "calls":
        write_requests()
    else:
        shutil.copy(FIXTURES / f"{case}.pb.gz", PROFILE)


def plain(text):
    """Without what each front end says its own way: how to see all rows, or another view, or a callee."""
    text = text.replace(f"Z {PROFILE}", "Z FOLDER")  # a page names no local path
    return " ".join(re.sub(r"; (-n 0|A|sprep -n 0) shows all\.| \(--[\w -]+\)$|  -> \S+$", lambda found: "." * found[0].endswith("."), text, flags=re.M).split())


def assert_same(lines, text, where):
    """Lines may wrap, and a finding may move above its table; but no word is lost or added."""
    shown = " ".join(plain(line) for line in text.splitlines() if line.strip())
    for line in lines:
        assert plain(line) in shown, where
    assert collections.Counter(shown.split()) == collections.Counter(" ".join(map(plain, lines)).split()), where


def on_the_screen(case, name, flags, has_heading):
    with on_screen("spview", *flags, columns=COLUMNS.get(case, 140), rows=150) as screen:
        title, heading, *body, _ = screen.after(*["Home", *["Right", "Down"] * 60] * (name == "tree")).text.splitlines()
    return title, "\n".join([heading] * has_heading + [line[1:] for line in body if not re.match(r"\d+ warnings? \(w\)", line)])


def in_the_page(browser, name, argument, flags, metric):
    is_live = name in ("callers", "source")
    is_requested = name == "asm" or name in SAME_LIMITS
    run("spexport", "--source-path=.", "-o", "page.html", *(flags if is_requested else []))
    page = Page(browser, f"view={name}&key=thread&metric={metric}" + (f"&search={argument}&regex=1&all=1" if is_live else ""))
    wait_for(lambda: "Searching" not in page("#matches").text)
    return page, "\n".join(page.evaluate(PAGE_LINES % ("#answer" if name == "overview" else "#details" if is_live else "#view")))


def assert_same_data(flags):
    rows = Report(*flags).rows
    table = list(csv.DictReader(io.StringIO(run("sprep", "--format=csv", *flags).stdout)))
    assert [(row["name"], row["self"], list(row)) for row in rows] == [(row["name"], int(row["self"]), list(row)) for row in table]


@pytest.mark.parametrize("case", ["code", "bursts", "locks", "heap", "io", "calls", "history"])
def test_each_view_has_the_same_rows_and_sentences_everywhere(browser, case):
    write_case(case)
    assert len(views()) >= 15
    for name, kind in [(case, ""), ("overview", "")] if case in ("io", "calls") else [("history", ""), ("memory", "")] if case == "history" else [view for view in views() if view[0] != "history"]:
        flags = [f"--{name}", *([ARGUMENTS[kind]] if kind else []), *SAME_LIMITS.get(name, [])]
        done = subprocess.run(["sprep", *flags], capture_output=True, text=True)
        if done.returncode:
            reason = plain(done.stderr.partition(": ")[2])
            assert reason in plain(on_the_screen(case, name, flags, False)[1].replace("\n", " ")), name
            if not kind:
                page, _ = in_the_page(browser, name, "", flags, Report().data["metric"])
                # The page has a view of time, too, if only another metric does.
                assert reason in page("#remarks").text or "This view shows CPU time" in page("#view").text, name
            continue
        title, *lines = [line for line in done.stdout.splitlines() if line.strip()]
        report = Report(*flags).data
        general = Report("--info", "--metric", report["metric"]).data["warnings"]
        own = [warning["message"] for warning in report["warnings"] if warning not in general]
        if kind == "REGEX" and own:
            continue  # without lines, the page shows a function's callers instead
        assert_same_data(flags)
        markdown = run("sprep", "--format=markdown", "--source-path=.", *flags).stdout.partition("- Warning")[0].partition("\n- ")[0]
        assert re.findall(r"[A-Za-z0-9]+", markdown) == re.findall(r"[A-Za-z0-9]+", done.stdout), name

        has_heading = len(re.findall(r"\n\n", done.stdout)) == 1 and name not in ("timeline", "overview")
        screen_title, body = on_the_screen(case, name, flags, has_heading)
        assert screen_title.partition(" - ")[0] == title.rpartition(": ")[2]
        assert_same(lines + own, body, f"{name} in spview")

        page, text = in_the_page(browser, name, ARGUMENTS.get(kind), flags, report["metric"])
        notes = [line for line in lines[:1] if name != "overview" and line == page("#meaning").text]
        assert page("#title").text == title
        assert_same(lines[len(notes):] + own, text, f"{name} in the page")


def test_a_part_of_the_histogram_can_be_picked(browser):
    write_requests()
    run("spexport", "-o", "page.html")
    page = Page(browser, "view=calls")
    page.evaluate("""$$("#view td.command .link").find((link) => link.textContent.startsWith("2.00 ms")).click()""")
    page.settle()
    assert page.names()[0] == "rehash" and "2.00 ms to 5.00 ms" in page.chips[0]
    with on_screen("spview", "--calls", rows=60) as screen:
        screen.press("/", "2.00 ms to", "Enter", " ", until="Why these 10 calls")
        assert "rehash" in screen.after("f").cursor
