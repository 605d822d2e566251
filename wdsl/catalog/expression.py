"""The manifests' expressions: a subset of Python's, with no attributes, powers or loops."""

import ast
from collections.abc import Mapping
from functools import cache
from types import CodeType
from typing import Any

from wdsl.base.errors import InputError
from wdsl.base.sizes import ceil_div, round_up

_ALLOWED = (
    *(ast.Expression, ast.Constant, ast.Name, ast.Load, ast.Tuple, ast.List, ast.Call, ast.IfExp),
    *(ast.BoolOp, ast.boolop, ast.UnaryOp, ast.unaryop, ast.Compare, ast.cmpop),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod),
)
FUNCTIONS: dict[str, Any] = {
    "min": min,
    "max": max,
    "ceil_div": ceil_div,
    "round_up": round_up,
}


def evaluate(expression: int | str, names: Mapping[str, Any]) -> Any:
    if isinstance(expression, int):
        return expression
    try:
        return eval(_compile(expression), {"__builtins__": {}, **FUNCTIONS}, names)
    except (NameError, TypeError, ValueError, ArithmeticError) as error:
        raise InputError(f"the manifest's expression `{expression}` fails: {error}") from None


def integer(expression: int | str, names: Mapping[str, Any]) -> int:
    """A condition counts as 0 or 1."""
    value = evaluate(expression, names)
    if not isinstance(value, int):
        raise InputError(f"the manifest's expression `{expression}` gives {value!r}, not an integer")
    return int(value)


def names_in(expression: str) -> tuple[str, ...]:
    return _compile(expression).co_names


@cache
def _compile(expression: str) -> CodeType:
    try:
        tree = ast.parse(f"({expression})", mode="eval")
    except (SyntaxError, ValueError, RecursionError) as error:
        raise InputError(
            f"the manifest's expression `{expression}` does not parse: {error.args[0]}"
        ) from None
    for node in ast.walk(tree):
        if not isinstance(node, _ALLOWED):
            raise InputError(f"the manifest's expression `{expression}` may not use {type(node).__name__}")
    return compile(tree, "<manifest>", "eval")
