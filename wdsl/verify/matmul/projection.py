"""Looks at every element of an output for a 64th of the cost of computing it.

The rows of A are added up in groups of 64, each row with a random weight. Multiplying these sums by B gives
what the same weighted sums of C's rows must be, so a wrong element shows as a gap in its group and column.

A gap is only a lead. Rounding leaves gaps too, so the elements behind the widest ones are then computed in
f64 and held to their own bounds. A projection can therefore never fail a correct kernel.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from wdsl.base.arrays import Array, in_threads, slices
from wdsl.base.sizes import ceil_div
from wdsl.verify.blas import quiet_blas
from wdsl.verify.matmul.error_model import K_STEP, decoded
from wdsl.verify.matmul.timed import TimedOperands
from wdsl.verify.store import Arrays
from wdsl.verify.streams import Stream

GROUP_ROWS = 64
_PIECE_VALUES = 1 << 18

Cell = tuple[slice, slice, slice]
"""A cell is one column of one group of rows, in one batch."""
Reader = Callable[[slice, slice, slice], Array]
"""A reader gives these batches, rows and columns of a matrix."""


class Projection:
    def __init__(self, timed: TimedOperands) -> None:
        self._case, self._timed = timed.case, timed
        self._groups = ceil_div(timed.case.m, GROUP_ROWS)
        # Integers keep the sums of an integer product exact, and many sizes keep errors from cancelling.
        words = Stream(timed.case.seed, "projection").words(timed.case.m, 1)
        self._weights = (32.0 + words % 32) * np.where(words & 128, -1, 1)

    def suspects(self, b: Array, result: Array, count: int) -> list[Cell]:
        """Find the cells that are farthest from the product of the timed a and this b, the worst first."""
        output = self._case.tensors["c"].view(result)
        with quiet_blas(), np.errstate(all="ignore"):
            gaps = self._project(lambda *piece: output[piece], self._case.n)["sums"]
            self._measure_gaps(gaps, self._case.tensors["b"].view(b))
        flat = np.nan_to_num(gaps, copy=False, nan=np.inf).ravel()
        widest = np.argpartition(flat, -min(count, flat.size))[-count:]
        places = np.unravel_index(widest[np.argsort(-flat[widest])], gaps.shape)
        return [
            (slice(batch, batch + 1), self._rows(slice(group, group + 1)), slice(column, column + 1))
            for batch, group, column in zip(*places, strict=True)
        ]

    @cached_property
    def _of_a(self) -> Arrays:
        case, timed = self._case, self._timed
        a = case.tensors["a"].view(timed.operands["a"])
        return timed.store.arrays(
            ("projection", timed.a_key, case.seed),
            case.batch * case.m * case.k,
            lambda: self._project(lambda *piece: decoded(case.a, a, *piece)[0], case.k),
        )

    def _project(self, read: Reader, length: int) -> Arrays:
        """Give the weighted `sums` and the `squares` of each group of rows of a [batch, m, length] matrix."""
        case, width = self._case, min(length, K_STEP)
        sums = np.empty((case.batch, self._groups, length))
        squares = np.empty((case.batch, self._groups, ceil_div(length, width)))

        def project(piece: tuple[slice, slice, slice]) -> None:
            batches, groups, along = piece
            values = read(batches, self._rows(groups), along)
            for group in range(groups.start, groups.stop):
                first = (group - groups.start) * GROUP_ROWS
                rows = values[:, first : first + GROUP_ROWS].astype(np.float64, copy=False)
                with np.errstate(all="ignore"):
                    sums[batches, group, along] = self._weights[self._rows(slice(group, group + 1))] @ rows
                    squares[batches, group, along.start // width] = np.einsum("prc,prc->p", rows, rows)

        pieces = [
            (batches, groups, along)
            for batches in slices(case.batch, case.m * width, _PIECE_VALUES)
            for groups in slices(self._groups, GROUP_ROWS * width, _PIECE_VALUES)
            for along in slices(length, values=width)
        ]
        in_threads(project, pieces)
        return {"sums": sums, "squares": squares.sum(axis=2)}

    def _measure_gaps(self, sums: Array, b: Array) -> None:
        """Replace each sum of the output by its distance from the truth, relative to its operands' norms."""
        case, of_a = self._case, self._of_a

        def measure(piece: tuple[slice, slice]) -> None:
            batches, columns = piece
            values = b[batches, :, columns].astype(np.float64)
            with np.errstate(all="ignore"):
                gaps = np.abs(sums[batches, :, columns] - self._expected(batches, values, columns))
                of_b = np.einsum("pkc,pkc->pc", values, values)
                squares = of_a["squares"][batches, :, None] * of_b[:, None]
                sums[batches, :, columns] = np.where(gaps == 0, 0, gaps / np.sqrt(squares))

        pieces = [
            (batches, columns)
            for batches in slices(case.batch, case.k * case.n, _PIECE_VALUES)
            for columns in slices(case.n, min(case.k, _PIECE_VALUES // GROUP_ROWS), _PIECE_VALUES)
        ]
        in_threads(measure, pieces)

    def _expected(self, batches: slice, b: Array, columns: slice) -> Array:
        case = self._case
        expected: Array = case.alpha * (self._of_a["sums"][batches] @ b)
        return expected + case.beta * self._of_start[batches, :, columns] if case.beta else expected

    @cached_property
    def _of_start(self) -> Array:
        start = self._case.tensors["c"].view(self._timed.operands["c"])
        return self._project(lambda *piece: start[piece], self._case.n)["sums"]

    def _rows(self, groups: slice) -> slice:
        return slice(groups.start * GROUP_ROWS, min(groups.stop * GROUP_ROWS, self._case.m))
