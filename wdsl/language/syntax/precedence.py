"""Groups a flat run of operands and operators into a tree."""

from collections.abc import Sequence

from wdsl.language.syntax.tree import (
    MOST_NESTING,
    TOO_DEEP,
    Chain,
    Compound,
    Expression,
    MisplacedError,
    Prefix,
    Range,
    Token,
)

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in", "not in")

_LOOSEST_FIRST = (
    ("or",),
    ("and",),
    ("prefix not",),
    COMPARISONS,
    ("x",),
    ("..", "step", "times"),
    ("+", "-"),
    ("*", "/", "mod"),
    ("prefix -",),
    ("**",),
)
_LEVELS = {operator: level for level, operators in enumerate(_LOOSEST_FIRST) for operator in operators}
_MOST_HEIGHT = 3 * MOST_NESTING + 8
"""This leaves room for a sum of products inside each of the brackets that may nest."""


def height_above(operands: Sequence[Expression]) -> int:
    """Returns the height of a node with these operands."""
    height = 0
    for operand in operands:
        if isinstance(operand, Compound):
            if operand.height >= _MOST_HEIGHT:
                raise MisplacedError(operand, TOO_DEEP)
            height = max(height, operand.height)
    return height + 1


def by_precedence(parts: list[Expression | Token]) -> Expression:
    """Builds the tree of operands and operators that alternate as in the grammar's `chain`."""
    return _take(parts[::-1], 0, 0)


def _take(rest: list[Expression | Token], loosest: int, depth: int) -> Expression:
    """Pops the longest expression whose operators are all at level `loosest` or tighter."""
    left = rest.pop()
    if depth > MOST_NESTING:
        raise MisplacedError(left, TOO_DEEP)
    if isinstance(left, Token):
        level = _LEVELS[f"prefix {left.text.lower()}"]
        if level < loosest and left.text != "-":
            raise MisplacedError(left, "`not` cannot stand here", "put it and its condition in parentheses")
        operand = _take(rest, level, depth + 1)
        left = Prefix(left.start, operand.end, (operand,), height_above((operand,)), left.text.lower())
    while rest and (level := _LEVELS[_spelling(rest[-1])]) >= loosest:
        operands, tokens = [left], []
        while rest and _LEVELS[operator := _spelling(rest[-1])] == level:
            tokens.append(rest.pop())
            operands.append(_take(rest, level if operator == "**" else level + 1, depth + 1))
        left = _join(tuple(operands), tokens)
    return left


def _spelling(token: Expression | Token) -> str:
    assert isinstance(token, Token)
    return " ".join(token.text.lower().split()).replace("\N{MULTIPLICATION SIGN}", "x")


def _join(operands: tuple[Expression, ...], tokens: list[Expression | Token]) -> Expression:
    operators = tuple(map(_spelling, tokens))
    start, end, height = operands[0].start, operands[-1].end, height_above(operands)
    if _LEVELS[operators[0]] == _LEVELS[".."]:
        if operators not in (("..",), ("..", "step"), ("..", "times")):
            fix = "write 1..8, 256..4096 step 256 or 64..4096 times 2"
            raise MisplacedError(tokens[-1], f"`{operators[-1]}` does not make a range here", fix)
        return Range(start, end, operands, height, operators[1] if len(operators) > 1 else None)
    if operators[0] in COMPARISONS and len(operators) > 1:
        raise MisplacedError(tokens[1], "comparisons do not chain", "join them with `and`")
    return Chain(start, end, operands, height, operators)
