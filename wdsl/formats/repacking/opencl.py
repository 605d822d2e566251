"""The one lossless layout in which the kernels read every block format. kernels/opencl/README.md draws it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wdsl.formats import BLOCK_FORMATS, Coding
from wdsl.formats.codec import coding_of, unpack

UNIT_VALUES = 32
_PANEL_UNITS = 4
_TABLE_ZERO = 128


def coding_defines(name: str) -> Mapping[str, int | str]:
    """What blocks.h needs to know of a format."""
    coding = coding_of(name)
    table = np.array([level + _TABLE_ZERO for level in coding.table or ()], np.uint8).view("<u4")
    return {f"TABLE_{place}": f"{word:#x}u" for place, word in enumerate(table)} | {
        "BITS": coding.bits,
        "ZERO": _TABLE_ZERO if coding.table else coding.zero,
        "BLOCK_VALUES": BLOCK_FORMATS[name].block_values,
        "SUB_BLOCK": coding.sub_block,
        "HAS_SCALES": coding.scales is not None,
        "LOWEST_SCALE": f"({coding.scales[0] if coding.scales else 0})",
        "HAS_MIN": coding.has_min,
        "D_IS_BF16": coding.d_type == "e8m0",
    }


def repacked_bytes(name: str, values: int) -> int:
    coding = coding_of(name)
    unit_bytes = 4 * coding.bits + (2 if coding.scales else 0)
    block_bytes = 4 if coding.has_min else 2
    return values // UNIT_VALUES * unit_bytes + values // BLOCK_FORMATS[name].block_values * block_bytes


def repack(name: str, data: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """From ggml's bytes, as [rows of the whole batch, bytes of a row]."""
    coding, planes = coding_of(name), unpack(name, data)
    quads = np.ascontiguousarray(planes.codes).view("<u4").reshape(len(data), -1, UNIT_VALUES // 4)
    parts = [_in_panels(plane) for plane in _code_planes(coding, quads)]

    d = _top_halves(planes.d) if coding.d_type == "e8m0" else planes.d.astype("<f2")
    d = d[..., None] if planes.dmin is None else np.stack([d, planes.dmin.astype("<f2")], axis=-1)
    parts.append(_in_panels(d) if d.shape[1] == quads.shape[1] else d.swapaxes(0, 1).ravel())

    if coding.scales and planes.scales is not None:
        numbers: list[NDArray[Any]] = [planes.scales.astype(np.int16) - coding.scales[0]]
        numbers += [] if planes.mins is None else [planes.mins]
        fields = np.concatenate([n.reshape(*quads.shape[:2], -1).astype("<u2") for n in numbers], axis=-1)
        parts.append(_in_panels(_merged(fields, fields.shape[-1], 16 // fields.shape[-1])))
    return np.concatenate([part.view(np.uint8) for part in parts])


def _code_planes(coding: Coding, quads: NDArray[np.uint32]) -> list[NDArray[np.uint32]]:
    """Each is [row, unit, word]."""
    if coding.table:
        return [_merged(quads.view(np.uint8), 2, 4).view("<u4")]
    if coding.bits == 8:
        return [quads[..., :4], quads[..., 4:]]
    first_bits = 2 if coding.bits < 4 else 4
    return [
        _merged(quads >> np.uint32(shift) & np.uint32(0x01010101 * (2**bits - 1)), 8 // bits, bits)
        for shift, bits in ((0, first_bits), (first_bits, coding.bits - first_bits))
        if bits
    ]


def _merged(numbers: NDArray[Any], count: int, bits: int) -> NDArray[Any]:
    """Each `count` neighbours along the last axis as one number, the first lowest."""
    merged = numbers[..., ::count].copy()
    for place in range(1, count):
        merged |= numbers[..., place::count] << numbers.dtype.type(place * bits)
    return merged


def _in_panels(plane: NDArray[Any]) -> NDArray[Any]:
    """[row, unit, ...] as [panel, row, unit of the panel, ...], flat. The last panel may be narrower."""
    whole = plane.shape[1] // _PANEL_UNITS * _PANEL_UNITS
    panels = plane[:, :whole].reshape(len(plane), -1, _PANEL_UNITS * plane.shape[2]).swapaxes(0, 1)
    return np.concatenate([panels.ravel(), plane[:, whole:].ravel()])


def _top_halves(values: NDArray[np.float32]) -> NDArray[np.uint16]:
    return (values.view(np.uint32) >> 16).astype("<u2")
