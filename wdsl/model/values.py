"""The values of the language's expressions, before a field takes them. A word is a `str`."""

from decimal import Decimal
from fractions import Fraction

from msgspec import Struct

from wdsl.base.diagnostics import Fix, clip

Number = int | Fraction
"""An `int` is written or computed as an integer, and may reach 2**63. A `Fraction` has f64's range."""


class Unit(Struct, frozen=True):
    dimension: str
    size: Number
    """The size is in seconds, operations a second, bytes a second, or parts of one."""


UNITS = {
    "%": Unit("percentage", Fraction(1, 100)),
    "ns": Unit("duration", Fraction(1, 10**9)),
    "us": Unit("duration", Fraction(1, 10**6)),
    "ms": Unit("duration", Fraction(1, 10**3)),
    "s": Unit("duration", 1),
    "min": Unit("duration", 60),
    "GFLOPS": Unit("rate", 10**9),
    "TFLOPS": Unit("rate", 10**12),
    "GOPS": Unit("rate", 10**9),
    "TOPS": Unit("rate", 10**12),
    "GB/s": Unit("bandwidth", 10**9),
    "TB/s": Unit("bandwidth", 10**12),
}
UNIT_SPELLINGS = (
    {unit.lower(): unit for unit in UNITS}
    | {f"{unit[:-1].lower()}/s": unit for unit, meaning in UNITS.items() if meaning.dimension == "rate"}
    | {"\N{MICRO SIGN}s": "us", "\u03bcs": "us"}
)


class Quantity(Struct, frozen=True):
    amount: Number
    """The amount is in seconds, operations a second, bytes a second, or parts of one."""
    unit: str
    """The quantity is shown in this unit."""

    @property
    def dimension(self) -> str:
        return UNITS[self.unit].dimension


class Text(Struct, frozen=True):
    text: str
    directory: str = ""
    """If the text is a relative path it starts here, as seen from the main file's directory."""


class Shape(Struct, frozen=True):
    sizes: tuple[Number, ...]


class Call(Struct, frozen=True):
    """A call such as `uniform(0, 1)` or `vulkan(path = scalar)`, with its names in lower case."""

    name: str
    arguments: tuple["Value", ...] = ()
    options: tuple[tuple[str, "Value"], ...] = ()


Value = bool | int | Fraction | str | Quantity | Text | Shape | Call


class BadValueError(Exception):
    """A value that an operator or a field cannot take. Whoever catches it knows the place."""

    def __init__(
        self, message: str, fix: Fix | None = None, *, culprit: Value | None = None, option: str | None = None
    ) -> None:
        super().__init__(message)
        self.message, self.fix, self.culprit, self.option = message, fix, culprit, option
        self.function: str | None = None
        """An argument of this backend or function is at fault."""


def is_number(value: object) -> bool:
    return type(value) in (int, Fraction)


def unit_suffix(unit: str) -> str:
    """Write a unit as it follows a number: `5ms`, but `5 TFLOPS`."""
    return f" {unit}" if UNITS[unit].dimension in ("rate", "bandwidth") else unit


def show(value: Value) -> str:
    """Write a value as wdsl text, with a fraction to twelve digits."""
    match value:
        case bool():
            return str(value).lower()
        case int() | str():
            return str(value)
        case Quantity(amount, unit):
            size = UNITS[unit].size
            digits = _quotient(amount.numerator * size.denominator, amount.denominator * size.numerator)
            return digits + unit_suffix(unit)
        case Text(text):
            return f'"{text}"'
        case Shape(sizes):
            return "x".join(map(show, sizes))
        case Call(name, arguments, options):
            parts = [*map(show, arguments), *(f"{option} = {show(given)}" for option, given in options)]
            return f"{name}({', '.join(parts)})"
        case _:
            return _quotient(value.numerator, value.denominator)


def _quotient(numerator: int, denominator: int) -> str:
    try:
        return f"{numerator / denominator:.12g}"
    except OverflowError:  # A quantity within f64's range may leave it when shown in a small unit.
        return f"{Decimal(numerator // denominator):.3g}"


def mention(value: Value) -> str:
    """Write a value as a message names it."""
    return f"`{clip(show(value))}`" if isinstance(value, str | Call) else clip(show(value))
