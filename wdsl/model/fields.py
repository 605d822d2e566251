"""The kinds of block and their fields. A field is one row here and an attribute of its case."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from wdsl.formats import BLOCK_FORMATS, PLAIN_TYPES
from wdsl.model.case import Best, Constant, Dot4, File, Matmul, Mmt4d, Normal, Uniform, Until
from wdsl.model.values import Call, Quantity, Value


class Domain(Struct, frozen=True, kw_only=True):
    """The values that a field or an option takes: any of those that are switched on."""

    least: int | None = None
    """Integers from this one up."""
    number: bool = False
    boolean: bool = False
    text: bool = False
    path: bool = False
    """The text starts with the path of a file or directory."""
    shape: bool = False
    dimension: str | None = None
    """Positive quantities of this dimension, and zero with `from_zero`."""
    from_zero: bool = False
    words: tuple[str, ...] = ()
    unset: str | None = None
    """The word that the case holds as None."""
    functions: tuple["Function", ...] = ()
    backend: bool = False


class Function(Struct, frozen=True):
    name: str
    result: Callable[..., object]
    parameters: dict[str, Domain] = {}
    required: int = 0


class Derived(Struct, frozen=True, eq=False):
    """A default that follows other fields, which come before it in the table."""

    needs: tuple[str, ...]
    compute: Callable[..., Value]


class Field(Struct, frozen=True):
    name: str
    domain: Domain
    default: Value | Derived | tuple[Value, ...] | None = None
    """A tuple is an axis. None: the field is required."""


class Kind(Struct, frozen=True, eq=False):
    name: str
    case: Callable[..., Any]
    fields: dict[str, Field]
    shorthands: dict[str, tuple[str, ...]] = {}
    """Names that set several fields at once."""

    def has(self, name: str) -> bool:
        return name in self.fields or name in self.shorthands


COUNT = Domain(least=1)
NUMBER = Domain(number=True)
TEXT = Domain(text=True)
PATH = Domain(text=True, path=True)
SHAPE = Domain(shape=True)
DURATION = Domain(dimension="duration")
PERCENTAGE = Domain(dimension="percentage", from_zero=True)

INTEGER_TYPES = {"i8": Uniform(-128.0, 127.0), "u8": Uniform(0.0, 255.0)}
"""Each with its full range, which is what `normal` means for it."""
_INPUT_TYPES = tuple(name for name in PLAIN_TYPES if name != "i32")
_VARIANTS = ("alu", "emulated", "khr", "amd", "nvidia")

_TIME_OR_NONE = Domain(dimension="duration", from_zero=True)

_DATA = Domain(
    functions=(
        Function("normal", Normal),
        Function("uniform", Uniform, {"lo": NUMBER, "hi": NUMBER}, required=2),
        Function("constant", Constant, {"value": NUMBER}, required=1),
        Function("file", File, {"path": PATH, "tensor": TEXT}, required=1),
    )
)
_REPS = Domain(
    least=1,
    functions=(
        Function("until", Until, {"noise": PERCENTAGE, "min": COUNT, "time": _TIME_OR_NONE}),
        Function("best", Best, {"patience": COUNT, "max": COUNT}),
    ),
)


def _words(*words: str) -> Domain:
    return Domain(words=words)


def _output_type(a: Value) -> str:
    return "f64" if a == "f64" else "i32" if a in INTEGER_TYPES else "f32"


def _table(*fields: Field) -> dict[str, Field]:
    return {field.name: field for field in fields}


_EVERY_BLOCK = _table(
    Field("backend", Domain(backend=True, words=("all",)), "cpu"),
    Field("baseline", Domain(backend=True, unset="none"), "none"),
    Field("rounds", COUNT, 3),
    Field("reps", _REPS, Call("until")),
    Field("inner", Domain(least=1, unset="auto"), "auto"),
    Field("warmup", Domain(least=0, dimension="duration", from_zero=True, words=("auto",)), "auto"),
    Field("stat", _words("median", "mean", "min"), "median"),
    Field("clock", Domain(words=("device", "host"), unset="auto"), "auto"),
    Field("cache", _words("warm", "cold"), "warm"),
    Field("verify", _words("once", "each", "off"), "once"),
    Field("seed", Domain(least=0), 1),
    Field("timeout", DURATION, Quantity(600, "min")),
    Field("calls", COUNT, 1),
    Field("ranks", COUNT, 1),
    Field("group", COUNT, 1),
)

_MATMUL = _table(
    Field("m", COUNT),
    Field("n", COUNT),
    Field("k", COUNT),
    Field("batch", COUNT, 1),
    Field("a", _words(*_INPUT_TYPES, *BLOCK_FORMATS), "f32"),
    Field("b", _words(*_INPUT_TYPES), Derived(("a",), lambda a: "f32" if a in BLOCK_FORMATS else a)),
    Field("c", _words("f64", "f32", "f16", "bf16", "i32"), Derived(("a",), _output_type)),
    Field("layout", _words("nn", "nt", "tn", "tt"), "tn"),
    Field(
        "lda", COUNT, Derived(("layout", "m", "k"), lambda layout, m, k: m if layout in ("nn", "nt") else k)
    ),
    Field(
        "ldb", COUNT, Derived(("layout", "n", "k"), lambda layout, n, k: n if layout in ("nt", "tt") else k)
    ),
    Field("ldc", COUNT, Derived(("m",), lambda m: m)),
    Field("alpha", NUMBER, 1),
    Field("beta", NUMBER, 0),
    Field("mul", _words("auto", "f64", "f32", "tf32", "f16", "bf16", "i8"), "auto"),
    Field("acc", _words("auto", "f64", "f32", "f16", "i32"), "auto"),
    Field("a_data", _DATA, "normal"),
    Field("b_data", _DATA, "normal"),
)

_MMT4D = _table(
    Field("tile", SHAPE),
    Field("m", COUNT, 1),
    Field("n", COUNT, 1),
    Field("k", COUNT, 256),
    Field("a", _words("f32", "bf16", "i8"), "f32"),
    Field("accumulate", Domain(boolean=True), False),
)

_DOT4 = _table(
    Field("lanes", COUNT, 2**20),
    Field("steps", COUNT, 4096),
    Field("variant", _words(*_VARIANTS), _VARIANTS),
    Field("backend", _EVERY_BLOCK["backend"].domain, "opencl"),
    Field("reps", _REPS, 3),
    Field("stat", _EVERY_BLOCK["stat"].domain, "min"),
)

KINDS = {
    kind.name: kind
    for kind in (
        Kind(
            "matmul", Matmul, _EVERY_BLOCK | _MATMUL, {"shape": ("m", "n", "k"), "data": ("a_data", "b_data")}
        ),
        Kind("mmt4d", Mmt4d, _EVERY_BLOCK | _MMT4D),
        Kind("dot4", Dot4, _EVERY_BLOCK | _DOT4),
    )
}

FIELD_NAMES = dict.fromkeys(name for kind in KINDS.values() for name in (*kind.shorthands, *kind.fields))
"""Of every kind, shorthands included."""

SUBJECTS = {
    "rate": Domain(dimension="rate"),
    "time": DURATION,
    "bandwidth": Domain(dimension="bandwidth"),
    "speedup": NUMBER,
    "error": PERCENTAGE,
    "loss": PERCENTAGE,
}
"""What an `expect` can be about, and what it is compared with."""
