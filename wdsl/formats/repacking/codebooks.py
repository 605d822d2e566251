"""Packs a codebook format for the GPU kernels. A unit is one string of bits, read from the lowest up.

It holds the unit's indexes, then its signs or nudges, then its halved scales.
"""

import numpy as np

from wdsl.base.arrays import Array
from wdsl.formats.ggml import readers
from wdsl.formats.planes import Planes
from wdsl.formats.repacking.packing import UNIT_VALUES
from wdsl.formats.table import BlockFormat, Codebook, Coding

BIAS = 128
"""The kernels turn an entry into bytes that are so much above its levels."""
_WORD_BITS, _TAIL_BITS = 32, 16


def constants(coding: Coding) -> dict[str, int]:
    """Describe a codebook to the kernels. Without one, every number is 0."""
    return {name: getattr(coding.codebook, name, 0) for name in Codebook.__struct_fields__}


def unit_size(coding: Coding) -> tuple[int, bool]:
    """Count a unit's words of 32 bits, and say whether 16 more bits follow. This serves every coding."""
    if not coding.codebook:
        return coding.bits, coding.scales is not None
    words, rest = divmod(sum(count * width for count, width in _fields(coding)), _WORD_BITS)
    return (words + 1, False) if rest > _TAIL_BITS else (words, rest > 0)


def unit_planes(coding: Coding, planes: Planes) -> dict[str, Array]:
    """Give the planes that a code of as many bits as the unit has words would fill, as [row, unit, word]."""
    assert coding.codebook
    shape = len(planes.d), planes.codes.shape[1] * coding.codebook.entry_values // UNIT_VALUES
    words, place = np.zeros((4, *shape), "<u4"), 0
    halved = None if planes.scales is None else planes.scales >> 1
    for (count, width), numbers in zip(_fields(coding), (planes.codes, planes.signs, halved), strict=True):
        for each in (
            np.moveaxis(numbers.reshape(*shape, count), 2, 0) if width and numbers is not None else ()
        ):
            bits, (word, shift) = each.astype("<u4") & 2**width - 1, divmod(place, _WORD_BITS)
            words[word] |= bits << shift
            if shift + width > _WORD_BITS:
                words[word + 1] |= bits >> _WORD_BITS - shift
            place += width
    count, has_tail = unit_size(coding)
    by_unit = np.moveaxis(words, 0, 2)
    named = {
        "crumbs": by_unit[..., : count & 2],
        "top_bits": by_unit[..., count & 2 : count],
        "scales": by_unit[..., count : count + has_tail].astype("<u2"),
    }
    return {name: np.ascontiguousarray(plane) for name, plane in named.items() if plane.size}


def grid_bytes(coding: Coding) -> int:
    book = coding.codebook
    return book.entry_values << book.index_bits if book and book.index_bits else 0


def grid(block: BlockFormat) -> Array:
    """Give the `grid_bytes` bytes of the entries, each with the bias and any upward nudge added."""
    if not (grid_bytes(block.coding) and (book := block.coding.codebook)):
        return np.empty(0, np.uint8)
    return readers.grid(block.name).ravel().view(np.uint8) + np.uint8(BIAS + bool(book.nudged_values))


def _fields(coding: Coding) -> tuple[tuple[int, int], ...]:
    """Give the count and the width of a unit's indexes, of its signs or nudges, and of its scales."""
    book = coding.codebook
    assert book
    signs = (UNIT_VALUES // book.nudged_values, 1) if book.nudged_values else (4, book.sign_bits)
    indexes = UNIT_VALUES // book.entry_values, book.index_bits
    return indexes, signs, (UNIT_VALUES // coding.sub_block, book.scale_bits)
