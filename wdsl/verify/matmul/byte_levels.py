"""Describes the two kinds of byte that a kernel may quantize b to, by the plan's `mul`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wdsl.base.arrays import Array
from wdsl.formats.codec import numpy_type


class Levels(NamedTuple):
    name: str
    largest: int
    """The usual scale of a block is its largest size over this."""
    nearest: Callable[[Array], Array]
    steps: int
    """No two neighbouring levels are further apart than the largest over this."""
    planted: int
    """If this is the largest size in a block of integers that fit the type, its usual scale loses nothing."""


LEVELS = {
    "i8": Levels("255 levels", 127, np.rint, 127, 127),
    "f8_e4m3": Levels(
        "e4m3's levels", 448, lambda values: values.astype(numpy_type("f8_e4m3")).astype(values.dtype), 14, 28
    ),
}


def rounding_error(values: Array, block: int, mul: str) -> Array:
    """Return what rounding to the nearest level adds to each value. Blocks lie along the last axis."""
    levels = LEVELS[mul]
    scales = block_maxima(np.abs(values), block) / levels.largest
    scaled = np.divide(values, scales, out=np.zeros_like(values), where=scales > 0)
    error: Array = levels.nearest(scaled) * scales - values
    return error


def block_maxima(sizes: Array, block: int) -> Array:
    """Replace each value by the largest in its block. Blocks lie along the last axis."""
    k = sizes.shape[-1]
    return np.repeat(np.maximum.reduceat(sizes, np.arange(0, k, block), axis=-1), block, axis=-1)[..., :k]
