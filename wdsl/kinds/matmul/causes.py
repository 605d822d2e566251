"""Guesses why elements are wrong, from their values, where there is a telltale sign."""

import math

import numpy as np

from wdsl.case import Matmul
from wdsl.formats import BLOCK_FORMATS
from wdsl.kinds.matmul.arithmetic import Arithmetic
from wdsl.kinds.mismatches import Mismatches
from wdsl.kinds.streams import value_range

_NEAR = 2.0**-6
"""A relative error below this looks like rounding, not like a misplaced term."""
_FEWEST_FOR_A_RATIO = 8


def of_inexact(case: Matmul, arithmetic: Arithmetic, set_name: str, found: Mismatches) -> str | None:
    """For the exact pass, whose sets run in order: each one tells more, as those before it held."""
    if found.poisoned.all() or not found.got.any():
        return None
    if not np.isfinite(found.got).all():
        return of_error(case, arithmetic, found)
    if cause := _scaled(found):
        return cause
    error = math.hypot(*found.got - found.expected) / max(math.hypot(*found.expected), 1.0e-300)
    if set_name == "full range":
        if (found.got == found.expected.astype(np.float32)).all() or error < 2.0**-16:
            return "the sums look rounded to floats on their way"
        return "a partial sum may have saturated or wrapped, or a term is misplaced"
    if set_name == "dense":
        quantizer = f", or b is not scaled in blocks of {arithmetic.activation_block}"
        return "a term is missing, repeated or misplaced" + (quantizer if arithmetic.activation_block else "")
    if error < _NEAR and not (set_name == "wide a" and case.a in BLOCK_FORMATS):
        return (
            f"only about {-math.log2(error):.0f} bits are right: something is narrower than the plan's "
            f"mul = {arithmetic.mul} and acc = {arithmetic.acc}"
        )
    if set_name == "wide a":
        return f"small weights were right: some {case.a} values are misread or rounded"
    return "small values of b were right: large ones are misread, or a partial sum saturates"


def of_error(case: Matmul, arithmetic: Arithmetic, found: Mismatches) -> str | None:
    if found.poisoned.all():
        return None
    lowest, highest = value_range(case.c)
    if ((found.expected < lowest) | (found.expected > highest)).any():
        return f"the true result is beyond the range of c = {case.c}; use smaller data or a wider c"
    if np.isfinite(found.got).all():
        return _scaled(found)
    if np.isnan(found.got).all() and (case.lda, case.ldb) != _tight(case):
        return "the padding of lda or ldb, which holds NaN, may have been read"
    if arithmetic.acc == "f16":
        return "an f16 sum overflowed; use smaller data or acc = f32"
    if arithmetic.activation_block:
        return "the scale or the sum of a block of b may have overflowed f16"
    if np.isinf(found.got).any():
        return f"a value overflowed, as one kept in f16 would, though the plan has acc = {arithmetic.acc}"
    return None


def _scaled(found: Mismatches) -> str | None:
    known = np.abs(found.expected) > 0
    if known.sum() < _FEWEST_FOR_A_RATIO or len(np.unique(found.expected[known])) == 1:
        return None
    ratios = found.got[known] / found.expected[known]
    if not 0 < _NEAR * abs(ratios[0]) >= np.ptp(ratios) or abs(ratios[0] - 1) < 2 * _NEAR:
        return None
    return f"each is {ratios[0]:.3g} times its true value"


def _tight(case: Matmul) -> tuple[int, int]:
    return case.k if case.layout[0] == "t" else case.m, case.n if case.layout[1] == "t" else case.k
