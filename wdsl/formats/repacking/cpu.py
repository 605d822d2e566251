"""Repacks a block format into the strips of rows that `kernels/cpu/matmul/weights.h` reads."""

import numpy as np

from wdsl.base.arrays import Array
from wdsl.base.sizes import ceil_div, round_up
from wdsl.formats import BLOCK_FORMATS, codec
from wdsl.formats.repacking import packing

_CHUNK_VALUES = 1 << 19
"""So many values are repacked at a time, which keeps their planes in the cache."""


def coding_defines(name: str) -> dict[str, int | str]:
    """Return the macros that describe this format to `coding.h`."""
    coding = codec.coding_of(name)
    levels = coding.table or range(-coding.zero, 2**coding.bits - coding.zero)
    defines: dict[str, int | str] = {
        "CODE_BITS": coding.bits,
        "BLOCK_VALUES": BLOCK_FORMATS[name].block_values,
        "SUB_VALUES": coding.sub_block,
        "LEVEL_LOW": f"({min(levels)})",
        "LEVEL_HIGH": max(levels),
        "HAS_SCALES": int(coding.scales is not None),
        "HAS_MIN": int(coding.has_min),
        "D_IS_BF16": int(coding.d_type == "e8m0"),
        "SHARED_SCALE_BYTE": int(packing.shares_scale_byte(coding)),
    }
    return defines | ({"LEVELS": ",".join(map(str, levels))} if coding.table else {})


def repacked_bytes(name: str, rows: int, k: int, strip_rows: int) -> int:
    block = BLOCK_FORMATS[name]
    one_block = _strips(name, np.zeros((1, block.block_bytes), np.uint8), strip_rows)
    return ceil_div(rows, strip_rows) * (k // block.block_values) * one_block.size


def repack(name: str, data: Array, strip_rows: int, target: Array) -> None:
    """Repack ggml's bytes, given as [rows, bytes of a row], into a `target` of `repacked_bytes` bytes."""
    block = BLOCK_FORMATS[name]
    k = data.shape[1] // block.block_bytes * block.block_values
    chunk_rows = round_up(ceil_div(_CHUNK_VALUES, k), strip_rows)
    for first in range(0, len(data), chunk_rows):
        strips = _strips(name, data[first : first + chunk_rows], strip_rows).ravel()
        target[: strips.size] = strips
        target = target[strips.size :]


def _strips(name: str, data: Array, strip_rows: int) -> Array:
    """Return the repacked bytes as [strip, block, byte of the kernel's `Block`]."""
    coding, planes = codec.coding_of(name), codec.unpack(name, packing.pad_rows(data, strip_rows))
    strips, blocks = len(planes.d) // strip_rows, planes.d.shape[1]
    units = planes.codes.shape[1] // packing.UNIT_VALUES

    def side_by_side(plane: Array, parts: int) -> Array:
        """Reorder a plane to [strip, part of k, number within the part, row]."""
        return np.ascontiguousarray(np.moveaxis(plane.reshape(strips, strip_rows, parts, -1), 1, 3))

    def joined(fields: list[Array], parts: int) -> Array:
        return np.concatenate([field.reshape(strips, parts, -1).view(np.uint8) for field in fields], axis=2)

    # The codes are reordered before they are split, so that numpy's shifts run along whole vectors.
    quads = side_by_side(packing.quads_of(planes), units).swapaxes(2, 3)
    codes = [plane.swapaxes(2, 3) for plane in packing.bit_planes(coding.bits, quads).values()]
    scales = [side_by_side(plane, units) for plane in packing.scale_bytes(coding, planes)]
    factors = side_by_side(packing.block_factors(coding, planes), blocks)
    return joined([factors, joined([*scales, *codes], units)], blocks)
