"""Fills and checks a tensor's storage by the lines that are contiguous in it."""

from collections.abc import Callable

import numpy as np

from wdsl.base.arrays import SLICE_VALUES, Array, in_threads, slices
from wdsl.formats import PLAIN_TYPES, QUANTIZED
from wdsl.formats.codec import numpy_type
from wdsl.model import Matmul, Tensor
from wdsl.verify import guards
from wdsl.verify.matmul.pairing import Pairing
from wdsl.verify.mismatches import Mismatches

Source = Callable[[slice], Array]
"""A source gives the values of some consecutive lines."""


def line_slices(tensor: Tensor, values: int = SLICE_VALUES) -> list[slice]:
    return slices(tensor.batch * tensor.line_count, tensor.line_length, values)


def locate(tensor: Tensor, part: slice) -> tuple[Array, Array]:
    """Give the batch of each of these lines, and its index there."""
    batches, indexes = np.divmod(np.arange(part.start, part.stop), tensor.line_count)
    return batches, indexes


def filled(tensor: Tensor, source: Source, values: int = SLICE_VALUES) -> Array:
    """Make an input's storage."""
    storage = padded(tensor)
    _fill(tensor, storage, source, values)
    storage.flags.writeable = False
    return storage


def padded(tensor: Tensor) -> Array:
    """Make an input's storage with only its padding filled, so that reading that spoils a sum."""
    storage = np.empty(tensor.size, numpy_type(tensor.type))
    if tensor.leading > tensor.line_length:
        # Not the output's own NaN, which would pass through the sum and look like an unwritten value.
        tensor.padding(storage)[:] = _unusable(tensor.type)
    return storage


def starting_output(tensor: Tensor, source: Source | None = None) -> Array:
    """Make an output's storage, poisoned unless there is a source. Its padding is guarded too."""
    storage = guards.guarded(tensor)
    tensor.padding(storage)[:] = guards.guard(tensor.type)
    if source:
        _fill(tensor, storage, source, SLICE_VALUES)
    storage.flags.writeable = False
    return storage


def _unusable(type_name: str) -> Array | float:
    """In a block format, bytes of all ones make every scale a NaN or huge."""
    if type_name in QUANTIZED:
        return 0xFF
    return guards.poison(type_name) if PLAIN_TYPES[type_name].integer else np.nan


def _fill(tensor: Tensor, storage: Array, source: Source, values: int) -> None:
    lines = tensor.lines(storage)

    def fill_part(part: slice) -> None:
        lines[part] = source(part).reshape(-1, tensor.line_length)

    in_threads(fill_part, line_slices(tensor, values))


def mismatches(pairing: Pairing) -> Mismatches:
    """Make an empty collection of C's wrong elements."""
    case = pairing.case
    return Mismatches(
        case.c, (case.batch, case.m, case.c_columns), ("batch", "row", "column"), pairing.describe
    )


def stray_write(case: Matmul, result: Array, start: Array) -> str | None:
    """Describe the fault if anything but C's own elements has changed."""
    if fault := guards.storage_fault(result, start):
        return fault
    padding = guards.bits_of(case.tensors["c"].padding(result))
    columns, rows = np.nonzero(padding != guards.bits_of(guards.guard(case.c)))
    if not columns.size:
        return None
    return (
        f"wrote outside the output: {columns.size:,} changed in the padding between m and ldc, "
        f"first at row {case.m + rows[0]} of column {columns[0] % case.c_columns}"
    )
