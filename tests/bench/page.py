"""page.py PAGE...: measures how long each browser takes to open a page and to respond to actions. Needs Debian's own Python."""
import pathlib
import statistics
import sys
import time

sys.path.append(str(pathlib.Path(__file__).resolve().parents[1] / "support"))
import browsers

ROUNDS = 3
# Each action is timed from the event until the next frame has been drawn.
TIMED = """const done = arguments[0], find = (selector) => document.querySelector(selector), start = performance.now();
const choose = (id, value) => { find(id).value = value; find(id).dispatchEvent(new Event(id === "#search" ? "input" : "change")); };
const box = find("#flames").getBoundingClientRect();
%s;
requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));"""
ACTIONS = {
    "a function": 'find("#view tbody tr:nth-child(4) .link").click()',
    "its callers": 'find("#tab-callers").click()',
    "a box": 'find("#flames").dispatchEvent(new MouseEvent("click", {clientX: box.left + 20, clientY: box.top + 63}))',
    "reset": 'find("#reset").click()',
    "sort": 'find("#view th.name .link").click()',
    "search": 'choose("#search", "a")',
    "no search": 'choose("#search", "")',
    "a range": 'choose("#time", "0.5:")',
    "another": 'choose("#time", "0.7:30")',
    "no range": 'choose("#time", "")',
    "a thread": 'find(".lane")?.click()',
    "all threads": 'find(".lane.selected")?.click()',
    "invert": 'find("#invert").click()',
}


def measure(name: str, page: pathlib.Path) -> dict[str, float]:
    times: dict[str, list[float]] = {}
    with browsers.start(name) as browser:
        browsers.resize(browser, 1400, 1000)
        for _ in range(ROUNDS):
            browser.get("about:blank")
            start = time.monotonic()
            browser.get(page.resolve().as_uri())
            browser.execute_async_script(TIMED % "")
            times.setdefault("open", []).append(1000 * (time.monotonic() - start))
            for action, script in ACTIONS.items():
                time.sleep(0.3)
                times.setdefault(action, []).append(browser.execute_async_script(TIMED % script))
    return {action: statistics.median(values) for action, values in times.items()}


def main() -> None:
    print(f"| Page, in ms | open | {' | '.join(ACTIONS)} |\n|---|---|{'---|' * len(ACTIONS)}")
    for page in map(pathlib.Path, sys.argv[1:]):
        for name in browsers.PROGRAMS:
            cells = " | ".join(f"{value:.0f}" for value in measure(name, page).values())
            print(f"| {page.stem}, {page.stat().st_size / 1e6:.0f} MB, in {name} | {cells} |", flush=True)


main()
