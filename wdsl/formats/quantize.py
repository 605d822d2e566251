"""Chooses the scales and codes that stand for real values, from a format's `Coding` alone.

Only element-wise operations that IEEE 754 rounds exactly are used, so every machine picks the same numbers.
Inside, values lie as [place in the sub-block, block, sub-block]: reductions then run along whole vectors.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from wdsl.base.arrays import Array
from wdsl.formats.planes import Planes
from wdsl.formats.table import BlockFormat, Coding

Floats = NDArray[np.float32]

LARGEST_F16 = 65504.0
_TABLE_REACH = 256
"""Nearest codes are tabulated in halves from -128 to 128."""


def quantize(block: BlockFormat, coding: Coding, values: Floats) -> Planes:
    rows = len(values)
    sub_blocks = values.reshape(-1, block.block_values // coding.sub_block, coding.sub_block)
    apart = np.ascontiguousarray(sub_blocks.transpose(2, 0, 1))
    step, offset = _from_extremes(coding, apart)
    if coding.bits < 4 or (coding.has_min and coding.scales):  # where the extremes alone lose too much
        step, offset = _refit(coding, apart, step, offset)

    d, scales = (_power_of_two(step), None) if coding.d_type == "e8m0" else _split(step, coding.scales)
    step = d if scales is None else d * scales
    dmin = mins = None
    if offset is not None:
        dmin, mins = _split(offset, coding.scales)
        offset = dmin if mins is None else dmin * mins
    codes = _nearest_codes(coding, apart, step, offset).transpose(1, 2, 0)
    return Planes(
        codes.reshape(rows, -1),
        d.reshape(rows, -1),
        None if scales is None else scales.astype(np.int8).reshape(rows, -1),
        None if dmin is None else dmin.reshape(rows, -1),
        None if mins is None else mins.astype(np.uint8).reshape(rows, -1),
    )


@cache
def levels(coding: Coding) -> Floats:
    """Give the value that each code stands for, before any scale."""
    return np.array(coding.table or np.arange(1 << coding.bits) - coding.zero, np.float32)


def levels_of(coding: Coding, codes: NDArray[np.uint8]) -> Floats:
    if coding.table:
        return levels(coding).take(codes)
    return np.subtract(codes, np.float32(coding.zero), dtype=np.float32)


def _from_extremes(coding: Coding, values: Floats) -> tuple[Floats, Floats | None]:
    """For each sub-block, choose a step and an offset such that value = step * level - offset spans it."""
    low, high = values.min(axis=0), values.max(axis=0)
    if coding.has_min:
        low = np.minimum(low, 0) if coding.scales else low  # sub-block mins are unsigned
        return (high - low) / levels(coding).max(), -low
    if coding.bits == 8:  # ggml's kernels negate codes, so -128 stays unused
        return np.maximum(high, -low) / levels(coding).max(), None
    return farthest(low, high) / levels(coding).min(), None


def _refit(
    coding: Coding, values: Floats, step: Floats, offset: Floats | None
) -> tuple[Floats, Floats | None]:
    """Fit the step and offset, by least squares, to the codes that the present ones give."""
    chosen = levels_of(coding, _nearest_codes(coding, values, step, offset))
    if offset is None:
        return ratio(_total(chosen * values), _total(chosen * chosen)), None
    mean_level, mean = (_total(terms) / np.float32(len(values)) for terms in (chosen, values))
    centred = chosen - mean_level
    fitted = ratio(_total(centred * values), _total(centred * centred))
    usable = (fitted > 0) & (fitted * mean_level >= mean)
    return np.where(usable, fitted, step), np.where(usable, fitted * mean_level - mean, offset)


def _split(wanted: Floats, limits: tuple[int, int] | None) -> tuple[Floats, Floats | None]:
    """Split factors into an f16 for each block and, if the format has them, an integer for each sub-block."""
    if limits is None:
        return _as_f16(wanted), None
    extreme = farthest(wanted.min(axis=1, keepdims=True), wanted.max(axis=1, keepdims=True))
    common = _as_f16(extreme / np.float32(max(limits, key=abs)))
    return common, np.clip(np.rint(ratio(wanted, common)), *limits)


def _power_of_two(step: Floats) -> Floats:
    """Give the power of two nearest to the step, leaning upwards: clipping costs more than coarser steps."""
    _, exponent = np.frexp(np.maximum(np.abs(step), np.float32(2.0**-126)) * np.float32(0.8125))
    return np.ldexp(np.float32(1), exponent).astype(np.float32)


def _nearest_codes(coding: Coding, values: Floats, step: Floats, offset: Floats | None) -> NDArray[np.uint8]:
    scaled = (values if offset is None else values + offset) * ratio(np.ones_like(step), step)
    if coding.table:
        scaled *= np.float32(2)
        scaled += np.float32(_TABLE_REACH)
        return _code_table(coding).take(np.clip(scaled, 0, 2 * _TABLE_REACH - 1).astype(np.int16))
    scaled += np.float32(coding.zero + 0.5)
    lowest = 1 if coding.bits == 8 else 0
    return np.clip(scaled, lowest, (1 << coding.bits) - 1, out=scaled).astype(np.uint8)


@cache
def _code_table(coding: Coding) -> NDArray[np.uint8]:
    centres = (np.arange(2 * _TABLE_REACH) - _TABLE_REACH + 0.5) / 2
    nearest: NDArray[np.uint8] = np.abs(centres[:, None] - levels(coding)).argmin(axis=1).astype(np.uint8)
    return nearest


def farthest(low: Floats, high: Floats) -> Floats:
    """Give whichever end is farther from zero."""
    return np.where(high > -low, high, low)


def ratio(top: Array, bottom: Array) -> Floats:
    """Divide, but give 0 where the divisor is zero or subnormal."""
    quotient: Floats = np.divide(top, bottom, out=np.zeros_like(top), where=np.abs(bottom) >= 2.0**-126)
    return quotient


def _total(terms: Floats) -> Floats:
    """Sum over the first axis in an order of our own, since numpy's may change."""
    while len(terms) > 1:
        terms = terms[: len(terms) // 2] + terms[len(terms) // 2 :]
    total: Floats = terms[0]
    return total


def _as_f16(values: Floats) -> Floats:
    # Adding zero turns -0 into +0: which of them min and max return differs between machines.
    return np.clip(values, -LARGEST_F16, LARGEST_F16).astype(np.float16).astype(np.float32) + np.float32(0)
