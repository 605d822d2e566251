"""Draws seeded values that are the same on every machine and numpy version, however they are sliced.

Only PCG64's raw words and exactly rounded arithmetic are used: numpy may change its distributions, and
each system's libm rounds in its own way.
"""

from functools import cache, lru_cache
from importlib import import_module

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from wdsl.base.arrays import Array, random_words
from wdsl.base.errors import InputError
from wdsl.formats import PLAIN_TYPES
from wdsl.formats.codec import numpy_type
from wdsl.model.data import Constant, Normal, Uniform

Generated = Normal | Uniform | Constant

_TABLE_SIZE = 1 << 16
_UNIT_DEVIATION = 5.386765
_INTEGER_DEVIATION = 32
"""Normal integers have this deviation. An integer C starts with them if beta is not 0."""
_KEPT_MANTISSA_BITS = 10


class Stream(Struct, frozen=True):
    """A stream is endless and can be entered anywhere. Streams with different names are independent."""

    seed: int
    name: str

    def words(self, count: int, word_bytes: int, start: int = 0) -> Array:
        """Draw unsigned integers of 1, 2, 4 or 8 bytes."""
        return random_words(self.seed, self.name, count, word_bytes, start)

    def values(self, data: Generated, type_name: str, count: int, start: int = 0) -> Array:
        """Draw a flat array of a plain type. Floats use their whole mantissa."""
        if isinstance(data, Constant):
            return np.full(count, convert(np.array([data.value], np.float64), type_name)[0])
        if type_name not in ("f32", "f64"):
            return _table(data, type_name).take(self.words(count, 2, start))
        word_bytes = PLAIN_TYPES[type_name].bytes
        words = self.words(count, word_bytes, start)
        if isinstance(data, Uniform):
            fractions = (
                words * 2.0**-32 if type_name == "f32" else (words >> np.uint64(1)).view(np.int64) * 2.0**-63
            )
            return convert(fractions * (data.hi - data.lo) + data.lo, type_name)
        values: Array = _table(data, type_name).take(
            words.view("<u2")[word_bytes // 2 - 1 :: word_bytes // 2]
        )
        low_bits = PLAIN_TYPES[type_name].precision - 1 - _KEPT_MANTISSA_BITS
        bits = values.view(words.dtype)
        bits ^= words & words.dtype.type((1 << low_bits) - 1)
        return values


def convert(values: Array, type_name: str) -> Array:
    """Round to a plain type, or raise `InputError` if a value lies beyond its range."""
    dtype = numpy_type(type_name)
    if PLAIN_TYPES[type_name].integer:
        values = np.rint(values)
    lowest, highest = value_range(type_name)
    for extreme in (float(values.min()), float(values.max())):
        if not lowest <= extreme <= highest:
            raise InputError(f"the data holds {extreme:g}, and {type_name} spans {lowest:g} to {highest:g}")
    if dtype.itemsize < 4:
        values = values.astype(np.float32, copy=False)  # some ml_dtypes versions go this way, some do not
    return values.astype(dtype, copy=False)


@cache
def value_range(type_name: str) -> tuple[float, float]:
    """Give a plain type's least and greatest finite values."""
    dtype = numpy_type(type_name)
    # Like `numpy_type`, this imports ml_dtypes only for a type of its own.
    package = np if dtype.isbuiltin == 1 else import_module("ml_dtypes")
    limits = (package.iinfo if PLAIN_TYPES[type_name].integer else package.finfo)(dtype)
    return float(limits.min), float(limits.max)


def is_symmetric(data: object) -> bool:
    """Say whether the values' signs are independent, and as often negative as positive."""
    return isinstance(data, Normal) or (isinstance(data, Uniform) and data.lo == -data.hi)


@lru_cache(maxsize=32)
def _table(data: Normal | Uniform, type_name: str) -> Array:
    integer = PLAIN_TYPES[type_name].integer
    if isinstance(data, Uniform):
        span = _quantiles() * (data.hi - data.lo + integer)
        return convert(data.lo + (np.floor(span) if integer else span), type_name)
    if not integer:
        return convert(_bell(), type_name)
    lowest, highest = value_range(type_name)
    centre = (lowest + highest + 1) // 2
    return convert(np.clip(centre + _INTEGER_DEVIATION * _bell(), lowest, highest), type_name)


def _quantiles() -> NDArray[np.float64]:
    return (np.arange(_TABLE_SIZE, dtype=np.float64) + 0.5) / _TABLE_SIZE


@cache
def _bell() -> NDArray[np.float64]:
    """Tabulate Tukey's lambda distribution at 1/8, which is nearly normal and needs only square roots."""
    roots = np.sqrt(np.sqrt(np.sqrt(_quantiles())))
    bell: NDArray[np.float64] = _UNIT_DEVIATION * (roots - roots[::-1])
    return bell
