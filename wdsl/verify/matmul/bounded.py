"""The bounded pass holds each element of the timed output to its own bound around the f64 product.

Where that product would take long, some whole rows and columns are compared, and a `Projection` of all the
elements points out which others to compare.
"""

from functools import cached_property, partial

import numpy as np
from msgspec import Struct

from wdsl.base.arrays import SLICE_VALUES, Array, in_threads, slices
from wdsl.base.blas import quiet_blas
from wdsl.formats.codec import numpy_type
from wdsl.model import Check, Matmul
from wdsl.verify.guards import bits_of, poison
from wdsl.verify.matmul import causes
from wdsl.verify.matmul.arithmetic import Arithmetic, is_integer
from wdsl.verify.matmul.error_model import K_STEP, ErrorModel
from wdsl.verify.matmul.failure import Failure
from wdsl.verify.matmul.pairing import Index
from wdsl.verify.matmul.projection import Cell, Projection
from wdsl.verify.matmul.storage import line_slices, locate, mismatches, stray_write
from wdsl.verify.matmul.timed import TimedOperands
from wdsl.verify.mismatches import Mismatches
from wdsl.verify.store import Arrays
from wdsl.verify.streams import Stream

SAMPLED_LINES = 16
WEAK_BOUND = 0.8
SCAN_VALUES = 1 << 20
_CHEAP_MULTIPLIES = 1 << 27
_CHEAP_ELEMENTS = 1 << 20
_VALUES_AN_ELEMENT = 8
"""An element's bound takes about as long as making so many values of an operand."""
_SUSPECTS = 4
_SUSPECTS_OF_A_FAULT = 64
"""Once an output is known to be wrong, more of it is compared, so that the message shows the pattern."""


class Band(Struct, frozen=True):
    """Holds the `Reference` for every element of these rows in these columns, in each batch."""

    rows: Array
    columns: Array
    value: Array
    tolerance: Array
    reordering: Array


class BoundedPass:
    def __init__(self, arithmetic: Arithmetic, timed: TimedOperands, projection: Projection) -> None:
        self.case, self.arithmetic = timed.case, arithmetic
        self._timed, self._projection = timed, projection
        self.model = ErrorModel(timed.case, arithmetic, timed.operands)

    @cached_property
    def bands(self) -> list[Band]:
        case, timed, bands = self.case, self._timed, []
        key = "reference", timed.key, case.problem(), case.seed, self.arithmetic
        for rows, columns in _sampled(case):
            values = timed.values + _VALUES_AN_ELEMENT * case.batch * len(rows) * len(columns)
            make = partial(self._band, rows, columns)
            arrays = timed.store.arrays((*key, len(rows), len(columns)), values, make)
            bands.append(Band(rows, columns, **arrays))
        return bands

    def check(self, result: Array) -> Check | Failure:
        case = self.case
        if fault := stray_write(case, result, self._timed.operands["c"]) or self._unusable_values(result):
            return self.failure(f"bounded pass: {fault}", result)
        output, found = case.tensors["c"].view(result), mismatches(self.model.pairing)
        errors = []
        for band in self.bands:
            got = output[:, _as_index(band.rows)][:, :, _as_index(band.columns)]
            errors.append(np.abs(got.astype(np.float64) - band.value))
            batches, rows, columns = wrong = np.nonzero(~(errors[-1] <= band.tolerance))
            found.add((batches, band.rows[rows], band.columns[columns]), got[wrong], band.value[wrong])
        compared = None if _is_cheap(case) else checked_elements(case)
        if compared and not found.count:
            cells = self._projection.suspects(self.model, result, _SUSPECTS_OF_A_FAULT)
            found, compared = compare_cells(self.model, result, cells[:_SUSPECTS])
            if found.count:
                found, compared = compare_cells(self.model, result, cells)
        if found.count:
            return self.failure(f"bounded pass: {found.describe(self._cause(found), compared)}", result)

        values = [band.value for band in self.bands]
        bound = relative_norm([band.tolerance for band in self.bands], values)
        weak = bound is not None and bound >= WEAK_BOUND
        note = "bound too weak: it is about as large as the result" if weak else None
        return Check("weak" if weak else "full", note=note, bound=bound, error=relative_norm(errors, values))

    def rotation_failure(self, result: Array) -> Failure | None:
        """Check an output of calls that took several routings in turn, any of which may have come last."""
        timed = self._timed
        for ids in timed.loaded["ids"]:
            model = ErrorModel(self.case, self.arithmetic, {**timed.operands, "ids": ids})
            if not compare_cells(model, result, self._projection.suspects(model, result, _SUSPECTS))[0].count:
                return None
        return self.failure("bounded pass: the timed output is right for none of the calls' routings", result)

    def failure(self, message: str, result: Array) -> Failure:
        return Failure(message, self._timed.operands, result.copy(), self.model.whole_product)

    def _band(self, rows: Array, columns: Array) -> Arrays:
        case = self.case
        shape = (case.batch, len(rows), len(columns))
        arrays = {name: np.empty(shape) for name in ("value", "tolerance", "reordering")}
        depth = min(case.k, K_STEP)
        most_lines = SLICE_VALUES // max(depth, min(len(rows), len(columns), K_STEP), SAMPLED_LINES)
        piece_rows, piece_columns = min(len(rows), most_lines), min(len(columns), most_lines)
        lines = piece_rows + piece_columns
        pieces = [
            (batches, row_part, column_part)
            for batches in slices(case.batch, max(lines * depth, piece_rows * piece_columns))
            for row_part in slices(len(rows), values=most_lines)
            for column_part in slices(len(columns), values=most_lines)
        ]

        def compute(piece: tuple[slice, slice, slice]) -> None:
            batches, row_part, column_part = piece
            together = (batches.stop - batches.start) * lines
            chosen = _as_index(rows[row_part]), _as_index(columns[column_part])
            reference = self.model.reference(batches, *chosen, together)
            for name, array in arrays.items():
                array[piece] = getattr(reference, name)

        with quiet_blas():
            in_threads(compute, pieces)
        return arrays

    def _unusable_values(self, result: Array) -> str | None:
        """Look through the whole output for NaN, infinity and poison, and describe any that is there."""
        case, c, found = self.case, self.case.tensors["c"], mismatches(self.model.pairing)
        output = c.lines(result)

        def scan(part: slice) -> None:
            unusable = _is_unusable(case.c, output[part])
            if unusable.any():
                line, rows = np.nonzero(unusable)
                batches, columns = (along[line] for along in locate(c, part))
                found.add((batches, rows, columns), output[part][line, rows], np.full(len(rows), np.nan))

        in_threads(scan, line_slices(c, SCAN_VALUES))
        if not found.count:
            return None
        for index, place in enumerate(found.places[:SAMPLED_LINES]):
            batch, row, column = (slice(at, at + 1) for at in np.unravel_index(place, found.shape))
            found.expected[index] = self.model.reference(batch, row, column, 2).value.item()
        return found.describe(self._cause(found))

    def _cause(self, found: Mismatches) -> str | None:
        return causes.of_error(self.case, self.arithmetic, found, self.model.b)


