"""Computes the true value of each element of C in f64, and how far from it a correct kernel can be.

## Notation

An element is R = Σ a·b, a sum of k products. One rounding to the type T changes a value x by at most
u(T)·|x|, or by η(T) where x is too small for T. These are `roundoff` and `underflow`, and both are 0 for
integers. The plan names the type of the multiplies, `mul`, and that of the sums, `acc`.

A kernel for a block format may sum the raw codes and subtract their offset o afterwards. It then rounds
numbers that are larger than a, so errors scale with w = max(|a|, |o|, |a + o|). For a plain type, w = |a|.

## The worst case

1. Conversion moves each product by at most w·e, where `_conversion_error` derives e from b.
2. In any order of summation, a product passes through at most k additions. Two more roundings are allowed
   for scales. No partial sum exceeds Σ w·|b|, so to first order the error is (k + 2)·u(acc)·Σ w·|b|. A matrix
   unit may truncate, both when it aligns the terms and when it stores their sum, and gets three times that.
3. Each of the k steps may also underflow: by η(acc) in the sum, and by η(mul) / 2 in the product.

    worst = Σ w·e + (k + 2)·u(acc)·Σ w·|b| + k·(η(acc) + η(mul) / 2)

## The likely case

The worst case grows as k², while a sum of terms with random signs grows as √k, so at a large k it would pass
almost anything. But if a or b is drawn symmetrically about zero, the errors have random signs too, and their
squares add. A partial sum is then about √Σ (w·b)² in size, and k roundings of it add up to √k times one:

    deviation = √Σ (w·e)² + √k·(u(acc)·√Σ (w·b)² + η(acc) + η(mul) / 2)

Truncation always errs towards zero, so on a matrix unit the √k of the two `acc` terms becomes √k + k / 4.

Offsets keep their sign when a changes its own, so their errors cancel only if b is the symmetric operand.
Otherwise they count in full. Σ |o|·|b| goes through two roundings to f16 and k to `acc`. A kernel that
quantizes b to q may also multiply the codes by q but the offsets by b itself, which leaves Σ o·(q - b):

    bias = (2^-10 + k·u(acc))·Σ |o|·|b| + |Σ o·(q - b)|
    likely = 6·deviation + bias

Unlike the worst case, this is an estimate and no proof. The sum's tolerance is the smaller of the two.

## The output

The sum's tolerance is scaled by |alpha|. Storing the value x adds 2·u(c)·|x| + η(c), which allows either
neighbour of x. `_scaling_error` adds what alpha, beta and the bias cost. An activation multiplies all but
the error of storing by its steepest slope, and adds its own. An unused slot must be exactly 0.
"""

import math

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from wdsl.base.arrays import Array, slices
from wdsl.base.sizes import ceil_div
from wdsl.formats import QUANTIZED
from wdsl.model import Matmul, Operands
from wdsl.verify.matmul import activation
from wdsl.verify.matmul.arithmetic import Arithmetic, is_integer, precision, roundoff, underflow
from wdsl.verify.matmul.byte_levels import block_maxima, rounding_error
from wdsl.verify.matmul.pairing import Index, Pairing, Part
from wdsl.verify.matmul.patterns import magnitudes
from wdsl.verify.matmul.stored_a import StoredA
from wdsl.verify.streams import is_symmetric

K_STEP = 512
_DEVIATIONS = 6
_F16_SCALE_ERROR = 2.0**-10
"""This allows two roundings to f16: of the scale of a block of b, and of its sum or the weights' scale."""
_F8_SUM_ERROR = 2.0**-9
"""Products of f8 are exact, but the units that make them add in only about 13 bits."""
_LEAST_F8_MAXIMUM = 128
"""A scale that is a power of two may bring a block's largest value only this far."""
_MOST_DUMPED_OPERATIONS = 1 << 38
_DUMPED_VALUES = 1 << 22


class Reference(Struct, frozen=True):
    """Holds true values of C and the error allowed in each. Every array is [batches, rows, columns]."""

    value: Array
    tolerance: Array
    reordering: Array
    """This part of the tolerance covers what another order of summation can change."""


class _Sums(Struct):
    """Holds the derivation's sums over k, for each element. A sum that the case does not need stays 0."""

    product: Array | float = 0.0  # Σ a·b
    magnitude: Array | float = 0.0  # Σ w·|b|
    magnitude_squares: Array | float = 0.0  # Σ (w·b)²
    conversion: Array | float = 0.0  # Σ w·e
    conversion_squares: Array | float = 0.0  # Σ (w·e)²
    offset_magnitude: Array | float = 0.0  # Σ |o|·|b|
    offset_drift: Array | float = 0.0  # Σ o·(q - b)


