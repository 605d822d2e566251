"""How many calls the fresh pass of any kind can afford."""

import time
from collections.abc import Iterator

_FEWEST_CALLS = 2
_MOST_SECONDS = 1.0


def call_numbers(calls: int) -> Iterator[int]:
    """0, 1, 2 and so on, for so many calls. Where they are slow it stops early, but not before the second."""
    end = time.monotonic() + _MOST_SECONDS
    for number in range(calls):
        if number >= _FEWEST_CALLS and time.monotonic() > end:
            return
        yield number
