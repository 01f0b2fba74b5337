"""The cost of leaving the recorder on PostgreSQL, and of reading a week of its minutes."""
import glob
import gzip
import itertools
import os
import pathlib
import shutil
import subprocess
import tempfile
import time

from measure import medians, run_interleaved

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []
MINUTES = 7 * 24 * 60


def cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in pathlib.Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def record_minutes(folder: str) -> None:
    """Leaves three whole minutes in FOLDER/minutes. The cost is that of the last two."""
    tools = os.path.dirname(sorted(glob.glob("/usr/lib/postgresql/*/bin/postgres"))[-1])
    client = [f"{tools}/pgbench", "-h", folder, "-U", "owner", "postgres"]
    subprocess.run([*AS_NOBODY, f"{tools}/initdb", "--no-sync", "--auth=trust", "-U", "owner", f"{folder}/data"], check=True, capture_output=True, cwd=folder)
    with subprocess.Popen([*AS_NOBODY, f"{tools}/postgres", "-D", "data", "-k", folder, "-h", "", "-F"], stderr=subprocess.DEVNULL, cwd=folder) as server:
        while subprocess.run([*client, "-i", "-s", "5"], capture_output=True).returncode and server.poll() is None:
            time.sleep(0.2)
        with subprocess.Popen([*client, "-c", "2", "-T", "190"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
            command = ["sprec", "-q", "--engine=perf", "-F", "100", "--every", "60", "-d", "186", "--descendants", "-p", str(server.pid), "-o", f"{folder}/minutes"]
            with subprocess.Popen(command) as recorder:
                time.sleep(64)
                before = cpu_seconds(recorder.pid)
                time.sleep(120)
                own = cpu_seconds(recorder.pid) - before
                peak_kib = int(pathlib.Path(f"/proc/{recorder.pid}/status").read_text().split("VmHWM:")[1].split()[0])
        server.terminate()
    info = subprocess.run(["sprep", "--format=csv", "--by-label=run", "--time=60:180", f"{folder}/minutes"], check=True, capture_output=True, text=True).stdout
    served = int(info.splitlines()[1].split(",")[3]) / 1e9
    print(f"The recorder used {100 * own / served:.2f}% of a core for each busy one ({served / 120:.2f} were), and at most {peak_kib / 1024:.0f} MiB")


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def write_week(minutes: list[pathlib.Path]) -> None:
    """Repeats the minutes. Of two `time_nanos` fields, the later counts."""
    os.mkdir("week")
    for minute, plain in zip(range(MINUTES), itertools.cycle([gzip.decompress(path.read_bytes()) for path in minutes])):
        start = 1_800_000_000 + 60 * minute
        name = time.strftime("week/%Y-%m-%dT%H-%M-%S.000Z.pb.gz", time.gmtime(start))
        pathlib.Path(name).write_bytes(gzip.compress(plain + b"\x48" + varint(start * 10**9), 3))


def history() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        record_minutes(folder)
        shutil.rmtree("week", ignore_errors=True)
        write_week(sorted(pathlib.Path(folder, "minutes").iterdir())[:3])
    print(f"| On a week, of {sum(path.stat().st_size for path in pathlib.Path('week').iterdir()) / 1e6:.0f} MB | Time | Memory |\n|---|---|---|")
    jobs = ["sprep --history", "sprep --history --time 14:00..15:00", "sprep", "spexport -o week.html"]
    for job, runs in run_interleaved({job: [*job.split(), "week"] for job in jobs}, 3).items():
        print("| `{}` | {:.2f} s | {:.0f} MiB |".format(job, *medians(runs)))
    shutil.rmtree("week")
