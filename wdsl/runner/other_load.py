"""Measures what else the CPU is doing while a case is timed."""

import time
from collections.abc import Callable

import psutil


class OtherLoad:
    """Counts the cores' worth of work that other processes have done since this object was made."""

    def __init__(self, own_seconds: Callable[[], float] = time.process_time) -> None:
        """`own_seconds` gives the CPU time of the processes that are not others."""
        self._own_seconds = own_seconds
        self._started, self._others_seconds = time.monotonic(), self._others()

    def cores(self) -> float:
        elapsed = time.monotonic() - self._started
        # The system counts in hundredths of a second, so a short look says nothing.
        return (self._others() - self._others_seconds) / elapsed if elapsed > 0.2 else 0.0

    def _others(self) -> float:
        times = psutil.cpu_times()
        busy = times.user + times.system + getattr(times, "nice", 0.0) + getattr(times, "steal", 0.0)
        return float(busy - self._own_seconds())
