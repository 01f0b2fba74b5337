"""Each run of --repeat and --run does the work that the command does in a shell."""
from harness import *

REPEAT = "sprec -q --repeat 3"


def shell(script):
    return run("bash", "-c", f"seq 30000 > input; {script}").stdout.split()


@pytest.mark.parametrize("script", [
    f"{REPEAT} wc -l < input",
    f"cat input | {REPEAT} wc -l",
    f"{REPEAT} sh -c 'wc -l < $0' <(cat input)",
    f"{REPEAT} sh -c 'wc -l <&3' 3<> input",
    f"cat input | {REPEAT} sh -c 'wc -l <&3' 3<&0",
])
def test_each_run_has_the_same_input(script):
    assert shell(script) == ["30000"] * 3


def test_a_file_is_rewound_to_its_initial_offset():
    assert shell(f"(read first; {REPEAT} head -n 1) < input") == ["2"] * 3


def test_input_that_no_run_reads_is_left_to_the_next_command():
    assert shell(f"cat input | ({REPEAT} true; wc -l)") == ["30000"]


def test_a_file_that_runs_write_to_is_not_rewound():
    assert shell(f"{REPEAT} sh -c 'echo ran >&3' 3<> log; cat log") == ["ran"] * 3


def test_both_sides_of_a_comparison_have_the_input_and_write_their_output():
    command = "'wc -l >> counts; [ ! /proc/self/fd/1 -ef /dev/null ]'"
    assert shell(f"cat input | spdiff --run --repeat 2 {command} {command} > report 2>&1; sort -u counts") == ["30000"]
    assert "exited with status" not in Path("report").read_text()
