"""Finds the records at which a series moved to another level. Times are natural logarithms.

The series is first cut into level stretches, by least squares with a price for each cut. A cut then stands
only if the stretches on either side of it differ by `compare`'s test.
"""

import math
import statistics
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from wdsl.report.compare import inference
from wdsl.report.compare.drift import MOST_DRIFT

FEWEST_TO_TELL_NOISE = 5
_FEWEST_FOR_A_LEVEL = 3
_DEVIATIONS_A_MEDIAN_STEP = 1.05
"""Normal noise has this times the median step between two neighbours as its deviation."""
_LEAST_DEVIATION = 0.002
_FIRST_RECORD_TOLERANCES = 3
"""No record confirms the first one, and none ever will, so it must differ by more than the others."""
_PRICE = 3
"""A cut must save so many variances, times the logarithm of the number of records."""

Basis = Literal["time", "baseline"]


class Level(NamedTuple):
    """Is one record's time for a case."""

    rounds: Sequence[float]
    calibration: float | None
    """The calibration loop took this long, where that bears on the case."""


class Baselined(NamedTuple):
    """Holds a series' levels against its baseline, and the baseline's own."""

    against: Sequence[Level]
    theirs: Sequence[Level]


class Step(NamedTuple):
    place: int
    ratio: float
    """By `basis`, this is the time before over the time after, or the speedup after over that before."""
    basis: Basis
    other_place: int | None
    """Where a record beside the step lies between the two levels, the step may be here instead."""


class Found(NamedTuple):
    steps: list[Step]
    too_few: bool
    """There are too few rounds or records to say whether the series changed, or changed again."""


def find(own: Sequence[Level], baselined: Baselined | None, tolerance: float, cases: int) -> Found:
    """With a baseline the speedup is judged, except where either time moved further than drift can."""
    levels: dict[Basis, Sequence[Level]] = {"time": own}
    if baselined:
        levels["baseline"] = baselined.against
    usual: Basis = "baseline" if baselined else "time"
    times = {basis: _medians(each) for basis, each in levels.items()}
    noises = {basis: _noise(each) for basis, each in times.items()}
    # The speedup does not show a leap that the case and its baseline made together.
    leaps = _leaps(times["time"]) if baselined else []
    odd = None if noises[usual] or leaps else _odd_one(times[usual], tolerance)
    cuts = sorted({*_cuts(times[usual], noises[usual]), *leaps} - {odd})
    start, steps, tests, too_few = 0, [], cases * (len(own) - 1), len(own) == 1
    for cut, end in pairwise([*cuts, len(own)]):
        sides = [[place for place in range(*ends) if place != odd] for ends in ((start, cut), (cut, end))]
        has_leapt = baselined and any(
            _is_beyond_drift(*_stretches(each, sides), tolerance) for each in (own, baselined.theirs)
        )
        basis: Basis = "time" if has_leapt else usual
        (before, after), noise = _stretches(levels[basis], sides), noises[basis]
        least = _FIRST_RECORD_TOLERANCES * tolerance if sides[0] == [0] and len(own) > 2 else tolerance
        finding, ratio = _change(before, after, noise, least, tests)
        if is_change := finding in ("faster", "slower"):
            steps.append(Step(cut, ratio, basis, _other_place(times[basis], start, cut, end)))
        too_few |= finding == "inconclusive" and (not noise or len(own) - cut < _FEWEST_FOR_A_LEVEL)
        # A stretch that is no change becomes part of the one before it, if their speedups can be compared.
        if is_change or has_leapt:
            start = cut
    return Found(steps, too_few)


def _stretches(levels: Sequence[Level], sides: Sequence[Sequence[int]]) -> tuple[list[Level], list[Level]]:
    return [levels[place] for place in sides[0]], [levels[place] for place in sides[1]]


def _medians(levels: Sequence[Level]) -> list[float]:
    return [statistics.median(level.rounds) for level in levels]


def _leaps(times: Sequence[float]) -> list[int]:
    return [
        place
        for place in range(1, len(times))
        if abs(times[place] - times[place - 1]) >= math.log(MOST_DRIFT)
    ]