class ErrorModel:
    """Gives the `Reference` for any part of C, from one set of operands and the arithmetic of a plan."""

    def __init__(self, case: Matmul, arithmetic: Arithmetic, operands: Operands) -> None:
        self.case, self.arithmetic = case, arithmetic
        self.a = StoredA(case, operands)
        self.b, self.start = (case.tensors[name].view(operands[name]) for name in "bc")
        self.pairing = Pairing(case, operands.get("ids"))
        self._bias = operands["bias"].reshape(-1, case.m, 1) if case.bias else None
        self._exact = is_integer(case.a) and is_integer(case.b) and is_integer(arithmetic.acc)
        symmetric_a = is_symmetric(case.a_data) and case.a != "u8"
        self._symmetric_b = is_symmetric(case.b_data) and case.b != "u8"
        self._errors_cancel = (symmetric_a or self._symmetric_b) and not self._exact

    def reference(self, batches: slice, rows: Index, columns: Index, lines: int) -> Reference:
        """Compute these elements. `lines` is about their rows plus columns, and sets the step along k."""
        start = self.start[batches][:, rows][:, :, columns] if self.case.beta else None
        if not self.case.experts:
            [whole] = self.pairing.parts(batches, columns)
            return self._of_part(whole, batches, rows, start, lines)
        shape = (1, np.arange(self.case.m)[rows].size, np.arange(self.case.c_columns)[columns].size)
        joined = Reference(np.zeros(shape), np.zeros(shape), np.zeros(shape))
        for part in self.pairing.parts(batches, columns):
            its_start = None if start is None else start[:, :, part.places]
            for target, values in zip(
                astuple(joined), astuple(self._of_part(part, batches, rows, its_start, lines)), strict=True
            ):
                target[:, :, part.places] = values
        return joined

    def whole_product(self) -> Array | None:
        """Return the true C, or None if computing it would take more than seconds."""
        return None if self.case.operations > _MOST_DUMPED_OPERATIONS else self.product()

    def product(self) -> Array:
        """Return the true C as [batch, m, columns]."""
        case, everything = self.case, slice(None)
        product = np.zeros((case.batch, case.m, case.c_columns))
        with np.errstate(over="ignore", invalid="ignore"):
            for part in self.pairing.parts(everything, everything):
                b = self.b[:, :, part.b_columns].astype(np.float64)
                for rows in slices(case.m, case.batch * case.k, _DUMPED_VALUES):
                    values = case.alpha * (self.a.decoded(part.matrices, rows, slice(0, case.k))[0] @ b)
                    if case.beta:
                        values += case.beta * self.start[:, rows][:, :, part.places].astype(np.float64)
                    values += self._bias_of(part, rows)
                    product[:, rows][:, :, part.places] = activation.activated(case.activation, values)
        return product

    def _of_part(self, part: Part, batches: slice, rows: Index, start: Array | None, lines: int) -> Reference:
        sums = _Sums()
        block = math.lcm(K_STEP, self.arithmetic.activation_block or 1)
        with np.errstate(over="ignore", invalid="ignore"):
            for steps in slices(ceil_div(self.case.k, block), block * lines):
                along = slice(steps.start * block, min(steps.stop * block, self.case.k))
                a, offsets = self.a.decoded(part.matrices, rows, along)
                self._accumulate(sums, a, offsets, self.b[batches, along, part.b_columns].astype(np.float64))
            added = np.zeros(1) if start is None else self.case.beta * start.astype(np.float64)
            return self._combine(sums, added, self._bias_of(part, rows))

    def _bias_of(self, part: Part, rows: Index) -> Array:
        return np.zeros(1) if self._bias is None else self._bias[part.bias_row, rows].astype(np.float64)

    def _accumulate(self, sums: _Sums, a: Array, offsets: Array | None, b: Array) -> None:
        """Add the terms from one stretch of k to the sums."""
        sums.product += a.astype(np.float64, copy=False) @ b
        if self._exact:
            return
        weight, size = magnitudes(a, offsets).astype(np.float64, copy=False), np.abs(b)
        mul = self.arithmetic.mul
        if self.case.a not in QUANTIZED and self._narrows(self.case.a) and not is_integer(mul):
            # A tiny a underflows in `mul`. Raise its w until u(mul)·w covers that loss.
            np.maximum(weight, np.minimum(weight, underflow(mul)) / roundoff(mul), out=weight)
        error = self._conversion_error(size)
        magnitude = weight @ size
        sums.magnitude += magnitude
        sums.conversion += error * magnitude if isinstance(error, float) else weight @ error
        if not self._errors_cancel:
            return
        if offsets is not None and not self._symmetric_b:
            offsets = offsets.astype(np.float64)
            sums.offset_magnitude += np.abs(offsets) @ size
            if block := self.arithmetic.activation_block:
                sums.offset_drift += offsets @ rounding_error(b.swapaxes(1, 2), block, mul).swapaxes(1, 2)
        weight *= weight
        squares = weight @ np.square(size, out=size)
        sums.magnitude_squares += squares
        sums.conversion_squares += error**2 * squares if isinstance(error, float) else weight @ error**2

    def _conversion_error(self, size: Array) -> Array | float:
        """Return the derivation's e for each |b| in `size`. A float stands for that share of every |b|."""
        mul = self.arithmetic.mul
        error: Array
        if block := self.arithmetic.activation_block:
            maxima = block_maxima(size.swapaxes(1, 2), block).swapaxes(1, 2)
            if mul == "i8":
                # Quantizing is off by half a step of max / 127, and by up to 127 times what an f16 scale
                # loses to underflow. At worst it turns b into 0.
                error = np.minimum(size, maxima / 254 + 127 * underflow("f16") / 2)
                error += _F16_SCALE_ERROR * size
            else:  # A value is rounded once, or underflows.
                error = np.minimum(size, maxima / _LEAST_F8_MAXIMUM * underflow(mul) / 2)
                error += (roundoff(mul) + _F8_SUM_ERROR) * size
            return error
        if self.case.a in QUANTIZED or self._narrows(self.case.a) or self._narrows(self.case.b):
            # Decoding a may round twice, converting b once, and the product once. A tiny b underflows.
            error = np.minimum(size, underflow(mul))
            error += 4 * roundoff(mul) * size
            return error
        # Only the product can round. Those of bf16 values are made in f32, where they are exact.
        return 0.0 if mul == "bf16" else min(roundoff(mul), _F8_SUM_ERROR)

    def _narrows(self, type_name: str) -> bool:
        """Say whether converting this type to `mul` can lose precision or range."""
        mul = self.arithmetic.mul
        if mul.startswith("f8"):
            return not type_name.startswith("f8")
        return precision(type_name) > precision(mul) or (type_name, mul) == ("bf16", "f16")

    def _combine(self, sums: _Sums, added: Array, row_bias: Array) -> Reference:
        """Apply the derivation's formulas to the finished sums. `added` is beta times the initial C."""
        alpha, arithmetic, k = self.case.alpha, self.arithmetic, self.case.k
        unit = roundoff(arithmetic.acc)
        if arithmetic.acc == "f64":
            unit *= 2  # The reference is summed in f64 too, and errs as much as the kernel.
        sum_floor = underflow(arithmetic.acc)
        product_floor = 0.0 if arithmetic.activation_block else underflow(arithmetic.mul) / 2
        roundings, growth = k + 2, math.sqrt(k)
        if arithmetic.truncates:
            roundings *= 3
            growth += k / 4

        summing = roundings * unit * sums.magnitude + k * (sum_floor + product_floor)
        total = summing + sums.conversion
        if self._errors_cancel:
            deviation = growth * (unit * np.sqrt(sums.magnitude_squares) + sum_floor)
            deviation += math.sqrt(k) * product_floor
            bias = (_F16_SCALE_ERROR + k * unit) * sums.offset_magnitude + np.abs(sums.offset_drift)
            likely = _DEVIATIONS * (deviation + np.sqrt(sums.conversion_squares)) + bias
            # Squares that underflowed in f64 understate the deviation, so there the worst case stays.
            usable = sums.magnitude_squares > underflow("f64") / roundoff("f64")
            total = np.where(usable, np.fmin(total, likely), total)
            summing = np.where(usable, np.fmin(summing, _DEVIATIONS * deviation + bias), summing)
            roundings = min(roundings, math.ceil(_DEVIATIONS * growth))

        case, product = self.case, alpha * sums.product
        linear = product + added + row_bias
        value, slope = activation.activated(case.activation, linear), activation.STEEPEST[case.activation]
        output = slope * self._scaling_error(product, added, row_bias, roundings * unit)
        output += activation.own_error(case, arithmetic, linear)
        output += 2 * roundoff(case.c) * np.abs(value) + underflow(case.c)
        return Reference(value, slope * abs(alpha) * total + output, slope * abs(alpha) * summing + output)

    def _scaling_error(
        self, product: Array | float, added: Array, bias: Array, summing_share: float
    ) -> Array | float:
        """Bound the error of alpha, beta and the bias.

        Summing changes a term by at most `summing_share` of it.
        """
        case = self.case
        scaling = self.arithmetic.scaling_roundoff(case)
        if (case.alpha, case.beta, case.bias) == (1, 0, False) or not scaling:
            return 0.0
        # Each part may round four times: its factor, its conversion, their product, and the final addition.
        # A kernel may also start its sum from beta * C and the bias, which then take part in every rounding.
        started = np.abs(added) + np.abs(bias)
        error: Array = 4 * scaling * (np.abs(product) + started) + summing_share * started
        if case.bias:  # cuBLAS and PyTorch take it in c's type.
            error += roundoff(case.c) * np.abs(bias)
        if is_integer(case.c):
            error += 1  # The scaled value may be rounded to an integer in either direction.
        return error
