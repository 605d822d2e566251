"""Repacks a block format into the strips of rows that `kernels/cpu/matmul/weights.h` reads."""

from dataclasses import replace
from itertools import product

import numpy as np
from msgspec import structs

from wdsl.base.arrays import Array
from wdsl.base.sizes import ceil_div, round_up
from wdsl.formats.matrices import Matrices
from wdsl.formats.planes import Planes
from wdsl.formats.repacking import cpu_codebook, packing
from wdsl.formats.table import BlockFormat, Coding

_CHUNK_VALUES = 1 << 19
"""So many values are repacked at a time, which keeps their planes in the cache."""
_LONGEST_BLOCK = 256
"""The kernel quantizes B in blocks of so many values, so a whole row's scale is repeated for each."""
_SIGNS = Coding(bits=1, table=(1, -1))


def _coding_of(block: BlockFormat) -> Coding:
    """A codebook of one entry leaves only the signs, which are codes of one bit."""
    book = block.coding.codebook
    return (
        structs.replace(_SIGNS, d_type=block.coding.d_type) if book and not book.index_bits else block.coding
    )


def coding_defines(block: BlockFormat) -> dict[str, int | str]:
    """Return the macros that describe this format to `coding.h`."""
    coding = _coding_of(block)
    book = coding.codebook
    table = cpu_codebook.levels(block.name, book) if book else coding.table
    levels = table or range(-coding.zero, 2**coding.bits - coding.zero)
    defines: dict[str, int | str] = {
        "CODE_BITS": 4 if book else coding.bits,
        "BLOCK_VALUES": block.scaled_values(_LONGEST_BLOCK),
        "SUB_VALUES": coding.sub_block,
        "LEVEL_LOW": f"({min(levels)})",
        "LEVEL_HIGH": max(levels),
        "HAS_SCALES": int(coding.scales is not None),
        "HAS_MIN": int(coding.has_min),
        "ZERO_POINTS": int(coding.zero_points),
        "D_TYPE": f"TYPE_{packing.d_type_of(coding).upper()}",
        "SHARED_SCALE_BYTE": int(packing.shares_scale_byte(coding)),
        "E4M3_SCALES": int(coding.e4m3_scales),
    }
    if coding.scales and not (book or coding.e4m3_scales):
        scaled = [scale * level for scale in coding.scales for level in levels]
        defines |= {"SCALED_LOW": f"({min(scaled)})", "SCALED_HIGH": max(scaled)}
    defines |= {"LEVELS": ",".join(map(str, table))} if table else {}
    return defines | (cpu_codebook.defines(block.name, book) if book else {})


def repacked_bytes(block: BlockFormat, rows: int, k: int, strip_rows: int) -> int:
    coding, values = _coding_of(block), block.scaled_values(_LONGEST_BLOCK)
    scale_planes = bool(coding.scales) * (1 + (coding.has_min and not packing.shares_scale_byte(coding)))
    if coding.codebook:
        unit_bits = cpu_codebook.unit_bits(coding, coding.codebook)
    else:
        unit_bits = (
            packing.UNIT_VALUES * coding.bits + 8 * scale_planes * packing.UNIT_VALUES // coding.sub_block
        )
    block_bytes = coding.factors_bytes + values // packing.UNIT_VALUES * unit_bits // 8
    return round_up(rows, strip_rows) * ceil_div(k, values) * block_bytes


def repack(a: Matrices, strip_rows: int) -> Array:
    """Give the strips of one matrix after another."""
    coding, values = _coding_of(a.format), a.format.scaled_values(_LONGEST_BLOCK)
    chunk_rows = round_up(ceil_div(_CHUNK_VALUES, a.k), strip_rows)
    rest = packed = np.empty(a.lines // a.m * repacked_bytes(a.format, a.m, a.k, strip_rows), np.uint8)
    for top, first in product(range(0, a.lines, a.m), range(0, a.m, chunk_rows)):
        planes = a.planes(slice(top + first, top + min(first + chunk_rows, a.m)))
        strips = _strips(coding, _whole(coding, planes, strip_rows, values), strip_rows, values).ravel()
        rest[: strips.size] = strips
        rest = rest[strips.size :]
    return packed


def _whole(coding: Coding, planes: Planes, strip_rows: int, block_values: int) -> Planes:
    """Give the planes that the coding reads, in whole strips and blocks."""
    if coding.codebook:
        return packing.padded(coding, planes, strip_rows, 1)
    if planes.signs is not None:
        planes = Planes(np.unpackbits(planes.signs, axis=1, bitorder="little"), planes.d)
    if planes.scales is not None and (missing := -planes.codes.shape[1] % block_values):
        planes = replace(planes, scales=np.pad(planes.scales, ((0, 0), (0, missing // coding.sub_block))))
    return packing.padded(coding, planes, strip_rows, block_values)


def _strips(coding: Coding, planes: Planes, strip_rows: int, block_values: int) -> Array:
    """Return the repacked bytes as [strip, block, byte of the kernel's `Block`]."""
    book = coding.codebook
    strips, k = len(planes.d) // strip_rows, planes.codes.shape[1] * (book.entry_values if book else 1)
    blocks, units = k // block_values, k // packing.UNIT_VALUES

    def side_by_side(plane: Array, parts: int) -> Array:
        """Reorder a plane to [strip, part of k, number within the part, row]."""
        return np.ascontiguousarray(np.moveaxis(plane.reshape(strips, strip_rows, parts, -1), 1, 3))

    def joined(fields: list[Array], parts: int) -> Array:
        return np.concatenate([field.reshape(strips, parts, -1).view(np.uint8) for field in fields], axis=2)

    factors = np.repeat(packing.block_factors(coding, planes), blocks // planes.d.shape[1], axis=1)
    if book:
        words = cpu_codebook.block_words(book, planes)
        return joined([side_by_side(factors, blocks), side_by_side(words, blocks)], blocks)
    # The codes are reordered before they are split, so that numpy's shifts run along whole vectors.
    quads = side_by_side(packing.quads_of(planes), units).swapaxes(2, 3)
    codes = _code_words(coding.bits, quads).swapaxes(2, 3)
    scales = [side_by_side(plane, units) for plane in packing.scale_bytes(coding, planes)]
    return joined([side_by_side(factors, blocks), joined([*scales, codes], units)], blocks)


def _code_words(bits: int, quads: Array) -> Array:
    """Pack the last axis, a unit's 8 quads, into words: whole quads first, the rest in the spare bits."""
    codes_a_byte, spare_bits = divmod(8, bits)
    whole = bits * codes_a_byte
    words = packing.pack_fields(quads[..., :whole], codes_a_byte, bits)
    for left_over, word in product(range(8 - whole), range(bits)):
        start = word * spare_bits - left_over * bits
        if (low := max(start, 0)) < (high := min(start + spare_bits, bits)):
            piece = quads[..., whole + left_over] & (2**high - 2**low) * 0x01010101
            words[..., word] |= piece << (8 - spare_bits - start)
    return words
