"""The bounded pass: whole rows and columns of the timed output against the reference, and a scan of all."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from wdsl.case import Matmul
from wdsl.formats.codec import numpy_type
from wdsl.kinds.blas import quiet_blas
from wdsl.kinds.matmul import causes
from wdsl.kinds.matmul.arithmetic import Arithmetic, is_integer
from wdsl.kinds.matmul.bound import K_STEP, Bound, Index
from wdsl.kinds.matmul.lines import AXES, lines_of_c, stray_write
from wdsl.kinds.matmul.timed import TimedOperands
from wdsl.kinds.mismatches import Mismatches
from wdsl.kinds.output import bits_of, poison
from wdsl.kinds.store import Arrays, Store
from wdsl.kinds.streams import Stream
from wdsl.measurement import Check
from wdsl.operands import Array, geometry, without_guards
from wdsl.slices import SLICE_VALUES, in_threads, slices

SAMPLED_LINES = 16
WEAK_BOUND = 0.8
SCAN_VALUES = 1 << 20


@dataclass(frozen=True)
class Band:
    """Every element of these rows in these columns, in each batch, with its `Reference`."""

    rows: Array
    columns: Array
    value: Array
    tolerance: Array
    reordering: Array


class BoundedPass:
    def __init__(self, case: Matmul, arithmetic: Arithmetic, timed: TimedOperands, store: Store) -> None:
        self.case, self.arithmetic, self._start = case, arithmetic, timed.operands.c
        self._bound = Bound(case, arithmetic, timed.operands)
        self.bands = []
        for rows, columns in _sampled(case):
            key = ("reference", timed.key, case.problem(), case.seed, arithmetic, len(rows), len(columns))
            arrays = store.arrays(key, timed.values, partial(self._band, rows, columns))
            self.bands.append(Band(rows, columns, **arrays))

    def check(self, result: Array) -> Check:
        case = self.case
        if fault := stray_write(case, result, self._start) or self._unusable_values(result):
            return Check("full", f"bounded pass: {fault}")
        output, found = geometry(case)[2].view(without_guards(result)), self.mismatches()
        errors = []
        for band in self.bands:
            got = output[:, band.rows[:, None], band.columns]
            errors.append(np.abs(got.astype(np.float64) - band.value))
            batches, rows, columns = wrong = np.nonzero(~(errors[-1] <= band.tolerance))
            found.add((batches, band.rows[rows], band.columns[columns]), got[wrong], band.value[wrong])
        fault = found.describe(self._cause(found), checked_elements(case)) if found.count else None

        values = [band.value for band in self.bands]
        bound = _relative_norm([band.tolerance for band in self.bands], values)
        weak = bound is not None and bound >= WEAK_BOUND
        return Check(
            "weak" if weak else "full",
            fault and f"bounded pass: {fault}",
            "bound too weak: it is about as large as the result" if weak else None,
            bound=bound,
            error=_relative_norm(errors, values),
        )

    def mismatches(self) -> Mismatches:
        return Mismatches(self.case.c, (self.case.batch, self.case.m, self.case.n), AXES)

    def _band(self, rows: Array, columns: Array) -> Arrays:
        case = self.case
        shape = (case.batch, len(rows), len(columns))
        arrays = {name: np.empty(shape) for name in ("value", "tolerance", "reordering")}
        depth = min(case.k, K_STEP)
        most_lines = SLICE_VALUES // max(depth, SAMPLED_LINES)
        lines = min(len(rows), most_lines) + min(len(columns), most_lines)
        pieces = [
            (batches, row_part, column_part)
            for batches in slices(case.batch, lines * depth)
            for row_part in slices(len(rows), values=most_lines)
            for column_part in slices(len(columns), values=most_lines)
        ]

        def compute(piece: tuple[slice, slice, slice]) -> None:
            batches, row_part, column_part = piece
            together = (batches.stop - batches.start) * lines
            chosen = _as_index(rows[row_part]), _as_index(columns[column_part])
            reference = self._bound.reference(batches, *chosen, together)
            for name, array in arrays.items():
                array[piece] = getattr(reference, name)

        with quiet_blas():
            in_threads(compute, pieces)
        return arrays

    def _unusable_values(self, result: Array) -> str | None:
        """NaN, infinity or poison anywhere."""
        case, lines, found = self.case, lines_of_c(self.case), self.mismatches()
        output = lines.view(without_guards(result))

        def scan(part: slice) -> None:
            unusable = _is_unusable(case.c, output[part])
            if unusable.any():
                line, rows = np.nonzero(unusable)
                batches, columns = (along[line] for along in lines.locate(part))
                found.add((batches, rows, columns), output[part][line, rows], np.full(len(rows), np.nan))

        in_threads(scan, lines.slices(SCAN_VALUES))
        if not found.count:
            return None
        for index, place in enumerate(found.places[:SAMPLED_LINES]):
            batch, row, column = (slice(at, at + 1) for at in np.unravel_index(place, found.shape))
            found.expected[index] = self._bound.reference(batch, row, column, 2).value.item()
        return found.describe(self._cause(found))

    def _cause(self, found: Mismatches) -> str | None:
        return causes.of_error(self.case, self.arithmetic, found)


def checked_elements(case: Matmul) -> int:
    whole = min(case.m, case.n) <= 2 * SAMPLED_LINES
    return case.batch * (case.m * case.n if whole else SAMPLED_LINES * (case.m + case.n))


def _sampled(case: Matmul) -> list[tuple[Array, Array]]:
    """Some whole columns and the rest of some whole rows, so that every row and column is touched."""
    rows, columns = np.arange(case.m), np.arange(case.n)
    if checked_elements(case) == case.batch * case.m * case.n:
        return [(rows, columns)]
    some_rows, some_columns = (_spread(Stream(case.seed, "sampled"), size) for size in (case.m, case.n))
    return [(rows, some_columns), (some_rows, columns)]


def _spread(stream: Stream, size: int) -> Array:
    """The first, the last, and one at random from each equal stretch between them."""
    edges = np.arange(SAMPLED_LINES - 1) * (size - 2) // (SAMPLED_LINES - 2) + 1
    between = edges[:-1] + stream.words(SAMPLED_LINES - 2, 4).astype(np.int64) % np.diff(edges)
    places: Array = np.concatenate([[0], between, [size - 1]])
    return places


def _as_index(places: Array) -> Index:
    """A slice where they are consecutive, which spares a copy."""
    first, last = int(places[0]), int(places[-1])
    return slice(first, last + 1) if last - first + 1 == len(places) else places


def _is_unusable(type_name: str, values: Array) -> Array:
    if is_integer(type_name):
        return np.asarray(values == poison(type_name)[0])
    exponent = bits_of(np.array([np.inf], numpy_type(type_name)))[0]
    return np.asarray(bits_of(values) & exponent == exponent)


def _relative_norm(tops: list[Array], bottoms: list[Array]) -> float | None:
    """None where the result is zero throughout, or beyond f64."""
    scale = max(float(np.abs(part).max()) for part in bottoms)
    if not 0 < scale < np.inf:
        return None
    with np.errstate(over="ignore"):
        top, bottom = (
            sum(float(np.square(part / scale).sum()) for part in parts) for parts in (tops, bottoms)
        )
    return float(np.sqrt(top / bottom)) if np.isfinite(top) else None
