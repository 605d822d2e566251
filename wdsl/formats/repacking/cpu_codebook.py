"""Repacks indexes into a grid, and the grid itself, as `kernels/cpu/matmul/codebook.h` reads them.

A value's place among 32 is 16 * sixteen + 8 * half + 4 * part + 2 * nibble + byte. Its code comes to lie in
word 2 * sixteen + part, in that half of the word, that byte of the half and that nibble of the byte.
"""

import numpy as np

from wdsl.base.arrays import Array
from wdsl.formats.ggml import readers
from wdsl.formats.planes import Planes
from wdsl.formats.repacking.packing import UNIT_VALUES, pack_fields
from wdsl.formats.table import Codebook, Coding

_BLOCK_UNITS = 8
_GRID_CODES = 8
"""The top bit of a code's four is its sign or its nudge."""


def levels(name: str, book: Codebook) -> tuple[int, ...]:
    """Give the level of each of the 16 codes."""
    plain = np.resize(np.unique(readers.grid(name)), _GRID_CODES)
    return tuple(np.concatenate([plain, -plain] if book.sign_bits else [plain + 1, plain - 1]).tolist())


def defines(name: str, book: Codebook) -> dict[str, int | str]:
    grid = readers.grid(name)
    part, nibble, byte = np.unravel_index(np.arange(book.entry_values), (2, 2, 2))
    entries = (np.searchsorted(np.unique(grid), grid) << 8 * byte + 4 * nibble + 2 * part).sum(axis=1)
    return {
        "CODEBOOK": ",".join(map(str, entries)),
        "ENTRY_VALUES": book.entry_values,
        "INDEX_BITS": book.index_bits,
        "NUDGED": int(not book.sign_bits),
        "LEVEL_SHIFT": book.level_shift,
    }


def unit_bits(coding: Coding, book: Codebook) -> int:
    """Count the bits of 32 values, with their scales."""
    entry_bits = book.index_bits + (book.entry_values if book.sign_bits else 1)
    return UNIT_VALUES // book.entry_values * entry_bits + 4 * UNIT_VALUES // coding.sub_block


def block_words(book: Codebook, planes: Planes) -> Array:
    """Return what follows `d` in the kernel's `Block`, as [row, block, word]."""
    assert planes.scales is not None and planes.signs is not None
    blocks = planes.d.shape
    indexes = planes.codes
    if not book.sign_bits:
        nudges = np.repeat(planes.signs, book.nudged_values // book.entry_values, axis=1)
        indexes = indexes | nudges.astype(np.uint16) << book.index_bits
    by_half = indexes.reshape(*blocks, 2 * _BLOCK_UNITS, 2, -1).swapaxes(2, 3).reshape(*blocks, 2, -1)

    def words(fields: Array, width: int) -> Array:
        """Pack [row, block, half, vector] into the halves of words."""
        return np.ascontiguousarray(pack_fields(fields, 16 // width, width).swapaxes(2, 3)).view("<u4")[
            ..., 0
        ]

    scales = (planes.scales >> 1).astype("<u4").reshape(*blocks, _BLOCK_UNITS, -1).swapaxes(2, 3)
    fields = [pack_fields(scales, _BLOCK_UNITS, 4)]
    if upper_bits := book.index_bits - 8 + (not book.sign_bits):
        fields.append(words(by_half >> 8, upper_bits))
    units = words(by_half & 255, 8).reshape(*blocks, _BLOCK_UNITS, -1)
    if book.sign_bits:
        units = np.concatenate([units, _sign_words(planes.signs).reshape(*blocks, _BLOCK_UNITS, 1)], axis=3)
    return np.concatenate([field.reshape(*blocks, -1) for field in (*fields, units)], axis=2)


def _sign_words(signs: Array) -> Array:
    """Move each sign to its code's nibble, and there to the bit that numbers its code's word."""
    part, nibble, byte = np.unravel_index(np.arange(8), (2, 2, 2))
    bits = np.arange(256)[:, None] >> np.arange(8) & 1
    halves = (bits << 8 * byte + 4 * nibble + part).sum(axis=1).astype("<u2")
    return pack_fields(halves[np.ascontiguousarray(signs)].view("<u4"), 2, 2)
