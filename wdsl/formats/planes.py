"""A block-format matrix with its numbers apart: what codecs produce and what repacking starts from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Planes:
    """The terms of `Coding`'s formula for a matrix of `rows` by `k` values, each plane in order of k."""

    codes: NDArray[np.uint8]
    """[rows, k], from 0 to 2**bits - 1. q8_0's are its signed bytes plus 128."""
    d: NDArray[np.float32]
    """[rows, k / block_values]. Exact in f16, or for `e8m0` a power of two that is exact in bf16."""
    scales: NDArray[np.int8] | None = None
    """[rows, k / sub_block], where the coding has sub-scales."""
    dmin: NDArray[np.float32] | None = None
    """[rows, k / block_values], exact in f16, where the coding has a min. q4_1 and q5_1 store -dmin."""
    mins: NDArray[np.uint8] | None = None
    """[rows, k / sub_block], where the coding has both sub-scales and a min."""
