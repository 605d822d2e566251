"""Repacks a block format into the layout that the OpenCL kernels read. kernels/opencl/README.md draws it."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from wdsl.base.arrays import Array
from wdsl.base.sizes import ceil_div
from wdsl.formats import BlockFormat
from wdsl.formats.matrices import Matrices
from wdsl.formats.repacking import packing

UNIT_VALUES = packing.UNIT_VALUES
_PANEL_UNITS = 4
_TABLE_ZERO = 128


def coding_defines(block: BlockFormat, k: int) -> Mapping[str, int | str]:
    """Return the macros that describe this format to `blocks.h`."""
    coding = block.coding
    table = np.array([level + _TABLE_ZERO for level in coding.table or ()], np.uint8).view("<u4")
    return {f"TABLE_{place}": f"{word:#x}u" for place, word in enumerate(table)} | {
        "BITS": coding.bits,
        "ZERO": _TABLE_ZERO if coding.table else coding.zero,
        "BLOCK_UNITS": packing.block_units(block, k),
        "SUB_BLOCK": coding.sub_block,
        "HAS_SCALES": coding.scales is not None,
        "LOWEST_SCALE": f"({coding.scales[0] if coding.scales else 0})",
        "HAS_MIN": coding.has_min,
        "ZERO_POINTS": coding.zero_points,
        "E4M3_CODES": coding.e4m3,
        "D_IS_BF16": packing.d_type_of(coding) == "bf16",
        "D_IS_F32": coding.d_type == "f32",
    }


def repacked_bytes(block: BlockFormat, lines: int, k: int) -> int:
    coding = block.coding
    unit_bytes = 4 * coding.bits + (2 if coding.scales else 0)
    blocks = ceil_div(k, block.scaled_values(k))
    return lines * (ceil_div(k, UNIT_VALUES) * unit_bytes + blocks * coding.factors_bytes)


def repack(a: Matrices) -> NDArray[np.uint8]:
    coding = a.format.coding
    planes = packing.padded(coding, a.planes(slice(None)))
    quads = packing.quads_of(planes)
    if coding.table:
        parts = [_in_panels(packing.pack_fields(quads.view(np.uint8), 2, 4).view("<u4"))]
    else:
        parts = [_in_panels(plane) for plane in packing.bit_planes(coding.bits, quads).values()]

    factors = packing.block_factors(coding, planes)
    block_is_unit = packing.block_units(a.format, a.k) == 1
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
