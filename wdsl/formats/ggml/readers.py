"""Reads the numbers out of the blocks of the formats that wdsl does not encode, for our own kernels.

Verification decodes these formats with the `gguf` package where it can, so it does not depend on this file.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from wdsl.base.arrays import Array
from wdsl.formats.ggml.layouts.fields import Bits, Bytes, field
from wdsl.formats.planes import Planes
from wdsl.formats.table import BLOCK_FORMATS

_BYTES = np.arange(128, dtype=np.uint8)
_WITH_EVEN_PARITY = _BYTES | (np.unpackbits(_BYTES[:, None], axis=1).sum(axis=1, dtype=np.uint8) & 1) << 7
_E4M3_NAN = 0x7F
_IQ1_STEP = 8
"""An iq1 grid holds -1, 0 and 1, which are nudged by an eighth."""


def unpack(name: str, data: Bytes) -> Planes:
    blocks = np.ascontiguousarray(data).reshape(-1, BLOCK_FORMATS[name].block_bytes)
    by_block = vars(_READERS[name](blocks))
    planes = {term: plane.reshape(len(data), -1) for term, plane in by_block.items() if plane is not None}
    if name == "nvfp4":  # Its scales are read as 2**8 times too small, and its levels are doubled.
        planes["d"] = np.full((len(data), 1), 128, np.float32)
    return Planes(**planes)


@cache
def grid(name: str) -> Array:
    """Give a codebook's levels as [entries, values], before any sign or nudge."""
    if name == "q1_0":
        return np.ones((1, 8), np.int8)
    from gguf import quants

    kind = getattr(quants, name.upper())
    kind.init_grid()
    levels: Array = kind.grid.reshape(kind.grid_shape) * (_IQ1_STEP if name.startswith("iq1") else 1)
    return levels.astype(np.int8)


def _numbers(stored: Array, width: int, count: int) -> Array:
    """Split each stored integer into `count` numbers of `width` bits, the lowest first."""
    shifts = (width * np.arange(count)).astype(stored.dtype)
    numbers: Array = stored[..., None] >> shifts & stored.dtype.type(2**width - 1)
    return numbers.reshape(len(stored), -1).astype(np.uint16)


def _d(blocks: Bytes, offset: int = 0) -> Array:
    return blocks[:, offset : offset + 2].view("<f2").astype(np.float32)


def _indexed(d: Array, indexes: Array, signs: Array, halved_scales: Array) -> Planes:
    scales = (2 * halved_scales + 1).astype(np.int8)
    return Planes(indexes.astype(np.uint16), d, scales, signs=signs.astype(np.uint8))


def _with_signs_and_scale(blocks: Bytes, indexes: Array, words: Array) -> Planes:
    """Each 32 values have a word with four times 7 signs, and then their scale."""
    return _indexed(_d(blocks), indexes, _WITH_EVEN_PARITY[_numbers(words, 7, 4)], words >> 28)


def _iq2_xxs(blocks: Bytes) -> Planes:
    units = blocks[:, 2:].reshape(-1, 8, 2, 4)
    return _with_signs_and_scale(blocks, units[:, :, 0], units[:, :, 1].view("<u4")[..., 0])


def _iq3_xxs(blocks: Bytes) -> Planes:
    return _with_signs_and_scale(blocks, blocks[:, 2:66], blocks[:, 66:].view("<u4"))


def _iq2_xs(blocks: Bytes) -> Planes:
    entries = blocks[:, 2:66].view("<u2")
    return _indexed(
        _d(blocks), entries & 511, _WITH_EVEN_PARITY[entries >> 9], _numbers(blocks[:, 66:], 4, 2)
    )


def _iq2_s(blocks: Bytes) -> Planes:
    indexes = blocks[:, 2:34] | _numbers(blocks[:, 66:74], 2, 4) << 8
    return _indexed(_d(blocks), indexes, blocks[:, 34:66], _numbers(blocks[:, 74:], 4, 2))


def _iq3_s(blocks: Bytes) -> Planes:
    indexes = blocks[:, 2:66] | _numbers(blocks[:, 66:74], 1, 8) << 8
    return _indexed(_d(blocks), indexes, blocks[:, 74:106], _numbers(blocks[:, 106:], 4, 2))


def _iq1_s(blocks: Bytes) -> Planes:
    words = blocks[:, 34:].view("<u2")
    return _indexed(_d(blocks), blocks[:, 2:34] | _numbers(words, 3, 4) << 8, words >> 15, words >> 12 & 7)


def _iq1_m(blocks: Bytes) -> Planes:
    """The top nibbles of the last four words make up d."""
    nibbles, words = _numbers(blocks[:, 32:48], 4, 2), blocks[:, 48:].view("<u2")
    d = np.bitwise_or.reduce(words >> 12 << np.array([0, 4, 8, 12], np.uint16), axis=1).view(np.float16)
    return _indexed(
        d.astype(np.float32), blocks[:, :32] | (nibbles & 7) << 8, nibbles >> 3, _numbers(words, 3, 4)
    )


def _q1_0(blocks: Bytes) -> Planes:
    """A set bit stands for +d."""
    return Planes(np.zeros((len(blocks), 16), np.uint16), _d(blocks), signs=~blocks[:, 2:])


def _two_bits(codes: Bits, d_offset: int, blocks: Bytes) -> Planes:
    return Planes(field(codes).read(blocks), _d(blocks, d_offset))


def _tq1_0(blocks: Bytes) -> Planes:
    """A byte is a fraction, whose digits in base 3 go to values that lie a run apart."""
    runs = []
    for start, stop, digits in ((0, 32, 5), (32, 48, 5), (48, 52, 4)):
        fractions = blocks[:, None, start:stop] * (3 ** np.arange(digits, dtype=np.uint8))[:, None]
        runs.append((fractions.astype(np.uint16) * 3 >> 8).reshape(len(blocks), -1))
    return Planes(np.concatenate(runs, axis=1).astype(np.uint8), _d(blocks, 52))


def _nvfp4(blocks: Bytes) -> Planes:
    scales = np.where(blocks[:, :4] == _E4M3_NAN, 0, blocks[:, :4] & 0x7F).astype(np.int8)
    return Planes(field(Bits(4, 64, width=4, run=8)).read(blocks), np.ones(len(blocks), np.float32), scales)


_READERS: dict[str, Callable[[Bytes], Planes]] = {
    "iq1_s": _iq1_s,
    "iq1_m": _iq1_m,
    "iq2_xxs": _iq2_xxs,
    "iq2_xs": _iq2_xs,
    "iq2_s": _iq2_s,
    "iq3_xxs": _iq3_xxs,
    "iq3_s": _iq3_s,
    "tq1_0": _tq1_0,
    "tq2_0": partial(_two_bits, Bits(0, 256, width=2, run=32), 64),
    "nvfp4": _nvfp4,
    "q1_0": _q1_0,
    "q2_0": partial(_two_bits, Bits(2, 64, width=2, run=1), 0),
}
