"""The HTML page, in headless Chromium."""
import os
import shutil
from pathlib import Path

import pytest
from harness import *
from profiles import *
from test_export import HOSTILE

webdriver = pytest.importorskip("selenium.webdriver")
Keys = webdriver.Keys


@pytest.fixture(scope="module")
def browser():
    need("chromium", "chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync", "window-size=1400,900"] + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=webdriver.chrome.service.Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


@pytest.fixture
def page(browser):
    """Opens a file, and gives a way to find its elements. The console must stay empty."""

    def open_page(path):
        browser.get(Path(path).resolve().as_uri())
        return lambda selector: browser.find_element("css selector", selector)

    yield open_page
    assert browser.get_log("browser") == []


def test_graph_table_and_source_are_linked(browser, page):
    report = record(compiled("ab.c"), "threads")
    assert "embedded source from" in run("spexport", "--to=html", "-o", "page.html").stderr
    find = page("page.html")
    assert find("#details h2").text == "a" and "hot line" in find("#details").text
    assert f"{report.share('a', 'self'):.1f}%" in find("#functions tbody tr").text
    find("#details .neighbours .link").click()
    assert find("#details h2").text == "thread_a"
    find("#search").send_keys("^b$")
    assert find("#matches").text.startswith(f"1 matching, on {report.share('b'):.1f}%")
    find("#functions tbody .link").click()
    assert find("#details h2").text == "b"
    find("#search").send_keys(Keys.BACKSPACE * 3)
    find("#invert").click()
    canvas = find("#flames")
    webdriver.ActionChains(browser).move_to_element_with_offset(canvas, 0, 27 - canvas.size["height"] // 2).click().perform()
    assert find("#details h2").text == "a"


def test_metric_thread_order_theme_and_keyboard(page):
    write_profile(PROFILE, [("main;a", ms(30), {"tid": 1, "comm": "one"}), ("main;b", ms(10), {"tid": 2, "comm": "two"})])
    run("spexport", "--to=html", "-o", "page.html")
    find = page("page.html")
    assert "too few samples" in find("#warnings").text
    find("#flames").send_keys(Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    assert find("#details h2").text == "b" and "25.0%" in find("#status").text
    find("#functions th:nth-child(2) button").send_keys(Keys.ENTER)
    assert find("#functions tbody .link").text == "main"
    find("#metric option").click()
    find("#thread option:last-child").click()
    assert "10 (100.0%) in itself" in find("#details").text
    before = find("body").value_of_css_property("background-color")
    find("#theme").click()
    assert find("body").value_of_css_property("background-color") != before


def test_a_comparison_is_coloured_by_verdict(page):
    write_profile("base", [("main;a", ms(750)), ("main;b", ms(250))])
    write_profile("new", [("main;a", ms(760)), ("main;b", ms(500))])
    run("spdiff", "--format=html", "-o", "page.html", "base", "new")
    find = page("page.html")
    assert find("#functions .increase").text == "+250 ms" and find("#functions .noise").text == "+10.0 ms"
    assert "CPU time per run: 1.00 s to 1.26 s" in find("#findings").text


def test_a_difference_is_shown_as_net_change(page):
    write_profile("base", [("main:2;a", ms(750)), ("main:3;b", ms(250))], binary="/old")
    write_profile("new", [("main:4;a", ms(450)), ("main:5;b", ms(350))], binary="/new")
    run("spdiff", "--format=pprof", "-o", "diff", "base", "new")
    run("spexport", "--to=html", "-o", "page.html", "diff")
    assert page("page.html")("#functions tbody tr").text.split()[:3] == ["-300", "ms", "-30.0%"]


def test_hostile_names_are_shown_as_text(browser, page):
    write_profile(PROFILE, [([b"main", name], ms(100), {"comm": name}) for name in HOSTILE])
    run("spexport", "--to=html", "-o", "page.html")
    assert page("page.html")("#functions tbody .link").get_attribute("title") == page("page.html")("#details h2").text == HOSTILE[0].decode()
    assert browser.find_elements("css selector", "img") == []


@pytest.mark.parametrize("path,metric,total", [case for case in corpus("pprof") if not case.id or "large" in case.id or "no-samples" in case.id])
def test_the_largest_and_the_emptiest_profile_open(page, path, metric, total):
    run("spexport", "--to=html", "-o", "page.html", path)
    assert ("Show more of the" in page("page.html")("#functions").text) == (total > 0)
