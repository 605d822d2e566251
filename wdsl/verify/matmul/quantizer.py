"""Adds sets to the exact pass for a kernel that quantizes b, which it may do by any rule.

The plain sets are exact only for the usual scale, such as max / 127. Where they come out near but not equal,
the `two_level_failure` sets take their place. Then `coarseness_failure` measures the quantizer's error.
"""

import math

import numpy as np
from msgspec.structs import replace

from wdsl.base.arrays import Array
from wdsl.base.blas import quiet_blas
from wdsl.base.sizes import ceil_div
from wdsl.model.data import Normal
from wdsl.verify.matmul import causes
from wdsl.verify.matmul.arithmetic import Arithmetic, is_integer, roundoff
from wdsl.verify.matmul.byte_levels import LEVELS, rounding_error
from wdsl.verify.matmul.cycles import Cycles
from wdsl.verify.matmul.exact_a import whole_a
from wdsl.verify.matmul.exact_call import Caller, ExactCall
from wdsl.verify.matmul.failure import Failure
from wdsl.verify.matmul.patterns import PatternMaker, Weights
from wdsl.verify.matmul.thinning import MOST_LAUNCHES
from wdsl.verify.streams import Stream

_DEVIATIONS = 6
_FEWEST_FOR_A_FIT = 32
_LARGEST_F16_RESULT = 2.0**13
"""This leaves room for partial sums that are larger than the result."""
_CLEARLY_AS_GOOD = 1.25
_COARSEST = 1.5
"""The error may be so many times that of rounding to nearest.

One scale for a whole column of normal values gives up to 1.4.
"""
_ENOUGH_FREEDOM = 4096


def largest_error(weights: Weights, scale: float, columns: Array, mul: str) -> Array:
    """For each row, bound what a quantizer that is never a whole step off can change a sum by."""
    step = float(np.abs(columns).max()) / LEVELS[mul].steps
    error: Array = scale * step * weights.reach.sum(axis=1, dtype=np.float64)
    return error


