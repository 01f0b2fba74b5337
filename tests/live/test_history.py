"""What a continuous recording keeps, and what it costs."""
import statistics

from cgroups import *
from harness import *
from histories import *


def test_a_new_function_and_a_leak_are_found_in_intervals_and_in_one_run(engine):
    started = time.time_ns()
    with background(*AS_NOBODY, compiled("service.c"), "leak", 3) as service:
        wait_for(lambda: Path(f"/proc/{service.pid}/comm").read_text() == "service\n")
        run(*AS_NOBODY, "sprec", "--engine", engine, "--every", 0.1, "-p", service.pid)
    run("spmerge", "-o", "sum", "profiles")
    for source in ("profiles", "sum"):
        report = Report("--history", source)
        assert report.data["runs"] == 1
        for name in ("rehash", "[memory]"):
            assert any(row["name"] == name and abs(row["start"] - started - 1.5e9) < 0.6e9 for row in report.rows), report.rows
    files = sorted(Path("profiles").iterdir())
    assert [file.name for file in files] == [name_of(Decoded(file).fields[9][0]) for file in files]


def test_the_heap_and_the_resident_size_go_on_through_the_intervals():
    run(*AS_NOBODY, "sprec", "--heap", "--every", 0.2, compiled("service.c"), "leak", 1.2)
    readings = Report("--memory", "profiles").rows
    kept = Report("--metric", "alloc_space", "profiles").total
    assert readings[0]["anonymous"] < 4 << 20 and 0.5 * kept < readings[-1]["heap"] <= kept and 0.5 * kept < readings[-1]["anonymous"]
    sizes = collections.Counter()
    for row in Report("--timeline", "profiles").rows:
        sizes[row["start"]] += row["self"]
    assert max(sizes.values()) == pytest.approx(kept, rel=0.02)


@pytest.mark.parametrize("cap", [["--keep-size", "8K"], ["--keep-days", 0.5 / 86400]])
def test_the_cap_removes_only_intervals(cap):
    old = write_interval("profiles", NOON - 400 * 86400 * SECOND, USUAL)
    others = [write_profile(Path("profiles", name_of(1_600_000_000 * SECOND)), [("main", ms(1))]), Path(shutil.copy(old, "profiles/kept.pb.gz"))]
    others.append(Path("profiles", name_of(1_600_000_001 * SECOND)))
    others[-1].symlink_to("kept.pb.gz")
    written = int(re.search(r"wrote (\d+) profiles", run("sprec", "--every", 0.1, "-d", 1.5, *cap, "sh", "-c", "while :; do :; done").stderr)[1])
    left = set(Path("profiles").iterdir()) - set(others)
    assert all(file.exists() for file in others) and not old.exists() and 1 <= len(left) < written
    assert cap[0] != "--keep-size" or len(left) == 1 or sum(file.stat().st_size for file in left) <= 8 << 10


def usual_peak_size(pid, intervals):
    """The median of a recorder's peak sizes in those intervals. One stall makes only one peak."""
    peaks = []
    for interval in intervals:
        wait_for(lambda: len(list(Path().glob("profiles/*"))) >= interval)
        peaks.append(int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10)
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets VmHWM
    return statistics.median(peaks)


def test_memory_stays_flat_while_generated_code_is_replaced():
    with background("sprec", "--every", 0.1, compiled("service.c"), "jit", 4, stdout=subprocess.PIPE, text=True) as recorder:
        sizes = [usual_peak_size(recorder.pid, range(first, first + 7)) for first in (5, 29)]
        symbols = Path(recorder.communicate()[0].strip())
    written = symbols.stat().st_size
    symbols.unlink()
    assert sizes[1] - sizes[0] < max(written / 8, 4 << 20), (sizes, written)
    last = Report(sorted(Path("profiles").iterdir())[-3])
    assert sum(row["self"] for row in last.rows if row["name"].startswith("version_")) > last.total / 4


@pytest.mark.parametrize("how", ["command", "child", "attached"])
def test_a_process_that_is_killed_for_memory_is_said_to_be(engine, how):
    with limited_memory(24 << 20) as prefix:
        command = [*prefix, compiled("service.c"), "hog", 0]
        if how == "attached":
            with background(*command, stdin=subprocess.PIPE) as service, background("sprec", "--engine", engine, "--every", 0.1, "-o", PROFILE, "-p", service.pid) as recorder:
                wait_for(lambda: list(Path().glob(f"{PROFILE}/*")))
                service.stdin.close()
                recorder.wait()
        else:
            if how == "child" and tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 15):
                pytest.skip("a child's status needs Linux 6.15")
            run("sprec", "--engine", engine, *(["sh", "-c", '"$@"; true', "sh"] if how == "child" else []), *command, status=None, stdin=subprocess.DEVNULL)
    assert re.search("^service .* OOM killer .* out of memory", Report().warnings["oom"]) and "[oom]" in [row["name"] for row in Report("--history").rows]


def test_a_quota_is_placed_in_the_history():
    with limited_cpu(10) as prefix:
        run("sprec", "--every", 0.2, "-d", 1, "sh", "-c", 'sleep 0.5; exec "$@"', "sh", *prefix, "sh", "-c", "while :; do :; done")
    report = Report("--history", "profiles")
    first = Decoded(min(Path("profiles").iterdir())).fields[9][0]
    assert "quota" in report.warnings and report.row("[quota]")["start"] >= first + 0.35e9


def test_the_services_own_crash_is_an_incident(engine):
    run("sprec", "--engine", engine, "--every", 0.1, "sh", "-c", "ulimit -c 0; sleep 0.15; kill -SEGV $$", status=None)
    report = Report("--history", "profiles")
    assert report.row("[crashed]") and "signal" in report.warnings and "crashed" not in report.warnings


@pytest.mark.parametrize("is_long", [False, True])
def test_a_recording_outlasts_a_folder_that_cannot_be_written(is_long):
    folder = Path("profiles")
    folder.symlink_to("disk")
    Path("disk").mkdir()
    with background("sprec", "--every", 0.1, "cat", stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as recorder:
        wait_for(lambda: list(folder.glob("*.gz")))
        Path("disk").rename("away")
        assert any(("are lost" if is_long else "the recording goes on") in line for line in recorder.stderr)
        count = len(list(Path("away").glob("*.gz")))
        Path("away").rename("disk")
        wait_for(lambda: len(list(folder.glob("*.gz"))) > count + 2)
        errors = recorder.communicate()[1]
    spans = [(fields[9][0], fields[10][0]) for fields in (Decoded(path).fields for path in sorted(folder.glob("*.gz")))]
    has_gap = any(later[0] - sum(earlier) > 10**7 for earlier, later in zip(spans, spans[1:]))
    assert (has_gap, "intervals were lost" in errors, recorder.returncode) == (is_long, is_long, 125 * is_long)