def _other_place(times: Sequence[float], start: int, cut: int, end: int) -> int | None:
    before, after = statistics.median(times[start:cut]), statistics.median(times[cut:end])
    if cut - start > 1 and abs(times[cut - 1] - after) < 2 * abs(times[cut - 1] - before):
        return cut - 1
    return cut + 1 if end - cut > 1 and abs(times[cut] - before) < 2 * abs(times[cut] - after) else None


def _noise(times: Sequence[float]) -> float:
    """Give the deviation of one record's time, or 0 if there are too few records to tell it from a step."""
    if len(times) < FEWEST_TO_TELL_NOISE:
        return 0.0
    return max(_DEVIATIONS_A_MEDIAN_STEP * float(np.median(np.abs(np.diff(times)))), _LEAST_DEVIATION)


def _odd_one(times: Sequence[float], tolerance: float) -> int | None:
    """Find a record between two that agree, in a series too short for `_cuts` to pass over it."""
    for place in range(1, len(times) - 1):
        before, own, after = times[place - 1 : place + 2]
        gap = min(abs(own - before), abs(own - after))
        if max(2 * abs(after - before), math.log1p(tolerance)) < gap < math.log(MOST_DRIFT):
            return place
    return None


def _cuts(times: Sequence[float], deviation: float) -> list[int]:
    """Give the places where the stretches start. Without a deviation, each record is one."""
    count, values = len(times), np.array(times)
    if not deviation:
        return list(range(1, count))
    # A lone record between two that agree is taken for a disturbed run, unless no drift could explain it.
    middle = np.median([values[:-2], values[1:-1], values[2:]], axis=0)
    values[1:-1] = np.where(np.abs(values[1:-1] - middle) < math.log(MOST_DRIFT), middle, values[1:-1])
    sums, squares = (np.append(0, np.cumsum(each)) for each in (values, values**2))
    costs, starts = np.zeros(count + 1), [0]
    for end in range(1, count + 1):
        scatter = squares[end] - squares[:end] - (sums[end] - sums[:end]) ** 2 / np.arange(end, 0, -1)
        total = costs[:end] + scatter / deviation**2 + _PRICE * math.log(count)
        starts.append(int(total.argmin()))
        costs[end] = total.min()
    cuts = [count]
    while start := starts[cuts[-1]]:
        cuts.append(start)
    return cuts[:0:-1]


def _change(
    before: Sequence[Level], after: Sequence[Level], noise: float, tolerance: float, tests: int
) -> tuple[inference.Finding, float]:
    """Long stretches count each record as one observation, and short ones each round."""
    sides = before, after
    by_record = min(map(len, sides)) >= _FEWEST_FOR_A_LEVEL

    def observed(side: Sequence[Level]) -> list[float]:
        if by_record:
            return _medians(side)
        return [each for level in side for each in level.rounds]

    found = inference.estimate(*map(observed, sides))
    # Rounds agree better than records do, and so may a few records by chance.
    found = replace(found, error=max(found.error, noise * math.sqrt(1 / len(before) + 1 / len(after))))
    both = found, replace(found, gain=found.gain - _drift(before, after))
    verdicts = {inference.judge(each, tolerance, tests) for each in both}
    ratio = inference.as_ratio(found.gain)
    if verdicts in ({"faster"}, {"slower"}) or _is_beyond_drift(before, after, tolerance):
        return "faster" if ratio > 1 else "slower", ratio
    # A clear change that goes away with the drift is the machine's, and more records would not alter that.
    return "inconclusive" if "inconclusive" in verdicts and "same" not in verdicts else "same", ratio


def _is_beyond_drift(before: Sequence[Level], after: Sequence[Level], tolerance: float) -> bool:
    gain = inference.trimmed_mean(_medians(before)) - inference.trimmed_mean(_medians(after))
    return min(abs(gain), abs(gain - _drift(before, after))) >= math.log(max(MOST_DRIFT, 1 + tolerance))


def _drift(*sides: Sequence[Level]) -> float:
    """Give the calibration loop's gain from the first stretch to the second."""
    loops = [[level.calibration for level in side if level.calibration is not None] for side in sides]
    return inference.trimmed_mean(loops[0]) - inference.trimmed_mean(loops[1]) if all(loops) else 0.0
