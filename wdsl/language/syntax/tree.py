"""The tree of a `.wl` file. `start` and `end` are offsets into its text, and words keep their spelling."""

from msgspec import Struct

MOST_NESTING = 64
RESERVED_WORDS = ("wdsl", "use", "let", "case", "where", "expect", "not", "true", "false")


class Node(Struct, frozen=True, eq=False, gc=False):
    start: int
    end: int


class Token(Node, frozen=True):
    type: str
    """The terminal's name in the grammar."""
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
    """What follows dots, as in `backend.path`."""


class Compound(Node, frozen=True):
    """An expression made of others."""

    operands: tuple["Expression", ...]
    height: int
    """Of the tree from here down. The parser bounds it, so that walks may recurse."""


class Group(Compound, frozen=True):
    """One operand in parentheses."""


class Items(Compound, frozen=True):
    """A written list."""


class Call(Compound, frozen=True):
    function: Token
    options: tuple[Token | None, ...]
    """For each operand, the name before its `=`."""


class Prefix(Compound, frozen=True):
    operator: str


class Chain(Compound, frozen=True):
    """Operands joined from the left by operators of one precedence, which are in canonical spelling."""

    operators: tuple[str, ...]


class Range(Compound, frozen=True):
    """The operands are the two ends and, with a `stride`, its amount."""

    stride: str | None
    """`step` or `times`."""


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
    """By keyword: `within`, `on`, `where`."""


class Block(Node, frozen=True):
    keyword: Token
    """A kind, or `case`."""
    label: Token | None
    """With its quotes, if it has any."""
    brace: int
    """The offset of the `{`."""
    body: tuple["Statement", ...]


Statement = Version | Use | Assignment | Where | Expect | Block


class MisplacedError(Exception):
    """A fault that the grammar lets through, found while the tree is built."""

    def __init__(self, node: Node, message: str, fix: str | None = None) -> None:
        super().__init__(message)
        self.node, self.message, self.fix = node, message, fix
