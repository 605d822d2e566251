"""Fills an output with poison that shows what was never written, between guards that show stray writes."""

import numpy as np

from wdsl.base.arrays import Array, in_threads, slices
from wdsl.formats import PLAIN_TYPES
from wdsl.formats.codec import numpy_type
from wdsl.model import Tensor
from wdsl.model.tensors import GUARD_BYTES

_GUARD_BYTE = 0x3C
"""This makes a small finite number in every float type. Adding to a NaN or a huge number leaves no trace."""
_INTEGER_POISON_BYTE = 0x81
_FLOAT_POISON_BYTE = 0xFF
FILL_VALUES = 1 << 22


def bits_of(values: Array) -> Array:
    """View the values as unsigned integers, which compare and copy quickly whatever the type."""
    return values.view(f"u{values.itemsize}")


def same_bits(first: Array, second: Array) -> bool:
    if first.flags.c_contiguous and first.nbytes % 8 == 0:
        return np.array_equal(first.reshape(-1).view(np.uint64), second.reshape(-1).view(np.uint64))
    return np.array_equal(bits_of(first), bits_of(second))


def poison(type_name: str) -> Array:
    """Give one value that no product gives: a NaN with every bit set, or an integer near the type's least."""
    byte = _INTEGER_POISON_BYTE if PLAIN_TYPES[type_name].integer else _FLOAT_POISON_BYTE
    return _repeated(byte, type_name)


def guard(type_name: str) -> Array:
    return _repeated(_GUARD_BYTE, type_name)


def guarded(tensor: Tensor) -> Array:
    """Make storage for an output: poisoned elements between two guard bands."""
    type_name, size, band = tensor.type, tensor.size, tensor.guard_bytes // tensor.element_bytes
    storage = np.empty(size + 2 * band, numpy_type(type_name))
    storage[:band] = storage[-band:] = guard(type_name)
    inside, pattern = bits_of(tensor.inside_guards(storage)), bits_of(poison(type_name))[0]
    in_threads(lambda part: inside[part].fill(pattern), slices(size, values=FILL_VALUES))
    return storage


def storage_fault(result: Array, start: Array) -> str | None:
    """Describe any change to the output's size, type or guard bands since it was `start`."""
    if result.shape != start.shape or result.dtype != start.dtype:
        return f"the output is {result.size:,} of {result.dtype}, not {start.size:,} of {start.dtype}"
    band = GUARD_BYTES // result.itemsize
    for side, part, order in (("after", slice(-band, None), 1), ("before", slice(band), -1)):
        changed = np.flatnonzero((bits_of(result[part]) != bits_of(start[part]))[::order])
        if changed.size:
            return (
                f"wrote outside the output: {changed.size:,} changed in the guard band {side} it, "
                f"from {changed[0] + 1} to {changed[-1] + 1} elements away"
            )
    return None


def _repeated(byte: int, type_name: str) -> Array:
    return np.full(PLAIN_TYPES[type_name].bytes, byte, np.uint8).view(numpy_type(type_name))
