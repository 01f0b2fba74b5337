"""spexport, and names that try to be more than text."""
import csv
import io
import json
import os
import re
import xml.etree.ElementTree as ElementTree

from harness import *
from profiles import *


def test_every_export_has_the_profiles_totals():
    report = fixed_profile(self_sampled("ab.c"), "recursion")
    for kind in ("pprof", "folded", "callgrind"):
        again = Report(export(kind))
        assert (again.total, again.value("a"), again.value("b")) == (report.total, report.value("a"), report.value("b")), kind
    (profile,) = json.loads(export("speedscope").read_text())["profiles"]
    assert sum(profile["weights"]) == profile["endValue"] == report.total
    titles = [title.text for title in ElementTree.parse(export("svg")).iter("{http://www.w3.org/2000/svg}title")]
    assert any(title.startswith("b (") and f"{report.share('b'):.2f}%" in title for title in titles)
    assert Report(export("pprof", "--focus", "^b$")).total == report.value("b", "inclusive")


def test_a_picture_too_large_to_draw_counts_what_it_leaves_out():
    stacks = [(["main", f"way{i}", *["again"] * 500], ms(3)) for i in range(200)]
    write_profile(PROFILE, [*stacks, (["main", *["wide"] * 300], ms(400))])
    warning = run("spexport", "-o", "svg", "--to", "svg").stderr
    left_out, boxes, share = re.search(r"(\d+) of (\d+) boxes.* ([\d.]+)% of the total lacks", warning).groups()
    picture = ElementTree.parse("svg")
    names = [title.text.split()[0] for title in picture.iter("{http://www.w3.org/2000/svg}title")]
    assert (int(boxes), int(left_out) + len(names), share) == (1 + 200 * 501 + 300, int(boxes), "60.0")
    assert names.count("wide") == 300 and {f"way{i}" for i in range(200)} <= set(names)
    assert 2_500_000 < os.path.getsize("svg") < 5_000_000
    assert warning.split("warning: ")[-1].strip() in "".join(picture.getroot().itertext())


def test_hostile_names_stay_text_everywhere():
    write_profile(PROFILE, [([b"main", name], ms(100), {"comm": name}) for name in HOSTILE], comments=[b"sp.r.command=\x1b[2J", b"sp.r.warning.x=\x1b[2J"], file=b"\x1b[2J.c", binary=b"/\x1b[2J")
    write_profile("base", [("main", ms(700))])
    views = [["sprep", *view.split()] for view in ("--flat", "--annotate", "--callers .", "--tree", "--traces", "--info", "--by-label comm", "--format csv", "--format json")]
    views += [["spdiff", "--format", kind, "base", PROFILE] for kind in ("text", "markdown", "csv")]
    views += [["spexport", "--to", kind, "-o", "-"] for kind in ("svg", "folded", "speedscope", "callgrind", "html", "firefox")]
    for command in views:
        done = run(*command, text=False)
        assert not re.search("[\x00-\x08\x0b-\x1f]", (done.stdout + done.stderr).decode("utf-8")), command
    assert "<img" not in run("spdiff", "--format=markdown", "base", PROFILE).stdout + export("svg").read_text() + export("html").read_text()
    assert "'=1+1" in [row["name"] for row in csv.DictReader(io.StringIO(run("sprep", "--format=csv").stdout))]
    assert HOSTILE[0].decode() in [row["name"] for row in Report().rows]
    assert len(list(ElementTree.parse("svg").iter("{http://www.w3.org/2000/svg}title"))) == len(HOSTILE) + 1
    assert Report(export("folded")).total == Report(export("callgrind")).total == 700e6


def test_speedscope_gets_each_thread_in_order():
    data = json.loads(export("speedscope", write_timed_profile(PROFILE, TWO_THREADS)).read_text())
    names = [frame["name"] for frame in data["shared"]["frames"]]
    steps = {profile["name"]: [(names[stack[-1]], weight / 1e6) for stack, weight in zip(profile["samples"], profile["weights"])] for profile in data["profiles"]}
    assert steps == {"server 100": [("parse", 30), ("wait", 50), ("parse", 10)], "helper 101": [("copy", 5)]}
