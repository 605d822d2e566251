"""Ties an expression to its place in a file, and lists the names that it reads."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import Literal

from msgspec import Struct

from wdsl.base.diagnostics import Document, Span
from wdsl.language.syntax import tree


class Reach(Enum):
    """Says where in an expression a name stands, which decides what becomes of a list that it names."""

    DIRECT = auto()
    """The name stands outside any list, so its own list is an axis of the case."""
    LISTED = auto()
    """The name is inside a written list. Its values are spliced in, unless it is an axis elsewhere."""
    MEMBERS = auto()
    """The name follows `in`, where it means all its values."""


Reads = tuple[tuple[str, Reach], ...]
Role = Literal["let", "field", "condition"]


class Binding(Struct, frozen=True, eq=False, gc=False):
    name: str
    """This names the `let`, the field, the shorthand or the clause's keyword, in lower case."""
    role: Role
    expression: tree.Expression
    place: Span
    """This is where the name or keyword is written."""
    level: int
    """This is the depth of its scope: 0 at the top of a file, 1 in a block, and so on."""
    reads: Reads

    def span(self, node: tree.Node | None = None) -> Span:
        """Give the place of a part of the expression, or by default of the whole."""
        node = node or self.expression
        return Span(self.place.document, node.start, node.end)


class Setting(Struct, frozen=True, eq=False, gc=False):
    """Holds what a statement gives to one field."""

    binding: Binding
    written: str
    """The statement was written with this name, which is the field's or a shorthand's."""
    part: int | None = None
    """If the binding is a whole shape, this says which of its sizes to take."""


class Claim(Struct, frozen=True, eq=False):
    """Holds the parts of an `expect` statement."""

    subject: tree.Expression
    operator: str
    limit: Binding
    """This binding has the subject's name."""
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
