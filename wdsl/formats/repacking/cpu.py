"""The one lossless repacking of a block format, which `kernels/cpu/matmul/weights.h` reads."""

import numpy as np

from wdsl.base.arrays import Array
from wdsl.formats import BLOCK_FORMATS, codec
from wdsl.formats.planes import Planes
from wdsl.formats.table import Coding

_GROUP_VALUES = 32
_CHUNK_VALUES = 1 << 19
"""Few enough that a chunk's planes stay in the cache."""


def coding_defines(name: str) -> dict[str, int | str]:
    """The macros that `coding.h` lists."""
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
        "SHARED_SCALE_BYTE": int(_shares_scale_byte(coding)),
    }
    return defines | ({"LEVELS": ",".join(map(str, levels))} if coding.table else {})


def repacked_bytes(name: str, rows: int, k: int, strip_rows: int) -> int:
    block = BLOCK_FORMATS[name]
    one_block = _strips(name, np.zeros((1, block.block_bytes), np.uint8), strip_rows)
    return -(-rows // strip_rows) * (k // block.block_values) * one_block.size


def repack(name: str, data: Array, strip_rows: int, target: Array) -> None:
    """From ggml's bytes as [rows, bytes of a row] into `repacked_bytes` bytes."""
    block = BLOCK_FORMATS[name]
    k = data.shape[1] // block.block_bytes * block.block_values
    chunk_rows = -(-_CHUNK_VALUES // (k * strip_rows)) * strip_rows
    for first in range(0, len(data), chunk_rows):
        strips = _strips(name, data[first : first + chunk_rows], strip_rows).ravel()
        target[: strips.size], target = strips, target[strips.size :]


def _strips(name: str, data: Array, strip_rows: int) -> Array:
    """Bytes as [strip, block, the fields of a `Block`]."""
    coding = codec.coding_of(name)
    if missing_rows := -len(data) % strip_rows:
        data = np.pad(data, ((0, missing_rows), (0, 0)))
    planes = codec.unpack(name, data)
    blocks = (len(data) // strip_rows, planes.d.shape[1])
    groups = (blocks[0], planes.codes.shape[1] // _GROUP_VALUES)

    def side_by_side(plane: Array, parts: tuple[int, int]) -> Array:
        """[rows, values] to [strip, part of k, value of the part, row]."""
        return np.ascontiguousarray(np.moveaxis(plane.reshape(parts[0], strip_rows, parts[1], -1), 1, 3))

    def joined(fields: list[Array], parts: tuple[int, int]) -> Array:
        return np.concatenate([field.reshape(*parts, -1).view(np.uint8) for field in fields], axis=2)

    quads = side_by_side(np.ascontiguousarray(planes.codes).view("<u4"), groups)
    scales = [side_by_side(plane, groups) for plane in _scale_planes(coding, planes)]
    factors = [side_by_side(plane, blocks) for plane in _factor_planes(coding, planes)]
    return joined([*factors, joined([*scales, *_code_fields(coding, quads)], groups)], blocks)


def _factor_planes(coding: Coding, planes: Planes) -> list[Array]:
    if coding.d_type == "e8m0":
        return [planes.d.astype(codec.numpy_type("bf16")).view(np.uint16)]
    return [factor.astype(np.float16) for factor in (planes.d, planes.dmin) if factor is not None]


def _scale_planes(coding: Coding, planes: Planes) -> list[Array]:
    present = [plane.view(np.uint8) for plane in (planes.scales, planes.mins) if plane is not None]
    return [present[0] | present[1] << 4] if _shares_scale_byte(coding) else present


def _shares_scale_byte(coding: Coding) -> bool:
    return coding.has_min and coding.scales == (0, 15)


def _code_fields(coding: Coding, quads: Array) -> list[Array]:
    """A `Group`'s `low` and `high`, from words as [strip, group, quad, row]."""
    if coding.bits == 8:
        return [quads]
    low_bits = 4 if coding.bits >= 4 else 2
    fields = []
    for place, bits in ((0, low_bits), (low_bits, coding.bits - low_bits)):
        if bits:
            values = quads >> place & (2**bits - 1) * 0x01010101
            words = values[:, :, :: 8 // bits].copy()
            for quad in range(1, 8 // bits):
                words |= values[:, :, quad :: 8 // bits] << quad * bits
            fields.append(words)
    return fields
