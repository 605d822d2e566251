"""Turns one binding's expression into a column."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

from msgspec import Struct
from msgspec.structs import replace

from wdsl.base.diagnostics import Fix, Problems, clip, did_you_mean, series
from wdsl.language import vocabulary
from wdsl.language.evaluate import arithmetic, operators
from wdsl.language.evaluate.bindings import Binding, Reach, is_membership, names_in, ungrouped
from wdsl.language.evaluate.columns import REPORTED, Axis, Column, Fault, Program, axes_of, constant
from wdsl.language.syntax import tree
from wdsl.model.values import BadValueError, Text, mention


class Names(Protocol):
    program: Program
    problems: Problems

    def lookup(self, name: str, as_members: bool) -> Column | None:
        """Give the column of a name that the binding reads, or None if the name is unknown."""

    def is_field(self, name: str) -> bool: ...

    def directory_of(self, binding: Binding) -> str: ...

    def report_unknown(self, binding: Binding, node: tree.Name, words: Sequence[str]) -> None: ...


class Position(Struct, frozen=True):
    """Describes what surrounds a part of an expression."""

    reach: Reach
    tied: frozenset[Axis] = frozenset()
    """An enclosing item of a list names these axes too, so they keep one value within that item."""
    option: str | None = None
    compared_words: tuple[str, ...] = ()
    """This part is compared with a field or an option that takes these words."""


class Translator:
    def __init__(self, names: Names, binding: Binding, order: tuple[int, ...]) -> None:
        """`order` ranks the binding's scope and file, for its axes."""
        self._names, self._binding, self._order = names, binding, order

    def column(self, node: tree.Expression, position: Position) -> Column:
        node = ungrouped(node)
        if isinstance(node, tree.Number):
            try:
                return constant(arithmetic.literal(node.digits, node.unit))
            except BadValueError as error:
                return self._refuse(node, error.message)
        if isinstance(node, tree.Name):
            return self._name(node, position)
        if isinstance(node, tree.Chain):
            return self._chain(node, position)
        if isinstance(node, tree.Items | tree.Range):
            if self._binding.role == "condition" and position.reach is not Reach.MEMBERS:
                fix = "write `a in [f16, bf16]` or `a not in [f16, bf16]`"
                return self._refuse(node, "in `where` and `expect` a list may only follow `in`", fix)
            if isinstance(node, tree.Items):
                return self._items(node, position)
            return self._range(node, position)
        if isinstance(node, tree.Call):
            return self._call(node, position)
        if isinstance(node, tree.Prefix):
            function = operators.invert if node.operator == "not" else arithmetic.negate
            return self._apply(function, [self.column(node.operands[0], position)], node)
        assert not isinstance(node, tree.Group)
        if isinstance(node, tree.Boolean):
            return constant(node.value)
        return constant(Text(node.text, self._names.directory_of(self._binding)))

    def _apply(
        self, function: Callable[..., object], inputs: Sequence[Column], node: tree.Expression
    ) -> Column:
        return self._names.program.apply(function, inputs, self._binding, node)

    def _refuse(self, node: tree.Node, message: str, fix: Fix | None = None) -> Column:
        self._names.problems.add(self._binding.span(node), message, fix)
        return REPORTED

    def _name(self, node: tree.Name, position: Position) -> Column:
        column = self._names.lookup(node.text.lower(), position.reach is Reach.MEMBERS)
        if column is None:
            option, name = position.option, self._binding.name
            words = position.compared_words or vocabulary.field_words(name)
            words = vocabulary.option_words(option) if option else words
            self._names.report_unknown(self._binding, node, words)
            return REPORTED
        if not node.options:
            return column
        path = tuple(option.text.lower() for option in node.options)
        if path[0] not in (options := vocabulary.options()):
            fix = did_you_mean(path[0], options) or f"there are {series(options, 'and')}"
            return self._refuse(node.options[0], f"no backend has an option `{clip(path[0])}`", fix)
        if len(path) != 1 + (path[0] == vocabulary.PARAMS):
            return self._refuse(node, "an option is read as `backend.path` or `backend.params.tile_m`")
        return self._apply(partial(operators.option_of, path=path), [column], node)

    def _chain(self, node: tree.Chain, position: Position) -> Column:
        is_comparison = node.operators[0] in ("==", "!=", "in", "not in")
        if is_comparison:
            words = self._words_of(node.operands[0]) or self._words_of(node.operands[1])
            position = replace(position, compared_words=words)
        result = first = self.column(node.operands[0], position)
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            if is_membership(node):
                listed = self.column(operand, Position(Reach.MEMBERS, compared_words=position.compared_words))
                right = self._names.program.gather(operators.Members, listed, self._binding, operand)
            else:
                right = self.column(operand, position)
            if operator in ("and", "or"):
                sides = [self._apply(operators.truth, [side], node) for side in (result, right)]
                function = partial(_logical, operator == "or")
                result = self._names.program.apply(function, sides, self._binding, node, sees_faults=True)
            else:
                result = self._apply(operators.BINARY[operator], [result, right], node)
        if is_comparison and first is not REPORTED:
            self._check_comparison(node, is_membership(node) or position.reach is Reach.MEMBERS)
        return result

    def _words_of(self, node: tree.Expression) -> tuple[str, ...]:
        """If the expression names a field or an option, give the words that it takes."""
        node = ungrouped(node)
        if not isinstance(node, tree.Name) or not self._names.is_field(node.text.lower()):
            return ()
        if node.options:
            return vocabulary.option_words(node.options[0].text.lower())
        return vocabulary.field_words(node.text.lower())

    def _check_comparison(self, node: tree.Chain, as_members: bool) -> None:
        """Flag a comparison of a field with what it can never be, which would drop cases in silence."""
        subject, other = map(ungrouped, node.operands)
        if not isinstance(subject, tree.Name) or not self._names.is_field(subject.text.lower()):
            return
        name, options = subject.text.lower(), subject.options
        is_backend = name in ("backend", "baseline") and not options
        words = self._words_of(subject)
        for candidate in other.operands if isinstance(other, tree.Items) else (other,):
            if isinstance(candidate, tree.Call) and candidate.operands and is_backend:
                fix = f"write `{name} == {clip(candidate.function.text)} and {name}.OPTION == ...`"
                self._refuse(candidate, f"comparing `{name}` ignores options", fix)
            elif isinstance(candidate, tree.Name) and not self._names.is_field(candidate.text.lower()):
                column = self._names.lookup(candidate.text.lower(), as_members)
                word = column.values[0] if column and not column.axes and not candidate.options else None
                if isinstance(word, str) and word not in words:
                    is_path = is_backend and word in vocabulary.option_words("path")
                    self._names.problems.warn(
                        self._binding.span(candidate),
                        f"`{clip(self._binding.span(subject).text)}` is never {mention(word)}",
                        f"did you mean `{name}.path`?" if is_path else None,
                    )

    def _call(self, node: tree.Call, position: Position) -> Column:
        name = node.function.text.lower()
        options = tuple(option.text.lower() if option else None for option in node.options)
        inputs = [
            self.column(operand, replace(position, option=option or name))
            for option, operand in zip(options, node.operands, strict=True)
        ]
        if name not in vocabulary.functions():
            if name in vocabulary.words():
                return self._refuse(node.function, f"`{name}` takes no options")
            fix = vocabulary.WORD_HINTS.get(name) or did_you_mean(name, vocabulary.functions())
            return self._refuse(node.function, f"unknown backend or function `{clip(name)}`", fix)
        seen = set()
        for token in filter(None, node.options):
            if token.text.lower() in seen:
                return self._refuse(token, f"`{clip(token.text)}` is set twice")
            seen.add(token.text.lower())
        return self._apply(partial(operators.call, name, options), inputs, node)

    def _axis(self, node: tree.Expression, position: Position, size: int = 0) -> Axis:
        return Axis(size, (*self._order, node.start), position.reach is Reach.DIRECT, self._binding)

    def _items(self, node: tree.Items, position: Position) -> Column:
        if not node.operands:
            return self._refuse(node, "a list cannot be empty")
        as_members = position.reach is Reach.MEMBERS
        inside = position if as_members else replace(position, reach=Reach.LISTED)
        items = []
        for item in node.operands:
            place = inside
            if isinstance(item, tree.Compound) and item.height > 1:
                beside = (name for name, reach in names_in(item) if reach is Reach.DIRECT)
                columns = filter(None, (self._names.lookup(name, as_members) for name in beside))
                place = replace(inside, tied=inside.tied.union(axes_of(columns)))
            items.append(self.column(item, place))
        return self._names.program.splice(items, position.tied, self._axis(node, position), node)

    def _range(self, node: tree.Range, position: Position) -> Column:
        bounds = []
        for operand in node.operands:
            column = self.column(operand, position)
            if column.axes:
                fix = "give it fixed bounds and keep the cases that you want with `where`"
                return self._refuse(operand, "the bounds of a range cannot depend on a list", fix)
            if isinstance(column.values[0], Fault):
                return column
            bounds.append(column.values[0])
        try:
            values = operators.integer_range(node.stride, *bounds)
        except BadValueError as error:
            return self._refuse(node, error.message, error.fix)
        # `len` overflows on the longest ranges.
        size = (values[-1] - values[0]) // values.step + 1 if isinstance(values, range) else len(values)
        return Column((self._axis(node, position, size),), values) if size > 1 else constant(values[0])


def _logical(deciding: bool, left: Any, right: Any) -> object:
    """Compute `and` or `or`, ignoring a fault on the right if the left side decides."""
    return left if left is deciding or isinstance(left, Fault) else right
