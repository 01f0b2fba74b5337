"""Checks a recording against the truth: time must be attributed correctly, or else appear in a bracketed frame."""
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from cases import CALLEES, COMPUTING, DEFAULT_RATE, Case
from recording import Recording
from reported import UNSAMPLED, Stacks
from sampling_error import MAX_PERIOD_FACTOR, SamplingError
from truth import Truth, parse_truth

MS = 10**6
CHECKS_PER_FUNCTION, OTHER_CHECKS = 4, 8

# The only tolerances other than sampling error and stolen time.
TOTAL_SHARE = 0.02  # the kernel's clocks charge a context switch to different threads
TOTAL_NS = 20 * MS  # /proc counts user and system time in ticks of 10 ms
EXIT_NS = 1 * MS  # a process cannot time its own exit

# Limits on bracketed time, so that a recorder cannot pass by attributing nothing.
LONG_LIVED_NS, MAX_UNSAMPLED_SHARE = 20 * MS, 0.05
SWITCH_NS = 25_000  # the kernel stops a thread's sampling clock some 15 us before it stops charging it
BLOCKING = ("sleep_", "await_", "ask_")
MIN_ATTRIBUTED_SHARE = 0.75  # of the time of a function that is easy to sample
MAX_QUIET_STALL_SHARE = 0.1  # with a larger share of stalls, the machine counts as loaded
LONG_CALL_PERIODS = 5
IN_USER_MODE = {*COMPUTING, *CALLEES.values(), "answer"}


@dataclass(frozen=True)
class Fault:
    kind: str
    detail: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"


@dataclass(frozen=True)
class Verdict:
    faults: list[Fault]
    truth: Truth | None = None  # None if there was no profile to judge
    stacks: dict[str, Stacks] = field(default_factory=dict)
    lost_records: bool = False


def ms(time: float) -> str:
    return f"{time / MS:,.1f} ms"


