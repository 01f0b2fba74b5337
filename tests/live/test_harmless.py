"""Generated system calls give what they give alone, at length, and whatever happens to the recorder."""
import random

from harness import *

CALLS = 50
TRAITS = [(), ("storms",), ("threads",), ("storms", "threads")]
MODES = ["", "--wall", "--heap"]


def surroundings(is_docker):
    return (*AS_NOBODY, *[compiled("deny.c"), "docker"] * is_docker)


def generator(seed):
    return compiled("syscalls.c"), seed, CALLS, *TRAITS[seed % len(TRAITS)]


def alone(seed, is_docker=False):
    output = run(*surroundings(is_docker), *generator(seed)).stdout
    assert output.endswith("done\n") and len(output.splitlines()) > CALLS / 2
    return output


@pytest.mark.parametrize("seed, engine, mode, is_docker", [
    *((seed, "perf", mode, False) for seed, mode in enumerate(MODES)),
    *((seed, "ptrace", MODES[seed % len(MODES)], seed >= 8) for seed in range(4, 12))])
def test_system_calls_give_what_they_give_alone(seed, engine, mode, is_docker):
    done = run(*surroundings(is_docker), "sprec", "-q", "--engine", engine, *mode.split(), *generator(seed))
    assert (done.stdout, done.stderr) == (alone(seed, is_docker), "")
    assert Report("--metric", "cpu").value("main", "inclusive") > 0


@pytest.mark.parametrize("seed", [12, 13, 14, 17])
def test_a_tracer_that_comes_and_goes_beside_perf_changes_no_result(seed):
    need_perf_events()
    done = run(*AS_NOBODY, "sprec", "-q", *["--wall"] * (seed % 3 == 0), *generator(seed))
    # The tracer may arrive during a call, whose start it then does not know.
    assert done.stdout == alone(seed) and all("timed out late" in line for line in done.stderr.splitlines())
    assert "has threads" in Report().warnings["kernel-untraced"] if "threads" in generator(seed) else "kernel.traced" in facts()


def test_the_recorder_may_be_killed_while_it_traces_beside_perf():
    need_perf_events()
    with background(*AS_NOBODY, "sprec", "-q", *generator(17), stdout=subprocess.PIPE, text=True) as recorder:
        before = recorder.stdout.readline()
        wait_for(lambda: tracer_of(command_of(recorder)))
        tracer = tracer_of(command_of(recorder))
        recorder.kill()
        assert before + recorder.stdout.read() == alone(17)
    wait_for(lambda: has_ended(tracer))


@pytest.mark.parametrize("seed, engine, mode", [(20, "perf", "--heap"), *((seed, "ptrace", MODES[seed % len(MODES)]) for seed in range(21, 27))])
def test_the_recorder_may_be_killed_at_any_instant(seed, engine, mode):
    dice = random.Random(seed)
    with background(*AS_NOBODY, "sprec", "-q", "--engine", engine, *mode.split(), *generator(seed), stdout=subprocess.PIPE, text=True) as recorder:
        before = "".join(recorder.stdout.readline() for _ in range(dice.randrange(1, CALLS // 2)))
        tracer = tracer_of(command_of(recorder))
        time.sleep(dice.uniform(0, 0.02))
        recorder.kill()
        assert before + recorder.stdout.read() == alone(seed)
    assert bool(tracer) == (engine == "ptrace")
    wait_for(lambda: has_ended(tracer))


def test_attaching_and_detaching_change_no_result():
    with background(*generator(28), stdout=subprocess.PIPE, text=True) as program:
        output, recordings = program.stdout.readline(), 0
        while program.poll() is None:
            recordings += run("sprec", "-q", "--engine", "ptrace", "-d", 0.03, "-p", program.pid, status=None).returncode == 0
        assert output + program.stdout.read() == alone(28) and recordings > 1


def test_signals_in_quick_succession_leave_a_call_whole():
    assert run("sprec", "-q", "--engine", "ptrace", compiled("untraceable.c"), "hail").stderr == ""


@pytest.mark.parametrize("scenario, code, words", [("linger", "ptrace-cut-call", "may have returned early"), ("attach", "ptrace-nested", "only one tracer")])
def test_what_the_kernel_forces_is_said_even_when_quiet_and_recorded(scenario, code, words):
    said = run(*AS_NOBODY, "sprec", "-q", "--engine", "ptrace", compiled("untraceable.c"), scenario).stderr
    assert words in said and words in Report().warnings[code]


def test_a_sanitized_program_keeps_its_status_and_is_told_of_its_leak_check():
    done = run("sprec", "-q", "--engine", "ptrace", compiled("hazards.c", "-fsanitize=address"), "none", status=2)
    assert "turned off" in done.stderr and "turned off" in Report().warnings["sanitizer"]
