"""Judges a case again after every round, at an error rate that holds for all those looks together.

The first look is after three rounds, and gets half of the 5% chance of an error. The next gets a sixth, then
a twelfth, and so on. These shares add up to 1.
"""

import math
import statistics
from collections.abc import Sequence

from wdsl.report.compare import inference
from wdsl.report.compare.inference import Finding

FEWEST_ROUNDS = 3
_FEWEST_PAIRS = 20
_ERROR_OF_A_MEDIAN = 0.93
"""A median's standard error is this times the interquartile range, over the root of the count."""
_ROUND_ERROR_SHARE = 0.1
"""A round is long enough once its own error is this share of the tolerance."""


def finding(speedups: Sequence[float], tolerance: float, cases: int) -> Finding:
    """Judge one of so many cases by the speedups of its rounds so far.

    `same` needs the whole of its `interval` within the tolerance, and a change needs the whole of it beyond.
    """
    if len(speedups) < FEWEST_ROUNDS:
        return "inconclusive"
    return inference.judge(inference.estimate_of_pairs(speedups), tolerance, cases, 2 * _looks(speedups))


def interval(speedups: Sequence[float], ratio: float) -> tuple[float, float] | None:
    if len(speedups) < FEWEST_ROUNDS:
        return None
    found = inference.estimate_of_pairs(speedups)
    return found.interval(ratio, found.margin(_looks(speedups)))


def is_precise(tolerance: float, pairs: Sequence[float]) -> bool:
    """Say whether a new round, in new processes, would now tell more than further pairs of turns in this."""
    if len(pairs) < _FEWEST_PAIRS:
        return False
    low, _, high = statistics.quantiles(pairs)
    return _ERROR_OF_A_MEDIAN * math.log(high / low) / math.sqrt(len(pairs)) <= _ROUND_ERROR_SHARE * tolerance


def _looks(speedups: Sequence[float]) -> int:
    look = len(speedups) - FEWEST_ROUNDS + 1
    return look * (look + 1)
