"""Reads the header of a safetensors file, which is JSON that lies between its own length and the data."""

import math
from mmap import mmap

import msgspec

from wdsl.formats.files.entry import DamagedError, Entry, checked_shape
from wdsl.formats.table import PLAIN_TYPES

_LONGEST_HEADER = 8 + 100_000_000
"""This is the format's own limit, plus the eight bytes that give the length."""
E8M0, I64 = "safetensors' 'F8_E8M0'", "safetensors' 'I64'"
WIDTHS = {E8M0: 1, I64: 8} | {name: plain.bytes for name, plain in PLAIN_TYPES.items()}
"""These are the bytes of a value, for wdsl's types and two more that quantized checkpoints hold."""


class _Tensor(msgspec.Struct):
    dtype: str = ""
    shape: tuple[int, ...] = ()
    data_offsets: tuple[int, int] = (0, 0)


def entries(file: mmap) -> dict[str, Entry]:
    start = 8 + int.from_bytes(file[:8], "little")
    if start > min(len(file), _LONGEST_HEADER):
        raise DamagedError("its header is cut short or too long")
    try:
        header = msgspec.json.decode(file[8:start], type=dict[str, msgspec.Raw])
        header.pop("__metadata__", None)
        return {name: _entry(msgspec.json.decode(text, type=_Tensor), start) for name, text in header.items()}
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise DamagedError(f"its header does not parse: {error}") from None


def type_name_of(dtype: str) -> str:
    return dtype.lower() if dtype.lower() in PLAIN_TYPES else f"safetensors' {dtype[:40]!r}"


def _entry(tensor: _Tensor, start: int) -> Entry:
    shape, type_name, (first, end) = (
        checked_shape(tensor.shape),
        type_name_of(tensor.dtype),
        tensor.data_offsets,
    )
    if not tensor.dtype or first < 0:
        raise DamagedError("a tensor has no type or no place")
    if type_name in WIDTHS and end - first != WIDTHS[type_name] * math.prod(shape):
        raise DamagedError("a tensor's size disagrees with its shape")
    return Entry(shape, type_name, start + first)
