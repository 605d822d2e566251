"""How a kind of block declares its fields: what each one means, the values it takes, and rules between them.

A field is an attribute of a case, annotated with `about`. `Kind.of` gathers them for the language.
"""

from collections.abc import Callable
from operator import itemgetter
from typing import Any, get_args

from msgspec import NODEFAULT, Meta, Struct
from msgspec.structs import fields

from wdsl.model.backend import Backend
from wdsl.model.values import Call, Quantity, Value


class Domain(Struct, frozen=True, kw_only=True):
    """The values that a field or an option takes: any of those that are switched on."""

    least: int | None = None
    """Integers are taken from this one up."""
    number: bool = False
    boolean: bool = False
    text: bool = False
    path: bool = False
    """The text starts with the path of a file or directory."""
    shape: bool = False
    dimension: str | None = None
    """Positive quantities of this dimension are taken, and zero too with `from_zero`."""
    from_zero: bool = False
    words: tuple[str, ...] = ()
    unset: str | None = None
    """The case holds this word as None."""
    functions: tuple["Function", ...] = ()
    backend: bool = False


class Function(Struct, frozen=True):
    """A call that a field takes, such as `uniform(0, 1)`. Its first `required` parameters must be given."""

    name: str
    result: Callable[..., object]
    parameters: dict[str, Domain] = {}
    required: int = 0
    repeats: bool = False
    """Its one parameter takes all the arguments, as a tuple."""


class Derived(Struct, frozen=True, eq=False):
    """A default that follows other fields, which are declared before it."""

    needs: tuple[str, ...]
    compute: Callable[..., Value]


class Rule:
    """A condition between fields that no machine could break. `check` raises `BadValueError`.

    `check` takes the values of `fields`, and the first of them that the file states is the place of the
    error. A rule must hold by itself while its first field has its default.
    """

    def __init__(self, check: Callable[..., None], *fields: str) -> None:
        self.check, self.fields, self.take = check, fields, itemgetter(*fields)


Default = Value | Derived | tuple[Value, ...] | None
"""A tuple is an axis, which gives a case for each value. None means that the field must be stated."""


class Field(Struct, frozen=True):
    name: str
    description: str
    domain: Domain
    default: Default


def about(description: str, domain: Domain | None = None, default: Default = None) -> Meta:
    """Annotate a field. State only a domain or a default that the attribute's type and default do not give.

    By its type, a field takes the words of a `Literal`, a positive `int`, any `float`, or a `bool`.
    """
    return Meta(description=description, extra={"domain": domain, "default": default})


class Kind(Struct, frozen=True, eq=False):
    """A kind of block as the language sees it."""

    name: str
    case: Any
    """This is the class of its cases."""
    fields: dict[str, Field]
    shorthands: dict[str, tuple[str, ...]]
    rules: tuple[Rule, ...]

    @staticmethod
    def of(case: Any) -> "Kind":
        """Read the annotations of a case's class."""
        table = {}
        for attribute in fields(case):
            held, meta = get_args(attribute.type)
            domain = meta.extra["domain"] or _PLAIN_DOMAINS.get(held) or words(*get_args(held))
            default = meta.extra["default"] or _as_written(attribute.default, domain)
            table[attribute.name] = Field(attribute.name, meta.description, domain, default)
        return Kind(case.kind, case, table, case.shorthands, case.rules)

    def has(self, name: str) -> bool:
        return name in self.fields or name in self.shorthands


def _as_written(default: Any, domain: Domain) -> Value | None:
    """An attribute's default as a file would state it, which is how expressions see it."""
    match default:
        case None:
            return domain.unset
        case Backend():
            return default.name
        case Struct():
            name = str(default.__struct_config__.tag)
            return Call(name) if default.__struct_fields__ else name
        case float():
            return Quantity(int(default), "min") if domain.dimension else int(default)
    return None if default is NODEFAULT else default


def words(*listed: str) -> Domain:
    return Domain(words=listed)


COUNT = Domain(least=1)
NUMBER = Domain(number=True)
_PLAIN_DOMAINS = {int: COUNT, float: NUMBER, bool: Domain(boolean=True)}
TEXT = Domain(text=True)
PATH = Domain(text=True, path=True)
SHAPE = Domain(shape=True)
DURATION = Domain(dimension="duration")
PERCENTAGE = Domain(dimension="percentage", from_zero=True)
DURATION_OR_ZERO = Domain(dimension="duration", from_zero=True)

SUBJECTS = {
    "rate": Domain(dimension="rate"),
    "time": DURATION,
    "bandwidth": Domain(dimension="bandwidth"),
    "speedup": NUMBER,
    "error": PERCENTAGE,
    "loss": PERCENTAGE,
    "balance": PERCENTAGE,
}
"""What an `expect` can be about, and what it is compared with."""
