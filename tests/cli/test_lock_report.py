"""How --locks divides a lock's cost among its waiters and its holders."""
import re

import pytest
from harness import PROFILE, refused, run
from profiles import ms, write_profile
from spans import LIBC, WALL, columns, write_spans

HOLDS = {"tid": 1, "holds": 16}


def wait(stack, start, length, **labels):
    return f"{stack};pthread_mutex_lock", start, length, {"state": "sleeping", "tid": 2, "lock": "table", "lock_address": 16, **labels}


def write(*spans):
    write_spans(spans, places={"pthread_mutex_lock": LIBC, "nanosleep": LIBC})


def holders(*arguments):
    rows = columns("relation lock name self", "--locks", *arguments)
    return {name: value for relation, lock, name, value in rows if (relation, lock) == ("holder", "table")}


@pytest.fixture
def contended():
    """Thread 1 holds `table` for 100 ms, of which no sample saw the last 15."""
    write(("main;fill:11", 0, 10, HOLDS), ("main;fill:12", 10, 30, HOLDS), ("main;nap:20;nanosleep", 40, 25, {**HOLDS, "state": "sleeping"}),
          wait("main;nest:30", 65, 20, **HOLDS, lock="inner", lock_address=32), ("main;after", 90, 20, {"tid": 1}),
          wait("start;get:40", 0, 100, holder=1), wait("start;get:40", 100, 5, holder=1, state="runnable"), wait("start;get:39", 105, 7),
          wait("start;put:50", 112, 3, lock="inner", lock_address=32))


def test_each_wait_goes_to_its_line_and_to_what_the_holder_did_meanwhile(contended):
    assert columns("lock relation name line state threads self", "--locks") == [
        ("table", "lock", "table", 0, "", 1, 112),
        ("table", "waiter", "get", 40, "", 1, 105),
        ("table", "waiter", "get", 39, "", 1, 7),
        ("table", "holder", "fill", 12, "running", 1, 40),
        ("table", "holder", "nap", 20, "sleeping", 1, 25),
        ("table", "holder", "nest", 30, "sleeping", 1, 20),
        ("table", "holder", "[unsampled]", 0, "", 1, 15),
        ("table", "holder", "[holder not known]", 0, "", 1, 7),
        ("table", "holder", "[released; the waiter had no CPU yet]", 0, "", 1, 5),
        ("inner", "lock", "inner", 0, "", 2, 23),
        ("inner", "waiter", "nest", 30, "", 2, 20),
        ("inner", "waiter", "put", 50, "", 2, 3),
        ("inner", "holder", "[holder not known]", 0, "", 2, 23),
    ]


def test_the_text_has_five_parts_and_the_lock_that_a_holder_waited_for(contended):
    text = run("sprep", "--locks").stdout
    assert re.search(r"20\.0 ms +17\.9% +nest +prog\.c:30 +sleeping on inner$", text, re.M)
    assert "\n1 more; -n 0 shows all." in text and "[released" not in text and "no times" not in text
    assert "[released" in run("sprep", "--locks", "-n", 0).stdout


def test_filters_pick_the_waiters_but_not_the_holders(contended):
    assert holders("--tagfocus", "tid=2", "--focus", "get", "--ignore", "nap") == holders()
    assert holders("--time", "10ms:50ms", "--hide", "nap") == {"fill": 30, "main": 10}


def test_a_hidden_frame_still_gives_the_kind_and_waits_that_become_equal_count_once():
    write(wait("main;lock:1", 0, 10), wait("main;lock:2", 10, 5))
    assert columns("name kind self", "--locks", "--hide", "lock")[:2] == [("table", "mutex", 15), ("main", "mutex", 15)]


def test_the_holders_samples_are_scaled_to_fit_the_wait():
    """The second sample represents 20 ms, and was taken during the wait. The first was taken before it."""
    write(("main;before", 0, 5, HOLDS), ("main;fill", 5, 20, HOLDS), ("main;nap", 25, 50, {**HOLDS, "state": "sleeping"}),
          wait("get", 20, 10, holder=1), wait("get", 50, 3, state="runnable"))
    assert holders() == {"fill": 8, "nap": 2, "[released; the waiter had no CPU yet]": 3}


def test_a_thread_that_once_had_the_lock_is_not_blamed_for_what_it_does_later():
    write(("main;fill", 0, 2, HOLDS), ("main;outside", 2, 48, {"tid": 1}), wait("get", 0, 50, holder=1))
    assert holders() == {"fill": 2, "[unsampled]": 48}


def test_a_hold_counts_once_for_each_thread_that_waits():
    write(("main;nap", 0, 10, {**HOLDS, "state": "sleeping"}), wait("get", 0, 10, holder=1), wait("get", 6, 4, holder=1, tid=3))
    assert holders() == {"nap": 14}


def test_a_profile_without_its_labels_reports_that_locks_are_not_recorded(contended):
    run("spmerge", "--drop-labels", "-o", "bare", PROFILE)
    assert "Locks are not recorded here" in run("sprep", "--locks", "bare").stdout



def test_a_holder_is_searched_for_in_the_waiters_run():
    write(("one", 0, 10, {**HOLDS, "run": "t"}), ("two", 0, 10, {**HOLDS, "run": "s"}), wait("get", 0, 10, holder=1, run="s"), wait("get", 0, 4, holder=9))
    assert holders() == {"two": 10, "[unsampled]": 4}


def test_an_address_is_one_lock_in_each_process_and_run_and_a_variable_in_all():
    places = [(5, {}), (6, {"pid": 2, "tid": 3}), (7, {"run": "s"})]
    write(*(wait("get", 0, length, **labels, **lock) for length, labels in places for lock in ({"lock": "0x10", "lock_address": 0}, {"lock_address": 64})))
    locks = [row[1:] for row in columns("relation name pid address threads self", "--locks") if row[0] == "lock"]
    assert locks == [("table", 0, 0, 3, 18), ("0x10", 1, 0, 1, 7), ("0x10", 2, 0, 1, 6), ("0x10", 1, 0, 1, 5)]
    assert "0x10 (mutex in process 2): 6.00 ms (16.7%) lost by 1 thread\n" in run("sprep", "--locks").stdout


def test_wall_time_is_taken_whatever_the_default_metric():
    write_profile(PROFILE, [("main", [*ms(3), 0], {"lock": "table", "lock_shape": "mutex"})], metrics=(*WALL, "cpu/nanoseconds"))
    assert columns("name self", "--locks") == [("table", 3), ("main", 3)]
    assert "needs the metric wall" in refused("sprep", "--locks", "--metric", "cpu")
