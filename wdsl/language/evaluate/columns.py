"""Expressions are computed for all cases at once, each over just the axes that it depends on.

Axes are known as soon as a column is made, and its values only after `Program.run`. So a sweep can be
counted, and refused, before any of it is expanded. A column with no axis has its value at once.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from math import prod
from typing import Any

from msgspec import Struct

from wdsl.base.diagnostics import MOST_ERRORS, Problems, SourceError, Span
from wdsl.language.evaluate.bindings import Binding
from wdsl.language.syntax.tree import Expression
from wdsl.model.values import BadValueError

MOST_CASES = 1_000_000
MOST_OPERATIONS = 30_000_000
"""This limits a whole workload, so that a long expression over a long sweep does not seem to hang."""
_OPERATIONS_A_COLUMN = 5
MOST_LET_READINGS = 2_000_000
"""A `let` that follows a field or a list is worked out anew for each innermost `case` that reads it."""
_READINGS_TO_JUDGE_BY = 50_000


class Axis(Struct, frozen=True, eq=False):
    size: int
    order: tuple[int, ...]
    """Of several axes, the one with the lowest order changes slowest."""
    is_active: bool
    """This is true for an axis of the case, and false for a list that is spliced or that follows `in`."""
    owner: Binding | None


class Column(Struct, eq=False):
    axes: tuple[Axis, ...]
    values: Sequence[Any] = ()
    """There is a value for each combination of the axes, the last changing fastest. Any may be a `Fault`."""


class Fault(Struct, frozen=True, eq=False):
    """Stands in for a value that could not be had. It is an error only in a case that `where` keeps."""

    binding: Binding | None = None
    """This is None for a fault that has been reported already."""
    node: Expression | None = None
    """This is None if the binding's field refused the whole value."""
    error: BadValueError | None = None


_Step = tuple[Column, Callable[[], Sequence[Any]]]

REPORTED = Column((), (Fault(),))


def constant(value: object) -> Column:
    return Column((), (value,))


def count(axes: Iterable[Axis]) -> int:
    return prod([axis.size for axis in axes])


def axes_of(columns: Iterable[Column]) -> tuple[Axis, ...]:
    return tuple({axis: None for column in columns for axis in column.axes})


def in_order(axes: Iterable[Axis]) -> tuple[Axis, ...]:
    return tuple(sorted(axes, key=lambda axis: axis.order))


def spread(column: Column, axes: tuple[Axis, ...]) -> Sequence[Any]:
    """Repeat the column's values over these axes, which include its own."""
    if column.axes == axes:
        return column.values
    if not column.axes:
        return [column.values[0]] * count(axes)
    strides, stride = {}, 1
    for axis in reversed(column.axes):
        strides[axis] = stride
        stride *= axis.size
    indices = [0]
    for axis in reversed(axes):
        if stride := strides.get(axis, 0):
            indices = [start + index for start in range(0, axis.size * stride, stride) for index in indices]
        else:
            indices *= axis.size
    return list(map(column.values.__getitem__, indices))


def _guarded(
    function: Callable[..., object], binding: Binding, node: Expression | None, sees_faults: bool, *row: Any
) -> object:
    if not sees_faults:
        for value in row:
            if type(value) is Fault:
                return value
    try:
        return function(*row)
    except BadValueError as error:
        return Fault(binding, node, error.with_traceback(None))


def _mapped(
    function: Callable[..., object], inputs: Sequence[Column], axes: tuple[Axis, ...], faults_are_errors: bool
) -> list[Any]:
    values = map(function, *(spread(column, axes) for column in inputs))
    if not faults_are_errors:
        return list(values)
    found, faults = [], 0
    for value in values:
        found.append(value)
        if type(value) is Fault and (faults := faults + 1) == MOST_ERRORS:
            break
    return found + [REPORTED.values[0]] * (count(axes) - len(found))


