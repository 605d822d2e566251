"""The f64 product of the timed operands, and how far from it a correct kernel can be, per element."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from wdsl.base.arrays import Array, slices
from wdsl.formats import BLOCK_FORMATS, codec, storage_bytes
from wdsl.model.kinds import Matmul
from wdsl.model.operands import Operands
from wdsl.verify.matmul.arithmetic import (
    Arithmetic,
    is_integer,
    precision,
    roundoff,
    scaling_roundoff,
    underflow,
)
from wdsl.verify.matmul.patterns import magnitudes
from wdsl.verify.streams import is_symmetric

Index = slice | Array

K_STEP = 512
_DEVIATIONS = 6
_F16_SCALE_ERROR = 2.0**-10
"""Two roundings to f16: of an activation block's scale, and of its sum or of the weights' scale."""
_F8_SUM_ERROR = 2.0**-9
"""Products of f8 are exact, but the units that make them add in only about 13 bits."""
_MOST_DUMPED_OPERATIONS = 1 << 38
_DUMPED_VALUES = 1 << 22


@dataclass(frozen=True)
class Reference:
    """Each is [batches, rows, columns]."""

    value: Array
    tolerance: Array
    reordering: Array
    """The part of the tolerance that depends on the order of summation."""


class Bound:
    def __init__(self, case: Matmul, arithmetic: Arithmetic, operands: Operands) -> None:
        self.case, self.arithmetic = case, arithmetic
        a, b, c = case.tensors.values()
        self.a, self.b, self.start = (
            a.view(operands["a"]),
            b.view(operands["b"]),
            c.view(operands["c"]),
        )
        self.exact = is_integer(case.a) and is_integer(case.b) and is_integer(arithmetic.acc)
        self.symmetric_b = is_symmetric(case.b_data) and case.b != "u8"
        self.statistical = self.symmetric_b or (is_symmetric(case.a_data) and case.a != "u8")

    def reference(self, batches: slice, rows: Index, columns: Index, lines: int) -> Reference:
        """`lines` is about how many rows and columns these are together, which sets the steps along k."""
        sums: dict[str, Array] = defaultdict(lambda: np.zeros(1))
        block = math.lcm(K_STEP, self.arithmetic.activation_block or 1)
        with np.errstate(over="ignore", invalid="ignore"):
            for steps in slices(-(-self.case.k // block), block * lines):
                along = slice(steps.start * block, min(steps.stop * block, self.case.k))
                b = self.b[batches, along, columns].astype(np.float64)
                for name, term in self._terms(*decoded(self.case.a, self.a, batches, rows, along), b).items():
                    sums[name] = sums[name] + term
            start = self.start[batches][:, rows][:, :, columns] if self.case.beta else np.zeros(1)
            return self._combine(sums, self.case.beta * start.astype(np.float64))

    def whole_product(self) -> Array | None:
        """The right C as [batch, m, n], without bounds. None where that would take more than seconds."""
        case = self.case
        if case.operations > _MOST_DUMPED_OPERATIONS:
            return None
        product, b = np.empty((case.batch, case.m, case.n)), self.b.astype(np.float64)
        with np.errstate(over="ignore", invalid="ignore"):
            for rows in slices(case.m, case.batch * case.k, _DUMPED_VALUES):
                weights, _ = decoded(case.a, self.a, slice(None), rows, slice(0, case.k))
                product[:, rows] = case.alpha * (weights @ b)
            return product + case.beta * self.start.astype(np.float64) if case.beta else product

    def _terms(self, a: Array, offsets: Array | None, b: Array) -> dict[str, Array]:
        terms = {"value": a.astype(np.float64, copy=False) @ b}
        if self.exact:
            return terms
        weight, size = magnitudes(a, offsets).astype(np.float64, copy=False), np.abs(b)
        mul = self.arithmetic.mul
        if self.case.a not in BLOCK_FORMATS and self._narrows(self.case.a) and not is_integer(mul):
            np.maximum(weight, np.minimum(weight, underflow(mul)) / roundoff(mul), out=weight)
        error = self._conversion_error(size)
        terms["size"] = weight @ size
        terms["error"] = error * terms["size"] if isinstance(error, float) else weight @ error
        if not self.statistical:
            return terms
        if offsets is not None and not self.symmetric_b:
            terms["offset_size"] = np.abs(offsets).astype(np.float64) @ size
            if block := self.arithmetic.activation_block:
                terms["offset_drift"] = offsets.astype(np.float64) @ rounding_error(
                    b.swapaxes(1, 2), block
                ).swapaxes(1, 2)
        weight *= weight
        terms["size_squared"] = weight @ np.square(size, out=size)
        squared = error**2 * terms["size_squared"] if isinstance(error, float) else weight @ np.square(error)
        return terms | {"error_squared": squared}

    def _conversion_error(self, size: Array) -> Array | float:
        """For each element of b, what conversions add to a product with a weight of 1; or a share of |b|."""
        mul = self.arithmetic.mul
        error: Array
        if block := self.arithmetic.activation_block:
            maxima = _block_maxima(size.swapaxes(1, 2), block).swapaxes(1, 2)
            error = np.minimum(size, maxima / 254 + 127 * underflow("f16") / 2)
            error += _F16_SCALE_ERROR * size
            return error
        if self.case.a in BLOCK_FORMATS or self._narrows(self.case.a) or self._narrows(self.case.b):
            error = np.minimum(size, underflow(mul))
            error += 4 * roundoff(mul) * size
            return error
        return 0.0 if mul == "bf16" else min(roundoff(mul), _F8_SUM_ERROR)

    def _narrows(self, type_name: str) -> bool:
        mul = self.arithmetic.mul
        if mul.startswith("f8"):
            return not type_name.startswith("f8")
        return precision(type_name) > precision(mul) or (type_name, mul) == ("bf16", "f16")

    def _combine(self, sums: dict[str, Array], added: Array) -> Reference:
        case, arithmetic, k = self.case, self.arithmetic, self.case.k
        unit = roundoff(arithmetic.acc) * (2 if arithmetic.acc == "f64" else 1)  # the reference errs as much
        sum_floor, product_floor = underflow(arithmetic.acc), underflow(arithmetic.mul) / 2
        worst_growth = (k + 2) * (3 if arithmetic.truncates else 1)
        growth = math.sqrt(k) + (k / 4 if arithmetic.truncates else 0)

        summing = worst_growth * unit * sums["size"] + k * (sum_floor + product_floor)
        total = summing + sums["error"]
        if self.statistical and not self.exact:
            deviation = (
                growth * (unit * np.sqrt(sums["size_squared"]) + sum_floor) + math.sqrt(k) * product_floor
            )
            bias = (_F16_SCALE_ERROR + k * unit) * sums["offset_size"] + np.abs(sums["offset_drift"])
            likely = _DEVIATIONS * (deviation + np.sqrt(sums["error_squared"])) + bias
            usable = sums["size_squared"] > underflow("f64") / roundoff("f64")
            total = np.where(usable, np.fmin(total, likely), total)
            summing = np.where(usable, np.fmin(summing, _DEVIATIONS * deviation + bias), summing)
            worst_growth = min(worst_growth, math.ceil(_DEVIATIONS * growth))

        product = case.alpha * sums["value"]
        value = product + added
        rest = 2 * roundoff(case.c) * np.abs(value) + underflow(case.c)
        if (case.alpha, case.beta) != (1, 0) and (scaling := scaling_roundoff(case, arithmetic)):
            # A kernel may start its sum from beta * C, which then takes part in every rounding.
            rest += 4 * scaling * (np.abs(product) + np.abs(added)) + worst_growth * unit * np.abs(added)
            rest += is_integer(case.c)
        return Reference(value, abs(case.alpha) * total + rest, abs(case.alpha) * summing + rest)


def decoded(name: str, a: Array, batches: slice, rows: Index, along: slice) -> tuple[Array, Array | None]:
    """Part of A's matrices, which are of the type `name`: its values, and a block format's offsets."""
    if name not in BLOCK_FORMATS:
        return a[batches, rows, along].astype(np.float64), None
    data = a[batches, rows, storage_bytes(name, along.start) : storage_bytes(name, along.stop)]
    flat, shape = data.reshape(-1, data.shape[2]), (*data.shape[:2], -1)
    if not BLOCK_FORMATS[name].coding:
        return codec.decode(name, flat).reshape(shape), None
    planes = codec.unpack(name, flat)
    offsets = codec.offsets_of(name, planes)
    return codec.values_of(name, planes).reshape(shape), None if offsets is None else offsets.reshape(shape)


def rounding_error(values: Array, block: int) -> Array:
    """What rounding to the nearest of 255 levels adds to each value, in blocks along the last axis."""
    steps = _block_maxima(np.abs(values), block) / 127
    error: Array = np.rint(np.divide(values, steps, out=np.zeros_like(values), where=steps > 0)) * steps
    error -= values
    return error


def _block_maxima(sizes: Array, block: int) -> Array:
    """For each value, the largest in its block along the last axis."""
    k = sizes.shape[-1]
    return np.repeat(np.maximum.reduceat(sizes, np.arange(0, k, block), axis=-1), block, axis=-1)[..., :k]
