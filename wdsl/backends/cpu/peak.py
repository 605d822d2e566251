"""The CPU's ceilings, from `kernels/cpu/peak.c` on every core."""

import ctypes
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from wdsl.backends import ceilings
from wdsl.backends.cpu import toolchain
from wdsl.resources import bundled
from wdsl.target import Target

SOURCE = bundled("kernels", "cpu", "peak.c")
UNITS = ("f64_multiply_add", "f32_multiply_add", "bf16_dot", "i8_multiply_add", "i8_dot", "i8_matrix")
"""A build exports those that its features allow. Each name starts with the type that it multiplies."""

_READ_PATTERNS = ((1, 0), (4, 0), (8, 0), (1, 2048), (4, 1024))
"""Streams, and bytes prefetched ahead."""
_WINDOW_SECONDS = 0.02
_WINDOWS = 15
_COUNTER_WORDS = 16
"""Keeps each thread's counter two cache lines from the next."""


def peak(target: Target) -> dict[str, float]:
    """Bytes a second under "bandwidth", and operations a second under each type of multiply."""
    return ceilings.by_type(_rates(target))


def _rates(target: Target) -> Iterator[tuple[str, float]]:
    library = toolchain.load_library(SOURCE, target.features)
    cores = target.limits["cores"]
    for unit in UNITS:
        if hasattr(library, unit):
            yield unit.partition("_")[0], _best_rate(getattr(library, unit), [()] * cores)

    # Filled by many threads, so that the pages spread over the memory nodes as the readers will.
    share_bytes = ceilings.read_bytes(target) // cores
    with ThreadPoolExecutor(cores) as pool:
        shares = list(pool.map(lambda _: np.full(share_bytes + 64, 0x5A, np.uint8), range(cores)))
    starts = [ctypes.c_void_p(-(-share.ctypes.data // 64) * 64) for share in shares]
    for pattern in _READ_PATTERNS:
        sizes = [ctypes.c_int64(size) for size in (share_bytes, *pattern)]
        yield "bandwidth", _best_rate(library.read_memory, [(start, *sizes) for start in starts])


def _best_rate(function: Callable[..., object], threads_arguments: list[tuple[object, ...]]) -> float:
    """The threads never pause or meet: their counters are read as they run, and the best window counts."""
    stop = ctypes.c_int64(0)
    counters = np.zeros((len(threads_arguments), _COUNTER_WORDS), np.int64)
    rates = []
    with ThreadPoolExecutor(len(threads_arguments)) as pool:
        try:
            for counter, arguments in zip(counters, threads_arguments, strict=True):
                pool.submit(function, ctypes.byref(stop), ctypes.c_void_p(counter.ctypes.data), *arguments)
            for _ in range(_WINDOWS):
                start, before = time.perf_counter(), counters.sum()
                time.sleep(_WINDOW_SECONDS)
                rates.append(float(counters.sum() - before) / (time.perf_counter() - start))
        finally:
            stop.value = 1
    return max(rates)
