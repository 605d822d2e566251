"""Picks the fastest of a library's algorithms by timing them."""

from collections.abc import Callable
from math import ceil
from statistics import median

_TRIAL_SECONDS = 0.002
_ROUNDS = 3
_HOPELESS = 1.5
"""A candidate that takes this many times the best, in two rounds, is not tried again."""
_TIE = 1.01
"""Within this of the best the library's order decides, so that noise seldom changes the choice."""


def fastest(candidates: int, seconds_of: Callable[[int, int], float]) -> int:
    """Return the index of the fastest candidate. `seconds_of(place, calls)` times so many calls of one.

    A time counts only against the others of its round, as a GPU's clocks rise during the trials.
    """
    if candidates == 1:
        return 0
    calls = ceil(_TRIAL_SECONDS / seconds_of(0, 1))
    ratios: dict[int, list[float]] = {place: [] for place in range(candidates)}
    for _ in range(_ROUNDS):
        seconds = {place: seconds_of(place, calls) for place in ratios}
        for place, each in seconds.items():
            ratios[place].append(each / min(seconds.values()))
        ratios = {place: each for place, each in ratios.items() if len(each) < 2 or min(each) <= _HOPELESS}
    best = min(map(median, ratios.values()))
    return min(place for place, each in ratios.items() if median(each) <= _TIE * best)
