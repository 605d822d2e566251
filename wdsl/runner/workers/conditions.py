"""Lets a worker's threads go quiet before a case is timed, and measures how fast the CPU is just then."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np

from wdsl.base.cores import confined_to
from wdsl.base.host import THREADS, allowed_cores, read_text, thread_ids

_SETTLE_SECONDS = 5e-3
_cores = cache(allowed_cores)
"""This asks once, before a library's threads are placed. After that, this thread has only its own share."""


def calibration_seconds(threads: int) -> float:
    """Time a fixed loop of arithmetic, outside any BLAS, on `threads` cores at once, and return the mean."""
    with ThreadPoolExecutor(threads) as pool:
        return statistics.fmean(pool.map(partial(_calibration_loop, _cores()), range(threads)))


def _calibration_loop(cores: list[set[int]], thread: int) -> float:
    with confined_to(cores[thread % len(cores)] if cores else set()):
        matrix = np.full((96, 96), 1.5, np.float32)
        laps = []
        for _ in range(9):
            start = time.perf_counter()
            np.einsum("ij,jk->ik", matrix, matrix)
            laps.append(time.perf_counter() - start)
    return statistics.median(laps)


def settle() -> None:
    """Wait, briefly, for this process's other threads to sleep: a BLAS's go on spinning after a call."""
    deadline = time.monotonic() + 0.3
    while time.monotonic() < deadline and _other_threads_run():
        time.sleep(_SETTLE_SECONDS)


def _other_threads_run() -> bool:
    if threads := thread_ids():
        states = (read_text(THREADS / f"{thread}/stat").rpartition(") ")[2][:1] for thread in threads)
        return list(states).count("R") > 1
    busy_before = time.process_time()
    time.sleep(_SETTLE_SECONDS)
    return time.process_time() - busy_before > _SETTLE_SECONDS / 4
