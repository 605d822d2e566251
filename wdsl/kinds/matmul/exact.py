"""The exact pass: operands whose product is the same in any order of summation, compared everywhere.

A and B repeat a few hundred rows and columns, so one small product gives every element of C.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wdsl.case import Matmul
from wdsl.formats import codec
from wdsl.formats.planes import Planes
from wdsl.kinds.blas import quiet_blas
from wdsl.kinds.matmul import causes
from wdsl.kinds.matmul.arithmetic import (
    Arithmetic,
    is_integer,
    is_power_of_two,
    precision,
    roundoff,
    scaling_roundoff,
)
from wdsl.kinds.matmul.lines import (
    AXES,
    Lines,
    lines_of_a,
    lines_of_b,
    lines_of_c,
    starting_output,
    stray_write,
)
from wdsl.kinds.matmul.patterns import COLUMN_PERIOD, GROUP, ROW_PERIOD, Pattern, Weights, fits, patterns
from wdsl.kinds.matmul.thinning import Thinning, thinned, thinning
from wdsl.kinds.mismatches import Mismatches
from wdsl.kinds.output import bits_of
from wdsl.kinds.streams import Stream
from wdsl.measurement import Check
from wdsl.operands import Array, Operands, Runnable, without_guards
from wdsl.slices import in_threads

_LARGEST_F16_SUM = 2.0**15
_LARGEST_START = 4
_COPY_VALUES = 1 << 19


class ExactPass:
    def __init__(self, case: Matmul, arithmetic: Arithmetic, timed_start: Array) -> None:
        self.case, self.arithmetic = case, arithmetic
        self.poisoned = None if case.beta else timed_start
        # Sums of more bits could not be scaled into an f16 output from weights that are still normal.
        self.sum_bits = min(precision(arithmetic.acc), precision("f32" if case.c == "f16" else "f64"))
        self.limit = 2.0**self.sum_bits
        if is_integer(case.c):
            room = np.iinfo(np.int32).max - _LARGEST_START * abs(case.beta)
            self.limit = min(self.limit, room / max(1.0, abs(case.alpha)))
        self.notes: list[str] = []

    def check(self, runnable: Runnable) -> Check:
        case = self.case
        coverages: list[float] = []
        for pattern in patterns(case, self.arithmetic, self.sum_bits):
            plan = self._thinning(pattern)
            if plan is None:
                types = (
                    f"b = {case.b}, c = {case.c}, mul = {self.arithmetic.mul}, acc = {self.arithmetic.acc}"
                )
                self.notes.append(f"the {pattern.name} set is not exact with {types}")
                continue
            if fault := self._launch(runnable, pattern, plan, first=not coverages):
                return Check("full", f"exact pass, {pattern.name} set: {fault}")
            coverages.append(plan.coverage if pattern.covers_k else 1.0)
            if coverages[-1] < 1:
                self.notes.append(f"the {pattern.name} set covered {plan.coverage:.1%} of k")
            if pattern.a.foreign:
                self.notes.append(f"wdsl cannot encode {case.a}, so only the wide a set ran")
        note = "; ".join(dict.fromkeys(self.notes)) or None
        if not coverages:
            return Check("none", note=note)
        return Check("partial" if note else "full", note=note, coverage=min(coverages))

    def _thinning(self, pattern: Pattern) -> Thinning | None:
        """None where these types cannot multiply the set exactly."""
        case, quantized = self.case, self.arithmetic.activation_block is not None
        if quantized and (case.b == "u8" or precision(case.b) < precision("i8")):
            return None
        plan = thinning(pattern, self.limit, GROUP if quantized else 1, signed=case.b != "u8")
        if plan is None or not (pattern.a.foreign or is_integer(case.a)):
            return plan
        # These weights were not made to measure, and cannot be scaled.
        held = quantized or is_integer(case.a) or fits(pattern.a.values, precision(self.arithmetic.mul)).all()
        return plan if held and plan.largest_sum <= self.limit and self._scale(plan) == 1 else None

    def _scale(self, plan: Thinning) -> float:
        """A power of two for A that keeps an f16 output finite."""
        largest = plan.largest_sum * abs(self.case.alpha)
        if self.case.c != "f16" or is_integer(self.case.a) or largest <= _LARGEST_F16_SUM:
            return 1.0
        return 2.0 ** -math.ceil(math.log2(largest / _LARGEST_F16_SUM))

    def _launch(self, runnable: Runnable, pattern: Pattern, plan: Thinning, first: bool) -> str | None:
        case, scale = self.case, self._scale(plan)
        rows, weights = _stored_rows(case.a, pattern.a, scale)
        a = _repeated(lines_of_a(case), rows, case.m, ROW_PERIOD)
        start, c = self._start(pattern, first)
        for columns in thinned(pattern.b, plan, Stream(case.seed, f"exact {pattern.name} runs")):
            b = _repeated(lines_of_b(case), columns.astype(codec.numpy_type(case.b)), case.n, COLUMN_PERIOD)
            runnable.load(Operands(a, b, c))
            runnable.run(1)
            result = runnable.result()
            with quiet_blas():
                sums = columns.astype(np.float64) @ weights.T
            expected = case.alpha * sums + case.beta * start
            slack = self._slack(plan, scale, start)
            if fault := stray_write(case, result, c) or self._compare(result, expected, slack, pattern):
                return fault
        return None

    def _start(self, pattern: Pattern, first: bool) -> tuple[Array, Array]:
        """C's first values as [columns, rows], and its storage. Later sets' sums leave no room for any."""
        case = self.case
        start = np.zeros((len(pattern.b), len(pattern.a.values)))
        if self.poisoned is not None:
            return start, self.poisoned
        if first:
            start += Stream(case.seed, "exact c").words(start.size, 1).reshape(start.shape)
            start = start % (2 * _LARGEST_START + 1) - _LARGEST_START
        return start, starting_output(case, self._columns(start.astype(codec.numpy_type(case.c))))

    def _slack(self, plan: Thinning, scale: float, start: Array) -> float:
        """What alpha and beta may add by rounding; 0 where they cannot."""
        case = self.case
        unit = scaling_roundoff(case, self.arithmetic)
        added = abs(case.beta) * float(np.abs(start).max())
        largest = abs(case.alpha) * scale * plan.largest_sum + added
        grid = min(abs(case.alpha) * scale or math.inf, abs(case.beta) if added else math.inf)
        exact = is_power_of_two(case.alpha) and (not added or is_power_of_two(case.beta))
        whole = not is_integer(case.c) or grid >= 1
        if not unit or (exact and whole and (not added or largest * unit <= grid)):
            return 0.0
        self.notes.append("alpha or beta rounds, so the last bits were left to the bounded pass")
        return (4 + math.sqrt(min(plan.run, case.k))) * unit * largest + (not whole or is_integer(case.c))

    def _compare(self, result: Array, expected: Array, slack: float, pattern: Pattern) -> str | None:
        case, lines = self.case, lines_of_c(self.case)
        with np.errstate(over="ignore"):
            nearest = expected.astype(codec.numpy_type(case.c))
        # Where c cannot hold a value either neighbour will do, and the farther is under a step away.
        steps = np.ldexp(2 * roundoff(case.c), np.frexp(expected)[1] - 1)
        allowed = slack + np.where((nearest.astype(np.float64) == expected) & (slack == 0), 0, steps)
        found = Mismatches(case.c, (case.batch, case.m, case.n), AXES)
        output, wanted = lines.view(without_guards(result)), self._columns(nearest)

        def compare_part(part: slice) -> None:
            differs = bits_of(output[part]) != bits_of(wanted(part))
            if not differs.any():
                return
            line, rows = np.nonzero(differs)
            batches, columns = (along[line] for along in lines.locate(part))
            places = (
                _cycled(batches, columns, case.n, COLUMN_PERIOD),
                _cycled(batches, rows, case.m, ROW_PERIOD),
            )
            got = output[part][line, rows]
            with np.errstate(invalid="ignore"):
                wrong = ~(np.abs(got.astype(np.float64) - expected[places]) <= allowed[places])
            found.add((batches[wrong], rows[wrong], columns[wrong]), got[wrong], expected[places][wrong])

        in_threads(compare_part, lines.slices(_COPY_VALUES))
        return (
            found.describe(causes.of_inexact(case, self.arithmetic, pattern.name, found))
            if found.count
            else None
        )

    def _columns(self, small: Array) -> Callable[[slice], Array]:
        """Columns of C from their [columns, rows] pattern."""
        case, lines = self.case, lines_of_c(self.case)

        def columns(part: slice) -> Array:
            batches, indexes = lines.locate(part)
            chosen = small[_cycled(batches, indexes, case.n, COLUMN_PERIOD)]
            return _stretched(chosen, _cycled(batches, 0, case.m, ROW_PERIOD), case.m)

        return columns


def _stored_rows(type_name: str, weights: Weights, scale: float) -> tuple[Array, Array]:
    """The scaled rows as they are stored, and the f64 values that this storage really holds."""
    stored = weights.stored
    if isinstance(stored, np.ndarray):
        return stored, weights.values.astype(np.float64)
    if isinstance(stored, Planes):
        factor = np.float32(scale)
        planes = replace(
            stored, d=stored.d * factor, dmin=None if stored.dmin is None else stored.dmin * factor
        )
        return codec.pack(type_name, planes), np.multiply(weights.values, scale, dtype=np.float64)
    rows = (weights.values * scale).astype(codec.numpy_type(type_name))
    return rows, rows.astype(np.float64)


def _cycled(batches: Array, indexes: Array | int, size: int, period: int) -> Array:
    """Which of the pattern's lines a row or column holds. No two neighbouring batches start alike."""
    stride = size + (size % period == 0)
    cycled: Array = (batches * stride + indexes) % period
    return cycled


def _repeated(lines: Lines, pattern: Array, size: int, period: int) -> Array:
    """An input's storage, whose `size` rows of A or columns of B cycle through the pattern's [lines, k]."""
    if lines.along_k:
        return lines.filled(lambda part: pattern[_cycled(*lines.locate(part), size, period)], _COPY_VALUES)
    across = np.ascontiguousarray(pattern.T)

    def make(part: slice) -> Array:
        batches, places = lines.locate(part)
        return _stretched(across[places], _cycled(batches, 0, size, period), size)

    return lines.filled(make, _COPY_VALUES)


def _stretched(lines: Array, firsts: Array, length: int) -> Array:
    """Each line repeated to this length, from its own first place on."""
    repeated = np.tile(bits_of(lines), -(-(int(firsts.max()) + length) // lines.shape[1]))
    if not firsts.any():
        return repeated[:, :length].view(lines.dtype)
    windows: Array = sliding_window_view(repeated, length, axis=1)[np.arange(len(lines)), firsts]
    return windows.view(lines.dtype)
