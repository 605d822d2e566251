"""Says why elements are wrong, if their values show it. It gives no hint rather than a guess."""

import math

import numpy as np
from msgspec import Struct

from wdsl.base.arrays import Array
from wdsl.model import Matmul
from wdsl.verify.matmul.arithmetic import Arithmetic, roundoff
from wdsl.verify.matmul.cycles import Cycles
from wdsl.verify.mismatches import Mismatches
from wdsl.verify.streams import value_range

_NEAR = 2.0**-6
"""A relative error below this looks like rounding, not like a misplaced term."""
_FEWEST_FOR_A_RATIO = 8
_ELEMENTS_FOR_A_GAP = 16
"""So many sums of ±1 agree with a wrong explanation once in 65,536 times."""
_SUMMED_VALUES = 32
"""Some quantizers keep the sum of so many values of b in f16."""


class Terms(Struct, frozen=True):
    """Holds what the exact pass multiplied, and how far off a right sum may be."""

    cycles: Cycles
    rows: Array
    columns: Array
    slack: float


def of_inexact(
    case: Matmul, arithmetic: Arithmetic, set_name: str, found: Mismatches, terms: Terms
) -> str | None:
    """Explain a fault in the exact pass. Its sets run in order, so the earlier ones are known to hold."""
    if found.poisoned.all() or not found.got.any():
        return None
    if not np.isfinite(found.got).all():
        return _read_padding(case, found)
    if cause := _scaled(found) or _missing_end(case, found, terms):
        return cause
    if set_name == "full range":
        with np.errstate(over="ignore"):
            rounded = (found.got == found.expected.astype(np.float32)).all()
        return "each is its true value rounded to f32" if rounded else None
    if set_name == "dense":
        return None
    error = math.hypot(*found.got - found.expected) / max(math.hypot(*found.expected), 1.0e-300)
    if error < _NEAR and not (set_name == "wide a" and case.format):
        return (
            f"only about {-math.log2(error):.0f} bits are right, where mul = {arithmetic.mul}, "
            f"acc = {arithmetic.acc} and c = {case.c} would keep more"
        )
    return "small weights were right" if set_name == "wide a" else "small values of b were right"


def of_error(case: Matmul, arithmetic: Arithmetic, found: Mismatches, b: Array) -> str | None:
    """Explain a fault on operands with real values. `b` holds the values of B."""
    if found.poisoned.all():
        return None
    lowest, highest = value_range(case.c)
    if ((found.expected < lowest) | (found.expected > highest)).any():
        return f"the true result is beyond the range of c = {case.c}; use smaller data or a wider c"
    if np.isfinite(found.got).all():
        return _scaled(found)
    largest_f16 = value_range("f16")[1]
    if (
        arithmetic.activation_block
        and arithmetic.mul == "i8"
        and _SUMMED_VALUES * float(np.abs(b).max()) > largest_f16
    ):
        return "b is so large that the sum of a block of b can overflow f16, in which some kernels keep it"
    if not np.isinf(found.got).any():
        return _read_padding(case, found)
    if arithmetic.acc == "f16":
        return "an f16 sum overflowed; use smaller data or acc = f32"
    if (np.abs(found.expected[np.isinf(found.got)]) > largest_f16).any():
        return f"the true value is beyond the range of f16, though the plan has acc = {arithmetic.acc}"
    return None


def _read_padding(case: Matmul, found: Mismatches) -> str | None:
    inputs = case.tensors["a"], case.tensors["b"]
    if np.isnan(found.got).all() and any(tensor.leading > tensor.line_length for tensor in inputs):
        return "the padding of lda or ldb holds NaN, so a read from it would give this"
    return None


def _scaled(found: Mismatches) -> str | None:
    known = np.abs(found.expected) > 0
    if known.sum() < _FEWEST_FOR_A_RATIO or len(np.unique(found.expected[known])) == 1:
        return None
    ratios = found.got[known] / found.expected[known]
    alike = ratios[0] != 0 and np.ptp(ratios) <= _NEAR * abs(ratios[0])
    if not alike or abs(ratios[0] - 1) < 2 * _NEAR:
        return None
    return f"each is {ratios[0]:.3g} times its true value"


def _missing_end(case: Matmul, found: Mismatches, terms: Terms) -> str | None:
    """See whether leaving out the first or the last values along k gives just what the kernel gave."""
    if len(found.places) < _ELEMENTS_FOR_A_GAP:
        return None
    some = slice(_ELEMENTS_FOR_A_GAP)
    columns, rows = terms.cycles.in_small_product(*(along[some] for along in found.indexes()))
    products = case.alpha * terms.rows[rows] * terms.columns[columns]
    lacking = (found.expected[some] - found.got[some])[:, None]
    allowed = terms.slack + roundoff(case.c) * np.abs(found.got[some, None]) + _NEAR * np.abs(lacking)
    for end, ordered in (("last", products[:, ::-1]), ("first", products)):
        explains = (np.abs(np.cumsum(ordered, axis=1) - lacking) <= allowed).all(axis=0)
        if explains.sum() == 1:
            count = int(explains.argmax()) + 1
            return f"the sums lack the {end} {f'{count:,} terms' if count > 1 else 'term'} along k"
    return None
