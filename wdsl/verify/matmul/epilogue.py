"""Adds a set to the exact pass for a bias and an activation, which the other sets leave out.

Its sums are short and small, so that the results fall where an activation bends and a bias stands out.
"""

import math

import numpy as np

from wdsl.base.arrays import Array
from wdsl.base.blas import quiet_blas
from wdsl.formats.codec import numpy_type
from wdsl.verify.matmul import activation, quantizer
from wdsl.verify.matmul.arithmetic import precision, roundoff
from wdsl.verify.matmul.cycles import Cycles
from wdsl.verify.matmul.exact_a import whole_a
from wdsl.verify.matmul.exact_call import Caller
from wdsl.verify.matmul.failure import Failure
from wdsl.verify.matmul.patterns import GROUP, PatternMaker
from wdsl.verify.streams import Stream

_TYPICAL_SUM = 2
_MOST_HALVINGS = 10
_MOST_HALVINGS_OF_F8 = 6
"""An f8 holds every power of two down to this one."""


def failure(
    caller: Caller, cycles: Cycles, maker: PatternMaker, start: Array, c: Array, quantizes_exactly: bool
) -> Failure | None:
    """`start` is C's first values as [columns, rows], and `c` their storage."""
    case, arithmetic = cycles.case, maker.arithmetic
    _, pattern = next(maker.weight_sets())
    a, weights = whole_a(cycles, pattern)
    columns = maker.narrow_b("epilogue").astype(numpy_type(case.b)).astype(np.float64)
    columns[:, GROUP:] = 0
    with quiet_blas():
        sums = case.alpha * (columns @ weights.T)
    halvings = round(math.log2(max(1.0, float(np.sqrt(np.mean(np.square(sums)))) / _TYPICAL_SUM)))
    scale = 2.0 ** -min(
        halvings, _MOST_HALVINGS if precision(case.b) >= precision("bf16") else _MOST_HALVINGS_OF_F8
    )
    columns, sums = columns * scale, sums * scale

    bias = np.zeros(len(weights))
    if case.bias:  # Eighths below 4 fit every type of C.
        bias += Stream(case.seed, "exact bias").words(len(weights), 1) % 63 / 8 - 31 / 8
    call = caller.call(cycles, a, columns, c, cycles.whole_bias(bias) if case.bias else None)

    linear = sums + case.beta * start + bias
    terms = abs(case.alpha) * (np.abs(columns) @ pattern.reach.T) + np.abs(case.beta * start) + np.abs(bias)
    slack = 4 * arithmetic.scaling_roundoff(case) * terms
    if arithmetic.activation_block and not (
        quantizes_exactly and precision(case.b) >= precision(arithmetic.mul)
    ):
        slack += abs(case.alpha) * quantizer.largest_error(pattern, 1.0, columns, arithmetic.mul)
    elif pattern.foreign:  # These weights may round as they are decoded.
        slack += 4 * roundoff(arithmetic.mul) * terms
    slack = activation.STEEPEST[case.activation] * slack + activation.own_error(case, arithmetic, linear)
    expected = activation.activated(case.activation, linear)
    fault = call.stray_write() or call.mismatches(expected, slack).describe(
        _cause(case.bias, case.activation)
    )
    return call.failure("epilogue", fault, expected) if fault else None


def _cause(has_bias: bool, name: str) -> str:
    steps = [*(["the bias"] if has_bias else []), *([name] if name != "none" else [])]
    return f"the sums were right, so the fault is in {' or in '.join(steps)}"
