"""Defines what each operator does to single values, and what a range holds."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from wdsl import catalog
from wdsl.language import vocabulary
from wdsl.language.evaluate import arithmetic
from wdsl.model import ALL
from wdsl.model.values import BadValueError, Call, Quantity, Shape, Text, Value, is_number, mention

UNSET = "unset"
"""An option reads as this word if the file gave it no value. No file can write the word itself."""


def truth(value: Value) -> bool:
    if not isinstance(value, bool):
        raise BadValueError(f"a condition is true or false, not {mention(value)}", "compare it, as in n == 1")
    return value


def invert(value: Value) -> bool:
    return not truth(value)


def equal(left: Value, right: Value) -> bool:
    if type(left) is int and type(right) is int:
        return left == right
    _refuse_all(right)
    return left in Members((right,))


class Members:
    """Holds the values that `in` or `==` tests another value against.

    Values of different kinds are unequal, but a bare backend or function equals itself with any options.
    """

    def __init__(self, values: Sequence[Value]) -> None:
        self._range = values if isinstance(values, range) else range(0)
        values = () if self._range else values
        self._keys = set(map(_key, values))
        self._functions = {value.name for value in values if isinstance(value, Call)}
        self._quoted = next(filter(_is_quoted_word, values), None)

    def __contains__(self, value: Any) -> bool:
        _refuse_all(value)
        if isinstance(value, str):
            if self._quoted and value != UNSET:
                raise BadValueError(f"{mention(self._quoted)} is text, not a word", "leave out the quotes")
            return value in self._keys or value in self._functions
        if isinstance(value, Call):
            return value in self._keys or value.name in self._keys
        if self._range:
            return is_number(value) and value.denominator == 1 and value.numerator in self._range
        return _key(value) in self._keys


def _key(value: Value) -> object:
    """Give a key that is the same for 1s and 1000ms, but differs for true and 1."""
    if isinstance(value, Quantity):
        return value.dimension, value.amount
    if isinstance(value, Text):
        return Text(value.text)
    return (value,) if isinstance(value, bool) else value


def _is_quoted_word(value: Value) -> bool:
    return isinstance(value, Text) and value.text.lower() in vocabulary.words()


def option_of(backend: Value, path: tuple[str, ...]) -> Value:
    """Read an option of a backend, as in `backend.path` or `backend.params.tile_m`."""
    _refuse_all(backend)
    call = Call(backend) if isinstance(backend, str) else backend
    if not isinstance(call, Call):
        raise BadValueError(f"{mention(backend)} has no options")
    holders = [call] if len(path) == 1 else [each for each in call.arguments if isinstance(each, Call)]
    for holder in holders:
        for option, value in holder.options:
            if option == path[-1]:
                return value
    info = catalog.backends().get(call.name)
    return info.families[0] if path == ("device",) and info and info.families else UNSET


def call(name: str, options: tuple[str | None, ...], *values: Value) -> Call:
    for value in values:
        if isinstance(value, Call) and (value.name != vocabulary.PARAMS or name == vocabulary.PARAMS):
            raise BadValueError(f"{mention(value)} cannot stand inside `{name}(...)`")
    pairs = list(zip(options, values, strict=True))
    arguments = tuple(value for option, value in pairs if option is None)
    return Call(name, arguments, tuple((option, value) for option, value in pairs if option is not None))


def integer_range(stride: str | None, first: Any, last: Any, amount: Any = 1) -> Sequence[int]:
    for bound in (first, last, amount):
        if not is_number(bound) or bound.denominator != 1:
            raise BadValueError(f"a range holds integers, not {mention(bound)}")
        if abs(bound) > arithmetic.MOST_INTEGER:
            raise BadValueError(f"{mention(bound)} is beyond the limit of 2**63")
    first, last, amount = int(first), int(last), int(amount)
    if first > last:
        raise BadValueError(f"the range {first}..{last} is empty", "a range ascends")
    if stride != "times":
        if amount < 1:
            raise BadValueError(f"a range ascends, so its `step` is at least 1, not {amount}")
        return range(first, last + 1, amount)
    if amount < 2 or first < 1:
        raise BadValueError("a range with `times` starts at 1 or more, and its factor is at least 2")
    values = [first]
    while values[-1] * amount <= last:
        values.append(values[-1] * amount)
    return values


def _refuse_all(value: Value) -> None:
    if isinstance(value, str) and value == ALL:
        fix = "it is known only on the machine; list the values instead"
        raise BadValueError("a condition cannot test `all`", fix)


def _ordering(symbol: str, compare: Callable[[Any, Any], bool], left: Value, right: Value) -> bool:
    if is_number(left) and is_number(right):
        return compare(left, right)
    if isinstance(left, Quantity) and isinstance(right, Quantity) and left.dimension == right.dimension:
        return compare(left.amount, right.amount)
    _refuse_all(left)
    _refuse_all(right)
    if UNSET in (left, right):
        fix = "test the backend first, as in `backend != cpu or backend.threads > 1`"
        raise BadValueError(f"`{symbol}` compares an option that this backend was not given", fix)
    raise BadValueError(f"`{symbol}` cannot compare {mention(left)} with {mention(right)}")


def _sizes(value: Any) -> tuple[Any, ...]:
    return value.sizes if isinstance(value, Shape) else (value,)


def _cross(left: Any, right: Any) -> Shape:
    sizes = _sizes(left) + _sizes(right)
    for size in sizes:
        if not is_number(size):
            raise BadValueError(f"the sizes of a shape are integers, not {mention(size)}")
    if len(sizes) > 3:
        raise BadValueError("a shape has three sizes, MxNxK", "several products at once are `batch = ...`")
    return Shape(sizes)


BINARY: dict[str, Callable[[Any, Any], Value]] = {
    **arithmetic.OPERATORS,
    "x": _cross,
    "==": equal,
    "!=": lambda left, right: not equal(left, right),
    "<": partial(_ordering, "<", operator.lt),
    "<=": partial(_ordering, "<=", operator.le),
    ">": partial(_ordering, ">", operator.gt),
    ">=": partial(_ordering, ">=", operator.ge),
    "in": lambda value, members: value in members,
    "not in": lambda value, members: value not in members,
}