@dataclass(frozen=True)
class Comparison:
    """Compares one metric of a profile with the truth."""
    case: Case
    metric: str
    truth: Truth
    stacks: Stacks
    error: SamplingError
    stolen: int  # the sampling clock advances while a hypervisor steals the CPU; a thread's clock does not

    def true_minimum(self, names: set[str]) -> float:
        return sum(self.truth.functions[self.metric][name].low for name in names)

    def reported(self, names: set[str]) -> int:
        return sum(map(self.stacks.inclusive, names))

    def margin(self, names: set[str], time: float) -> float:
        margin = self.error.of_samples(self.metric, time)
        if self.metric == "wall":
            cpu = sum(self.truth.functions["cpu"][name].high for name in names)
            margin += self.error.of_stalls(cpu / self.truth.totals["cpu"].high)
        return margin

    def fault(self, kind: str, detail: str) -> Fault:
        return Fault(f"{self.metric} {kind}", detail)

    def excesses(self) -> Iterator[Fault]:
        for name in sorted(self.truth.never_ran):
            if reported := self.stacks.inclusive(name):
                yield self.fault("invented", f"{name} never ran, and has {ms(reported)}")
        for name, true in self.truth.functions[self.metric].items():
            high = true.high + (self.stolen if self.metric == "cpu" else 0)
            limit = high + self.margin({name}, high)
            if (reported := self.stacks.inclusive(name)) > limit:
                yield self.fault("excess", f"{name} took {ms(true.high)}, and has {ms(reported)} (limit {ms(limit)})")

    def deficits(self) -> Iterator[Fault]:
        """Checks each function, and then all outermost ones together, so that bracketed time is not counted twice."""
        ran = set(self.truth.calls)
        for names in [*({name} for name in sorted(ran)), ran - set(CALLEES.values())]:
            true, reported, bracketed = self.true_minimum(names), self.reported(names), self.stacks.bracketed_without(names)
            if reported + bracketed < true - self.margin(names, true):
                yield self.fault("deficit", f"{'+'.join(sorted(names))} took {ms(true)}, and has {ms(reported)}, "
                                         f"with {ms(bracketed)} in brackets")

    def wrong_total(self) -> Iterator[Fault]:
        true, total = self.truth.totals[self.metric], self.stacks.total()
        low = true.low * (1 - TOTAL_SHARE) - TOTAL_NS
        high = true.high * (1 + TOTAL_SHARE) + TOTAL_NS + self.error.of_samples(self.metric, true.high)
        if self.metric == "cpu":
            high += EXIT_NS * self.case.program.processes() + self.stolen
        if not low <= total <= high:
            yield self.fault("total", f"{ms(total)} for a true {ms(true.low)} to {ms(true.high)}")

    def too_much_unsampled(self) -> Iterator[Fault]:
        threads = self.case.program.threads()
        if (self.metric, self.case.engine, self.case.rate) != ("cpu", "perf", DEFAULT_RATE):
            return
        if self.truth.totals["cpu"].low < LONG_LIVED_NS * threads:
            return
        # The only random part is the unsampled remainder of each thread's last period.
        limit = MAX_UNSAMPLED_SHARE * self.stacks.total() + self.error.of_samples("cpu", threads * self.error.period("cpu"))
        limit += SWITCH_NS * sum(count for name, count in self.truth.calls.items() if name.startswith(BLOCKING))
        limit += self.stolen  # where the total includes it, no sample can
        if self.stacks.inclusive(UNSAMPLED) > limit:
            yield self.fault("undersampled", f"{self.stacks.unsampled_share():.1%} is under {UNSAMPLED}")

    def too_little_attributed(self) -> Iterator[Fault]:
        """Work that is easy to sample must be attributed to its function, not to any bracketed frame."""
        if self.case.limits:
            return
        period = self.error.period(self.metric)
        is_quiet = self.truth.stalls.total <= MAX_QUIET_STALL_SHARE * self.truth.totals["cpu"].low
        if self.metric == "cpu" and (is_quiet or self.case.engine == "perf"):
            names = IN_USER_MODE & set(self.truth.calls)
        elif self.metric == "wall" and is_quiet:
            names = {name for name, length in self.case.program.steps.items()
                     if length * 1000 >= LONG_CALL_PERIODS * period and name != "call_kernel"}
        else:
            return
        required = MIN_ATTRIBUTED_SHARE * self.true_minimum(names) - MAX_PERIOD_FACTOR * period * self.case.program.threads()
        if self.reported(names) < required - self.margin(names, required):
            yield self.fault("undersampled", f"{'+'.join(sorted(names))} took {ms(self.true_minimum(names))}, "
                                       f"and only {ms(self.reported(names))} was attributed")

    def faults(self, lost_records: bool) -> list[Fault]:
        faults = [*self.excesses(), *self.deficits(), *self.wrong_total()]
        return faults if lost_records else [*faults, *self.too_much_unsampled(), *self.too_little_attributed()]


def judge(case: Case, recording: Recording, false_alarm: float) -> Verdict:
    """A correct recorder fails a case with a probability of at most `false_alarm`."""
    outcome = recording.outcome
    messages = " ".join(outcome.messages.split())[:200]
    if outcome.refused and not (case.limits and re.search(r"ulimit -[nl]", outcome.messages)):
        return Verdict([Fault("refused", messages)])
    if outcome.refused and not case.attaches:
        return Verdict([])
    if outcome.status != case.program.status:
        return Verdict([Fault("side effect", f"status {outcome.status}, not {case.program.status}: {messages}")])
    truth = parse_truth(outcome.output, recording.elapsed)
    if truth.calls != case.program.calls():
        return Verdict([Fault("side effect", f"the calls were {truth.calls}, not {case.program.calls()}")])
    if outcome.refused:
        return Verdict([])

    checks = CHECKS_PER_FUNCTION * len(truth.calls) + OTHER_CHECKS
    error = SamplingError(case, truth.stalls, false_alarm / checks)
    stacks = {metric: recording.profile.stacks(metric) for metric in (["cpu", "wall"] if case.wall else ["cpu"])}
    lost_records = recording.profile.lost_records()
    faults = [fault for metric in stacks
              for fault in Comparison(case, metric, truth, stacks[metric], error, recording.stolen).faults(lost_records)]
    return Verdict(faults, truth, stacks, lost_records)
