"""Defines what the readers of headers share: the place of a tensor in its file, and their errors."""

from msgspec import Struct


class Entry(Struct, frozen=True):
    shape: tuple[int, ...]
    """The slowest axis comes first, as in numpy."""
    type_name: str
    """This is wdsl's name for the type, or the file's own name where wdsl has none."""
    offset: int
    big_endian: bool = False
    column_major: bool = False


class DamagedError(Exception):
    """The header cannot be right. The text says why, without the file's name."""


class UnsupportedError(Exception):
    """The file may be sound, but wdsl does not read its kind. The text says why, without the file's name."""


def checked_shape(shape: object) -> tuple[int, ...]:
    if not isinstance(shape, list | tuple) or len(shape) > 8:
        raise DamagedError("a shape is not a short list of sizes")
    if not all(type(size) is int and 0 <= size < 2**63 for size in shape):
        raise DamagedError("a shape holds something other than a size")
    return tuple(shape)
