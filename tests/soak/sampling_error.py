"""Bounds on the sampling error of a measured time."""
import math
from dataclasses import dataclass

from cases import Case
from truth import Stalls

MIN_OFFCPU_PERIOD_NS = 500_000  # waits are sampled at 2 kHz at most
PERIOD_SPREAD = 1.04  # a run's period is drawn near the nominal one
# The perf engine draws a period for each new thread. Long periods cover more of the time, so
# the time-weighted mean (mean square over mean) is above the plain mean of 0.8.
MAX_PERIOD_FACTOR, MEAN_PERIOD_FACTOR = 3, 1.6


def deviation(variance: float, largest_term: float, chance: float) -> float:
    """Bernstein's inequality: a sum of independent terms exceeds its mean by the result with probability at most `chance`."""
    log_inverse_chance = -math.log(chance)
    skew = largest_term * log_inverse_chance / 3
    return skew + math.sqrt(skew**2 + 2 * variance * log_inverse_chance)


@dataclass(frozen=True)
class SamplingError:
    case: Case
    stalls: Stalls
    chance: float  # of a false alarm, for each check

    def period(self, metric: str) -> float:
        period = PERIOD_SPREAD * 1e9 / self.case.rate
        return max(period, MIN_OFFCPU_PERIOD_NS) if metric == "wall" else period

    def of_samples(self, metric: str, time: float) -> float:
        """Models the number of samples in `time` as Poisson."""
        is_drawn = self.case.engine == "perf" and self.case.program.shape != "single"
        mean, longest = (MEAN_PERIOD_FACTOR, MAX_PERIOD_FACTOR) if is_drawn else (1, 1)
        return deviation(max(time, 0) * mean * self.period(metric), longest * self.period(metric), self.chance)

    def of_stalls(self, cpu_share: float) -> float:
        """A preempted thread has no stack, so each stall is charged whole to the stack of nearby samples."""
        return min(self.stalls.total, deviation(cpu_share * self.stalls.squares, self.stalls.longest, self.chance))
