"""Holds a block-format matrix with each kind of number apart. Codecs produce this, and repacking reads it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Planes:
    """Holds the terms of `Coding`'s formula for a matrix of `rows` by `k` values, each in order of k."""

    codes: NDArray[Any]
    """The codes are [rows, k] bytes from 0 to 2**bits - 1. Those of q8_0 are its signed bytes plus 128.

    With a codebook they are indexes of 16 bits, one for each entry's values.
    """
    d: NDArray[np.float32]
    """This is [rows, blocks]. Each is exact in the coding's `d_type`; an `e8m0` is exact in bf16."""
    scales: NDArray[np.int8] | None = None
    """If the coding has sub-scales, they are [rows, k / sub_block]."""
    dmin: NDArray[np.float32] | None = None
    """If the coding has a min, this is shaped like `d` and exact in f16. q4_1 and q5_1 store -dmin."""
    mins: NDArray[np.uint8] | None = None
    """If the coding has both sub-scales and a min, these are [rows, k / sub_block]."""
    zeros: NDArray[np.uint8] | None = None
    """If the coding has zero points, they are shaped like `d`."""
    signs: NDArray[np.uint8] | None = None
    """With a codebook, these are a byte of signs for each 8 values, lowest bit first, or else its nudges."""