def compare_cells(model: ErrorModel, result: Array, cells: list[Cell]) -> tuple[Mismatches, int]:
    """Give the elements of these cells that are beyond their bounds, and the number that were compared."""
    output, found = model.case.tensors["c"].view(result), mismatches(model.pairing)

    def compare(cell: Cell) -> int:
        got = output[cell]
        reference = model.reference(*cell, got.size + 1)
        with np.errstate(invalid="ignore"):
            wrong = np.nonzero(~(np.abs(got.astype(np.float64) - reference.value) <= reference.tolerance))
        places = [indexes + part.start for indexes, part in zip(wrong, cell, strict=True)]
        found.add(places, got[wrong], reference.value[wrong])
        return int(got.size)

    with quiet_blas():
        return found, sum(in_threads(compare, cells))


def checked_elements(case: Matmul) -> int:
    """Count the elements whose reference is computed before the output is seen."""
    return case.batch * (
        case.m * case.c_columns if _is_cheap(case) else SAMPLED_LINES * (case.m + case.c_columns)
    )


def relative_norm(tops: list[Array], bottoms: list[Array]) -> float | None:
    """Divide the norm of `tops` by that of `bottoms`. Give None if `bottoms` is all zero, or beyond f64."""
    scale = max(float(np.abs(part).max()) for part in bottoms)
    if not 0 < scale < np.inf:
        return None
    with np.errstate(over="ignore"):
        top, bottom = (
            sum(float(np.square(part / scale).sum()) for part in parts) for parts in (tops, bottoms)
        )
    return float(np.sqrt(top / bottom)) if np.isfinite(top) else None


def _is_cheap(case: Matmul) -> bool:
    """Say whether the whole f64 product costs little, or little more than its sampled lines would."""
    elements = case.batch * case.m * case.c_columns
    small = elements <= _CHEAP_ELEMENTS and elements * case.k <= _CHEAP_MULTIPLIES
    return small or min(case.m, case.c_columns) <= 2 * SAMPLED_LINES


def _sampled(case: Matmul) -> list[tuple[Array, Array]]:
    """Choose all rows in all columns if that is cheap, and else some whole columns and some whole rows."""
    rows, columns = np.arange(case.m), np.arange(case.c_columns)
    if _is_cheap(case):
        return [(rows, columns)]
    some_rows, some_columns = (
        _spread(Stream(case.seed, "sampled"), size) for size in (case.m, case.c_columns)
    )
    return [(rows, some_columns), (some_rows, columns)]


def _spread(stream: Stream, size: int) -> Array:
    """Pick the first place, the last, and one at random from each equal stretch between them."""
    edges = np.arange(SAMPLED_LINES - 1) * (size - 2) // (SAMPLED_LINES - 2) + 1
    between = edges[:-1] + stream.words(SAMPLED_LINES - 2, 4).astype(np.int64) % np.diff(edges)
    places: Array = np.concatenate([[0], between, [size - 1]])
    return places


def _as_index(places: Array) -> Index:
    """Turn consecutive places into a slice, which spares a copy."""
    first, last = int(places[0]), int(places[-1])
    return slice(first, last + 1) if last - first + 1 == len(places) else places


def _is_unusable(type_name: str, values: Array) -> Array:
    if is_integer(type_name):
        return np.asarray(values == poison(type_name)[0])
    exponent = bits_of(np.array([np.inf], numpy_type(type_name)))[0]
    return np.asarray(bits_of(values) & exponent == exponent)
