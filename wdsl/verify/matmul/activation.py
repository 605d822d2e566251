"""Applies a case's activation in f64, and bounds the error that a kernel's own may have."""

import math

import numpy as np

from wdsl.base.arrays import Array
from wdsl.model import Matmul
from wdsl.verify.matmul.arithmetic import Arithmetic, roundoff

STEEPEST = {"none": 1.0, "relu": 1.0, "gelu": 1.13, "silu": 1.1}
"""An activation makes an error in its input at most so many times larger."""
CURVED_UP_TO = 20
"""Farther from zero, gelu and silu are relu to within an f32's rounding."""
_LOST_BITS = 10
"""A fast exponential or tanh may lose so many bits. gelu's exact form is farther off than that."""


def activated(name: str, x: Array) -> Array:
    if name in ("none", "relu"):
        return x if name == "none" else np.maximum(x, 0)
    with np.errstate(over="ignore", invalid="ignore"):
        half_gate = x / 2 if name == "silu" else math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)
        gated: Array = x / 2 * (1 + np.tanh(half_gate))
    return gated


def own_error(case: Matmul, arithmetic: Arithmetic, x: Array) -> Array | float:
    """Bound the error of computing the activation of an exact x."""
    if case.activation in ("none", "relu"):
        return 0.0
    rounding = 4 * arithmetic.scaling_roundoff(case)
    curved = max(rounding, 2**_LOST_BITS * roundoff("f64" if case.c == "f64" else "f32"))
    error: Array = np.abs(x) * np.where(np.abs(x) < CURVED_UP_TO, curved, rounding)
    return error
