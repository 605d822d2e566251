"""Gives a library's threads a core each while they are timed, as the `cpu` backend's have. Linux only."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from wdsl.base.cores import cpu_shares
from wdsl.base.host import thread_ids
from wdsl.model import Timing

_LEAST_SHARE = 0.1
"""A thread counts as working if it runs for this share of the busiest thread's time."""


class Placement:
    """Sees which threads work during the first run, and spreads them for the rest."""

    def __init__(self, run: Callable[[int], Timing], threads: int) -> None:
        self._run, self._threads = run, threads
        self._watching = threads > 1 and sys.platform == "linux"
        self._freed: dict[int, set[int]] = {}

    def run(self, calls: int) -> Timing:
        if not self._watching:
            return self._run(calls)
        self._watching = False
        before = _thread_seconds()
        timing = self._run(calls)
        worked = {thread: now - before.get(thread, 0.0) for thread, now in _thread_seconds().items()}
        least_seconds = _LEAST_SHARE * max(worked.values(), default=0.0)
        working = [thread for thread, seconds in worked.items() if seconds > least_seconds]
        # With any missing, the library may start threads later, which would inherit their starter's core.
        if len(working) >= self._threads:
            try:
                self._spread(working)
            except OSError:  # A thread has ended, or a sandbox forbids this.
                self.close()
        return timing

    def close(self) -> None:
        for thread, cpus in self._freed.items():
            with suppress(OSError):
                os.sched_setaffinity(thread, cpus)

    def _spread(self, threads: list[int]) -> None:
        """Give each thread its own cores, unless they were bound already, as by OMP_PROC_BIND."""
        allowed = os.sched_getaffinity(0)
        if all(os.sched_getaffinity(thread) == allowed for thread in threads):
            for thread, cpus in zip(threads, cpu_shares(len(threads)), strict=True):
                os.sched_setaffinity(thread, cpus)
                self._freed[thread] = allowed


def _thread_seconds() -> dict[int, float]:
    """Return each thread's CPU time from its own clock, since /proc counts in hundredths of a second."""
    seconds = {}
    for thread in thread_ids():
        with suppress(OSError):
            seconds[thread] = time.clock_gettime(~thread << 3 | 6)  # as pthread_getcpuclockid makes it
    return seconds
