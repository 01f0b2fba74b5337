"""Times in real recordings."""
import gzip

from harness import *
from profiles import varint
from timing import *


@pytest.mark.timed
@pytest.mark.parametrize("waits", [False, True])
def test_a_planted_stall_is_the_first_burst(engine, waits):
    done = run(*AS_NOBODY, "sprec", "--engine", engine, *["--wall"] * waits, compiled("stall.c"), 2, 1, 300, *["sleep"] * waits)
    truth, first = timed_parts(done.stdout), Report("--bursts").rows[0]
    assert first["name"] in ("rehash", "move_entries")
    assert first["start"] == near(truth["start"] * 1e9, abs=0.02e9)
    assert first["duration"] == near(truth["length"] * 1e9, rel=0.1)


def test_times_cost_at_most_four_bytes_a_sample():
    samples = record("-F", 5000, compiled("stall.c"), 1).data["samples"]
    data = gzip.decompress(Path(PROFILE).read_bytes())
    without = data[: data.index(varint(1001 << 3 | 2))]
    assert 0 < len(gzip.compress(data)) - len(gzip.compress(without)) <= 4 * samples
