"""How far chance alone can take a sampled time from the truth."""
import math
from dataclasses import dataclass

from cases import Case
from truth import Stalls

FASTEST_LOOKS_NS = 500_000  # waits are sampled at 2 kHz at most
PERIOD_SPREAD = 1.04  # a run's period is drawn near the nominal one
# The perf engine draws a period for each new thread. Time falls more often in the long ones, so
# their mean by time (mean square over mean) is above their plain mean of 0.8.
LONGEST_DRAWN_PERIOD, DRAWN_PERIOD_BY_TIME = 3, 1.6


def deviation(variance: float, largest_term: float, chance: float) -> float:
    """Bernstein's inequality: a sum of independent terms exceeds its mean by this with at most that chance."""
    surprise = -math.log(chance)
    skew = largest_term * surprise / 3
    return skew + math.sqrt(skew**2 + 2 * variance * surprise)


@dataclass(frozen=True)
class SamplingError:
    case: Case
    stalls: Stalls
    chance: float  # of a false alarm, for each check

    def period(self, metric: str) -> float:
        period = PERIOD_SPREAD * 1e9 / self.case.rate
        return max(period, FASTEST_LOOKS_NS) if metric == "wall" else period

    def of_samples(self, metric: str, time: float) -> float:
        """The samples that fall in `time` are taken as a Poisson count."""
        is_drawn = self.case.engine == "perf" and self.case.program.shape != "single"
        mean, longest = (DRAWN_PERIOD_BY_TIME, LONGEST_DRAWN_PERIOD) if is_drawn else (1, 1)
        return deviation(max(time, 0) * mean * self.period(metric), longest * self.period(metric), self.chance)

    def of_stalls(self, cpu_share: float) -> float:
        """A preempted thread shows no stack, so each stall goes, whole, where nearby samples fell."""
        return min(self.stalls.total, deviation(cpu_share * self.stalls.squares, self.stalls.longest, self.chance))
