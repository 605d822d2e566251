"""Makes full-sized operands that cycle through a few hundred rows of A and columns of B.

One small product, of [columns, rows], then gives every element of C.
"""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wdsl.base.arrays import Array
from wdsl.base.sizes import ceil_div
from wdsl.formats.codec import numpy_type
from wdsl.model import Matmul, Tensor
from wdsl.model.routing import UNUSED
from wdsl.verify.guards import bits_of
from wdsl.verify.matmul.pairing import Pairing
from wdsl.verify.matmul.storage import filled, locate

ROW_PERIOD = 251
COLUMN_PERIOD = 257
"""Both periods are primes, so that no tile's size makes a misplaced row or column look like the right one."""
COPY_VALUES = 1 << 19


class Cycles:
    """Says which of the pattern's rows and columns lie where, under one routing."""

    def __init__(self, case: Matmul, ids: Array | None = None, same_a: bool = False) -> None:
        """With `same_a`, every matrix of A starts at the pattern's first row."""
        self.case, self.pairing = case, Pairing(case, ids)
        self._row_stride = 0 if same_a else _stride(case.m, ROW_PERIOD)
        self._column_stride = _stride(case.b_columns, COLUMN_PERIOD)

    def whole_a(self, rows: Array) -> Array:
        """Make A's storage from a few rows, given as they are stored."""
        return _repeated(self.case.tensors["a"], rows, self._row_stride, ROW_PERIOD)

    def rows_of_lines(self, lines: slice) -> Array:
        """Say which of the pattern's rows each of these lines of a row-major A holds."""
        return self._rows(*locate(self.case.tensors["a"], lines))

    def whole_b(self, columns: Array) -> Array:
        """Make B's storage from a few columns, given as [columns, k]."""
        stored = columns.astype(numpy_type(self.case.b))
        return _repeated(self.case.tensors["b"], stored, self._column_stride, COLUMN_PERIOD)

    def whole_bias(self, values: Array) -> Array:
        """Make the bias from a value for each of the pattern's rows. A batch shares it, so needs `same_a`."""
        matrices, rows = np.indices((self.case.experts or 1, self.case.m))
        bias: Array = values.astype(np.float32)[self._rows(matrices, rows)]
        return bias.ravel()

    def columns_of_c(self, small: Array) -> Callable[[slice], Array]:
        """Make a function that expands the small product into some whole columns of C."""
        c, padded = self.case.tensors["c"], with_unused(small)

        def columns(part: slice) -> Array:
            batches, indexes = locate(c, part)
            chosen, firsts = self.in_small_product(batches, np.zeros_like(indexes), indexes)
            return _stretched(padded[chosen], firsts, self.case.m)

        return columns

    def whole_c(self, small: Array) -> Array:
        """Expand the small product into all of C, as [batch, m, columns]."""
        case = self.case
        columns = self.columns_of_c(small)(slice(0, case.batch * case.c_columns))
        return columns.reshape(case.batch, case.c_columns, case.m).swapaxes(1, 2)

    def in_small_product(self, batches: Array, rows: Array, columns: Array) -> tuple[Array, Array]:
        """Give the columns and rows of the small product that these elements of C repeat.

        An unused slot has the column that `with_unused` adds.
        """
        matrices = self.pairing.matrices(batches, columns)
        cycled = (batches * self._column_stride + self.pairing.b_columns(columns)) % COLUMN_PERIOD
        return np.where(matrices == UNUSED, -1, cycled), self._rows(np.maximum(matrices, 0), rows)

    def first_cycle(self, result: Array) -> tuple[Array, tuple[Array, Array]]:
        """Give a corner of the output in which little repeats, as [batches, rows, columns] of f64.

        With it come the places of its elements in the small product.
        """
        case = self.case
        rows, columns = min(case.m, ROW_PERIOD), min(case.c_columns, COLUMN_PERIOD)
        batches = min(case.batch, max(ROW_PERIOD // rows, COLUMN_PERIOD // columns))
        corner = case.tensors["c"].view(result)[:batches, :rows, :columns].astype(np.float64)
        return corner, self.in_small_product(*np.indices(corner.shape))

    def _rows(self, matrices: Array, rows: Array) -> Array:
        cycled: Array = (matrices.astype(np.int64) * self._row_stride + rows) % ROW_PERIOD
        return cycled


def with_unused(small: Array) -> Array:
    """Add a last column of zeros to a small product."""
    return np.concatenate([small, np.zeros_like(small[:1])])


def _stride(size: int, period: int) -> int:
    """Each matrix starts so many lines of the pattern after the one before. No two neighbours start alike."""
    return size if size % period else size + 1


def _repeated(tensor: Tensor, pattern: Array, stride: int, period: int) -> Array:
    """Make an input's storage, whose rows of A or columns of B cycle through `pattern`'s lines."""

    def along_k(part: slice) -> Array:
        batches, lines = locate(tensor, part)
        chosen: Array = pattern[(batches * stride + lines) % period]
        return chosen

    if tensor.row_major == (tensor.name == "a"):
        return filled(tensor, along_k, COPY_VALUES)
    transposed = np.ascontiguousarray(pattern.T)

    def across_k(part: slice) -> Array:
        batches, places = locate(tensor, part)
        return _stretched(transposed[places], batches * stride % period, tensor.line_length)

    return filled(tensor, across_k, COPY_VALUES)


def _stretched(lines: Array, firsts: Array, length: int) -> Array:
    """Repeat each line to this length, starting at its own place in `firsts`."""
    repeated = np.tile(bits_of(lines), ceil_div(int(firsts.max()) + length, lines.shape[1]))
    if not firsts.any():
        return repeated[:, :length].view(lines.dtype)
    windows: Array = sliding_window_view(repeated, length, axis=1)[np.arange(len(lines)), firsts]
    return windows.view(lines.dtype)
