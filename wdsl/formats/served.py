"""Converts between real values and the formats whose scales lie apart from their codes.

Only operations that IEEE 754 rounds exactly are used, so every machine picks the same numbers.
"""

import numpy as np

from wdsl.base.arrays import Array
from wdsl.formats import codec
from wdsl.formats.planes import Planes
from wdsl.formats.quantize import LARGEST_F16, Floats, farthest, ratio
from wdsl.formats.table import BlockFormat, Scales

Parts = dict[str, Array]
"""Some rows of a matrix, by tensor: `a` has their bytes, `scales` their scales, and `zeros` any zero points.

Each has a row for every row of the matrix, even where rows share their scales.
"""

SYMMETRIC_ZERO = 8
_LARGEST_CODES = {"i8": 127, "f8_e4m3": 448}


def encode(block: BlockFormat, values: Floats) -> Parts:
    """Round to the nearest code. The first row must be the first of those that share its scales."""
    scales, k = scales_of(block), values.shape[1]
    low, high = (_by_scale(extreme, scales, values) for extreme in (np.minimum, np.maximum))
    if block.code_type:
        largest = np.float32(_LARGEST_CODES[block.code_type])
        steps = np.maximum(high, -low) / largest
        levels = np.clip(ratio(values, _by_value(steps, scales, k)), -largest, largest)
        codes = (np.rint(levels) if block.code_type == "i8" else levels).astype(
            codec.numpy_type(block.code_type)
        )
        return {"a": codes.view(np.uint8), "scales": steps}

    low, high = np.minimum(low, 0), np.maximum(high, 0)
    # Without zero points there is one more level below zero than above, so the extreme value gets it.
    wanted = (high - low) / np.float32(15) if scales.zeros else farthest(low, high) / np.float32(-8)
    limited = np.clip(wanted, -LARGEST_F16, LARGEST_F16) if scales.type == "f16" else wanted
    parts = {
        "scales": (limited + np.float32(0)).astype(codec.numpy_type(scales.type))
    }  # This makes -0 into 0.
    steps = parts["scales"].astype(np.float32)
    if scales.zeros:
        parts["zeros"] = np.clip(np.rint(ratio(-low, steps)), 0, 15).astype(np.uint8)
    levels = np.rint(ratio(values, _by_value(steps, scales, k))) + _zeros(parts, scales, k)
    return {"a": packed_nibbles(np.clip(levels, 0, 15).astype(np.uint8)), **parts}


def decode(block: BlockFormat, parts: Parts) -> tuple[Floats, Floats | None]:
    """Give the values as [rows, k], and any offsets that a kernel which multiplies raw codes subtracts."""
    scales, data = scales_of(block), parts["a"]
    k = data.shape[1] // block.block_bytes * block.block_values
    steps = _by_value(parts["scales"].astype(np.float32), scales, k)
    if block.ggml_id is not None:
        return codec.decode(block.name, data) * steps, None
    if block.code_type:
        return data.view(codec.numpy_type(block.code_type)).astype(np.float32) * steps, None
    zeros = _zeros(parts, scales, k)
    return (nibbles(data) - zeros) * steps, zeros * steps


def values_of(block: BlockFormat, parts: Parts) -> Floats:
    """Give the values of any quantization format, whether or not its scales lie apart."""
    return decode(block, parts)[0] if block.scales else codec.decode(block.name, parts["a"])


def planes(block: BlockFormat, parts: Parts) -> Planes:
    """Give the terms of the format's `Coding`."""
    data, d = parts["a"], parts["scales"].astype(np.float32)
    if block.code_type == "i8":
        return Planes(data ^ np.uint8(128), d)
    if block.code_type:
        return Planes(data, d * np.float32(256))
    return Planes(nibbles(data), d, zeros=parts.get("zeros"))


def scales_of(block: BlockFormat) -> Scales:
    assert block.scales
    return block.scales


def nibbles(data: Array) -> Array:
    """Split each byte along the last axis into two codes, the low half first."""
    pairs = data.astype("<u2")
    spread: Array = (pairs | pairs << 4) & 0x0F0F
    return spread.view(np.uint8)


def packed_nibbles(codes: Array) -> Array:
    packed: Array = codes[..., ::2] | codes[..., 1::2] << 4
    return packed


def _by_scale(extreme: np.ufunc, scales: Scales, values: Floats) -> Floats:
    """Give the least or the greatest of the values that each scale covers."""
    rows, k = values.shape
    found: Floats = extreme.reduceat(values, np.arange(0, k, scales.columns or k), axis=1)
    if (height := scales.rows or rows) == 1:
        return found
    return np.repeat(extreme.reduceat(found, np.arange(0, rows, height)), height, axis=0)[:rows]


def _by_value(numbers: Array, scales: Scales, k: int) -> Array:
    """Spread a number for each scale over its columns. A whole row's is left for numpy to broadcast."""
    return np.repeat(numbers, scales.columns, axis=1)[:, :k] if scales.columns else numbers


def _zeros(parts: Parts, scales: Scales, k: int) -> Floats:
    if not scales.zeros:
        return np.full((1, 1), SYMMETRIC_ZERO, np.float32)
    return _by_value(parts["zeros"].astype(np.float32), scales, k)
