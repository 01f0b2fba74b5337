"""spexport's formats, and the escaping of hostile names."""
import csv
import io
import json
import os
import re
import xml.etree.ElementTree as ElementTree

import pytest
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


def test_a_picture_too_large_to_draw_counts_the_omitted_boxes():
    stacks = [(["main", f"way{i}", *["again"] * 500], ms(3)) for i in range(200)]
    write_profile(PROFILE, [*stacks, (["main", *["wide"] * 300], ms(400))])
    warning = run("spexport", "-o", "svg", "--to", "svg").stderr.replace("\nspexport:   ", "; ")
    left_out, boxes, share = re.search(r"(\d+) of (\d+) boxes.* ([\d.]+)% of the total is missing", warning).groups()
    picture = ElementTree.parse("svg")
    names = [title.text.split()[0] for title in picture.iter("{http://www.w3.org/2000/svg}title")]
    assert (int(boxes), int(left_out) + len(names), share) == (1 + 200 * 501 + 300, int(boxes), "60.0")
    assert names.count("wide") == 300 and {f"way{i}" for i in range(200)} <= set(names)
    assert len(picture.getroot().findall("{http://www.w3.org/2000/svg}g")) == 1, "so many boxes are grouped"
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


def speedscope_profiles(*options):
    """(name, unit, {stack: weight}, end)"""
    data = json.loads(export("speedscope", *options).read_text())
    names = [frame["name"] for frame in data["shared"]["frames"]]
    return [(profile["name"], profile["unit"], {";".join(names[at] for at in stack): weight for stack, weight in zip(profile["samples"], profile["weights"])}, profile["endValue"])
            for profile in data["profiles"]]


@pytest.mark.parametrize("unit, shown", [("bytes", "bytes"), ("milliseconds", "milliseconds"), ("count", "none")])
def test_speedscope_gets_the_sums_of_a_profile_without_threads(unit, shown):
    write_profile(PROFILE, [("main;a:1", [1]), ("main;b+c", [4]), ("main;a:2", [2]), ("main", [8])], metrics=[f"cost/{unit}"])
    ((name, *rest),) = speedscope_profiles()
    assert rest == [shown, {"main": 8, "main;a": 3, "main;b;c": 4}, 15] and "grew" not in name


def test_speedscope_gets_a_profile_for_each_thread_even_without_times():
    write_profile(PROFILE, [("main;a", ms(2), {"tid": 7, "comm": "x"}), ("main;b", ms(1), {"tid": 8, "comm": "y"})])
    assert speedscope_profiles() == [("x 7", "nanoseconds", {"main;a": 2e6}, 2e6), ("y 8", "nanoseconds", {"main;b": 1e6}, 1e6)]


def test_speedscope_gets_times_without_threads_and_untimed_cost_comes_last():
    write_profile(PROFILE, [("untimed", ms(100)), ("a", ms(300))], extra=[timeline(2, [(1, 0, 300_000, 1)])])
    done = run("spexport", "--to=speedscope", "-o", "-")
    (profile,) = json.loads(done.stdout)["profiles"]
    assert profile["weights"] == [300e6, 100e6] and "25% of the total has no timestamp" in done.stderr
    write_profile(PROFILE, [("a", ms(300)), ("b", ms(1))], extra=[timeline(2, [(0, 0, 1000, 1), (1, 1000, 1000, 1), (0, 2000, 1000, 2)])])
    assert json.loads(export("speedscope").read_text())["profiles"][0]["weights"] == [100e6, 1e6, 200e6]


def write_difference():
    base = {"tid": 7, "pprof::base": "true"}
    write_profile(PROFILE, [("main;grew", ms(50), {"tid": 7}), ("main;grew", ms(-20), base), ("main;shrank", ms(-30), base)])


def test_speedscope_gets_a_difference_as_two_positive_profiles():
    write_difference()
    assert [(name.partition(".")[0], stacks) for name, _, stacks, _ in speedscope_profiles()] == [("Increases", {"main;grew": 30e6}), ("Decreases", {"main;shrank": 30e6})]


def test_folded_stacks_keep_their_signs_and_no_name_splits_or_hides_a_line():
    write_profile(PROFILE, [(["#a", "#b;c"], [1]), ([" d"], [2]), (["e", "f", "g"], [4]), (["e", "f"], [-8]), (["e", "h", "i"], [16])], metrics=["cost/count"])
    assert export("folded").read_text().splitlines() == ["_ d 2", "_#a;#b:c 1", "e;f -8", "e;f;g 4", "e;h;i 16"]


SVG = "{http://www.w3.org/2000/svg}"


def boxes_of(picture):
    """By name, the attributes of its rectangle and its label."""
    return {box.findtext(f"{SVG}title").split()[0]: {**box.find(f"{SVG}rect").attrib, "label": box.findtext(f"{SVG}text")} for box in picture.iter(f"{SVG}g")}


def test_a_difference_is_red_where_it_grew_and_blue_where_it_shrank():
    write_difference()
    boxes = boxes_of(ElementTree.parse(export("svg")))
    assert {name: (box["fill"], box["x"], box["width"]) for name, box in boxes.items()} == {
        "main": ("#c4c4c4", "10.00", "1179.50"), "grew": ("#f59a94", "10.00", "589.50"), "shrank": ("#94bff5", "600.00", "589.50")}


def test_labels_fit_their_boxes_and_boxes_too_narrow_to_draw_are_joined():
    """A pixel is 10 units. A label has 6.7 pixels for each character, and 6 of margin."""
    widths = {"a_éééééééé": 740, "b_123456789": 740, "c_narrow": 330, "d_thin": 20, "e1": 2, "e2": 2, "e3": 2, "f": 9962, "g": 2}
    stacks = [(f"[root];{name}" + ";deep" * (name == "f"), [width]) for name, width in widths.items()]
    write_profile(PROFILE, stacks, metrics=["cost/count"], bare=r"\[root\]", comments=["sp.format=1", "sp.r.warning.x=first <", f"sp.r.warning.y={'long ' * 40}"])
    picture = ElementTree.parse(export("svg")).getroot()
    boxes = boxes_of(picture)
    assert {name: (box["label"], float(box["x"]), float(box["width"])) for name, box in boxes.items()} == {
        "[root]": ("[root]", 10, 1179.5), "a_éééééééé": ("a_éééééééé", 10, 73.5), "b_123456789": ("b_123456..", 84, 73.5), "c_narrow": (None, 158, 32.5),
        "d_thin": (None, 191, 2), "f": ("f", 193.6, 995.7), "deep": ("deep", 193.6, 995.7)}
    assert [(rect.get("x"), rect.get("y"), rect.get("width")) for rect in picture.findall(f"{SVG}rect")[1:]] == [("193.00", boxes["f"]["y"], "0.60")]
    title, *notes = picture.findall(f"{SVG}text")
    assert boxes["[root]"]["fill"] == "#c4c4c4" and "cost" in title.text and [note.text for note in notes] == ["Warning: first <", f"Warning: {('long ' * 40)[:158]}.."]
    rows = [int(boxes["deep"]["y"]) + 17, *(int(note.get("y")) for note in notes)]
    assert all(below - above >= 17 for above, below in zip(rows, rows[1:])) and rows[-1] < int(picture.get("height"))
