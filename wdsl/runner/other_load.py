"""Measures what else the CPU is doing while a case is timed."""

import time
from collections.abc import Callable

import psutil

from wdsl.model import Plan

BUSY = "other processes kept the machine busy"


def is_busy(plan: Plan, other_cores: float, ranks: int = 1) -> bool:
    """Say whether others took cores that so many ranks on this machine needed for the plan."""
    cores = psutil.cpu_count(logical=False) or 1
    spare_cores = 0 if plan.software else cores - ranks * (plan.threads or 1)
    return other_cores > max(spare_cores, 0) + 0.3


class OtherLoad:
    """Counts the cores' worth of work that other processes have done since this object was made."""

    def __init__(self, own_seconds: Callable[[], float] = time.process_time) -> None:
        """`own_seconds` gives the CPU time of the processes that are not others."""
        self._own_seconds = own_seconds
        self._started, self._others_seconds = time.monotonic(), self._others()

    def cores(self) -> float:
        seconds, elapsed = self._others() - self._others_seconds, time.monotonic() - self._started
        # The system counts in hundredths of a second, so a short look says nothing.
        return seconds / elapsed if elapsed > 0.2 else 0.0

    def _others(self) -> float:
        times = psutil.cpu_times()
        busy = times.user + times.system + getattr(times, "nice", 0.0) + getattr(times, "steal", 0.0)
        return float(busy - self._own_seconds())
