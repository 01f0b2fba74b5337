"""A recorded program gets the results that it gets alone. Where the kernel forbids that, sprec says so."""
import random

from harness import *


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


def test_a_set_user_id_program_gets_its_privileges():
    need_root()
    shutil.copy(compiled("untraceable.c"), "privileged")
    os.chmod("privileged", 0o4755)
    command = ["sh", "-c", "./privileged user 'two words'; id -u"]
    assert run(*AS_NOBODY, "sprec", "-q", "--engine", "ptrace", *command).stdout == "user 0 with two words\n65534\n"


@pytest.mark.parametrize("scenario", ["undumpable", "sandbox"])
def test_a_program_that_confines_itself_gets_its_usual_results(scenario):
    assert run(*AS_NOBODY, "sprec", "-q", "--engine", "ptrace", compiled("untraceable.c"), scenario).stderr == ""


def test_a_debugger_gets_the_child_that_it_starts():
    assert "ptrace-handed-over" in record("--engine", "ptrace", compiled("untraceable.c"), "debug").warnings


def test_a_killed_tracer_is_reported_at_once_and_the_program_goes_on():
    with background("sprec", "-q", "--engine", "ptrace", "cat", stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as recorder:
        print("before", file=recorder.stdin, flush=True)
        assert recorder.stdout.readline() == "before\n"
        os.kill(tracer_of(command_of(recorder)), signal.SIGKILL)
        assert "was killed" in recorder.stderr.readline()
        assert recorder.communicate("after\n")[0] == "after\n" and recorder.returncode == 0
    assert "tracer-killed" in Report().warnings


@pytest.mark.parametrize("seed, mode, traits", [(1, "--wall", ["storms"]), (2, "--heap", ["threads"])])
def test_system_calls_give_what_they_give_alone(engine, seed, mode, traits):
    command = [compiled("syscalls.c"), seed, 12, *traits]
    done, alone = run(*AS_NOBODY, "sprec", "-q", "--engine", engine, mode, *command), run(*AS_NOBODY, *command).stdout
    assert (done.stdout, done.stderr) == (alone, "") and alone.endswith("done\n")
