"""Drives the HTML page in a browser."""
from pathlib import Path

import browsers
import pytest
from harness import run
from selenium import webdriver
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput

Keys = webdriver.Keys
ROW, LANE = 18, 20
IN_BOTH = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)
HELPERS = """const $ = (selector) => document.querySelector(selector), $$ = (selector) => [...document.querySelectorAll(selector)];
const textOf = (node, ignored = ".short-heading") => { const copy = node.cloneNode(true);
  for (const part of copy.querySelectorAll(ignored)) part.remove(); return copy.textContent.trim(); };"""


class Page:
    def __init__(self, browser, fragment="", path="page.html"):
        self.browser = browser
        browser.get("about:blank")
        browser.get(f"{Path(path).resolve().as_uri()}#{fragment}")

    def settle(self):
        self.browser.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")

    def __call__(self, selector):
        return self.browser.find_element("css selector", selector)

    def evaluate(self, expression):
        return self.browser.execute_script(f"{HELPERS} return {expression}")

    def texts(self, selector):
        return self.evaluate(f"$$({selector!r}).map((node) => textOf(node))")

    def rows(self, selector):
        """Includes the columns that a narrow panel hides."""
        return self.evaluate(f"$$('{selector} tbody tr').map((row) => [...row.cells].map((cell) => textOf(cell)))")

    def names(self):
        return self.evaluate("$$('#view tbody .function').map((link) => link.title)")

    @property
    def function(self):
        return self.evaluate("($('#details h2 code') ?? $('#details h2')).textContent")

    @property
    def chips(self):
        return self.texts(".chip-text")

    def pick(self, name):
        self(f'#view tbody .function[title="{name}"]').click()

    def choose(self, selector, text):
        next(option for option in self(selector).find_elements("tag name", "option") if option.text.startswith(text)).click()

    def point(self, selector, x, y):
        """Fraction `x` of an element's width, `y` pixels below its top; scrolled into sight."""
        self.evaluate(f"((y) => (y < 0 || y >= innerHeight) && scrollBy(0, y - innerHeight / 2))($({selector!r}).getBoundingClientRect().top + {y})")
        box = self.evaluate(f"$({selector!r}).getBoundingClientRect()")
        return round(box["left"] + x * box["width"]), round(box["top"] + y)

    def gesture(self, selector, start, *ends, kind="mouse", presses=True):
        actions = ActionBuilder(self.browser, mouse=PointerInput(kind, kind), duration=0)
        pointer = actions.pointer_action.move_to_location(*self.point(selector, *start))
        if presses:
            pointer.pointer_down()
            for end in ends:
                pointer.move_to_location(*self.point(selector, *end))
            pointer.pause(0.1 * (kind == "touch" and bool(ends)))  # or it is a fling, which the next tap only stops
            pointer.pointer_up()
        actions.perform()
        self.settle()

    def click_box(self, x, row, kind="mouse"):
        self.gesture("#flames", (x, (row + 0.5) * ROW), kind=kind)

    def box_at(self, x, row):
        self.gesture("#flames", (x, (row + 0.5) * ROW), presses=False)
        return self("#status").text

    def boxes(self, x):
        """The names in a column of the graph, from the top."""
        return [status.split(" · ")[1].split(";")[0] for status in self.statuses(x)]

    def statuses(self, x):
        return self.evaluate(f"""Array.from({{length: $("#flames").clientHeight / {ROW}}}, (_, row) => {{
            const {{left, top, width}} = $("#flames").getBoundingClientRect();
            $("#flames").dispatchEvent(new PointerEvent("pointermove", {{clientX: left + {x} * width, clientY: top + (row + 0.5) * {ROW}}}));
            return $("#status").textContent; }})""")

    def is_in_sight(self, selector):
        return self.evaluate(f"(({{top, bottom}}) => top >= -1 && bottom <= innerHeight + 1)($({selector!r}).getBoundingClientRect())")

    def everything(self):
        self.settle()
        return self.evaluate("""[document.title, $("[aria-sort]")?.textContent, ...["#tabs [aria-pressed=true]", "#selection", "#remarks", "#matches"].map((part) => $(part).textContent),
            ...["#view", "#details", "#lane-names", "#status"].map((part) => $(part).offsetParent && $(part).textContent),
            ...$$("input, #metric").filter((control) => control.offsetParent).map((control) => control.type === "checkbox" ? control.checked : control.value),
            $("#timeline").hidden || $("#range").hidden || $("#range").style.cssText, $("#graph").hidden || $("#flames").style.height]""")


def exported(browser, *arguments, fragment=""):
    run("spexport", "-o", "page.html", *arguments)
    return Page(browser, fragment)


def as_phone(browser):
    browsers.resize(browser, 390, 844)
