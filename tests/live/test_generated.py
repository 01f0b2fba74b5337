"""Programs drawn from fixed seeds, and the oracle that judges their profiles. `make soak` draws fresh ones."""
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from harness import *

sys.path.append(str(ROOT / "tests/soak"))
import cases
import oracle
import recording
from stage import prepare

FALSE_ALARM = 1e-7
SEEDS = [0, 1, 4, 16, 20, 22, 28, 34, 35, 50, 65, 68, 80, 84, 88, 96, 128, 134, 139, 210, 247, 248, 266, 324, 329, 374,
         400, 404, 430, 460, 520, 536, 540, 562, 593, 595,
         104, 77202259, 77202268,  # these loops fall into step with a steady clock
         149261386, 149261656,  # a pool, and short processes, under -p
         173914580,  # plugins that are swapped between a tick and its stop
         173914654]  # threads of one kind, with few descriptors


@pytest.fixture(scope="module")
def built():
    need("gcc", "prlimit", "setpriv")
    folder = Path(tempfile.mkdtemp(prefix="libsample-generated-"))
    prepare(folder, BUILD)
    yield folder
    shutil.rmtree(folder)


@pytest.mark.timed
@pytest.mark.parametrize("seed", SEEDS)
def test_profile_is_right_or_plain_about_what_it_missed(built, work, seed):
    case = cases.draw(seed)
    faults = oracle.judge(case, recording.record(case, built, work), FALSE_ALARM).faults
    assert not faults, f"{case}; repeat: python3 tests/soak/soak.py {BUILD} --seed {seed}"


def test_seeds_cover_each_dimension(engine):
    def features(seeds):
        return {feature for case in map(cases.draw, seeds) if case.engine == engine
                for feature in [(case.program.shape, case.wall), *case.program.steps, *case.program.traits, *case.limits,
                                case.rate, ("nobody", case.as_nobody, case.attaches), ("loaded", case.loaded)]}

    assert features(SEEDS) == features(range(2000))
