"""Limits the calls of any kind's fresh pass to those that it has time for."""

import time
from collections.abc import Iterator

_FEWEST_CALLS = 2
_MOST_SECONDS = 1.0


def call_numbers(calls: int) -> Iterator[int]:
    """Count so many calls from 0. If they are slow, stop early, but never before the second is made."""
    end = time.monotonic() + _MOST_SECONDS
    for number in range(calls):
        if number >= _FEWEST_CALLS and time.monotonic() > end:
            return
        yield number
