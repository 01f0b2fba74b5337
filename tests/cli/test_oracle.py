"""The oracle of `make soak`, on synthetic profiles of a program that spends 400 ms in each of two functions."""
import sys

import pytest
from harness import *

sys.path.append(str(ROOT / "tests/soak"))
from cases import Case, Program
from oracle import MS, judge
from recording import Outcome, Recording
from reported import Stacks

OUTPUT = "".join(f"{name} {calls} {f' {time * MS}' * 4}\n" for name, calls, time in
                 [("compute_a", 8, 400), ("compute_b", 8, 400), ("compute_c", 0, 0), ("total", 0, 800)]) + "stalls 0 0 0\n"
RIGHT = {"compute_a": 420, "compute_b": 380}


class MadeUp:
    def __init__(self, milliseconds, lost):
        self.stacks = lambda metric: Stacks([(stack.split(";"), time * MS) for stack, time in milliseconds.items()])
        self.lost_records = lambda: lost


def faults(milliseconds, lost=False, limits=(), outcome=Outcome(False, 0, OUTPUT, "")):
    program = Program("single", 8, 1, 0, {"compute_a": 50_000, "compute_b": 50_000}, [], 0)
    case = Case(0, program, "perf", False, 1000, False, list(limits), False)
    return {fault.kind for fault in judge(case, Recording(outcome, MadeUp(milliseconds, lost), 0, 0), 0.002).faults}


@pytest.mark.parametrize("milliseconds, lost, kinds", [
    (RIGHT, False, set()),
    ({"compute_a": 520, "compute_b": 280}, False, {"cpu excess", "cpu deficit"}),
    ({**RIGHT, "compute_c": 1}, False, {"cpu invented"}),
    ({"compute_a": 370, "compute_b": 370}, False, {"cpu total"}),
    ({"compute_a": 250, "compute_b": 250, "[unsampled]": 150, "main": 150}, True, {"cpu deficit"}),
    ({"compute_a": 400, "main;[unsampled]": 200, "[truncated];f": 200}, True, set()),
    ({"compute_a": 360, "compute_b": 360, "[unsampled]": 80}, False, {"cpu undersampled"}),
    ({"[kernel]": 800}, False, {"cpu undersampled"}),
])
def test_oracle_names_what_is_wrong(milliseconds, lost, kinds):
    assert faults(milliseconds, lost) == kinds


def test_a_changed_status_or_result_is_harm():
    assert faults(RIGHT, outcome=Outcome(False, 1, OUTPUT, "")) == {"side effect"}
    assert faults(RIGHT, outcome=Outcome(False, 0, OUTPUT.replace("a 8", "a 7"), "")) == {"side effect"}


def test_a_refusal_needs_a_low_limit_and_a_remedy():
    with_remedy, without = (Outcome(True, 125, "", message) for message in ("raise ulimit -n", "Too many open files"))
    assert faults({}, limits=["--nofile=64"], outcome=with_remedy) == set()
    assert faults({}, limits=["--nofile=64"], outcome=without) == {"refused"}
    assert faults({}, outcome=with_remedy) == {"refused"}
