"""Reads from a plan how a product is rounded, and gives the rounding error of each type."""

import math

from msgspec import Struct

from wdsl.formats import PLAIN_TYPES, QUANTIZED
from wdsl.model import Matmul, Plan

_TF32_PRECISION = 11
_LARGEST_ACTIVATION_BLOCK = 256
_UNDERFLOW = {"f64": 2.0**-1022, "f16": 2.0**-24, "f8_e4m3": 2.0**-9, "f8_e5m2": 2.0**-16}


class Arithmetic(Struct, frozen=True):
    mul: str
    acc: str
    activation_block: int | None
    """If b is quantized beside a block format, so many of its values share a scale."""
    truncates: bool

    def scaling_roundoff(self, case: Matmul) -> float:
        """Give the roundoff of applying alpha and beta, which BLAS does in f32 unless everything is f64."""
        if is_integer(case.c) and float(case.alpha).is_integer() and float(case.beta).is_integer():
            return roundoff(self.acc)
        return max(roundoff(self.acc), roundoff("f64" if case.c == "f64" else "f32"))


def arithmetic_of(case: Matmul, plan: Plan) -> Arithmetic:
    if case.a not in QUANTIZED:
        return Arithmetic(plan.mul, plan.acc, None, plan.matrix_unit)
    block = (plan.activation_block or _LARGEST_ACTIVATION_BLOCK) if case.quantizes_b(plan.mul) else None
    # Integer sums end with their block: the scaled ones are floats.
    return Arithmetic(plan.mul, "f32" if is_integer(plan.acc) else plan.acc, block, plan.matrix_unit)


def precision(type_name: str) -> int:
    return _TF32_PRECISION if type_name == "tf32" else PLAIN_TYPES[type_name].precision


def is_integer(type_name: str) -> bool:
    return type_name in PLAIN_TYPES and PLAIN_TYPES[type_name].integer


def roundoff(type_name: str) -> float:
    """Give the largest relative error of one rounding."""
    return 0.0 if is_integer(type_name) else 2.0 ** -precision(type_name)


def underflow(type_name: str) -> float:
    """Give the largest absolute error near zero, allowing the wide types to flush their subnormals."""
    return 0.0 if is_integer(type_name) else _UNDERFLOW.get(type_name, 2.0**-126)


def is_power_of_two(value: float) -> bool:
    """Say whether multiplying by the value never rounds, which is true of zero too."""
    return abs(math.frexp(value)[0]) in (0.0, 0.5)