class Budget:
    """Counts the cases and the work that a whole workload asks for, and refuses too many."""

    def __init__(self, problems: Problems, sweeps: int) -> None:
        self._problems, self._sweeps = problems, sweeps
        self._operations = self._cases = self._sweeps_done = self._let_readings = 0

    def read_let(self, binding: Binding) -> None:
        """Count one reading, and refuse as soon as the pace shows that the whole file would have too many."""
        self._let_readings += 1
        in_all = self._let_readings * self._sweeps // (self._sweeps_done + 1)
        if self._let_readings > _READINGS_TO_JUDGE_BY and in_all > MOST_LET_READINGS:
            message = (
                f"more than {MOST_LET_READINGS:,} readings of `let`s that vary, over all cases, are refused"
            )
            raise self._problems.fatal(
                binding.place, message, "shorten the chain, or sweep a list in one case"
            )

    def add_cases(self, cases: int, span: Span) -> None:
        self._sweeps_done += 1
        self._cases += cases
        if self._cases > MOST_CASES:
            verb = "this makes" if cases == self._cases else "this brings the file to"
            raise self._too_many(verb, self._cases, span)

    def _too_many(self, verb: str, cases: int, span: Span) -> SourceError:
        amount = f"{cases:,}" if cases < 10**24 else "over 10**24"
        message = f"{verb} {amount} cases, and more than {MOST_CASES:,} are refused"
        fix = "cases are counted before `where`; thin a range with `step` or `times`"
        return self._problems.fatal(span, message, fix)

    def spend(self, operations: int, binding: Binding, node: Expression | None = None) -> None:
        self._operations += operations + _OPERATIONS_A_COLUMN
        if operations > MOST_CASES:
            raise self._too_many("this makes", operations, binding.span(node))
        if self._operations > MOST_OPERATIONS:
            message = (
                f"expressions that take more than {MOST_OPERATIONS:,} operations over all cases are refused"
            )
            raise self._problems.fatal(binding.span(node), message, "shorten them, or sweep fewer cases")


class Program:
    """Makes columns from columns, and keeps what is left to compute in a workable order."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._steps: list[_Step] = []
        self._inactive_steps: list[_Step] = []
        """These steps have no axis of the case, and an `in` may need them early."""

    def apply(
        self,
        function: Callable[..., object],
        inputs: Sequence[Column],
        binding: Binding,
        node: Expression | None = None,
        *,
        sees_faults: bool = False,
        faults_are_errors: bool = False,
    ) -> Column:
        """Apply `function` case by case. A fault among the inputs is the result, unless it `sees_faults`.

        Where `faults_are_errors`, as no `where` can drop them, the first hundred stand for all the rest.
        """
        axes = inputs[0].axes if len(inputs) == 1 else axes_of(inputs)
        self._budget.spend(count(axes) if axes else len(inputs), binding, node)
        if not axes:
            row = [column.values[0] for column in inputs]
            return constant(_guarded(function, binding, node, sees_faults, *row))
        guarded = partial(_guarded, function, binding, node, sees_faults)
        return self._defer(axes, partial(_mapped, guarded, inputs, axes, faults_are_errors))

    def splice(self, items: Sequence[Column], tied: Collection[Axis], like: Axis, node: Expression) -> Column:
        """Make a list's column. Its new axis is `like` this one, and absorbs the items' unshared axes."""
        assert like.owner
        outer = tuple(axis for axis in axes_of(items) if axis.is_active or axis in tied)
        inner = [in_order(axis for axis in item.axes if axis not in outer) for item in items]
        sizes = [count(axes) for axes in inner]
        if sum(sizes) == 1:
            return items[0]
        self._budget.spend(count(outer) * sum(sizes), like.owner, node)

        def compute() -> list[Any]:
            parts = [spread(item, outer + axes) for item, axes in zip(items, inner, strict=True)]
            values: list[Any] = []
            for row in range(count(outer)):
                for part, size in zip(parts, sizes, strict=True):
                    values += part[row * size : (row + 1) * size]
            return values

        return self._defer((*outer, Axis(sum(sizes), like.order, like.is_active, like.owner)), compute)

    def gather(
        self, collect: Callable[[Sequence[Any]], object], column: Column, binding: Binding, node: Expression
    ) -> Column:
        """Call `collect` on all the column's values along the axes that are not the case's."""
        if isinstance(column.values, range) and not column.axes[0].is_active:
            return constant(collect(column.values))
        outer = tuple(axis for axis in column.axes if axis.is_active)
        inner = tuple(axis for axis in column.axes if not axis.is_active)
        self._budget.spend(count(column.axes), binding, node)

        def compute() -> list[Any]:
            values, size = spread(column, outer + inner), count(inner)
            rows = (values[start : start + size] for start in range(0, len(values), size))
            return [next((v for v in row if type(v) is Fault), None) or collect(row) for row in rows]

        if outer:
            return self._defer(outer, compute)
        self._run(self._inactive_steps)
        return Column((), compute())

    def run(self) -> None:
        self._run(self._inactive_steps)
        self._run(self._steps)

    def _defer(self, axes: tuple[Axis, ...], compute: Callable[[], Sequence[Any]]) -> Column:
        column = Column(axes)
        is_active = any(axis.is_active for axis in axes)
        (self._steps if is_active else self._inactive_steps).append((column, compute))
        return column

    @staticmethod
    def _run(steps: list[_Step]) -> None:
        """Run the steps and drop each when it is done, which frees the columns that only it needed."""
        steps.reverse()
        while steps:
            column, compute = steps.pop()
            column.values = compute()