class QuantizerSets:
    def __init__(self, cycles: Cycles, arithmetic: Arithmetic, maker: PatternMaker, c: Array) -> None:
        """`c` is what the output starts as: poison, or zeros where beta is not 0. No slot may be unused."""
        self._case, self._cycles = cycles.case, cycles
        self._arithmetic, self._maker, self._c = arithmetic, maker, c

    def two_level_failure(self, caller: Caller) -> Failure | None:
        """Check the kernel on a b whose every block holds the same two values, each as often in all.

        Whatever its scale and offset, a quantizer then turns each value into the same number everywhere.
        Those few numbers are fitted to the output, and all else must be right but for the sums' rounding.
        """
        sets = (self._two_levels(caller, name, weights) for name, weights in self._maker.weight_sets())
        return next(filter(None, sets), None)

    def coarseness_failure(self, caller: Caller) -> Failure | None:
        """Compare the error on normal values of b with that of rounding to nearest in the plan's blocks."""
        case, block = self._case, self._arithmetic.activation_block or 1
        a, weights = whole_a(self._cycles, self._maker.even_a())
        error = allowed = freedom = 0.0
        for index in range(MOST_LAUNCHES):
            columns = self._normal_b(index)
            call = caller.linear_call(self._cycles, a, columns, self._c)
            got, places = self._cycles.first_cycle(call.result)
            with quiet_blas():
                expected = case.alpha * columns @ weights.T
                nearest = case.alpha * rounding_error(columns, block, self._arithmetic.mul) @ weights.T
            if not np.isfinite(got).all():
                found = call.mismatches(expected, np.inf)
                return call.failure("quantizer", found.describe() or "a sum overflowed", expected)
            if got.shape[1] == 1 or not case.alpha:
                return None
            error += _squares_between_rows(got - expected[places])
            allowed += _squares_between_rows(nearest[places]) + self._rounding(expected[places])
            freedom += got[:, 0].size / (1 / (got.shape[1] - 1) + 1 / case.k)
            if error <= _CLEARLY_AS_GOOD**2 * allowed:
                return None
            if freedom >= _ENOUGH_FREEDOM:
                break
        # The ratio of two norms of so many independent errors has a deviation of 1 / sqrt(freedom).
        ratio = math.sqrt(error / allowed) if allowed else math.inf
        if ratio <= _COARSEST * (1 + 4 / math.sqrt(freedom)):
            return None
        fault = (
            f"b is quantized too coarsely: the error is {ratio:.2g} times that of rounding to the nearest of "
            f"{LEVELS[self._arithmetic.mul].name} in blocks of {block}, "
            f"and {_COARSEST} times is the most allowed"
        )
        return call.failure("quantizer", fault, expected)

    def _two_levels(self, caller: Caller, name: str, pattern: Weights) -> Failure | None:
        case = self._case
        a, weights = whole_a(self._cycles, pattern)
        launches = range(ceil_div(_FEWEST_FOR_A_FIT, case.batch * case.m * case.c_columns))
        all_columns = [self._maker.two_level_b(f"{name} {index}") for index in launches]
        with quiet_blas():
            largest = max(1.0, abs(case.alpha)) * max(np.abs(b @ weights.T).max() for b in all_columns)
        if "f16" in (case.c, self._arithmetic.acc) and largest > _LARGEST_F16_RESULT:
            if is_integer(case.b):
                return None
            scale = 2.0 ** -math.ceil(math.log2(largest / _LARGEST_F16_RESULT))
            all_columns = [b * scale for b in all_columns]
        calls = []
        for columns in all_columns:
            call = caller.linear_call(self._cycles, a, columns, self._c)
            calls.append(replace(call, result=call.result.copy()))

        # A kernel may multiply the weights' offsets by sums of b that it takes before quantizing.
        offsets = pattern.offsets
        matrices = (
            [weights]
            if offsets is None
            else [weights, np.broadcast_to(offsets, weights.shape).astype(np.float64)]
        )
        levels = np.unique(all_columns[0])
        with quiet_blas():
            products = [case.alpha * b @ weights.T for b in all_columns]
            effects = [
                case.alpha
                * np.stack([(b == level) @ each.T for each in matrices for level in levels], axis=2)
                for b in all_columns
            ]
            sizes = np.sqrt(np.square(all_columns[0]) @ np.square(pattern.reach, dtype=np.float64).T)
            unit = max(roundoff(self._arithmetic.acc), self._arithmetic.scaling_roundoff(case))
            slack = _DEVIATIONS * math.sqrt(case.k) * unit * abs(case.alpha) * sizes
            # The fit itself is off by some of the outputs' rounding.
            slack += 2 * roundoff(case.c) * np.sqrt(np.mean(np.square(products)))
            step = levels[-1] / LEVELS[self._arithmetic.mul].steps
            shifts = _fitted_shifts(calls, products, effects, step, slack.mean() / _DEVIATIONS)
        for call, columns, product, effect in zip(calls, all_columns, products, effects, strict=True):
            expected = product + effect @ shifts
            found = call.mismatches(expected, slack)
            # A message gives the true product, not the fitted one.
            found.expected = product[self._cycles.in_small_product(*found.indexes())]
            terms = causes.Terms(self._cycles, weights, columns, float(slack.max()))
            cause = causes.of_inexact(case, self._arithmetic, name, found, terms) if found.count else None
            if fault := call.stray_write() or found.describe(cause):
                return call.failure(name, fault, product)
        return None

    def _normal_b(self, index: int) -> Array:
        columns, k = self._maker.b_shape
        stream = Stream(self._case.seed, f"quantizer {index}")
        return stream.values(Normal(), self._case.b, columns * k).astype(np.float64).reshape(columns, k)

    def _rounding(self, expected: Array) -> float:
        """Estimate the sum of the squared errors that summing, scaling and rounding to c add."""
        case, arithmetic = self._case, self._arithmetic
        share = roundoff(case.c) ** 2 + case.k * roundoff(arithmetic.acc) ** 2
        return share / 3 * float(np.square(expected).sum())


def _squares_between_rows(errors: Array) -> float:
    """Sum the squares of [batches, rows, columns], less what all the rows of a column have in common.

    That part comes from the weights' offset, which some kernels multiply by b before quantizing it.
    """
    return float(np.square(errors - errors.mean(axis=1, keepdims=True)).sum())


def _fitted_shifts(
    calls: list[ExactCall], products: list[Array], effects: list[Array], step: float, noise: float
) -> Array:
    """Fit how far each level must have moved to explain the outputs, by least squares and up to two steps.

    The worst-fitting tenth is then left out, twice over, so that a few wrong elements do not bend the fit.
    """
    all_errors, all_effects = [], []
    for call, product, effect in zip(calls, products, effects, strict=True):
        got, places = call.cycles.first_cycle(call.result)
        all_errors.append(np.nan_to_num(got - product[places], posinf=0, neginf=0).ravel())
        all_effects.append(effect[places].reshape(got.size, -1))
    errors, design = np.concatenate(all_errors), np.concatenate(all_effects)
    # These rows keep a shift small where the outputs say little about it (ridge regression).
    ridge = noise / step * np.eye(design.shape[1])
    kept = np.ones(len(errors), bool)
    for _ in range(3):
        targets = np.append(errors[kept], np.zeros(len(ridge)))
        shifts: Array = np.linalg.lstsq(np.vstack([design[kept], ridge]), targets, rcond=None)[0]
        misfit = np.abs(errors - design @ shifts)
        kept = misfit <= np.quantile(misfit, 0.9)
    return shifts.clip(-2 * step, 2 * step)
