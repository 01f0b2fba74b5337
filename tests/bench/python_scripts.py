"""Generates Python scripts whose possible stacks and true shares are known. The tests use it too."""
import random
import re
from collections.abc import Sequence

# Each way in which one function can run another: the callee's definition, and the expression that runs it.
LINKS = [
    ("def {f}():", "{f}()"),
    ("def {f}(_):", "list(map({f}, (0,)))"),
    ("def {f}(_):", "sorted((0,), key={f})"),
    ("def {f}():", "partial({f})()"),
    ("def {f}():\n    yield", "[*{f}()]"),
    ("def {f}():\n    yield", "for _ in {f}(): pass"),
    ("async def {f}():", "next({f}().__await__(), None)"),
    ("class {F}:\n  def __init__(self):", "{F}()"),
    ("class {F}:\n  @property\n  def {f}(self):", "{F}().{f}"),
]
LOOPS = 3


def generate(seed: int, seconds: float) -> str:
    """
    A tree of calls of about a microsecond, and three long loops whose CPU time the script prints.
    A comment on each calling line names the one function that the line can call.
    """
    draw = random.Random(seed)
    parts = ["import time\nfrom functools import partial"]
    links = draw.sample(LINKS * 3, 3 * len(LINKS))

    def define(depth: int) -> str:
        definition, use = links.pop()
        name = f"f{len(links)}"
        body = [define(depth + 1) for _ in range(draw.choice((1, 2))) if links and depth < 4]
        parts.append("\n    ".join([definition.format(f=name, F=name.upper()), "x = 1 + len(__name__)", *body]))
        return f"{use.format(f=name, F=name.upper())}  # calls {'__init__' if '__init__' in definition else name}"

    calls = []
    while links:
        calls.append(define(0))
    parts.append("def brief():\n    for _ in range(40):\n        " + "\n        ".join(calls))
    loops = [f"    start = time.thread_time()\n    for turn in range({draw.randrange(20_000, 50_000)}): turn * turn  # loop {index}\n"
             f"    spent[{index}] += time.thread_time() - start" for index in range(LOOPS)]
    parts.append("def long():\n" + "\n".join(loops))
    parts.append(f"spent = [0.0] * {LOOPS}\nwhile time.process_time() < {seconds}:\n    brief()  # calls brief\n    brief()  # calls brief\n"
                 "    long()  # calls long\nprint(*spent)\n")
    return "\n".join(parts)


def is_possible(script: Sequence[str], frames: Sequence[tuple[str, int]]) -> bool:
    """`frames` are the script's own functions and lines, outermost first. Class bodies run at its start."""
    names = [name.rsplit(".", 1)[-1] for name, _ in frames]
    calls = [re.findall(r"# calls (\w+)|^class (\w+)", script[line - 1]) for _, line in frames]
    return names[0] == "<module>" and all(found and callee in found[0] for found, callee in zip(calls, names[1:]))
