"""Repacks a block format into the layout that the OpenCL kernels read. kernels/opencl/README.md draws it."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from wdsl.base.arrays import Array
from wdsl.formats import BLOCK_FORMATS
from wdsl.formats.codec import coding_of, unpack
from wdsl.formats.repacking import packing

UNIT_VALUES = packing.UNIT_VALUES
_PANEL_UNITS = 4
_TABLE_ZERO = 128


def coding_defines(name: str) -> Mapping[str, int | str]:
    """Return the macros that describe this format to `blocks.h`."""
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
    """Repack ggml's bytes, which are given as [rows of the whole batch, bytes of a row]."""
    coding, planes = coding_of(name), unpack(name, data)
    quads = packing.quads_of(planes)
    if coding.table:
        parts = [_in_panels(packing.pack_fields(quads.view(np.uint8), 2, 4).view("<u4"))]
    else:
        parts = [_in_panels(plane) for plane in packing.bit_planes(coding.bits, quads).values()]

    factors = packing.block_factors(coding, planes)
    block_is_unit = BLOCK_FORMATS[name].block_values == UNIT_VALUES
    parts.append(_in_panels(factors) if block_is_unit else factors.swapaxes(0, 1).ravel())

    if coding.scales and planes.scales is not None:
        # A unit's scales, counted from the lowest one, and then its mins share 16 bits equally.
        numbers: list[Array] = [planes.scales.astype(np.int16) - coding.scales[0]]
        if planes.mins is not None:
            numbers.append(planes.mins)
        fields = np.concatenate([n.reshape(*quads.shape[:2], -1).astype("<u2") for n in numbers], axis=-1)
        parts.append(_in_panels(packing.pack_fields(fields, fields.shape[-1], 16 // fields.shape[-1])))
    return np.concatenate([part.view(np.uint8) for part in parts])


def _in_panels(plane: Array) -> Array:
    """Flatten [row, unit, ...] in the order [panel, row, unit, ...]. The last panel may be narrower."""
    whole = plane.shape[1] // _PANEL_UNITS * _PANEL_UNITS
    panels = plane[:, :whole].reshape(len(plane), -1, _PANEL_UNITS * plane.shape[2]).swapaxes(0, 1)
    return np.concatenate([panels.ravel(), plane[:, whole:].ravel()])
