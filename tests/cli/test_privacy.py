"""Nothing private leaves by default: neither a command's secrets, nor a local file that a profile names."""
import gzip
import os
import random
import re
import shlex
import shutil
import string
from pathlib import Path

import pytest
from harness import *
from profiles import *

EXPORTS = ["pprof", "html", "svg", "folded", "speedscope", "callgrind", "firefox"]
DIFFS = ["text", "json", "csv", "markdown", "pprof", "html"]
PLACES = [["--token", "{}"], ["--password={}"], ["-p{}"], ["KEY={}"], ["https://me:{}@127.0.0.1/"], ["http://127.0.0.1/a?k={}"],
          ["-H", "Authorization: Bearer {}"], ["{}"]]


def planted(seed):
    """Arguments with a secret of its own in each place, in a random order; and those secrets."""
    chance = random.Random(seed)
    secrets = ["".join(chance.choices(string.ascii_letters + string.digits, k=20)) for _ in PLACES]
    return [word.format(secret) for place, secret in zip(chance.sample(PLACES, len(PLACES)), secrets) for word in place], secrets


def unpacked(data):
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def output_of(*command):
    done = run(*command, text=False)
    return unpacked(done.stdout) + done.stderr


def found(secrets, *outputs):
    return [secret for secret in secrets if any(secret.encode() in output for output in outputs)]


def shared_outputs(path, *options):
    exports = [output_of("spexport", "--to", kind, "-o", "-", *options, path) for kind in EXPORTS]
    diffs = [output_of("spdiff", "--format", kind, *options, path, path) for kind in DIFFS]
    return [*exports, *diffs, output_of("spconv", "-o", "-", *options, path)]


def job(seed):
    arguments, secrets = planted(seed)
    return ["sh", "-c", shlex.join([str(compiled("ab.c")), "plain", "0.05", *arguments]) + "; true"], secrets


def test_a_recording_holds_no_secret_of_any_process(engine):
    command, secrets = job(engine)
    said = output_of("sprec", "--engine", engine, "--wall", *command)
    assert found(secrets, said, unpacked(Path(PROFILE).read_bytes())) == []
    names = [row["name"] for row in Report("--by-label", "command").rows]
    assert any(name.startswith(f"{compiled('ab.c')} plain 0.05 ") and "--token ***" in name for name in names), names


def test_checkpoints_and_intervals_hold_none():
    arguments, secrets = planted(1)
    with background("sprec", "--every", 0.1, "sh", "-c", "while :; do :; done", *arguments):
        wait_for(lambda: list(Path().glob("profiles/*.gz")))
    with background("sprec", "sh", "-c", "trap '' TERM; echo >ready; while :; do :; done", *arguments) as recorder:
        wait_for(Path("ready").exists)
        recorder.terminate()
        wait_for(Path(f"{PROFILE}.partial").exists)
    files = [unpacked(path.read_bytes()) for path in [Path(f"{PROFILE}.partial"), *Path().glob("profiles/*.gz")]]
    assert found(secrets, *files) == [] and all(b"--token ***" in file for file in files)


def test_whole_commands_are_stored_if_asked_for_and_exported_only_if_asked_for_again():
    command, secrets = job(2)
    run("sprec", "--whole-commands", *command)
    assert found(secrets, output_of("sprep", "--info", "--format", "json")) == secrets
    assert found(secrets, output_of("sprep", "--by-label", "command", "--format", "json")) == secrets
    assert found(secrets, *shared_outputs(PROFILE)) == []
    for tool in (["spexport", "--to", "pprof", "-o", "-"], ["spdiff", "--format", "pprof", PROFILE], ["spconv", "-o", "-"]):
        assert found(secrets, output_of(*tool, "--whole-commands", PROFILE)) == secrets, tool
    run("spconv", PROFILE, "-o", "masked")
    assert Report("--timeline", "masked").total == Report().total and Report("masked").rows == Report().rows


