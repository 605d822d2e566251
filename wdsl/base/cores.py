"""Keeps threads that work together on different cores.

Left to itself, Linux often wakes a thread on its waker's core, and leaves the two there for longer than a
sample lasts. Other systems are left to themselves.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from wdsl.base.host import allowed_cores


def cpu_shares(threads: int) -> list[set[int]]:
    """Give each thread its logical CPUs.

    All allowed cores are dealt out, so a thread can avoid a busy one.
    """
    cores = allowed_cores()
    count = max(1, min(threads, len(cores)))
    return [set().union(*cores[thread % count :: count]) for thread in range(threads)]


@contextmanager
def confined_to(cpus: set[int]) -> Iterator[None]:
    """Confine the calling thread only for a while, since threads that it starts inherit its CPUs."""
    before = _exchange(cpus)
    try:
        yield
    finally:
        _exchange(before)


def _exchange(cpus: set[int]) -> set[int]:
    before: set[int] = set()
    if sys.platform == "linux":
        with suppress(OSError):  # A sandbox may forbid it.
            before = os.sched_getaffinity(0)
            os.sched_setaffinity(0, cpus)
    return before
