"""Decides whether one plan is really faster than another, from times that were taken in turn."""

import math
import statistics
from collections.abc import Sequence

REAL_GAIN = 0.98
"""A time must be below this share of the default's to count as a gain at all."""
FEWEST_PAIRS = 7
"""With fewer pairs, even winning them all is less than `_DEVIATIONS` standard deviations from chance."""
_FEWEST_PAIRS_TO_LOSE = 3
_MOST_PAIRS = 20
_DEVIATIONS = 3.0


def challenger_wins(default: Sequence[float], challenger: Sequence[float]) -> bool | None:
    """Say whether the challenger is faster, or return None while more pairs of times might settle it.

    This is Mann and Whitney's test, which goes by order alone. A busy machine's times fall into a fast and a
    slow cluster, and a test on means would take a short run of luck there for a steady gain.
    """
    pairs = len(default)
    if pairs < _FEWEST_PAIRS_TO_LOSE:
        return None
    if statistics.median(challenger) >= REAL_GAIN * statistics.median(default):
        return False
    wins = sum(new < old for old in default for new in challenger)
    if wins - pairs**2 / 2 >= _DEVIATIONS * pairs * math.sqrt((2 * pairs + 1) / 12):
        return True
    return None if pairs < _MOST_PAIRS else False
