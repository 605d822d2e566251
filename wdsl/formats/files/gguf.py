"""Reads the header of a GGUF file of version 2 or 3, in either byte order.

The `gguf` package's reader makes an array of every token in a vocabulary, which takes seconds on a real
model and has no limit on a damaged one.
"""

import struct
from mmap import mmap

from msgspec.structs import replace

from wdsl.base.sizes import round_up
from wdsl.formats.files.entry import DamagedError, Entry, UnsupportedError, checked_shape
from wdsl.formats.table import BLOCK_FORMATS, PLAIN_TYPES

MAGIC = b"GGUF"
_TYPES = {kind.ggml_id: name for table in (PLAIN_TYPES, BLOCK_FORMATS) for name, kind in table.items()}
_SCALAR_CODES = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_STRING, _ARRAY = 8, 9
_MOST_ENTRIES = 1 << 16
_MOST_STRINGS = 1 << 21
_LONGEST_NAME = 1024
_USUAL_ALIGNMENT = 32

Header = tuple[dict[str, float | None], dict[str, Entry]]
"""A header has the keys, with None for any value that is not a number, and then the tensors."""


def entries(file: mmap) -> dict[str, Entry]:
    return header(file)[1]


def header(file: mmap | bytes) -> Header:
    try:
        return _Reader(file).header()
    except (struct.error, OverflowError):
        raise DamagedError("its header is cut short or too long") from None


class _Reader:
    def __init__(self, file: mmap | bytes) -> None:
        self.file, self.place, self.strings = file, len(MAGIC), 0
        # Nothing names the byte order, but the version is a small number.
        self.order = ">" if file[self.place : self.place + 2] == b"\0\0" else "<"

    def header(self) -> Header:
        version, tensors, keys = self.number("I"), self.number("Q"), self.number("Q")
        if version not in (2, 3):
            raise UnsupportedError(f"its version is {version}, and wdsl reads GGUF 2 and 3")
        if max(tensors, keys) > _MOST_ENTRIES:
            raise DamagedError(f"it claims {tensors:,} tensors and {keys:,} keys")
        numbers = {self.name(): self.value(self.number("I")) for _ in range(keys)}
        alignment = numbers.get("general.alignment", _USUAL_ALIGNMENT)
        if not isinstance(alignment, int) or alignment < 1:
            raise DamagedError("its alignment is not a positive integer")
        found = {self.name(): self.entry() for _ in range(tensors)}
        start = round_up(self.place, alignment)
        return numbers, {name: replace(entry, offset=start + entry.offset) for name, entry in found.items()}

    def entry(self) -> Entry:
        axes = self.number("I")
        shape = checked_shape([self.number("Q") for _ in range(min(axes, 9))][::-1])
        type_id = self.number("I")
        return Entry(
            shape, _TYPES.get(type_id, f"ggml's type {type_id}"), self.number("Q"), self.order == ">"
        )

    def number(self, code: str) -> int:
        value: int = struct.unpack_from(self.order + code, self.file, self.place)[0]
        self.place += struct.calcsize(code)
        return value

    def name(self) -> str:
        length = self.number("Q")
        if length > _LONGEST_NAME:
            raise DamagedError(f"it claims a name of {length:,} bytes")
        self.place += length
        return self.file[self.place - length : self.place].decode(errors="replace")

    def value(self, kind: int) -> float | None:
        """Read a number, or skip a text or an array and return None."""
        if kind in _SCALAR_CODES:
            return self.number(_SCALAR_CODES[kind])
        kind, count = (self.number("I"), self.number("Q")) if kind == _ARRAY else (kind, 1)
        if kind in _SCALAR_CODES:
            self.place += count * struct.calcsize(_SCALAR_CODES[kind])
        elif kind == _STRING:
            self.skip_strings(count)
        else:
            raise DamagedError(f"a value has the unknown type {kind}")
        return None

    def skip_strings(self, count: int) -> None:
        self.strings += count
        if self.strings > _MOST_STRINGS:
            raise DamagedError(f"it claims {self.strings:,} strings")
        file, place, length = self.file, self.place, struct.Struct(f"{self.order}Q")
        for _ in range(count):
            place += length.size + length.unpack_from(file, place)[0]
        self.place = place
