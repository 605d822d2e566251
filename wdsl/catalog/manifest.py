"""Reads the TOML manifests that `kernels/README.md` describes."""

from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec
import tomli
from msgspec import Struct, field
from msgspec.structs import replace

from wdsl.base.diagnostics import did_you_mean
from wdsl.base.errors import InputError
from wdsl.base.resources import bundled
from wdsl.formats import BLOCK_FORMATS, PLAIN_TYPES
from wdsl.model.backend import backends

Expression = int | str
TypeNames = str | tuple[str, ...] | None

_TYPE_GROUPS = {
    "blocks": tuple(BLOCK_FORMATS),
    "coded": tuple(name for name, block in BLOCK_FORMATS.items() if block.coding),
}


class Types(Struct, frozen=True, forbid_unknown_fields=True):
    mul: str
    acc: str
    a: TypeNames = None
    b: TypeNames = None
    c: TypeNames = None
    activation_block: Expression | None = None
    coop_types: tuple[str, str, str] | None = None
    matrix_unit: bool = False
    on_request: bool = False
    requires: tuple[str, ...] = ()
    when: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for operand in "abc":
            _require(operand, self.names(operand) or (), ("a", *PLAIN_TYPES, *BLOCK_FORMATS))
        _require("mul", [self.mul], ("a", "tf32", *PLAIN_TYPES))
        _require("acc", [self.acc], PLAIN_TYPES)

    def names(self, operand: str, a: str = "a") -> tuple[str, ...] | None:
        """The types that operand `a`, `b` or `c` may have beside this `a`; None for any."""
        written: TypeNames = getattr(self, operand)
        if written is None:
            return None
        listed = (written,) if isinstance(written, str) else written
        return tuple(
            name for word in listed for name in _TYPE_GROUPS.get(word, (a if word == "a" else word,))
        )


class Kernel(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    types: tuple[Types, ...]
    kind: Literal["matmul", "mmt4d", "dot4"] = "matmul"
    path: str | None = None
    source: str | None = None
    family: str | None = None
    variant: str | None = None
    requires: tuple[str, ...] = ()
    priority: Expression = 0
    when: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    params: dict[str, tuple[int, ...]] = field(default_factory=dict)
    defaults: dict[str, Expression] = field(default_factory=dict)
    matrix_unit: bool = False
    cooperative: bool = False
    coop_preference: Expression = "coop_m * coop_n * coop_k"
    environment: dict[str, str] = field(default_factory=dict)
    scratch_bytes: Expression = 0
    groups: tuple[Expression, ...] = ()
    group_size: tuple[Expression, ...] = ()

    def __post_init__(self) -> None:
        _require("defaults", self.defaults, self.params)
        if empty := next((name for name, values in self.params.items() if not values), None):
            raise ValueError(f"the parameter `{empty}` has no values")


class Tuned(Struct, frozen=True, forbid_unknown_fields=True):
    kernel: str
    params: dict[str, int]
    device: str | None = None
    vendor: str | None = None
    when: tuple[str, ...] = ()


class Manifest(Struct, frozen=True, forbid_unknown_fields=True):
    kernels: tuple[Kernel, ...] = field(default=(), name="kernel")
    tuned: tuple[Tuned, ...] = ()
    hints: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for kernel in self.kernels:
            for row in self.tuned:
                if row.kernel == kernel.name:
                    _require("tuned", row.params, kernel.params)

    def only(self, kernel: Kernel) -> "Manifest":
        return replace(self, kernels=(kernel,))


@cache
def manifest(backend: str) -> Manifest:
    """All of a backend's bundled manifests as one."""
    parts = [read_manifest(path) for path in sorted(bundled("kernels").glob(backends()[backend].manifests))]
    return Manifest(
        tuple(kernel for part in parts for kernel in part.kernels),
        tuple(tuned for part in parts for tuned in part.tuned),
        {feature: hint for part in parts for feature, hint in part.hints.items()},
    )


def read_manifest(path: Path) -> Manifest:
    try:
        return msgspec.convert(_with_likenesses(_read_toml(path)), Manifest)
    except OSError as error:
        raise InputError(f"cannot read the manifest {path}: {error.strerror}") from None
    except (UnicodeError, tomli.TOMLDecodeError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {error}") from None


def _require(key: str, names: Iterable[str], known: Collection[str]) -> None:
    """msgspec adds the place in the file to a `ValueError`."""
    for name in names:
        if name not in known:
            fix = did_you_mean(name, known) or f"there are {', '.join(known) or 'none'}"
            raise ValueError(f"`{key}` names the unknown `{name}`; {fix}")


def _with_likenesses(document: dict[str, Any]) -> dict[str, Any]:
    """Fill each row that has `like` from the earlier row of that name. Their tables merge key by key."""
    rows = document.get("kernel")
    earlier: list[dict[str, Any]] = []
    for row in (row for row in rows if isinstance(row, dict)) if isinstance(rows, list) else ():
        if (name := row.pop("like", None)) is not None:
            model = next((other for other in earlier if other.get("name") == name), None)
            if model is None:
                raise msgspec.ValidationError(f"`like` must name an earlier kernel of this file, not {name}")
            for key, value in model.items():
                own = row.get(key, value)
                row[key] = value | own if isinstance(value, dict) and isinstance(own, dict) else own
        earlier.append(row)
    return document


def _read_toml(path: Path) -> dict[str, Any]:
    return tomli.loads(path.read_text(encoding="utf-8-sig"))
