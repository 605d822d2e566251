"""Keeps the exact pass's sums within the accumulator, by leaving each column of B one run along k."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from wdsl.base.arrays import Array
from wdsl.base.sizes import ceil_div
from wdsl.verify.matmul.patterns import Pattern
from wdsl.verify.streams import Stream

MOST_LAUNCHES = 64
_DEVIATIONS = 8
"""With independent signs, a partial sum strays this far with a chance of 2e-14 (Hoeffding)."""


class Thinning(Struct, frozen=True):
    run: int
    """A column keeps so many consecutive places along k."""
    largest_sum: float
    """No partial sum, in any order that is blind to the data, is larger."""
    launches: int
    coverage: float


def thinning(pattern: Pattern, limit: float, shortest_run: int, signed: bool) -> Thinning | None:
    """Find the longest run, if any, that keeps sums within the limit. `signed` says b's signs are random."""
    columns, k = pattern.b.shape
    a, b = pattern.a.reach, np.abs(pattern.b)
    # Each operand's lines, times the other operand's largest values, bound the sizes of the products.
    run, largest_sum = max(_longest_run(x * y.max(axis=0), limit, signed) for x, y in ((a, b), (b, a)))
    if run < min(shortest_run, k):
        if shortest_run > 1:
            return None
        run = 1  # a lone product needs only to be representable
    runs = ceil_div(k, run)
    launches = min(ceil_div(runs, columns), MOST_LAUNCHES) if pattern.covers_k else 1
    return Thinning(run, largest_sum, launches, min(1.0, launches * columns / runs))


def thinned(b: Array, plan: Thinning, stream: Stream) -> Iterator[Array]:
    """Yield B for each launch. The last run is dealt first, as faults gather there, and the rest shuffled."""
    columns, k = b.shape
    runs = ceil_div(k, plan.run)
    if runs == 1:
        yield b
        return
    order = np.append(runs - 1, np.argsort(stream.words(runs - 1, 8), kind="stable"))
    for launch in range(plan.launches):
        dealt = order[(launch * columns + np.arange(columns)) % runs]
        yield np.where(np.arange(k) // plan.run == dealt[:, None], b, 0)


def _longest_run(terms: Array, limit: float, signed: bool) -> tuple[int, float]:
    """Give the longest run that fits, and a bound on its sum.

    The run is a power of two, or 0 if single terms pass the limit.
    """
    k = terms.shape[1]
    squares = np.square(terms, dtype=np.float64)
    largest = _largest_sum(terms.sum(axis=1, dtype=np.float64), squares.sum(axis=1), signed)
    if largest <= limit:
        return 1 << (k - 1).bit_length(), largest
    sums, run, fitting = terms.astype(np.float64), 1, (0, float(terms.max()))
    while run < k and (largest := _largest_sum(sums, squares, signed)) <= limit:
        fitting = run, largest
        sums, squares, run = _pair_sums(sums), _pair_sums(squares), 2 * run
    return fitting


def _largest_sum(sums: Array, squares: Array, signed: bool) -> float:
    return min(float(sums.max()), _DEVIATIONS * float(np.sqrt(squares.max())) if signed else np.inf)


def _pair_sums(terms: Array) -> Array:
    sums = terms[:, ::2].copy()
    sums[:, : terms.shape[1] // 2] += terms[:, 1::2]
    return sums
