"""The cache of the kernel's names and of the system's debug data changes no result."""
import bisect
import functools
import json
import re

import pytest
from harness import *
from peers import *


@pytest.fixture
def cache(monkeypatch, work):
    monkeypatch.setenv("XDG_CACHE_HOME", str(work / "caches"))
    return work / "caches/libsample"


@pytest.fixture
def lines_in_libc(cache):
    perf_record("-N", "-e", "cpu-clock:u", compiled("wordfreq.c"), *ROOT.glob("libsample/base/*.c"))
    report = functools.partial(run, "sprep", "--format=json", "--annotate", "-n", 0, "perf.data")
    if not any(row["library"].startswith("libc.so") and row["file"] for row in json.loads(report(env={**os.environ, "XDG_CACHE_HOME": "/dev/null"}).stdout)["rows"]):
        pytest.skip("there is no debug data for libc")
    assert not cache.exists()
    return lambda: report().stdout


def cut(contents):
    return contents[: len(contents) // 2]


def zeroed(contents):
    return contents[:100] + bytes(len(contents) - 200) + contents[-100:]


@pytest.mark.parametrize("damage", [cut, zeroed])
def test_debug_data_reads_the_same_when_cached_and_when_the_cache_is_damaged(cache, lines_in_libc, damage):
    first = lines_in_libc()
    sound = {entry: entry.read_bytes() for entry in cache.glob("section-*")}
    written = {entry: entry.stat().st_mtime_ns for entry in sound}
    assert sound and lines_in_libc() == first
    assert {entry: entry.stat().st_mtime_ns for entry in sound} == written, "they were used"
    for entry, contents in sound.items():
        entry.write_bytes(damage(contents))
    assert lines_in_libc() == first and all(entry.read_bytes() == contents for entry, contents in sound.items())


@pytest.mark.parametrize("fault", ["open to all", "another's"])
def test_a_folder_that_others_can_write_is_not_used(cache, lines_in_libc, fault):
    first = lines_in_libc()
    for entry in cache.iterdir():
        entry.unlink()
    if fault == "open to all":
        cache.chmod(0o777)
    else:
        need_root()
        os.chown(cache, 65534, 65534)
    assert lines_in_libc() == first and not list(cache.iterdir())


def test_old_entries_go_when_a_new_one_comes(cache, lines_in_libc):
    cache.mkdir(parents=True)
    for name, days in (("old", 31), ("recent", 29)):
        (cache / name).touch()
        os.utime(cache / name, (time.time() - days * 86400,) * 2)
    lines_in_libc()
    assert (cache / "recent").exists() and not (cache / "old").exists()


def test_the_kernels_names_are_its_own_when_cached_and_when_the_cache_is_damaged(cache):
    need_root()
    listed = collections.defaultdict(set)
    for address, name in re.findall(r"^(\w+) [tTwW] (\S+)", Path("/proc/kallsyms").read_text(), re.M):
        listed[int(address, 16)].add(name.removeprefix("__pfx_").partition(".")[0])
    starts = sorted(listed)

    def check_a_recording():
        run("sprec", "--engine=perf", "-F", 4000, "sh", "-c", "find /usr/include -type f -exec cat {} + >/dev/null")
        named = re.findall(r"^ +\d+: (0xffff\w{12}) M=\d+ (\w+)", pprof("-raw", PROFILE), re.M)
        wrong = [(address, name) for address, name in named if name not in listed[starts[bisect.bisect(starts, int(address, 16)) - 1]]]
        assert len(named) > 30 and not wrong

    check_a_recording()
    (entry,) = cache.glob("kernel-*")
    assert entry.stat().st_mode & 0o077 == 0 and cache.stat().st_mode & 0o077 == 0
    check_a_recording()
    sound = entry.read_bytes()
    for damage in (cut, zeroed):
        entry.write_bytes(damage(sound))
        check_a_recording()
        assert entry.stat().st_size == len(sound) and entry.read_bytes() != damage(sound)
    run("sprec", "--engine=perf", "sh", "-c", f"find /usr/include; : >{entry}; find /usr -name none")
