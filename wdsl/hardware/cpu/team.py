"""Runs a kernel's tasks on Python's threads, which sleep between runs and spend each run in team.c."""

import ctypes
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from ctypes import c_int64, c_void_p
from functools import cache
from itertools import accumulate

from wdsl.base.cores import confined_to, cpu_shares
from wdsl.base.resources import bundled
from wdsl.hardware.cpu import toolchain

SOURCE = bundled("kernels", "cpu", "team.c")
MOST_PHASES = 16


class Schedule(ctypes.Structure):
    """This mirrors the structure `Team` in team.c."""

    first_copy: int
    calls: int
    _fields_ = (
        ("counters", c_int64 * 64),
        *((name, c_void_p) for name in ("task", "give_way", "copies")),
        *((name, c_int64) for name in ("copy_count", "first_copy", "calls", "phases")),
        ("phase_starts", c_int64 * (MOST_PHASES + 1)),
    )

    @staticmethod
    def of(task: int, copies: int, copy_count: int, phase_tasks: Sequence[int]) -> "Schedule":
        """`task` and `copies` are the addresses of the kernel's function and of its problems."""
        schedule = Schedule(task=task, copies=copies, copy_count=copy_count, phases=len(phase_tasks))
        schedule.phase_starts[1 : len(phase_tasks) + 1] = list(accumulate(phase_tasks))
        return schedule

    def rewind(self, calls: int) -> None:
        """Get ready for a new run, which goes on from the copy after the last run's."""
        ctypes.memset(self.counters, 0, ctypes.sizeof(self.counters))
        self.first_copy = (self.first_copy + self.calls) % self.copy_count
        self.calls = calls


class Team:
    def __init__(self, schedule: Schedule, threads: int) -> None:
        self._library = _library()
        self._schedule, self._cpus = schedule, cpu_shares(threads)
        schedule.give_way = ctypes.cast(_give_way(), c_void_p)
        self._helpers = ThreadPoolExecutor(max(1, threads - 1), "wdsl-cpu")

    def run(self, calls: int) -> float:
        """Make so many calls and return their seconds. Every thread is awake before the clock starts."""
        library, schedule = self._library, ctypes.byref(self._schedule)
        lead = library.wdsl_lead
        self._schedule.rewind(calls)
        helping = []
        try:
            for thread in range(1, len(self._cpus)):
                helping.append(self._helpers.submit(self._help, thread))
            with confined_to(self._cpus[0]):
                library.wdsl_muster(schedule, c_int64(len(helping)))
                start = time.perf_counter()
                lead(schedule)
                return time.perf_counter() - start
        finally:
            library.wdsl_dismiss(schedule)
            wait(helping)

    def close(self) -> None:
        self._helpers.shutdown()

    def _help(self, thread: int) -> None:
        with confined_to(self._cpus[thread]):
            self._library.wdsl_help(ctypes.byref(self._schedule), c_int64(thread))


@cache
def _library() -> ctypes.CDLL:
    return toolchain.load_library(SOURCE)


def _give_way() -> "ctypes._NamedFuncPointer":
    """Return the system's function that offers this core to another thread."""
    if sys.platform == "win32":
        return ctypes.windll.kernel32.SwitchToThread
    return ctypes.CDLL(None).sched_yield
