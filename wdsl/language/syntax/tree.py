"""Defines the tree of a `.wl` file. `start` and `end` are offsets into its text. Words keep their case."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

MOST_NESTING = 64
TOO_DEEP = f"nesting over {MOST_NESTING} levels is refused"
RESERVED_WORDS = ("wdsl", "use", "let", "case", "where", "expect", "not", "true", "false")


class Node(Struct, frozen=True, eq=False, gc=False):
    start: int
    end: int


class Token(Node, frozen=True):
    type: str
    """This is the name of the terminal in the grammar."""
    text: str


class Number(Node, frozen=True):
    digits: str
    unit: str | None = None


class String(Node, frozen=True):
    text: str


class Boolean(Node, frozen=True):
    value: bool


class Name(Node, frozen=True):
    text: str
    options: tuple[Token, ...] = ()
    """These are the words that follow dots, as in `backend.path`."""


class Compound(Node, frozen=True):
    """This is an expression that is made of other expressions."""

    operands: tuple["Expression", ...]
    height: int
    """This counts the levels from here down. The parser bounds it, so that walks may recurse."""


class Group(Compound, frozen=True):
    """A group holds one operand in parentheses."""


class Items(Compound, frozen=True):
    """This is a list in square brackets."""


class Call(Compound, frozen=True):
    function: Token
    options: tuple[Token | None, ...]
    """Each operand has the name before its `=` here, or None."""


class Prefix(Compound, frozen=True):
    operator: str


class Chain(Compound, frozen=True):
    """A chain joins operands from the left by operators of one precedence, in their canonical spelling."""

    operators: tuple[str, ...]


class Range(Compound, frozen=True):
    """The operands are the two ends and, with a `stride`, its amount."""

    stride: str | None
    """The stride is `step` or `times`."""


Expression = Number | String | Boolean | Name | Group | Items | Call | Prefix | Chain | Range


class Version(Node, frozen=True):
    pass


class Use(Node, frozen=True):
    path: String


class Assignment(Node, frozen=True):
    name: Token
    value: Expression
    is_let: bool


class Where(Node, frozen=True):
    condition: Expression


class Expect(Node, frozen=True):
    claim: Expression
    clauses: dict[str, Expression]
    """The keys are `within`, `on` and `where`."""


class Block(Node, frozen=True):
    keyword: Token
    """The keyword is a kind, such as `matmul`, or `case`."""
    label: Token | None
    """The label keeps its quotes, if it has any."""
    brace: int
    """This is the offset of the `{`."""
    body: tuple["Statement", ...]


Statement = Version | Use | Assignment | Where | Expect | Block


def walk(statements: Iterable[Statement]) -> Iterator[Statement]:
    """Yields the statements and all those inside them, in file order."""
    for statement in statements:
        yield statement
        if isinstance(statement, Block):
            yield from walk(statement.body)


class MisplacedError(Exception):
    """The grammar let a mistake through. The arguments are the node, the message and perhaps a fix."""


class FatalError(MisplacedError):
    """The text after this mistake is not worth parsing."""
