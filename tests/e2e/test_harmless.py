"""A recorded program gets the results that it gets alone. Where the kernel forbids that, sprec says so."""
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


def tracer_of(pid):
    return int(re.search(r"TracerPid:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def command_of(recorder):
    (child,) = " ".join(path.read_text() for path in Path(f"/proc/{recorder.pid}/task").glob("*/children")).split()
    return int(child)


def has_ended(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] == "Z"
    return True


@pytest.mark.parametrize("seed, engine, mode, is_docker", [
    *((seed, "perf", mode, False) for seed, mode in enumerate(MODES)),
    *((seed, "ptrace", MODES[seed % len(MODES)], seed >= 8) for seed in range(4, 12))])
def test_system_calls_give_what_they_give_alone(seed, engine, mode, is_docker):
    done = run(*surroundings(is_docker), "sprec", "-q", "--engine", engine, *mode.split(), *generator(seed))
    assert (done.stdout, done.stderr) == (alone(seed, is_docker), "")
    assert Report("--metric", "cpu").value("main", "inclusive") > 0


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


@pytest.mark.parametrize("ending", ["kill", "detach"])
def test_a_write_that_was_resumed_arrives_once_after_the_recorder_has_gone(ending):
    data = random.Random(1).randbytes(1 << 20)
    Path("data").write_bytes(data)
    with background("dd", "if=data", "bs=1M", "status=none", stdout=subprocess.PIPE, bufsize=0) as writer:
        first = writer.stdout.read(1000)
        with background("sprec", "-q", "--engine", "ptrace", "-p", writer.pid) as recorder:
            wait_for(lambda: tracer_of(writer.pid))
            tracer = tracer_of(writer.pid)
            writer.send_signal(signal.SIGWINCH)
            # The rest of the call has another length than the whole.
            wait_for(lambda: Path(f"/proc/{writer.pid}/syscall").read_text().split()[3:4] not in ([], [hex(len(data))]))
            recorder.send_signal(signal.SIGKILL if ending == "kill" else signal.SIGINT)
            recorder.wait()
        assert first + writer.stdout.read() == data
    wait_for(lambda: has_ended(tracer))


def test_attaching_and_detaching_change_no_result():
    with background(*generator(28), stdout=subprocess.PIPE, text=True) as program:
        output, recordings = program.stdout.readline(), 0
        while program.poll() is None:
            recordings += run("sprec", "-q", "--engine", "ptrace", "-d", 0.03, "-p", program.pid, status=None).returncode == 0
        assert output + program.stdout.read() == alone(28) and recordings > 1


def test_a_set_user_id_program_gets_its_privileges():
    need_root()
    shutil.copy(compiled("untraceable.c"), "privileged")
    os.chmod("privileged", 0o4755)
    command = ["sh", "-c", "./privileged user 'two words'; id -u"]
    assert run(*AS_NOBODY, "sprec", "-q", "--engine", "ptrace", *command).stdout == "user 0 with two words\n65534\n"


@pytest.mark.parametrize("scenario", ["undumpable", "sandbox"])
def test_a_program_that_confines_itself_gets_its_usual_results(scenario):
    assert run(*AS_NOBODY, "sprec", "-q", "--engine", "ptrace", compiled("untraceable.c"), scenario).stderr == ""


def test_signals_in_quick_succession_leave_a_call_whole():
    assert run("sprec", "-q", "--engine", "ptrace", compiled("untraceable.c"), "hail").stderr == ""


def test_a_debugger_gets_the_child_that_it_starts():
    assert "ptrace-handed-over" in record("--engine", "ptrace", compiled("untraceable.c"), "debug").warnings


@pytest.mark.parametrize("scenario, code, words", [("linger", "ptrace-cut-call", "may have returned early"), ("attach", "ptrace-nested", "only one tracer")])
def test_what_the_kernel_forces_is_said_even_when_quiet_and_recorded(scenario, code, words):
    said = run(*AS_NOBODY, "sprec", "-q", "--engine", "ptrace", compiled("untraceable.c"), scenario).stderr
    assert words in said and words in Report().warnings[code]


def test_a_sanitized_program_keeps_its_status_and_is_told_of_its_leak_check():
    done = run("sprec", "-q", "--engine", "ptrace", compiled("hazards.c", "-fsanitize=address"), "none", status=2)
    assert "turned off" in done.stderr and "turned off" in Report().warnings["sanitizer"]


def test_a_killed_tracer_is_reported_at_once_and_the_program_goes_on():
    with background("sprec", "-q", "--engine", "ptrace", "cat", stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as recorder:
        print("before", file=recorder.stdin, flush=True)
        assert recorder.stdout.readline() == "before\n"
        os.kill(tracer_of(command_of(recorder)), signal.SIGKILL)
        assert "was killed" in recorder.stderr.readline()
        assert recorder.communicate("after\n")[0] == "after\n" and recorder.returncode == 0
    assert "tracer-killed" in Report().warnings
