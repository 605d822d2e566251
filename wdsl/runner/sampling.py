"""Warms a case up, chooses how many calls make a sample, and decides when to stop sampling.

Every decision rests on the timer's `pace` and `wall_seconds` alone, which all MPI ranks see alike.
"""

import math
import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple

from wdsl.model.case import Best, Duration, Settings, Until

SAMPLE_SECONDS = 1e-3
IDLE_GPU_WARMUP_SECONDS = 0.5
MOST_SAMPLES = 1000
"""This bounds `until`, whose time may hold a great many samples where `inner` is stated."""
_MOST_CALLS = 1 << 20
_LONGEST_AUTO_WARMUP_SECONDS = 2.0
_REAL_GAIN = 0.98


class Lap(NamedTuple):
    """A lap is one timed run of some calls, all together."""

    seconds: float
    """This is the time by the plan's clock."""
    pace: float
    """This equals `seconds`, except under MPI, where it is the slowest group's time."""
    wall_seconds: float


Timer = Callable[[int], Lap]


def warm_up(timer: Timer, case: Settings, least_seconds: float) -> int:
    """Warm up as the case says, and return the number of calls in a sample.

    `auto` takes at least `least_seconds`.
    """
    calls, is_sure = 1, False
    if isinstance(case.warmup, int):
        if case.warmup:
            calls = _calls_for_a_sample(case.warmup, timer(case.warmup))
    elif isinstance(case.warmup, Duration):
        elapsed = 0.0
        while elapsed < case.warmup.seconds:
            lap = timer(calls)
            elapsed += lap.wall_seconds
            calls = _calls_for_a_sample(calls, lap)
    else:
        calls, is_sure = _until_steady(timer, least_seconds)
    if case.inner:
        return case.inner
    while not is_sure and calls < _MOST_CALLS and (lap := timer(calls)).pace < 0.8 * SAMPLE_SECONDS:
        calls = _calls_for_a_sample(calls, lap)
    return calls


def stop_reason(rule: int | Until | Best, laps: Sequence[Lap]) -> str | None:
    """Say why these samples are enough, or return None if they are not."""
    if isinstance(rule, int):
        return "count" if len(laps) >= rule else None
    paces = [lap.pace for lap in laps]
    if isinstance(rule, Best):
        if len(paces) - 1 - paces.index(min(paces)) >= rule.patience:
            return "patience"
        return "max" if len(laps) >= rule.max else None
    if len(laps) < rule.min:
        return None
    if len(laps) > 1 and _noise(paces) <= rule.noise:
        return "noise"
    if sum(lap.wall_seconds for lap in laps) >= rule.time:
        return "time"
    return "max" if len(laps) >= MOST_SAMPLES else None


def spread(samples: Sequence[float]) -> float | None:
    """Return the interquartile range over the median."""
    if len(samples) < 2:
        return None
    first, median, third = statistics.quantiles(samples, method="inclusive")
    return (third - first) / median


def _noise(values: Sequence[float]) -> float:
    """Return the standard deviation over the mean."""
    mean = sum(values) / len(values)
    return math.sqrt(sum((value - mean) ** 2 for value in values) / (len(values) - 1)) / mean


def _until_steady(timer: Timer, least_seconds: float) -> tuple[int, bool]:
    """Run until the time a call has stopped falling: for three laps and 10 ms, or for a quarter second.

    Give a sample's calls, and whether three laps bore them out. A single long lap may have been a stall.
    """
    calls, best = 1, math.inf
    elapsed = steady_seconds = 0.0
    steady_laps = 0
    while True:
        lap = timer(calls)
        elapsed += lap.wall_seconds
        steady_laps, steady_seconds = steady_laps + 1, steady_seconds + lap.wall_seconds
        if lap.pace / calls < _REAL_GAIN * best:
            best, steady_laps, steady_seconds = lap.pace / calls, 0, 0.0
        if steady_laps == 0 or lap.pace < 0.8 * SAMPLE_SECONDS:
            calls = _calls_for_a_sample(calls, lap)
        steady = (steady_laps >= 3 and steady_seconds >= 0.01) or steady_seconds >= 0.25
        if elapsed >= least_seconds and (steady or elapsed >= _LONGEST_AUTO_WARMUP_SECONDS):
            return calls, steady_laps >= 3


def _calls_for_a_sample(calls: int, lap: Lap) -> int:
    """Choose a sample's calls. They grow at most a hundredfold, as one short lap may be far off."""
    return min(math.ceil(SAMPLE_SECONDS * calls / lap.pace), 100 * calls, _MOST_CALLS)
