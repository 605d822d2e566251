"""Handles the formats without an encoder: the `gguf` package decodes them, and their blocks are random."""

import threading

import numpy as np

from wdsl.base.arrays import Array
from wdsl.formats.ggml.layouts.fields import Bytes
from wdsl.formats.quantize import Floats
from wdsl.formats.table import BLOCK_FORMATS

_TERNARY = ("tq1_0", "tq2_0")
_WHOLE_D = {"iq2_xxs": 8, "iq2_xs": 8, "iq2_s": 8, "iq3_xxs": 4, "iq1_s": 8, "iq1_m": 8}
"""This is the least d that makes every value of a format an integer. For the other formats it is 1."""
_UNIT_D = {"iq2_xxs": 2**-6, "iq2_xs": 2**-6, "iq2_s": 2**-6, "iq3_xxs": 2**-7, "iq3_s": 2**-7}
"""This d gives a format's values a size near 1. For the other formats 1/4 does."""
_NARROW_KEEPS = {
    "iq2_xxs": [0] * 2 + [0, 0, 0, 0, 0xFF, 0xFF, 0xFF, 0x0F] * 8,
    "iq2_xs": [0] * 2 + [0, 0xFE] * 32 + [0] * 8,
    "iq2_s": [0] * 34 + [0xFF] * 32 + [0] * 16,
    "iq3_xxs": [0] * 66 + [0xFF, 0xFF, 0xFF, 0x0F] * 8,
    "iq3_s": [0] * 74 + [0xFF] * 32 + [0] * 4,
    "iq1_s": [0] * 2 + [0xFF] * 32 + [0xFF, 0x8F] * 8,
    "iq1_m": [0xFF] * 48 + [0] * 8,
}
"""Without a block's other bits, its sub-scales are 1, and its levels are the least or those of iq1."""
_NVFP4_WHOLE = np.array([0x40, 0x48, 0x4C, 0x50, 0x52, 0x54, 0x56, *range(0x58, 0x60)], np.uint8)
"""These scales are the even numbers from 2 to 30, and the levels are multiples of a half."""
_NVFP4_EIGHTH = 0x28
_FIRST_USE = threading.Lock()
_used: set[str] = set()


def decode(name: str, data: Bytes) -> Floats:
    if name in ("q1_0", "q2_0"):  # gguf does not decode these.
        return _decode_without_sub_scales(name, data)
    import gguf

    kind = gguf.GGMLQuantizationType[name.upper()]
    with _FIRST_USE:  # gguf builds a format's grid when it first decodes it
        if name not in _used:
            gguf.dequantize(np.zeros((1, BLOCK_FORMATS[name].block_bytes), np.uint8), kind)
            _used.add(name)
    return np.asarray(gguf.dequantize(np.ascontiguousarray(data), kind), np.float32)


def _decode_without_sub_scales(name: str, data: Bytes) -> Floats:
    blocks = np.ascontiguousarray(data).reshape(-1, BLOCK_FORMATS[name].block_bytes)
    bits = np.unpackbits(blocks[:, 2:], axis=1, bitorder="little").astype(np.float32)
    levels = 2 * bits - 1 if name == "q1_0" else bits[:, ::2] + 2 * bits[:, 1::2] - 1
    values: Floats = levels * blocks[:, :2].view("<f2")
    return values.reshape(len(data), -1)


def blocks_from_noise(name: str, noise: Bytes, *, whole: bool = False) -> Bytes:
    """Turn random bytes into valid blocks, whose values are near 1 or, if `whole` is set, integers."""
    blocks = noise.reshape(-1, BLOCK_FORMATS[name].block_bytes).copy()
    if name == "nvfp4":
        scales = blocks[:, :4]
        scales[:] = _NVFP4_WHOLE[scales % len(_NVFP4_WHOLE)] if whole else _NVFP4_EIGHTH + scales % 16
        return blocks.reshape(noise.shape)
    spread = 0.5 + (blocks[:, 0] + 256.0 * blocks[:, 1]) / 2**17
    d = np.full_like(spread, _WHOLE_D.get(name, 1)) if whole else spread * _UNIT_D.get(name, 0.25)
    if name == "q2_0" and not whole:  # ggml's encoder leaves the level 2 unused.
        _make_ternary(name, blocks[:, 2:])
    return _finished(name, blocks, d).reshape(noise.shape)


def narrow_blocks(name: str, noise: Bytes) -> Bytes:
    """Turn random bytes into blocks of the smallest integers that the format holds, doubled in some."""
    blocks = noise.reshape(-1, BLOCK_FORMATS[name].block_bytes).copy()
    doubled = blocks[:, 0] & 1
    if name == "nvfp4":
        blocks[:, :4] = _NVFP4_WHOLE[blocks[:, :4] & 1]
        blocks[:, 4:] = blocks[:, 4:] & 0x88 | 0x11
        return blocks.reshape(noise.shape)
    blocks &= np.array(_NARROW_KEEPS.get(name, 0xFF), np.uint8)
    least = _WHOLE_D[name] if name.startswith("iq1") else 1
    return _finished(name, blocks, least * (1.0 + doubled)).reshape(noise.shape)


def _finished(name: str, blocks: Bytes, d: Array) -> Bytes:
    d_bytes = d.astype("<f2")[:, None].view(np.uint8)
    if name in _TERNARY:
        _make_ternary(name, blocks[:, :-2])
        blocks[:, -2:] = d_bytes
    elif name == "iq1_m":  # d's four nibbles top the last four 16-bit words
        nibbles = np.stack([d_bytes << 4, d_bytes & 0xF0], axis=2).reshape(-1, 4)
        blocks[:, -7::2] = blocks[:, -7::2] & 0x0F | nibbles
    else:
        blocks[:, :2] = d_bytes
    return blocks


def _make_ternary(name: str, codes: Bytes) -> None:
    """Make each byte valid: it has four digits of two bits, or in tq1_0 five, as a fraction in base 3."""
    if name != "tq1_0":
        digits = np.arange(256)[:, None] // 3 ** np.arange(4) % 3
        valid = (digits << 2 * np.arange(4)).sum(axis=1)
    else:
        valid = -(-(np.arange(256) % 243) * 256 // 243)
    codes[:] = valid.astype(np.uint8)[codes]
