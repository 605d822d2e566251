"""Estimates the ratio of two sets of round times, and its uncertainty. Values are natural logarithms.

This is Yuen's test: Student's t on means with a fifth trimmed from each end, so that from five rounds on,
one round that a neighbour disturbed neither moves the ratio nor widens its interval.
"""

import math
import statistics
from collections.abc import Sequence
from functools import cache
from typing import Literal

from msgspec import Struct

ERROR_RATE = 0.05
MOST_ROUNDS = 100
_TRIMMED_SHARE = 0.2
_POWER_DEVIATIONS = 1.28
"""Rounds are planned to settle a case nine times in ten."""

Finding = Literal["same", "faster", "slower", "inconclusive"]


class Estimate(Struct, frozen=True):
    """`gain` estimates log(old time / new time), so a gain above 0 means that the new run is faster."""

    gain: float
    error: float
    """This is the standard error of `gain`."""
    freedom: int
    """There are 0 degrees of freedom with one round on each side, which shows no spread at all."""
    rounds: float
    """This is the harmonic mean of the two numbers of rounds."""

    def interval(self, ratio: float, margin: float) -> tuple[float, float] | None:
        """Give the ratios within the margin, widened to hold `ratio`, which may pool the rounds' samples."""
        if not self.freedom:
            return None
        return min(as_ratio(self.gain - margin), ratio), max(as_ratio(self.gain + margin), ratio)

    def margin(self, cases: float) -> float:
        """Return half an interval's width, such that `cases` intervals all hold at once (Bonferroni)."""
        return self.error * student_quantile(ERROR_RATE / cases, self.freedom) if self.freedom else math.inf


def logarithms(seconds: Sequence[float]) -> list[float]:
    return [math.log(min(max(each, 1e-15), 1e15)) for each in seconds]


def as_ratio(logarithm: float) -> float:
    return math.exp(min(max(logarithm, -100), 100))


def centered(rounds: Sequence[float], seconds: float) -> list[float]:
    """Return the logarithms of the rounds' times, shifted so that their trimmed mean is at `seconds`."""
    center, *logs = logarithms([seconds, *rounds])
    shift = center - trimmed_mean(logs)
    return [each + shift for each in logs]


def trimmed_mean(values: Sequence[float]) -> float:
    return statistics.fmean(_trimmed(values))


def estimate(old: Sequence[float], new: Sequence[float]) -> Estimate:
    """Estimate the gain from the logarithm of each round's time."""
    (old_kept, old_squares), (new_kept, new_squares) = _spread(old), _spread(new)
    freedom = old_kept + new_kept - 2
    variance = (old_squares + new_squares) / freedom * (1 / old_kept + 1 / new_kept) if freedom else 0.0
    if min(old_kept, new_kept) > 1:
        # Pooling understates the error when the side with fewer rounds is the noisier one.
        apart = old_squares / (old_kept * (old_kept - 1)) + new_squares / (new_kept * (new_kept - 1))
        variance = max(variance, apart)
    rounds = 2 / (1 / len(old) + 1 / len(new))
    return Estimate(trimmed_mean(old) - trimmed_mean(new), math.sqrt(variance), freedom, rounds)


def estimate_of_pairs(speedups: Sequence[float]) -> Estimate:
    """Estimate the gain from each round's speedup, where the old and the new ran in the same rounds."""
    gains = logarithms(speedups)
    kept, squares = _spread(gains)
    error = math.sqrt(squares / (kept * (kept - 1))) if kept > 1 else 0.0
    return Estimate(trimmed_mean(gains), error, kept - 1, len(gains))


def judge(found: Estimate, tolerance: float, cases: int, looks: float = 1) -> Finding:
    """Decide whether one time is more than `tolerance` above the other, among `cases` comparisons.

    A change must be real, allowing for the number of cases, and beyond the tolerance with 95% confidence.
    `same` must be within the tolerance with that confidence on each side. The chance of an error is divided
    by `looks` in each.
    """
    size, limit = abs(found.gain), math.log1p(tolerance)
    if not found.freedom:
        return "same" if size <= limit else "inconclusive"
    one_sided = found.error * student_quantile(2 * ERROR_RATE / looks, found.freedom)
    if size + one_sided <= limit:
        return "same"
    if size - one_sided > limit and size > found.margin(cases * looks):
        return "faster" if found.gain > 0 else "slower"
    return "inconclusive"


def rounds_to_settle(found: Estimate, tolerance: float, cases: int) -> int | None:
    """Return how many rounds a side would likely give a verdict, or None if `MOST_ROUNDS` would not."""
    towards_limit = math.copysign(1, math.log1p(tolerance) - abs(found.gain))
    for rounds in (3, 5, 8, 10, 15, 20, 30, 50, MOST_ROUNDS):
        if rounds > found.rounds:
            error = found.error * math.sqrt(found.rounds / rounds)
            unlucky = abs(found.gain) + towards_limit * _POWER_DEVIATIONS * error
            freedom = 2 * len(_trimmed(range(rounds))) - 2
            verdict = judge(Estimate(max(unlucky, 0), error, freedom, rounds), tolerance, cases)
            if verdict == ("same" if towards_limit > 0 else "faster"):
                return rounds
    return None


@cache
def student_quantile(tails: float, freedom: int) -> float:
    """Return the value that Student's t exceeds, in either direction, with the probability `tails`."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if 1 - _student_within(middle, freedom) > tails else (low, middle)
    return math.sqrt(freedom) * math.tan(high)


def _student_within(angle: float, freedom: int) -> float:
    """Return P(|t| < sqrt(freedom) * tan(angle)), which for whole degrees of freedom is a finite series."""
    odd = freedom % 2
    term, series = math.cos(angle) if odd else 1.0, 0.0
    for power in range(odd, freedom - 1, 2):
        series += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * series) * 2 / math.pi if odd else math.sin(angle) * series


def _trimmed(values: Sequence[float]) -> list[float]:
    cut = int(_TRIMMED_SHARE * len(values))
    return sorted(values)[cut : len(values) - cut]


def _spread(values: Sequence[float]) -> tuple[int, float]:
    """Return how many values trimming keeps, and the sum of squares with all clipped to the kept range."""
    kept = _trimmed(values)
    winsorized = [min(max(value, kept[0]), kept[-1]) for value in values]
    mean = statistics.fmean(winsorized)
    return len(kept), sum((value - mean) ** 2 for value in winsorized)
