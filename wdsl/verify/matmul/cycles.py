"""Makes full-sized operands that cycle through a few hundred rows of A and columns of B.

One small product, of [columns, rows], then gives every element of C.
"""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wdsl.base.arrays import Array
from wdsl.formats.codec import numpy_type
from wdsl.model import Matmul, Tensor
from wdsl.verify.guards import bits_of
from wdsl.verify.matmul.storage import filled, locate

ROW_PERIOD = 251
COLUMN_PERIOD = 257
"""Both periods are primes, so that no tile's size makes a misplaced row or column look like the right one."""
COPY_VALUES = 1 << 19


def whole_a(case: Matmul, rows: Array) -> Array:
    """Make A's storage from a few rows, given as they are stored."""
    return _repeated(case.tensors["a"], rows, case.m, ROW_PERIOD)


def whole_b(case: Matmul, columns: Array) -> Array:
    """Make B's storage from a few columns, given as [columns, k]."""
    return _repeated(case.tensors["b"], columns.astype(numpy_type(case.b)), case.n, COLUMN_PERIOD)


def columns_of_c(case: Matmul, small: Array) -> Callable[[slice], Array]:
    """Make a function that expands the small product into some whole columns of C."""
    c = case.tensors["c"]

    def columns(part: slice) -> Array:
        batches, indexes = locate(c, part)
        chosen = small[_cycled(batches, indexes, case.n, COLUMN_PERIOD)]
        return _stretched(chosen, _cycled(batches, 0, case.m, ROW_PERIOD), case.m)

    return columns


def whole_c(case: Matmul, small: Array) -> Array:
    """Expand the small product into all of C, as [batch, m, n]."""
    columns = columns_of_c(case, small)(slice(0, case.batch * case.n))
    return columns.reshape(case.batch, case.n, case.m).swapaxes(1, 2)


def in_small_product(case: Matmul, batches: Array, rows: Array, columns: Array) -> tuple[Array, Array]:
    """Give the columns and rows of the small product that these elements of C repeat."""
    return _cycled(batches, columns, case.n, COLUMN_PERIOD), _cycled(batches, rows, case.m, ROW_PERIOD)


def first_cycle(case: Matmul, result: Array) -> tuple[Array, tuple[Array, Array]]:
    """Give a corner of the output in which little repeats, as [batches, rows, columns] of f64.

    With it come the places of its elements in the small product.
    """
    rows, columns = min(case.m, ROW_PERIOD), min(case.n, COLUMN_PERIOD)
    batches = min(case.batch, max(ROW_PERIOD // rows, COLUMN_PERIOD // columns))
    corner = case.tensors["c"].view(result)[:batches, :rows, :columns].astype(np.float64)
    return corner, in_small_product(case, *np.indices(corner.shape))


def _cycled(batches: Array, indexes: Array | int, size: int, period: int) -> Array:
    """Say which of the pattern's lines a row or column holds. No two neighbouring batches start alike."""
    stride = size if size % period else size + 1
    cycled: Array = (batches * stride + indexes) % period
    return cycled


def _repeated(tensor: Tensor, pattern: Array, size: int, period: int) -> Array:
    """Make an input's storage, whose `size` rows of A or columns of B cycle through `pattern`'s lines."""
    if tensor.row_major == (tensor.name == "a"):  # Its lines run along k.
        return filled(tensor, lambda part: pattern[_cycled(*locate(tensor, part), size, period)], COPY_VALUES)
    across = np.ascontiguousarray(pattern.T)

    def make(part: slice) -> Array:
        batches, places = locate(tensor, part)
        return _stretched(across[places], _cycled(batches, 0, size, period), size)

    return filled(tensor, make, COPY_VALUES)


def _stretched(lines: Array, firsts: Array, length: int) -> Array:
    """Repeat each line to this length, starting at its own place in `firsts`."""
    repeated = np.tile(bits_of(lines), -(-(int(firsts.max()) + length) // lines.shape[1]))
    if not firsts.any():
        return repeated[:, :length].view(lines.dtype)
    windows: Array = sliding_window_view(repeated, length, axis=1)[np.arange(len(lines)), firsts]
    return windows.view(lines.dtype)
