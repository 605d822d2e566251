"""Looks at every element of an output for a 64th of the cost of computing it.

The rows of A are added up in groups of 64, each row with a random weight. Multiplying these sums by B gives
what the same weighted sums of C's rows must be, so a wrong element shows as a gap in its group and column.

A gap is only a lead. Rounding leaves gaps too, so the elements behind the widest ones are then computed in
f64 and held to their own bounds. A projection can therefore never fail a correct kernel.

An activation is not linear, so with one the whole product is computed, and then added up like the output.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from wdsl.base.arrays import Array, in_threads, slices
from wdsl.base.blas import quiet_blas
from wdsl.base.sizes import ceil_div
from wdsl.model.routing import UNUSED
from wdsl.verify.matmul.error_model import K_STEP, ErrorModel
from wdsl.verify.matmul.pairing import Index, Part
from wdsl.verify.matmul.stored_a import StoredA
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

    def suspects(self, model: ErrorModel, result: Array, count: int) -> list[Cell]:
        """Find the cells that are farthest from the product of the model's operands, the worst first.

        Its a and its bias must be the timed ones.
        """
        with quiet_blas(), np.errstate(all="ignore"):
            gaps = self._of_output(self._case.tensors["c"].view(result))
            is_linear = self._case.activation == "none"
            if not is_linear:
                gaps -= self._of_output(model.product())
            self._measure_gaps(gaps, model, is_linear)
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
        a = StoredA(case, timed.operands)
        return timed.store.arrays(
            ("projection", timed.a_key, case.seed),
            case.a_matrices * case.m * case.k,
            lambda: self._project(lambda *piece: a.decoded(*piece)[0], case.a_matrices, case.k),
        )

    def _of_output(self, matrices: Array) -> Array:
        return self._project(lambda *piece: matrices[piece], len(matrices), matrices.shape[2])["sums"]

    def _project(self, read: Reader, count: int, length: int) -> Arrays:
        """Give the weighted `sums` and the `squares` of each group of rows of [count, m, length] values."""
        case, width = self._case, min(length, K_STEP)
        sums = np.empty((count, self._groups, length))
        squares = np.empty((count, self._groups, ceil_div(length, width)))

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
            for batches in slices(count, case.m * width, _PIECE_VALUES)
            for groups in slices(self._groups, GROUP_ROWS * width, _PIECE_VALUES)
            for along in slices(length, values=width)
        ]
        in_threads(project, pieces)
        return {"sums": sums, "squares": squares.sum(axis=2)}

    def _measure_gaps(self, sums: Array, model: ErrorModel, subtracts: bool) -> None:
        """Replace each sum of the output by its distance from the truth, relative to its operands' norms.

        An unused slot is infinitely far off unless its sums are 0.
        """
        case, of_a, everything = self._case, self._of_a, slice(None)
        if model.pairing.ids is not None:
            unused = model.pairing.ids == UNUSED
            sums[:, :, unused] = np.where(sums[:, :, unused] == 0, 0, np.inf)

        def measure(piece: tuple[slice, Part, Index]) -> None:
            batches, part, columns = piece
            b = model.b[batches, :, part.b_columns].astype(np.float64)
            with np.errstate(all="ignore"):
                gaps = sums[batches, :, columns]
                if subtracts:
                    gaps = gaps - case.alpha * (of_a["sums"][part.matrices] @ b) - self._added(*piece)
                squares = of_a["squares"][part.matrices, :, None] * np.einsum("pkc,pkc->pc", b, b)[:, None]
                sums[batches, :, columns] = np.where(gaps == 0, 0, np.abs(gaps) / np.sqrt(squares))

        if case.experts:
            in_threads(
                measure,
                [(everything, each, each.places) for each in model.pairing.parts(everything, everything)],
            )
            return
        pieces: list[tuple[slice, Part, Index]] = [
            (batches, part, columns)
            for batches in slices(case.batch, case.k * case.n, _PIECE_VALUES)
            for columns in slices(case.n, min(case.k, _PIECE_VALUES // GROUP_ROWS), _PIECE_VALUES)
            for part in model.pairing.parts(batches, columns)
        ]
        in_threads(measure, pieces)

    def _added(self, batches: slice, part: Part, columns: Index) -> Array | float:
        """Give the sums of what is added to the product."""
        case = self._case
        added = case.beta * self._of_start[batches, :, columns] if case.beta else 0.0
        return added + self._of_bias[part.bias_row] if case.bias else added

    @cached_property
    def _of_start(self) -> Array:
        return self._of_output(self._case.tensors["c"].view(self._timed.operands["c"]))

    @cached_property
    def _of_bias(self) -> Array:
        return self._of_output(self._timed.operands["bias"].reshape(-1, self._case.m, 1))

    def _rows(self, groups: slice) -> slice:
        return slice(groups.start * GROUP_ROWS, min(groups.stop * GROUP_ROWS, self._case.m))
