"""Handles the formats without an encoder: the `gguf` package decodes them, and their blocks are random."""

import threading

import numpy as np

from wdsl.formats.ggml.layouts.fields import Bytes
from wdsl.formats.quantize import Floats
from wdsl.formats.table import BLOCK_FORMATS

_TERNARY = ("tq1_0", "tq2_0")
_WHOLE_D = {"iq2_xxs": 8, "iq2_xs": 8, "iq2_s": 8, "iq3_xxs": 4, "iq1_s": 8, "iq1_m": 8}
"""This is the least d that makes every value of a format an integer. For the other formats it is 1."""
_UNIT_D = {"iq2_xxs": 2**-6, "iq2_xs": 2**-6, "iq2_s": 2**-6, "iq3_xxs": 2**-7, "iq3_s": 2**-7}
"""This d gives a format's values a size near 1. For the other formats 1/4 does."""
_NVFP4_ONE = 0x40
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
        blocks[:, :4] = _NVFP4_ONE if whole else _NVFP4_EIGHTH + blocks[:, :4] % 16
        return blocks.reshape(noise.shape)
    spread = 0.5 + (blocks[:, 0] + 256.0 * blocks[:, 1]) / 2**17
    d = np.full_like(spread, _WHOLE_D.get(name, 1)) if whole else spread * _UNIT_D.get(name, 0.25)
    d_bytes = d.astype("<f2")[:, None].view(np.uint8)
    if name == "q2_0" and not whole:  # ggml's encoder leaves the level 2 unused.
        _make_ternary(name, blocks[:, 2:])
    if name in _TERNARY:
        _make_ternary(name, blocks[:, :-2])
        blocks[:, -2:] = d_bytes
    elif name == "iq1_m":  # d's four nibbles top the last four 16-bit words
        nibbles = np.stack([d_bytes << 4, d_bytes & 0xF0], axis=2).reshape(-1, 4)
        blocks[:, -7::2] = blocks[:, -7::2] & 0x0F | nibbles
    else:
        blocks[:, :2] = d_bytes
    return blocks.reshape(noise.shape)


def _make_ternary(name: str, codes: Bytes) -> None:
    """Make each byte valid: it has four digits of two bits, or in tq1_0 five, as a fraction in base 3."""
    if name != "tq1_0":
        digits = np.arange(256)[:, None] // 3 ** np.arange(4) % 3
        valid = (digits << 2 * np.arange(4)).sum(axis=1)
    else:
        valid = -(-(np.arange(256) % 243) * 256 // 243)
    codes[:] = valid.astype(np.uint8)[codes]
