"""A recorded program gets the same results as an unrecorded one. Where the kernel prevents that, sprec warns."""
import errno
import random

from harness import *


def need_set_user_id():
    need_root()
    if "NoNewPrivs:\t1" in Path("/proc/self/status").read_text():
        pytest.skip("no program may gain privileges here")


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
    need_set_user_id()
    shutil.copy(compiled("untraceable.c"), "privileged")
    os.chmod("privileged", 0o4755)
    command = ["sh", "-c", "./privileged user 'two words'; id -u"]
    assert run(*AS_NOBODY, "sprec", "-q", "--engine", "ptrace", *command).stdout == "user 0 with two words\n65534\n"


@pytest.mark.parametrize("scenario", ["undumpable", "sandbox"])
def test_a_program_that_confines_itself_gets_its_normal_results(scenario):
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
    assert done.stdout == alone and alone.endswith("done\n")
    # Any thread may take the first ignored signal, and the manual promises a warning for that.
    assert all("threads" in traits and "may have been woken by ignored signal" in line for line in done.stderr.splitlines())



@pytest.mark.parametrize("traits, is_docker", [([], False), ([], True), (["storms"], False)], ids=["traced", "docker", "untraced"])
def test_a_blocked_call_ends_for_a_handled_signal_and_not_for_an_ignored_one(traits, is_docker):
    done = run(*AS_NOBODY, *[compiled("deny.c"), "docker"] * is_docker, "sprec", "-q", "--engine", "ptrace", compiled("disturbed.c", "-O0"), "calls", *traits)
    interrupted = [line for cause in ("handler", "stop") for line in (f"write, {cause}: {2**16}", f"epoll, {cause}: {-errno.EINTR}")]
    assert done.stdout.splitlines() == [f"write, peer: {2**19}", "epoll, peer: 1", *interrupted, f"timeout: {-errno.EAGAIN}"] and done.stderr == ""


def test_each_thread_is_traced_by_one_tracer_that_runs_separately_and_any_may_exec():
    with background("sprec", "-q", "--engine", "ptrace", compiled("disturbed.c", "-O0"), "threads", stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        program = command_of(recorder)
        (tracer,) = {tracer_of(tid) for tid in os.listdir(f"/proc/{program}/task")}
        assert os.getpgid(tracer) == tracer and {os.readlink(f"/proc/{tracer}/fd/{fd}") for fd in range(3)} == {"/dev/null"}
        assert "being traced already" in refused("sprec", "--engine", "ptrace", "-o", "second", "-p", program, status=125)
        os.kill(tracer, signal.SIGTERM)
        assert recorder.communicate("\n", timeout=60)[0] == "replaced\n" and recorder.returncode == 3
    assert not Report().warnings.keys() & {"tracer-killed", "children"}


def test_attaching_takes_every_thread_and_detaching_releases_them_all():
    with background(compiled("disturbed.c", "-O0"), "threads", stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as program:
        assert program.stdout.readline() == "ready\n"
        threads = os.listdir(f"/proc/{program.pid}/task")
        with background("sprec", "-q", "--engine", "ptrace", "-p", program.pid) as recorder:
            wait_for(lambda: all(map(tracer_of, threads)))
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(60) == 0
        wait_for(lambda: not any(map(tracer_of, threads)))
        assert program.communicate("\n", timeout=60)[0] == "replaced\n"


def test_a_program_that_is_re_executed_keeps_its_arguments_and_environment():
    need_set_user_id()
    for name, mode in ("id", 0o2755), ("printenv", 0o4755), ("cat", 0o4755):
        os.chmod(shutil.copy(shutil.which(name), name), mode)
    Path("script").write_text(f"#!{Path('cat').resolve()}\n")
    Path("script").chmod(0o755)
    done = run(*AS_NOBODY, "sprec", "-q", "--engine", "ptrace", "sh", "-c", "./id -g; env -i A=1 B=2 ./printenv; ./script")
    assert (done.stdout, done.stderr) == ("0\nA=1\nB=2\n" + Path("script").read_text(), "")


def test_privileges_that_may_be_lost_are_reported_unless_the_program_would_have_none():
    need_set_user_id()
    os.chmod(shutil.copy("/bin/true", "unreadable"), 0o4711)
    os.chmod(shutil.copy("/bin/cat", "cat"), 0o4755)
    assert "is unreadable" in run(*AS_NOBODY, "sprec", "-q", "--engine", "ptrace", "env", "./unreadable").stderr
    assert "ptrace-privileges" in Report().warnings
    done = run(*AS_NOBODY, "--no-new-privs", "sprec", "-q", "--engine", "ptrace", "sh", "-c", "./unreadable; ./cat /proc/self/status")
    assert done.stderr == "" and re.search(r"TracerPid:\t[1-9]", done.stdout)


def test_a_leak_check_that_cannot_run_is_reported():
    Path("checked.c").write_text("#include <unistd.h>\nvoid __lsan_do_leak_check(void) {}\nint main(void) { return write(1, \"\\n\", 1) - 1 + read(0, &(char){0}, 1); }")
    run("gcc", "-rdynamic", "checked.c", "-o", "checked")
    assert "turned off" in run("sprec", "-q", "--engine", "ptrace", "./checked", input="").stderr and "turned off" in Report().warnings["sanitizer"]
    said = run("sprec", "--engine", "ptrace", "./checked", input="").stderr
    assert said.count("LeakSanitizer") == said.count("--engine perf leaves") == 1
    with background("./checked", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        assert "will fail if the process exits" in run("sprec", "-q", "--engine", "ptrace", "-d", 0.01, "-p", program.pid).stderr


def test_ptrace_stops_a_thread_4000_times_a_second_at_most():
    run("sprec", "--engine", "ptrace", "-F", 20000, "true")
    assert 240000 <= Decoded(PROFILE).fields[12][0] <= 260000  # a period is within 4% of the rate's


def test_a_signal_for_the_process_reaches_the_thread_that_it_reaches_untraced():
    program = compiled("awaits_signals.c")
    assert run("sprec", "--engine", "ptrace", program).stdout == "0\n"
