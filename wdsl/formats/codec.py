"""Converts between real values, `Planes` and ggml's bytes. A matrix is [rows, k] or [rows, bytes]."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wdsl.base.arrays import slices
from wdsl.formats.ggml import decode_only
from wdsl.formats.ggml.layouts import LAYOUTS
from wdsl.formats.ggml.layouts.fields import Bytes
from wdsl.formats.planes import Planes
from wdsl.formats.quantize import Floats, levels_of, quantize
from wdsl.formats.table import BLOCK_FORMATS, PLAIN_TYPES, QUANTIZED, Coding, storage_bytes

_E8M0_BIAS = 128
"""This is one more than the standard's bias, as mxfp4's levels are doubled."""


@cache
def numpy_type(name: str) -> np.dtype[Any]:
    """Give the numpy type of arrays that hold this type. A block format's arrays hold bytes."""
    numpy_name = "uint8" if name in QUANTIZED else PLAIN_TYPES[name].numpy_name
    if hasattr(np, numpy_name):
        return np.dtype(numpy_name)
    import ml_dtypes  # Its import takes most of a second, in every fresh worker.

    return np.dtype(getattr(ml_dtypes, numpy_name, numpy_name))


def coding_of(name: str) -> Coding:
    if BLOCK_FORMATS[name].encodable:
        return BLOCK_FORMATS[name].coding
    raise ValueError(f"{name} can only be decoded")


def unpack(name: str, data: Bytes) -> Planes:
    layout, rows = LAYOUTS[name], len(data)
    blocks = data.reshape(-1, BLOCK_FORMATS[name].block_bytes)
    if coding_of(name).d_type == "e8m0":
        d = np.ldexp(np.float32(1), blocks[:, layout.d].astype(np.int32) - _E8M0_BIAS)
    else:
        d = _f16_at(blocks, layout.d).astype(np.float32)
    dmin = None
    if layout.dmin is not None:
        dmin = _f16_at(blocks, layout.dmin).astype(np.float32).reshape(rows, -1)
        dmin = -dmin if layout.negated_dmin else dmin
    return Planes(
        layout.codes.read(blocks).reshape(rows, -1),
        d.reshape(rows, -1),
        layout.scales.read(blocks).view(np.int8).reshape(rows, -1) if layout.scales else None,
        dmin,
        layout.mins.read(blocks).reshape(rows, -1) if layout.mins else None,
    )


def pack(name: str, planes: Planes) -> Bytes:
    layout, count = LAYOUTS[name], planes.d.size
    blocks = np.zeros((count, BLOCK_FORMATS[name].block_bytes), np.uint8)
    fields = ((layout.codes, planes.codes), (layout.scales, planes.scales), (layout.mins, planes.mins))
    for field, numbers in fields:
        if field and numbers is not None:
            field.write(blocks, numbers.reshape(count, -1).view(np.uint8))
    if coding_of(name).d_type == "e8m0":
        blocks[:, layout.d] = np.frexp(planes.d.ravel())[1] + (_E8M0_BIAS - 1)
    else:
        _f16_at(blocks, layout.d)[:] = planes.d.ravel()
    if layout.dmin is not None and planes.dmin is not None:
        _f16_at(blocks, layout.dmin)[:] = (-planes.dmin if layout.negated_dmin else planes.dmin).ravel()
    return blocks.reshape(len(planes.codes), -1)


def decode(name: str, data: Bytes) -> Floats:
    """Give the values of any block format, even one that wdsl cannot encode."""
    block = BLOCK_FORMATS[name]
    k = data.shape[1] // block.block_bytes * block.block_values
    values = np.empty((len(data), k), np.float32)
    for rows in slices(len(data), k):
        part = data[rows]
        values[rows] = (
            values_of(name, unpack(name, part)) if block.encodable else decode_only.decode(name, part)
        )
    return values


def encode(name: str, values: Floats) -> Bytes:
    """Quantize values. The bytes are the same on every machine, but not those that ggml would choose."""
    data = np.empty((len(values), storage_bytes(name, values.shape[1])), np.uint8)
    for rows in slices(*values.shape):
        data[rows] = pack(name, planes_of(name, values[rows]))
    return data


def planes_of(name: str, values: Floats) -> Planes:
    return quantize(BLOCK_FORMATS[name], coding_of(name), np.asarray(values, np.float32))


def values_of(name: str, planes: Planes) -> Floats:
    coding, rows = coding_of(name), len(planes.codes)
    values = levels_of(coding, planes.codes).reshape(rows, -1, coding.sub_block)
    values *= _by_sub_block(planes.d, planes.scales)
    if planes.dmin is not None:
        values -= _by_sub_block(planes.dmin, planes.mins)
    return values.reshape(rows, -1)


def offsets_of(name: str, planes: Planes) -> Floats | None:
    """Give what a kernel that multiplies raw codes must subtract, as [rows, k], or None if it is nothing."""
    coding = coding_of(name)
    if planes.dmin is not None:
        offsets = _by_sub_block(planes.dmin, planes.mins)
    elif coding.zero and coding.bits < 8:
        offsets = _by_sub_block(planes.d, planes.scales) * np.float32(coding.zero)
    else:
        return None
    return np.repeat(offsets[:, :, 0], coding.sub_block, axis=1)


def _by_sub_block(common: Floats, integers: NDArray[Any] | None) -> Floats:
    """Multiply each block's factor by its sub-blocks' integers, giving [rows, sub-blocks, 1]."""
    if integers is None:
        return common[:, :, None]
    product: Floats = common[:, :, None] * integers.reshape(*common.shape, -1).astype(np.float32)
    return product.reshape(len(common), -1, 1)


def _f16_at(blocks: Bytes, offset: int) -> NDArray[np.float16]:
    return blocks[:, offset : offset + 2].view("<f2")[:, 0]
