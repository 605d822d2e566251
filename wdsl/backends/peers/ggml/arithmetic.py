"""Finds out how ggml computes a product, by watching it compute one.

Whether it quantizes the activations, and whether it sums in f16, depends on its version, the GPU's maker
and generation, the type and the shape, and it reports neither. Both show in one output.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wdsl.formats import BLOCK_FORMATS
from wdsl.model import Matmul

_SMALL = 2**-9 + 2**-12
"""Beside 1, eight bits round this to 0. An f16 sum keeps its first term and cannot hold the second."""
_BLOCKS = (32, 256)


class Arithmetic(NamedTuple):
    activation_block: int | None
    """This many values of b share a scale. It is None where b is not quantized."""
    sums_in_f16: bool


def filler_byte(type_name: str) -> int:
    """Return a byte that, repeated, makes valid weights of moderate size, none 0 where `observe` looks."""
    return 0x7C if type_name == "mxfp4" else 0x3C


def observe(case: Matmul, first_output: Callable[[dict[int, float]], float]) -> Arithmetic:
    """`first_output` multiplies filler weights by a b that is 0 but for these places of its first column."""
    if case.k == 1:
        output = first_output({0: 1 + 2**-10})
        return Arithmetic(None, _fits_f16(output))
    output = first_output({0: 1, 1: _SMALL})
    if case.a not in BLOCK_FORMATS or output != (alone := first_output({0: 1})):
        return Arithmetic(None, _fits_f16(output))
    # The small value was lost to the scale that it shares with the 1. It returns in the next block.
    ends = (end for end in _BLOCKS if end < case.k and first_output({0: 1, end: _SMALL}) != alone)
    return Arithmetic(next(ends, case.k), False)


def _fits_f16(value: float) -> bool:
    return float(np.float16(value)) == value
