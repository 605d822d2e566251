"""Packs the numbers of a `Planes` into bytes and words. Every result still has one row for each matrix row.

A unit is 32 consecutive values of a row. A quad is a 32-bit word with four consecutive codes, one in a byte.
"""

import numpy as np

from wdsl.base.arrays import Array
from wdsl.base.sizes import ceil_div
from wdsl.formats.planes import Planes
from wdsl.formats.table import BlockFormat, Coding

UNIT_VALUES = 32


def quads_of(planes: Planes) -> Array:
    """Return the codes as [row, unit, quad]."""
    return np.ascontiguousarray(planes.codes).view("<u4").reshape(len(planes.codes), -1, UNIT_VALUES // 4)


def bit_planes(bits: int, quads: Array) -> dict[str, Array]:
    """Split codes of so many bits into planes of [row, unit, word], with their lowest bits first.

    `lower` takes four bits of each code, `crumbs` two and `top_bits` one. A word holds these fields for
    successive quads, so that one shift and one mask bring back a quad. Codes of 8 bits stay whole: the first
    half of a unit is `lower` and the second is `upper`.
    """
    if bits == 8:
        return {"lower": quads[..., :4], "upper": quads[..., 4:]}
    planes, taken_bits = {}, 0
    for name, width in (("lower", 4), ("crumbs", 2), ("top_bits", 1)):
        if bits & width:
            mask = (2**width - 1) * 0x01010101
            fields = (quads >> taken_bits) & mask if taken_bits else quads & mask
            planes[name] = pack_fields(fields, 8 // width, width)
            taken_bits += width
    return planes


def pack_fields(fields: Array, count: int, width: int) -> Array:
    """Join every `count` neighbours along the last axis into one number, each `width` bits above the last."""
    packed = fields[..., ::count].copy(order="K")
    for place in range(1, count):
        packed |= fields[..., place::count] << (place * width)
    return packed


def block_factors(coding: Coding, planes: Planes) -> Array:
    """Return each block's `d` and any `dmin` or zero point as [row, block, factor]. An e8m0 is a bf16."""
    factors = np.stack([each for each in (planes.d, planes.dmin, planes.zeros) if each is not None], axis=-1)
    if d_type_of(coding) == "bf16":
        return (factors.view(np.uint32) >> 16).astype("<u2")
    return factors.astype("<f2" if coding.d_type == "f16" else "<f4")


def d_type_of(coding: Coding) -> str:
    return "bf16" if coding.d_type == "e8m0" else coding.d_type


def block_units(block: BlockFormat, k: int) -> int:
    """Count the units that share a `d`."""
    return ceil_div(block.scaled_values(k), UNIT_VALUES)


def padded(coding: Coding, planes: Planes, rows: int = 1, values: int = UNIT_VALUES) -> Planes:
    """Add weights of zero until the rows, and the values of each, are multiples of these numbers."""
    codes = planes.codes
    if not coding.codebook and (missing := -codes.shape[1] % values):
        codes = np.pad(codes, ((0, 0), (0, missing)), constant_values=coding.zero)
    present = {name: plane for name, plane in (vars(planes) | {"codes": codes}).items() if plane is not None}
    return Planes(**{name: pad_rows(plane, rows) for name, plane in present.items()})


def scale_bytes(coding: Coding, planes: Planes) -> list[Array]:
    """Return the scales and then the mins, where there are any, as bytes of [row, sub-block]."""
    present = [plane.view(np.uint8) for plane in (planes.scales, planes.mins) if plane is not None]
    return [present[0] | (present[1] << 4)] if shares_scale_byte(coding) else present


def shares_scale_byte(coding: Coding) -> bool:
    """Say whether a scale and its min have four bits each, so that one byte holds both."""
    return coding.has_min and coding.scales == (0, 15)


def pad_rows(matrix: Array, multiple: int) -> Array:
    """Add rows of zeros until their number is a multiple of `multiple`."""
    missing = -len(matrix) % multiple
    return np.pad(matrix, ((0, missing), (0, 0))) if missing else matrix
