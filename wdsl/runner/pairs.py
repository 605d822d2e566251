"""Samples a case and its baseline in short turns, so that a slow spell of the machine falls on both.

Each has a worker of its own, which is stopped while it is not its turn. A turn of each makes a pair, and the
order within a pair is random.
"""

import random
import statistics
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import psutil
from msgspec.structs import replace

from wdsl.model import Job, Measurement
from wdsl.model.case import Until
from wdsl.runner import sampling
from wdsl.runner.other_load import OtherLoad
from wdsl.runner.sampling import Lap
from wdsl.runner.workers.messages import Enough, Finish, Measure, Message, Sample, Sampled
from wdsl.runner.workers.pool import Workers, as_measurement

IsPrecise = Callable[[Sequence[float]], bool]
"""This says whether the speedups of the pairs so far are enough, though `until` would go on."""


class _Turn(NamedTuple):
    warm_seconds: float
    sampling_seconds: float


_CPU_TURN = _Turn(0, 0.003)
_GPU_TURN = _Turn(0.1, 0.02)
"""A GPU's clocks follow the load of the last tenth of a second, and must be those of the case alone."""
_FEWEST_PAIRS = 5
_MEMORY_SHARE = 0.25
"""The two together may take this share of memory. Verifying them takes several times as much."""


def can_pair(job: Job, baseline: Job) -> bool:
    """Only cases on one device meet the same slow spells, and a GPU that waited for a CPU would slow down."""
    ours, theirs = job.target, baseline.target
    is_same_card = not (ours.uuid and theirs.uuid) or ours.uuid == theirs.uuid
    memory_bytes = min(ours.memory_bytes or 1 << 62, psutil.virtual_memory().total)
    return (
        job.case.ranks == 1
        and (ours.type == "gpu") == (theirs.type == "gpu")
        and (ours.type != "gpu" or is_same_card)
        and job.plan.memory_bytes + baseline.plan.memory_bytes <= _MEMORY_SHARE * memory_bytes
    )


class Side:
    """Is one round of one case, whose worker has warmed up and waits for its turns."""

    def __init__(self, workers: Workers, request: Measure) -> None:
        self.workers, self._request = workers, replace(request, paired=True)
        self.rule = request.job.case.reps
        self.turn = _GPU_TURN if request.job.target.type == "gpu" else _CPU_TURN
        self._answer = workers.ask(self._request)
        self.laps: list[Lap] = []
        self.stopped: str | None = None

    @property
    def is_waiting(self) -> bool:
        """This is false once the case has turned out wrong, or has failed."""
        return isinstance(self._answer, Sampled)

    def begin(self) -> None:
        self.laps, self.stopped = [], None
        self.workers.renew_timeout(self._request)

    def take_turn(self, count: int) -> float | None:
        """Give the median time of a call, or None if the case is out."""
        answer = self._tell(Sample(count, self.turn.warm_seconds))
        if not isinstance(answer, Sampled):
            return None
        self.laps += answer.laps
        self.stopped = self.stopped or sampling.stop_reason(self.rule, self.laps)
        return statistics.median(lap.seconds for lap in answer.laps) / answer.inner

    def keep_samples(self, other_cores: float) -> None:
        self._tell(Enough(len(self.laps), self.stopped or "speedup", other_cores))

    def finish(self) -> Measurement:
        if self.is_waiting:
            self._tell(Finish())
        self.workers.settle()
        return as_measurement(self._answer)

    def _tell(self, order: Message) -> Message:
        self._answer = self.workers.tell(self._request, order)
        return self._answer


def measure_beside(baseline: Side, case: Side, is_precise: IsPrecise | None) -> Measurement:
    """Measure the case. The baseline stays, for any others that it is the baseline of."""
    speedups = _take_turns(baseline, case, is_precise) if baseline.is_waiting and case.is_waiting else ()
    return replace(case.finish(), speedups=speedups)


def _take_turns(baseline: Side, case: Side, is_precise: IsPrecise | None) -> tuple[float, ...]:
    """Give each pair's speedup, or nothing if either side dropped out."""
    sides, rule = (baseline, case), case.rule
    load = OtherLoad(lambda: time.process_time() + sum(side.workers.cpu_seconds() for side in sides))
    speedups: list[float] = []
    for side in sides:
        side.begin()
    fewest = min(rule.min, _FEWEST_PAIRS) if isinstance(rule, Until) else 0
    while not (baseline.stopped and case.stopped) or len(speedups) < fewest:
        counts, seconds = {side: _turn_samples(side, sides) for side in sides}, {}
        for side in random.sample(sides, len(sides)):
            if not (taken := side.take_turn(counts[side])):
                return ()
            seconds[side] = taken
        speedups.append(float(f"{seconds[baseline] / seconds[case]:.6g}"))
        if is_precise and isinstance(rule, Until) and len(case.laps) >= rule.min and is_precise(speedups):
            break
    other_cores = load.cores()
    for side in sides:
        side.keep_samples(other_cores)
    return tuple(speedups)


def _turn_samples(side: Side, both: Sequence[Side]) -> int:
    """Choose a turn's samples, so that the two sides meet their rule at about the same time."""
    if not side.laps or side.stopped:
        return 1
    rule, longest = side.rule, max(each.laps[-1].wall_seconds for each in both)
    if isinstance(rule, Until):
        turn_seconds = max(side.turn.sampling_seconds, min(longest, rule.time / rule.min))
        return max(
            1, min(round(turn_seconds / side.laps[-1].wall_seconds), sampling.MOST_SAMPLES // rule.min)
        )
    most = rule if isinstance(rule, int) else rule.max
    return max(
        1, min(round(side.turn.sampling_seconds / longest), most // _FEWEST_PAIRS, most - len(side.laps))
    )
