"""An expression in its place in a file, with the names that it reads."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import Literal

from msgspec import Struct

from wdsl.base.diagnostics import Document, Span
from wdsl.language.syntax import tree


class Reach(Enum):
    """Where in an expression a name stands, which decides what becomes of a list behind it."""

    DIRECT = auto()
    """It is an axis of the case."""
    LISTED = auto()
    """Inside a written list, into which it is spliced unless it is an axis elsewhere."""
    MEMBERS = auto()
    """After `in`, where it means all its values."""


Reads = tuple[tuple[str, Reach], ...]
Role = Literal["let", "field", "condition"]


class Binding(Struct, frozen=True, eq=False, gc=False):
    name: str
    """In lower case: the `let`, the field or shorthand, or the keyword of the clause."""
    role: Role
    expression: tree.Expression
    place: Span
    """Of the name or keyword."""
    level: int
    """Of its scope: 0 at the top of a file, 1 in a block, and so on."""
    reads: Reads

    def span(self, node: tree.Node | None = None) -> Span:
        """Of a part of the expression, or of the whole."""
        node = node or self.expression
        return Span(self.place.document, node.start, node.end)


class Setting(Struct, frozen=True, eq=False, gc=False):
    """What a statement gives one field."""

    binding: Binding
    written: str
    """The statement's own name: the field, or a shorthand."""
    part: int | None = None
    """Which size to take, where the binding is a whole shape."""


class Claim(Struct, frozen=True, eq=False):
    """An `expect`."""

    subject: tree.Expression
    operator: str
    limit: Binding
    """Named after the subject."""
    clauses: dict[str, Binding]

    @property
    def bindings(self) -> tuple[Binding, ...]:
        return (self.limit, *self.clauses.values())


def bind(
    name: str, role: Role, expression: tree.Expression, document: Document, place: tree.Node, level: int
) -> Binding:
    reads: Reads = ()
    if type(expression) is tree.Name:
        reads = ((expression.text.lower(), Reach.DIRECT),)
    elif type(expression) is not tree.Number:
        reads = tuple(dict.fromkeys(names_in(expression)))
    return Binding(name, role, expression, Span(document, place.start, place.end), level, reads)


def names_in(expression: tree.Expression) -> Iterator[tuple[str, Reach]]:
    pending = [(expression, Reach.DIRECT)]
    while pending:
        node, reach = pending.pop()
        if isinstance(node, tree.Name):
            yield node.text.lower(), reach
        elif is_membership(node):
            assert isinstance(node, tree.Chain)
            pending += [(node.operands[1], Reach.MEMBERS), (node.operands[0], reach)]
        elif isinstance(node, tree.Compound):
            if isinstance(node, tree.Items) and reach is Reach.DIRECT:
                reach = Reach.LISTED
            pending += [(part, reach) for part in reversed(node.operands) if type(part) is not tree.Number]


def is_membership(node: tree.Expression) -> bool:
    return isinstance(node, tree.Chain) and node.operators[0] in ("in", "not in")


def ungrouped(node: tree.Expression) -> tree.Expression:
    while isinstance(node, tree.Group):
        node = node.operands[0]
    return node