@pytest.mark.parametrize("kind", ["callgrind", "py-spy", "perf_to_profile"])
def test_the_command_lines_of_other_profilers_are_masked(kind):
    command, secrets = job(kind)
    if kind == "callgrind":
        Path("input").write_text(f"version: 1\ncmd: {' '.join(command)}\nevents: Ir\nfn=work\n1 100\n")
    elif kind == "py-spy":
        Path("input").write_text(f"process 7:\"{' '.join(command)}\";work (a.py:3) 100\n")
    else:
        write_profile("input", [("work", ms(100))], comments=[f"perf-command:perf record {' '.join(command)}"])
    assert found(secrets, *shared_outputs("input")) == []
    assert found(secrets, output_of("spconv", "--whole-commands", "-o", "-", "input")) == secrets
    if kind != "perf_to_profile":  # which is a profile already
        assert found(secrets, output_of("sprep", "--info", "input"), output_of("spmerge", "-o", "-", "input")) == []


def test_spdiff_shows_and_keeps_no_secret_of_the_commands_that_it_runs():
    (*_, script), secrets = job(3)
    outputs = [output_of("spdiff", "--run", "--repeat", 1, "--format", kind, "--keep", kind, script, script) for kind in ("markdown", "html")]
    outputs += [unpacked(path.read_bytes()) for path in Path().glob("*/*/*.gz")]
    outputs += [on_terminal("spdiff", "--run", *[f"{script}; false"] * 2, columns=1000).encode()]
    assert found(secrets, *outputs) == [] and b"warming up" in outputs[-1] and b"failed with status 1" in outputs[-1]
    assert found(secrets, output_of("spdiff", "--run", "--repeat", 1, "--format", "markdown", "--whole-commands", script, script)) == secrets


PRIVATE = "a line of a private file"


def write_private(path):
    os.makedirs(Path(path).parent, exist_ok=True)
    Path(path).write_text(f"{PRIVATE}\n" * 3)
    return Path(path).absolute()


def with_source(path, *options):
    """Each output for sharing that can hold source code."""
    diffs = [["--format", "html"], ["--source", "work", "--format", "markdown"]]
    return [run("spexport", "--to", "html", "-o", "-", *options, path), *(run("spdiff", *diff, *options, path, path) for diff in diffs)]


@pytest.mark.parametrize("digest", [None, "stale", "0123456789abcdef", ""])
def test_a_file_that_only_a_profile_names_stays_out_until_its_folder_is_named(digest):
    private = write_private("home/keys")
    write_profile("received", [("work:2", ms(100))], file=str(private), comments=[] if digest is None else [f"#sp.source={digest}:{private}"])
    for done in with_source("received") + with_source("received", "--sysroot", "/", "--whole-commands"):
        assert PRIVATE not in done.stdout and re.search(f"{private} .*left out.*\n.*--source-path", done.stderr), done.args
    assert PRIVATE in run("sprep", "--source", "work", "received").stdout
    page, diff_page, markdown = with_source("received", "--source-path", "home")
    assert PRIVATE in page.stdout and PRIVATE in diff_page.stdout
    # A listing of changes never shows text that is known to have changed.
    assert (PRIVATE in markdown.stdout) == (digest is None)


@pytest.mark.parametrize("name", ["../src-private/keys", "/x/../../src-private/keys", "link", "folder-link/keys"])
def test_no_name_leads_out_of_the_source_path(name):
    private = write_private("src-private/keys")
    os.mkdir("src")
    os.symlink(private, "src/link")
    os.symlink(private.parent, "src/folder-link")
    write_profile("received", [("work:2", ms(100))], file=name)
    for done in with_source("received", "--source-path", "src"):
        assert PRIVATE not in done.stdout and "left out" in done.stderr, done.args


def test_a_binary_that_came_with_a_recording_authorizes_no_source_file():
    shutil.copy(self_sampled("ab.c"), "ab")
    sample_itself("./ab")
    assert "hot line" in run("spexport", "--to", "html", "-o", "-", "perf.data").stdout
    os.rename("ab", "received")
    run("spconv", "--binary", "received", "perf.data", "-o", "converted")
    done = run("spexport", "--to", "html", "-o", "-", "converted")
    assert "hot line" not in done.stdout and "left out" in done.stderr
