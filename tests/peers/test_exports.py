"""Speedscope, the Firefox Profiler and callgrind_annotate read the exports."""
from harness import *
from profiles import *


def test_callgrind_annotate_reads_the_export():
    need("callgrind_annotate")
    report = fixed_profile(self_sampled("ab.c"))
    for flag, name, key in (("no", "a", "self"), ("yes", "main", "inclusive")):
        listing = run("callgrind_annotate", f"--inclusive={flag}", "--auto=no", export("callgrind")).stdout
        assert int(re.search(rf"^ *([\d,]+) .*ab\.c:{name}\b", listing, re.M)[1].replace(",", "")) == report.value(name, key)


def test_speedscopes_file_format_is_kept_to():
    write_profile(PROFILE, [("main;a", ms(3)), ("main;b+c", ms(1))])
    data = json.loads(export("speedscope").read_text())
    jsonschema = pytest.importorskip("jsonschema")
    schema = ROOT / "tests/node_modules/speedscope/dist/release/file-format-schema.json"
    if not schema.exists():
        pytest.skip("speedscope is not installed (make setup test-peers)")
    jsonschema.validate(data, json.loads(schema.read_text()))
    names = [[data["shared"]["frames"][frame]["name"] for frame in stack] for stack in data["profiles"][0]["samples"]]
    assert names == [["main", "a"], ["main", "b", "c"]]


@contextlib.contextmanager
def firefox_profiler(file):
    program = ROOT / "tests/node_modules/.bin/profiler-cli"
    if not program.exists():
        pytest.skip("profiler-cli is not installed (make setup test-peers)")

    environment = {**os.environ, "HOME": os.getcwd(), "PROFILER_CLI_SESSION_DIR": os.getcwd()}

    def ask(*words):
        return run(program, *words, env=environment).stdout

    def loads():
        """It gives its daemon only half a second to start."""
        done = run(program, "load", file, env=environment, status=None)
        late = re.search(r"still be running as pid (\d+)", done.stderr)
        assert late or done.returncode == 0, done.stderr
        if late:
            os.kill(int(late[1]), signal.SIGKILL)
        return not late

    def self_times():
        return {row["name"]: row["selfSamples"] for row in json.loads(ask("thread", "functions", "--json"))["functions"] if row["selfSamples"]}

    wait_for(loads)
    try:
        yield ask, self_times
    finally:
        ask("stop")


def test_the_firefox_profiler_reads_threads_times_lines_and_waits():
    with firefox_profiler(export("firefox", write_timed_profile(PROFILE, TWO_THREADS))) as (ask, self_times):
        assert re.search(r"helper \[tid 101\] - 5\.000ms", ask("profile", "info"))
        ask("thread", "select", "t-0")
        assert self_times() == {"parse": 40, "wait": 50}
        assert re.search(r"Waiting +1 markers .*min=50", ask("thread", "markers"))
        ask("zoom", "push", "0.06,0.085")
        assert self_times() == {"parse": 5, "wait": 20}
    thread = json.loads(Path("firefox").read_text())["threads"][0]
    assert {7, 8} < set(thread["frameTable"]["line"]) and "prog.c" in thread["stringArray"]


def test_the_firefox_profiler_reads_a_profile_without_times():
    write_profile(PROFILE, [("main;a", [3]), ("main;b+c", [1])], metrics=["space/bytes"])
    assert "no times" in run("spexport", "-o", "x.firefox.json").stderr
    with firefox_profiler("x.firefox.json") as (_, self_times):
        assert self_times() == {"a": 3, "c": 1}
