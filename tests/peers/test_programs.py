"""Large programs that nobody here wrote."""
import random

from checks import *
from harness import *
from timing import *


@x86_only
def test_debians_jpeg_codec_has_whole_stacks():
    need("cjpeg")
    Path("in.ppm").write_bytes(b"P6 2000 2000 255\n" + random.Random(1).randbytes(60_000) * 200)
    report = record("--repeat", 6, "cjpeg", "-outfile", "out.jpg", "in.ppm")
    assert report.share("[truncated]") < 5 and report.share("jpeg_write_scanlines") > 50
    assert sum(row["self"] for row in report.rows[:8]) > report.total / 2, "a row for each instruction"


@x86_only
def test_debians_video_codec_has_whole_stacks_and_no_borrowed_name():
    need("x264")
    noise = random.Random(1).randbytes(400_000)
    Path("in.y4m").write_bytes(b"YUV4MPEG2 W640 H360 F25:1 C420\n" + b"".join(b"FRAME\n" + noise[i : i + 345_600] for i in range(20)))
    report = record("x264", "--quiet", "--trellis", 0, "--threads", 1, "-o", "out.264", "in.y4m")
    assert report.share("[truncated]") < 10 and not any("trellis" in row["name"] for row in report.rows)


@pytest.mark.timed
def test_cpython_has_whole_stacks_in_a_small_file():
    report = record("python3", WORKLOADS / "cpython.py", 3)
    samples = report.data["samples"]
    assert (samples + int(facts()["lost"])) * 1e6 == near(report.total, rel=0.15)
    assert samples > 1000 and int(facts()["truncated"]) <= samples / 100
    assert os.path.getsize(PROFILE) <= 85 * samples


def test_the_compiler_has_whole_stacks():
    Path("r.cc").write_text('#include <regex>\nbool f(const char *s) { return std::regex_match(s, std::regex("a*b")); }\n')
    report = record("g++", "-O2", "-c", "r.cc")
    assert report.data["samples"] > 100 and int(facts()["truncated"]) <= report.data["samples"] / 50
