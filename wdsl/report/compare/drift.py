"""Estimates how much of a change the machine itself may have caused. A gain is log(old time / new time)."""

import math
from itertools import chain

from wdsl.model import Record, Result
from wdsl.report.compare import inference

MOST_DRIFT = 3
"""A change below this factor may be the machine's, even if the calibration loop did not see it."""
_TIME_SLICE_SECONDS = 2e-3
_BUSY_ALLOWANCE = 2
_STALLED_THREAD_SECONDS = 10e-3
"""A call may wait this long for one of its threads to get a core back."""


def host_drifts(old: Record, new: Record) -> dict[str, float]:
    """Return the gain of the calibration loop, a fixed piece of work timed beside the cases, by block.

    One reading is as noisy as a case is, and a block's cases take turns, so its readings are pooled.
    """
    before, after = map(calibrations, (old, new))
    return {block: before[block] - after[block] for block in before.keys() & after.keys()}


def is_beyond_drift(old: Result, new: Result, drift: float | None, tolerance: float) -> bool:
    """Say whether the time changed by more than drift explains, whether the calibration saw it or not.

    A disturbance only adds time, and seldom to every sample, so the fastest sample must have moved as far.
    """
    fast, slow = sorted((old, new), key=lambda result: result.seconds or 0)
    fastest = _fastest_sample(slow)
    factor = MOST_DRIFT
    if fastest > _TIME_SLICE_SECONDS and any("busy" in warning for warning in slow.warnings):
        # Calls that outlast a time slice all wait for a busy neighbour, and the short loop does not.
        factor *= _BUSY_ALLOWANCE
        if slow.plan and (slow.plan.threads or 1) > 1:
            fastest -= _STALLED_THREAD_SECONDS
    least = min((slow.seconds or 0) / (fast.seconds or math.inf), fastest / _fastest_sample(fast))
    seen = max((drift or 0) * (1 if slow is old else -1), 0)
    return least >= max(factor, 1 + tolerance) * math.exp(seen)


def _fastest_sample(result: Result) -> float:
    return min(chain(*result.samples), default=result.seconds or math.inf)


def calibrations(record: Record) -> dict[str, float]:
    readings: dict[str, list[float]] = {}
    for result in record.results:
        readings.setdefault(result.block, []).extend(result.calibration_seconds)
    return {
        block: inference.trimmed_mean(inference.logarithms(seconds))
        for block, seconds in readings.items()
        if seconds
    }
