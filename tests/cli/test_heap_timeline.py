"""--timeline of a heap. Each profile lasts 100 ms, so that a column is a millisecond."""
import re

import pytest
from harness import PROFILE, Report, refused, run
from heap_blocks import write_blocks


def sizes(*arguments):
    """For each function, its size in each column that has it, by the column's start in microseconds."""
    found = {}
    for row in Report("--timeline", *arguments).rows:
        found.setdefault(row["name"], {})[row["start"] / 1000] = row["self"]
    return found


def level(size, first_ms, end_ms, step_us=1000):
    return dict.fromkeys(range(1000 * first_ms, 1000 * end_ms, step_us), size)


def legend(*arguments):
    return re.findall(r"^([A-Z]) +(\d+) B +(\w+)", run("sprep", "--timeline", *arguments).stdout, re.M)


@pytest.fixture
def heap():
    write_blocks(("early", 700, 10_500, 20_500), ("early", 100, 10_500, None), ("steady", 200, 5_500, "exit"), ("spike", 300, 60_200, 60_700),
          ("carried", 50, None, None), ("carried", 30, None, 30_500), ("late", 900, 90_500, 95_500))


def test_a_column_has_each_functions_size_when_the_heap_was_largest_in_it(heap):
    assert sizes() == {
        "early": level(800, 10, 21) | level(100, 21, 100),
        "steady": level(200, 5, 100),
        "spike": level(300, 60, 61),
        "carried": level(80, 0, 31) | level(50, 31, 100),
        "late": level(900, 90, 96),
    }


def test_a_range_starts_with_what_was_in_use_before_it(heap):
    assert sizes("--time", "40ms:50ms", "--ignore", "carried") == {"steady": level(200, 40, 50, 100), "early": level(100, 40, 50, 100)}


def test_the_legend_has_each_functions_largest_size_within_the_range(heap):
    assert legend() == [("A", "900", "late"), ("B", "800", "early"), ("C", "300", "spike"), ("D", "200", "steady"), ("E", "80", "carried")]
    assert legend("--time", "40ms:80ms") == [("A", "300", "spike"), ("B", "200", "steady"), ("C", "100", "early"), ("D", "50", "carried")]


def test_a_resized_block_is_not_counted_twice():
    write_blocks(("grow", 400, 500, 50_500), ("grow", 600, 50_500, "exit"))
    assert sizes() == {"grow": level(400, 0, 50) | level(600, 50, 100)}


def test_functions_past_the_seventh_are_summed():
    write_blocks(*((f"f{size}", size, 0, "exit") for size in range(10, 100, 10)))
    assert {name: columns[0] for name, columns in sizes().items()} == {"[others]": 10 + 20, **{f"f{size}": size for size in range(30, 100, 10)}}


def test_what_stays_longest_is_drawn_lowest():
    write_blocks(("base", 200, 0, "exit"), ("peak", 400, 50_000, 59_500))
    chart = [line[10:] for line in run("sprep", "--timeline").stdout.splitlines()[2:14]]
    assert chart == 8 * [" " * 50 + "A" * 10] + 4 * ["B" * 100]


def test_bursts_are_not_searched_for_in_a_heap(heap):
    assert "--bursts is about time" in refused("sprep", "--bursts")
