"""Repacks a block format into the layout that the OpenCL kernels read. kernels/opencl/README.md draws it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from wdsl.base.arrays import Array
from wdsl.base.sizes import ceil_div
from wdsl.formats import BlockFormat
from wdsl.formats.matrices import Matrices
from wdsl.formats.planes import Planes
from wdsl.formats.repacking import codebooks, packing
from wdsl.formats.repacking.packing import UNIT_VALUES
from wdsl.formats.table import Coding

_PANEL_UNITS = 4
_TABLE_ZERO = 128
_DEALT_ORDER = [
    16 * quad + 2 * unit + place
    for unit in range(_PANEL_UNITS)
    for quad in range(8)
    for place in (0, 8, 1, 9)
]


def coding_defines(block: BlockFormat, k: int) -> Mapping[str, int | str]:
    """Return the macros that describe this format to `blocks.h`."""
    coding = block.coding
    table = np.array([level + _TABLE_ZERO for level in coding.table or ()], np.uint8).view("<u4")
    words, has_fields = codebooks.unit_size(coding)
    return {
        **{f"TABLE_{place}": f"{word:#x}u" for place, word in enumerate(table)},
        **{f"MAGNITUDES_{place}": f"{word:#x}u" for place, word in enumerate(_magnitudes(coding))},
        **{name.upper(): value for name, value in codebooks.constants(coding).items()},
        "GRID_BYTES": codebooks.grid_bytes(coding),
        "BITS": words,
        "ZERO": _TABLE_ZERO if coding.table else codebooks.BIAS if coding.codebook else coding.zero,
        "BLOCK_UNITS": packing.block_units(block, k),
        "SUB_BLOCK": coding.sub_block,
        "HAS_SCALES": has_fields,
        "E4M3_SCALES": coding.e4m3_scales,
        "LOWEST_SCALE": f"({coding.scales[0] if coding.scales else 0})",
        "HAS_MIN": coding.has_min,
        "ZERO_POINTS": coding.zero_points,
        "E4M3_CODES": coding.e4m3,
        "D_IS_BF16": packing.d_type_of(coding) == "bf16",
        "D_IS_F32": coding.d_type == "f32",
    }


def _magnitudes(coding: Coding) -> list[int]:
    """Give the high bytes of a table's first half as f16, if they and a sign say all that the table does."""
    levels = np.array(coding.table or (), "<f2")
    positive, negative = np.split(levels, 2)
    low_bytes, high_bytes = positive.view(np.uint8).reshape(-1, 2).T
    is_enough = np.array_equal(negative, -positive) and not (low_bytes.any() or (positive < 0).any())
    return high_bytes.copy().view("<u4").tolist() if is_enough else []


def repacked_bytes(block: BlockFormat, lines: int, k: int) -> int:
    coding = block.coding
    words, has_fields = codebooks.unit_size(coding)
    units_bytes = ceil_div(k, UNIT_VALUES) * (4 * words + 2 * has_fields)
    row_bytes = units_bytes + ceil_div(k, block.scaled_values(k)) * coding.factors_bytes
    return codebooks.grid_bytes(coding) + lines * row_bytes


def repack(a: Matrices, dealt: bool = False) -> NDArray[np.uint8]:
    """With `dealt`, each unit of a panel gets the codes that one lane of a tensor core multiplies."""
    coding = a.format.coding
    planes = packing.padded(coding, a.planes(slice(None)))
    if dealt:
        codes = planes.codes.reshape(-1, len(_DEALT_ORDER)).take(_DEALT_ORDER, axis=1)
        planes = replace(planes, codes=codes.reshape(planes.codes.shape))
    by_unit = (codebooks.unit_planes if coding.codebook else _unit_planes)(coding, planes)
    fields = [_in_panels(by_unit.pop("scales"))] if "scales" in by_unit else []
    factors = packing.block_factors(coding, planes)
    block_is_unit = packing.block_units(a.format, a.k) == 1
    factors = _in_panels(factors) if block_is_unit else factors.swapaxes(0, 1).ravel()
    parts = [codebooks.grid(a.format), *map(_in_panels, by_unit.values()), factors, *fields]
    return np.concatenate([part.view(np.uint8) for part in parts])


def _unit_planes(coding: Coding, planes: Planes) -> dict[str, Array]:
    quads = packing.quads_of(planes)
    if coding.table:
        by_unit = {"lower": packing.pack_fields(quads.view(np.uint8), 2, 4).view("<u4")}
    else:
        by_unit = packing.bit_planes(coding.bits, quads)
    if coding.scales and planes.scales is not None:
        # A unit's scales, counted from the lowest one, and then its mins share 16 bits equally.
        numbers: list[Array] = [planes.scales.astype(np.int16) - coding.scales[0]]
        if planes.mins is not None:
            numbers.append(planes.mins)
        fields = np.concatenate([n.reshape(*quads.shape[:2], -1).astype("<u2") for n in numbers], axis=-1)
        by_unit["scales"] = packing.pack_fields(fields, fields.shape[-1], 16 // fields.shape[-1])
    return by_unit


def _in_panels(plane: Array) -> Array:
    """Flatten [row, unit, ...] in the order [panel, row, unit, ...]. The last panel may be narrower."""
    whole = plane.shape[1] // _PANEL_UNITS * _PANEL_UNITS
    panels = plane[:, :whole].reshape(len(plane), -1, _PANEL_UNITS * plane.shape[2]).swapaxes(0, 1)
    return np.concatenate([panels.ravel(), plane[:, whole:].ravel()])
