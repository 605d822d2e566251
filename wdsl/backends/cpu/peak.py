"""Measures the CPU's ceilings by running `kernels/cpu/peak.c` on every core."""

import ctypes
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Barrier, Timer
from typing import Any, TypeVar

import numpy as np

from wdsl.backends import ceilings
from wdsl.base.arrays import Array
from wdsl.base.cores import confined_to, cpu_shares
from wdsl.base.resources import bundled
from wdsl.hardware.cpu import toolchain
from wdsl.hardware.cpu.memory import line_aligned
from wdsl.model import Target

SOURCE = bundled("kernels", "cpu", "peak.c")
UNITS = ("f64_multiply_add", "f32_multiply_add", "bf16_dot", "i8_multiply_add", "i8_dot", "i8_matrix")
"""A build exports the units that its features allow. Each name starts with the type that it multiplies."""

_Outcome = TypeVar("_Outcome")

_READ_PATTERNS = ((1, 0), (4, 0), (8, 0), (1, 2048), (4, 1024))
"""Each pattern is a number of streams, and the bytes to prefetch ahead."""
_SAMPLE_SECONDS = 0.04


def peak(target: Target) -> dict[str, float]:
    """Return bytes a second under "bandwidth", and operations a second under each type of multiply.

    A core that runs alone has higher clocks, so each type is there a second time, as "f32 on one thread".
    """
    library = toolchain.load_library(SOURCE, target.features)
    cores = target.limits["cores"]
    shares = [line_aligned(ceilings.read_bytes(target) // cores) for _ in range(cores)]
    # Each share is filled where it will be read, which puts its pages on that memory node.
    _on_own_cores(lambda thread: shares[thread].fill(0x5A), cores)
    alone: list[tuple[str, float]] = []
    together: list[tuple[str, float]] = []
    for _ in range(ceilings.PASSES):
        alone += _multiplies(library, 1)
        together += [*_multiplies(library, cores), *_reads(library, shares)]
    one_thread = {f"{name} on one thread": rate for name, rate in ceilings.by_type(alone).items()}
    return ceilings.by_type(together) | one_thread


def _multiplies(library: ctypes.CDLL, threads: int) -> Iterator[tuple[str, float]]:
    for unit in UNITS:
        if hasattr(library, unit):
            yield unit.partition("_")[0], _rate(getattr(library, unit), [()] * threads)


def _reads(library: ctypes.CDLL, shares: list[Array]) -> Iterator[tuple[str, float]]:
    for pattern in _READ_PATTERNS:
        sizes = [ctypes.c_int64(size) for size in (shares[0].size, *pattern)]
        yield "bandwidth", _rate(library.read_memory, [(_address(share), *sizes) for share in shares])


def _rate(function: Any, threads_arguments: Sequence[Sequence[object]]) -> float:
    """Add up the threads' rates while they run together."""
    function.restype = ctypes.c_int64
    stop, clock = np.zeros(1, np.int64), _thread_clock()
    ready = Barrier(len(threads_arguments), action=Timer(_SAMPLE_SECONDS, stop.fill, [1]).start)

    def measure(thread: int) -> float:
        ready.wait()
        start = clock()
        work: int = function(_address(stop), *threads_arguments[thread])
        return work / (clock() - start)

    return sum(_on_own_cores(measure, len(threads_arguments)))


@cache
def _thread_clock() -> Callable[[], float]:
    """A thread's own time leaves out what other processes take. Windows and sandboxes count it coarsely."""
    start = time.thread_time()
    while not (tick_seconds := time.thread_time() - start):
        pass
    return time.thread_time if tick_seconds < _SAMPLE_SECONDS / 100 else time.perf_counter


def _on_own_cores(task: Callable[[int], _Outcome], threads: int) -> list[_Outcome]:
    cpus = cpu_shares(threads)

    def run(thread: int) -> _Outcome:
        with confined_to(cpus[thread]):
            return task(thread)

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(run, range(threads)))


def _address(array: Array) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)
