"""Reads the values that a Python function lists for its parameters, without running its file.

def prepare(a, b, tile: Literal[32, 64, 128] = 64): ...    # {"tile": (64, 32, 128)}
"""

import ast
from contextlib import suppress
from pathlib import Path


def listed_values(path: Path, function: str) -> dict[str, tuple[int, ...]]:
    """Each default comes first. A file that does not parse lists none, and its worker reports why."""
    try:
        statements = ast.parse(path.read_bytes()).body
    except (OSError, SyntaxError, ValueError, RecursionError):
        return {}
    definitions = {each.name: each.args for each in statements if isinstance(each, ast.FunctionDef)}
    if (signature := definitions.get(function)) is None:
        return {}
    defaults = dict(zip(reversed(signature.args), reversed(signature.defaults), strict=False))
    optional = defaults | dict(zip(signature.kwonlyargs, signature.kw_defaults, strict=True))
    listed = {}
    for argument in (*signature.args, *signature.kwonlyargs):
        annotation = argument.annotation
        if not (isinstance(annotation, ast.Subscript) and ast.unparse(annotation.value).endswith("Literal")):
            continue
        if values := _integers(annotation.slice):
            listed[argument.arg] = tuple(dict.fromkeys(_integers(optional.get(argument)) + values))
    return listed


def _integers(node: ast.expr | None) -> tuple[int, ...]:
    """Give the integer, or the tuple of them, that this literal stands for. Anything else gives none."""
    with suppress(ValueError, TypeError):
        value = ast.literal_eval(node) if node else ()
        values = value if isinstance(value, tuple) else (value,)
        if all(isinstance(each, int) for each in values):
            return tuple(map(int, values))
    return ()
