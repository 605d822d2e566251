"""Holds what the backends' `peak` functions share."""

import time
from collections.abc import Iterable, Iterator

import numpy as np

from wdsl.base.arrays import Array
from wdsl.hardware.protocol import Timer
from wdsl.model import Target

Timed = tuple[str, Timer, float]
"""This is a ceiling's name, the timer of its calls, and the operations or bytes of one call."""

_LEAST_READ_BYTES = {"cpu": 256 << 20, "software": 256 << 20, "gpu": 2 << 30}
_IN_ORDER = ("bandwidth", "f64", "f32", "tf32", "bf16", "f16", "f8_e4m3", "i8")
_CACHE_MULTIPLE = 8
_SAMPLE_SECONDS = 0.01
_MEASURING_SECONDS = 0.05
PASSES = 4
"""Everything is measured in turn and then again, so that a busy moment spoils nothing for good."""
_WARMING_SECONDS = 0.6
"""A GPU that was idle needs about half of this to reach its clocks."""


def by_type(rates: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Keep the best rate under each name.

    f32's units can multiply narrower types too, so they set a floor.
    """
    best: dict[str, float] = {}
    for name, rate in rates:
        best[name] = max(rate, best.get(name, 0))
    for name in {"f16", "bf16", "i8"} | ({"tf32"} & best.keys()):
        best[name] = max(best.get(name, 0), best["f32"])
    return {name: best[name] for name in _IN_ORDER if name in best}


def read_bytes(target: Target) -> int:
    """Return how much memory the test of bandwidth reads: far more than the caches hold, if there is room."""
    wanted = max(_LEAST_READ_BYTES[target.type], _CACHE_MULTIPLE * target.cache_bytes)
    return min(wanted, target.memory_bytes // 4 or wanted)


def noise(size_bytes: int) -> Array:
    """Make bytes that no memory system can compress."""
    return np.resize(np.frombuffer(np.random.default_rng(0).bytes(1 << 20), np.uint8), size_bytes)


def grid(target: Target) -> tuple[int, int]:
    """Choose groups and steps so that a launch fills the device, yet is short on its slowest unit."""
    return (256, 64) if target.type == "software" else (48 * max(16, target.limits["compute_units"]), 1024)


def best_rates(timed: list[Timed]) -> Iterator[tuple[str, float]]:
    """Warm the device up, then yield each name with its best rate in each pass."""
    for _, run, _ in timed:  # Some drivers compile at the first launch.
        run(1)
    _best_rate(*timed[0][1:], _WARMING_SECONDS)
    for name, run, call_work in timed * PASSES:
        yield name, _best_rate(run, call_work, _MEASURING_SECONDS)


def _best_rate(run: Timer, call_work: float, seconds: float) -> float:
    calls, best = 1, 0.0
    deadline = time.perf_counter() + seconds
    while not best or time.perf_counter() < deadline:
        timing = run(calls)
        elapsed = timing.device_seconds or timing.host_seconds
        best = max(best, calls * call_work / elapsed)
        calls = max(1, int(_SAMPLE_SECONDS * best / call_work))
    return best
