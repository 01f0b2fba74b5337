"""What a terminal shows where space or rows run out, and how bad requests are answered. UPDATE_GOLDEN=1 rewrites the files."""
import shlex

from checks import *
from harness import *
from profiles import *

WALL = ("samples/count", "wall/nanoseconds")


def transcript(*commands, columns=80):
    return "".join(f"$ {command}\n{on_terminal(*shlex.split(command), columns=columns, NO_COLOR='1')}\n" for command in commands)


def test_long_names_are_shortened_from_the_inside():
    names = ["std::vector<std::pair<int, std::string>, std::allocator<int>>::push_back(value_type const&)",
             "(anonymous namespace)::Parser::read(std::istream&, Options const&, bool, long)",
             "std::operator<< <char, std::char_traits<char>, std::allocator<char>>(std::ostream&)",
             "<alloc::vec::Vec<T, A> as core::iter::Extend<&'a T, core::Global>>::extend",
             "a_function_with_a_name_that_goes_on_and_on_and_has_no_brackets_at_its_end",
             "Registry<Key, Value, Hash, Equal>::find(Key const&) (a_folder/with_a_long_name/registry.cc)",
             "名前がとても長い関数の名前がとても長い関数の名前がとても長い関数の終わり"]
    write_profile(PROFILE, [([name], ms(1000 - 100 * at)) for at, name in enumerate(names)])
    assert_golden("long-names.txt", "".join(transcript("sprep", columns=columns) for columns in (100, 80, 60)))


def test_what_a_limit_leaves_out_is_counted():
    stacks = [(f"main:{line};step{line}:{10 * line};leaf:90", ms(100 * line)) for line in range(1, 6)] + [("main:40;step1:10", ms(2000))]
    Path("prog.c").write_text("".join(f"line {number}\n" for number in range(1, 100)))
    write_profile(PROFILE, stacks)
    assert_golden("limits.txt", transcript("sprep -n 2", "sprep --tree -n 4", "sprep --callers leaf -n 2", "sprep --source step -n 2", "sprep --traces -n 1", "sprep --annotate -n 2"))


def test_bursts_are_listed_with_their_ranges():
    steady = [("main;parse", 3), ("main;answer", 1)] * 400
    write_timed_profile("one", {"server": [*steady, ("main;rehash;qsort;compare", 300), *steady, ("main;flush;write", 150, "sleeping"), *steady]}, run="one",
                        places={"qsort": ("/lib/libc.so.6", ""), "write": ("/lib/libc.so.6", "")})
    write_timed_profile("two", {"server": steady}, run="two")
    assert_golden("bursts.txt", transcript("sprep --bursts one", "sprep --bursts -n 1 one two", "sprep --bursts two", "sprep --bursts --metric samples one"))


def test_each_kind_of_lock_and_of_idle_wait_is_identified_by_its_frames():
    waits = ["pthread_mutex_lock;futex", "pthread_rwlock_wrlock", "sem_wait", "take_gil;pthread_cond_timedwait", "own_lock", "pthread_cond_wait", "pthread_barrier_wait"]
    samples = [(f"main:{at};{wait}", ms(800 - 100 * at), {"state": "sleeping", "pid": 1 + at // 4, "tid": 10 + at, "lock": f"lock{at % 4}", "lock_address": 16 * at + 16,
                                                         **({"lock_shape": "mutex"} if wait == "own_lock" else {})})
               for at, wait in enumerate(waits)]
    write_profile(PROFILE, samples, metrics=WALL)
    assert_golden("lock-kinds.txt", transcript("sprep --locks", "sprep --locks -n 1", "sprep --locks --focus pthread_cond_wait"))


def test_a_process_is_identified_by_its_command():
    labels = {"run": "r", "command": "/usr/bin/cc1 -quiet -MD a.d src/parser.c -o a.o", "comm": "cc1"}
    samples = [("main", ms(2), {**labels, "pid": 5, "tid": 5}), ("main", ms(1), {**labels, "pid": 6, "tid": 7, "comm": "worker"})]
    write_profile(PROFILE, samples, period_ns=10**6, extra=[timeline(2, [(0, 0, 2000, 2000), (1, 2000, 1000, 1000)])])
    assert_golden("processes.txt", transcript("sprep --timeline", "sprep --by-label process"))


def test_a_bad_request_is_answered_in_one_line():
    requests = ["sprep --by colour", "sprep --metric", "sprep -Z", "sprep --annot", "sprep --tree --traces", "sprep --tree --by line", "sprep --invert", "sprep -n x",
                "spdiff --repeat 3 a b", "spdiff --source f --format pprof a b", "spdiff a", "spexport", "spview -p 1,x", "spmerge -o out empty", "spconv -o '' in"]
    os.mkdir("empty")
    write_profile("in", SMALL_PROGRAM)
    assert_golden("bad-requests.txt", "".join(f"$ {request}\n{refused(*shlex.split(request))}" for request in requests))
