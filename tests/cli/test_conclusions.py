"""Conclusions about randomly composed programs, judged by experiment. `make soak-conclusions` draws more."""
import sys

from checks import assert_golden
from harness import *


def test_no_holder_is_wrong_and_the_other_known_misses_stay_as_they_are():
    faults = run(sys.executable, ROOT / "tests/soak/conclusions.py", BUILD, "--first", 0, "--seeds", 40).stdout
    assert "false holder" not in faults
    assert_golden("conclusions.txt", faults)
