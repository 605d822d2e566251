"""Turns a foreign product into the nearest one that wdsl can express, and notes what it drops."""

import math
import re
from collections.abc import Iterable
from typing import Any

from msgspec import Struct, structs

from wdsl.formats import PLAIN_TYPES, QUANTIZED, SERVED_FORMATS
from wdsl.importers.text import plain
from wdsl.model import KINDS, Matmul
from wdsl.model.data import INTEGER_TYPES
from wdsl.model.fields import Derived
from wdsl.model.routing import Routing
from wdsl.model.values import BadValueError

LARGEST_COUNT = 2**48
DAMAGED = "cut short or damaged"
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}

SHARED_B = "broadcast of b"
"""`a_batch` lets products share an A, and no field does so for B."""

_FIELDS = KINDS["matmul"].fields
_DEFAULTS = {each.name: each.default for each in structs.fields(Matmul)}
_SPELLINGS = {name.lower(): name for name in QUANTIZED} | {
    spelling: name for name, kind in PLAIN_TYPES.items() for spelling in (name, *kind.aliases)
}
_MODULE = re.compile(r"^(?:torch|np|numpy|jnp|tl|tf)\.")
_NEAR_TYPES = (
    (re.compile(r"e5m2|bf8"), "f8_e5m2"),
    (re.compile(r"e4m3|^(?:f|fp|float)8"), "f8_e4m3"),
    (re.compile(r"^(?:complex128|f64_c)$"), "f64"),
)


class LeftOutError(Exception):
    """This line gives no case. The text says why, in few enough ways that lines can be counted by it."""


class Problem(Struct, frozen=True, cache_hash=True):
    """A problem holds the fields of a `matmul` that say what is computed, with no default left open."""

    m: int
    n: int
    k: int
    batch: int
    a: str
    b: str
    c: str
    layout: str
    lda: int
    ldb: int
    ldc: int
    alpha: float
    beta: float
    mul: str
    acc: str
    scale_type: str
    a_batch: int
    bias: bool
    activation: str
    experts: int | None
    used: int | None
    b_per: str
    routing: Routing

    @property
    def operations(self) -> int:
        return 2 * self.m * self.n * self.k * self.batch * (self.used or 1)


class Product(Struct, frozen=True):
    problem: Problem
    dropped: tuple[str, ...]
    is_stand_in: bool = False
    """A stand-in has other types or other weights than the original, so no device owes it the logged time."""


def default(field: str, values: dict[str, Any]) -> Any:
    """Returns what the language gives a field that is not stated, beside these others."""
    rule = _FIELDS[field].default
    if isinstance(rule, Derived):
        return rule.compute(*(values[name] for name in rule.needs))
    return _DEFAULTS[field]


def integer(text: str | None) -> int:
    if text is None or not re.fullmatch(r"-?[0-9]{1,19}", text):
        raise LeftOutError(DAMAGED)
    return int(text)


def real(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise LeftOutError(DAMAGED) from None


def type_named(spelling: str) -> str | None:
    return _SPELLINGS.get(_MODULE.sub("", spelling.lower()))


def product(m: int, n: int, k: int, batch: int = 1, dropped: Iterable[str] = (), **stated: Any) -> Product:
    """Makes a product. `stated` holds other fields of `Problem`, in any spelling, or None if unknown."""
    values: dict[str, Any] = {"m": m, "n": n, "k": k, "batch": batch}
    if 0 in values.values():
        raise LeftOutError("a size is 0")
    if not all(0 < size < LARGEST_COUNT for size in values.values()):
        raise LeftOutError("a size is negative or too large")
    notes = list(dropped)
    values["a"], values["b"] = _input_types(stated.get("a"), stated.get("b"), notes)
    is_stand_in = any(stated.get(name) and type_named(stated[name]) != values[name] for name in "ab")
    if stated.get("experts") and not 0 < (stated.get("used") or 0) <= stated["experts"]:
        raise LeftOutError("it does not say how many of its experts a token uses, or uses more than it has")
    if (block := QUANTIZED.get(values["a"])) and k % block.block_values:
        raise LeftOutError(f"k is not a multiple of {block.block_values}, as {block.name} needs")
    for field in Problem.__struct_fields__[len(values) :]:
        values[field] = default(field, values)
        given = stated.get(field)
        if given is None:
            continue
        value = (type_named(given) or given.lower()) if isinstance(given, str) else given
        if value == values[field] or _fits(field, value, values):
            values[field] = value
        else:
            notes.append(_unfit(field, value))
    is_stand_in |= "expert routing" in notes
    return Product(Problem(**values), tuple(dict.fromkeys(notes)), is_stand_in)


def _input_types(given_a: str | None, given_b: str | None, notes: list[str]) -> tuple[str, str]:
    """Returns the types of a and b. An operand that cannot keep its type takes the other's."""
    a, b = _input_type(given_a, "a", notes), _input_type(given_b, "b", notes)
    a = a or b or "f32"
    b = b or default("b", {"a": a})
    if a in INTEGER_TYPES and b not in INTEGER_TYPES:
        notes.append(f"type {a} of a")
        a = b
    elif (b in INTEGER_TYPES and a not in INTEGER_TYPES) or (
        a in SERVED_FORMATS and b not in ("f32", "f16", "bf16")
    ):
        notes.append(f"type {b} of b")
        b = default("b", {"a": a})
    return a, b


def _input_type(given: str | None, field: str, notes: list[str]) -> str | None:
    if not given:
        return None
    if (name := type_named(given)) in _FIELDS[field].domain.words:
        return name
    notes.append(f"type {plain(given, 24)}")
    return next((near for pattern, near in _NEAR_TYPES if pattern.search(given.lower())), None)


def _fits(field: str, value: Any, values: dict[str, Any]) -> bool:
    """Tells whether the language takes this value for the field, beside the `values` that are settled."""
    domain = _FIELDS[field].domain
    if isinstance(value, str) and value not in domain.words:
        return False
    if domain.least is not None and not domain.least <= value < LARGEST_COUNT:
        return False
    if domain.number and not math.isfinite(value):
        return False
    # The language allows more, but an import keeps integer precisions for integers alone.
    if field in ("mul", "acc") and (values["a"] in INTEGER_TYPES) != (value in ("i32", "i8")):
        return False
    # `used` is settled after `experts`, and one expert a token suits any number of them.
    values = {"used": 1} | values | {field: float(value) if domain.number else value}
    try:
        for rule in Matmul.rules:
            if field in rule.fields and all(name in values for name in rule.fields):
                rule.check(*rule.take(values))
    except BadValueError:
        return False
    return True


def _unfit(field: str, value: object) -> str:
    if field in ("experts", "used", "b_per", "routing"):
        return "expert routing"
    if field in ("c", "bias"):
        return f"{plain(str(value), 20)} output" if field == "c" else field
    return f"impossible {field}" if field.startswith("ld") else f"{field} = {plain(str(value), 20)}"
