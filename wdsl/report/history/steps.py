"""Finds the records at which a series moved to another level. Times are natural logarithms.

The series is first cut into level stretches, by least squares with a price for each cut. A cut then stands
only if the stretches on either side of it differ by `compare`'s test.
"""

import math
import statistics
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from wdsl.report.compare import inference
from wdsl.report.compare.drift import MOST_DRIFT

_FEWEST_TO_TELL_NOISE = 5
_FEWEST_FOR_A_LEVEL = 3
_DEVIATIONS_A_MEDIAN_STEP = 1.05
"""Normal noise has this times the median step between two neighbours as its deviation."""
_LEAST_DEVIATION = 0.002
_PRICE = 3
"""A cut must save so many variances, times the logarithm of the number of records."""


class Level(NamedTuple):
    """Is one record's time for a case."""

    rounds: Sequence[float]
    calibration: float | None
    """The calibration loop took this long, where that bears on the case."""


def find(levels: Sequence[Level], tolerance: float, cases: int) -> list[tuple[int, float]]:
    """Give the place of each change, and the time before it over the time after."""
    cuts = _cuts([statistics.median(level.rounds) for level in levels])
    edges, ratios = [0], []
    for cut, end in pairwise([*cuts, len(levels)]):
        # A stretch that is no change becomes part of the one before it.
        if ratio := _change(levels[edges[-1] : cut], levels[cut:end], tolerance, cases * (len(levels) - 1)):
            edges.append(cut)
            ratios.append(ratio)
    return list(zip(edges[1:], ratios, strict=True))


def _cuts(times: Sequence[float]) -> list[int]:
    """Give the places where the stretches start. A few records cannot show their noise, so each is one."""
    count, values = len(times), np.array(times)
    if count < _FEWEST_TO_TELL_NOISE:
        return list(range(1, count))
    deviation = max(_DEVIATIONS_A_MEDIAN_STEP * float(np.median(np.abs(np.diff(values)))), _LEAST_DEVIATION)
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


def _change(before: Sequence[Level], after: Sequence[Level], tolerance: float, tests: int) -> float | None:
    """Long stretches count each record as one observation, and short ones each round."""
    sides = before, after
    by_record = min(map(len, sides)) >= _FEWEST_FOR_A_LEVEL

    def observed(side: Sequence[Level]) -> list[float]:
        if by_record:
            return [statistics.median(level.rounds) for level in side]
        return [each for level in side for each in level.rounds]

    found = inference.estimate(*map(observed, sides))
    loops = [[level.calibration for level in side if level.calibration is not None] for side in sides]
    drift = inference.trimmed_mean(loops[0]) - inference.trimmed_mean(loops[1]) if all(loops) else 0.0
    both = found, replace(found, gain=found.gain - drift)
    is_beyond_drift = min(abs(each.gain) for each in both) >= math.log(max(MOST_DRIFT, 1 + tolerance))
    verdicts = {inference.judge(each, tolerance, tests) for each in both}
    return inference.as_ratio(found.gain) if is_beyond_drift or verdicts in ({"faster"}, {"slower"}) else None
