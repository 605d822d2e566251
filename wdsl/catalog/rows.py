"""A manifest's rows as typed data. `kernels/README.md` says what each key means."""

from collections.abc import Collection, Iterable

from msgspec import Struct, field
from msgspec.structs import replace

from wdsl.base.diagnostics import did_you_mean
from wdsl.formats import BLOCK_FORMATS, PLAIN_TYPES, QUANTIZED, SERVED_FORMATS
from wdsl.model import KINDS

Expression = int | str
TypeNames = str | tuple[str, ...] | None

_TYPE_GROUPS = {
    "common": ("f32", "f16", "bf16"),
    "floats": ("f32", "f16", "bf16", "f8_e4m3", "f8_e5m2"),
    "bytes": ("i8", "u8"),
    "blocks": tuple(BLOCK_FORMATS),
    "coded": tuple(name for name, block in BLOCK_FORMATS.items() if block.encodable),
    "served": tuple(SERVED_FORMATS),
    "fp8": tuple(name for name, block in SERVED_FORMATS.items() if block.code_type == "f8_e4m3"),
    "int4": tuple(name for name, block in SERVED_FORMATS.items() if not block.code_type),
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
    adds_in_c: bool = False
    on_request: bool = False
    requires: tuple[str, ...] = ()
    when: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for operand in "abc":
            require(operand, self.names(operand) or (), ("a", *PLAIN_TYPES, *QUANTIZED))
        require("mul", [self.mul], ("a", "tf32", *PLAIN_TYPES))
        require("acc", [self.acc], PLAIN_TYPES)

    def names(self, operand: str, a: str = "a") -> tuple[str, ...] | None:
        """List the types that operand `a`, `b` or `c` may have beside this `a`. None means any."""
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
    kind: str = "matmul"
    path: str | None = None
    source: str | None = None
    family: str | None = None
    variant: str | None = None
    planner: str | None = None
    supports: tuple[str, ...] = ()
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
    dynamic_shared_bytes: Expression = 0

    def __post_init__(self) -> None:
        require("kind", [self.kind], KINDS)
        require("supports", self.supports, [*KINDS[self.kind].fields, "scales"])
        require("defaults", self.defaults, self.params)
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
                    require("tuned", row.params, kernel.params)

    def of_family(self, family: str | None) -> list[Kernel]:
        """List the kernels for a family of devices. Those for `other` serve any that no kernel names."""
        named = any(kernel.family == family for kernel in self.kernels)
        return [kernel for kernel in self.kernels if kernel.family in (None, family if named else "other")]

    def only(self, kernel: Kernel) -> "Manifest":
        return replace(self, kernels=(kernel,))


def require(key: str, names: Iterable[str], known: Collection[str]) -> None:
    """Refuse an unknown name. While a row is read, msgspec adds the row to a `ValueError`."""
    for name in names:
        if name not in known:
            fix = did_you_mean(name, known) or f"there are {', '.join(known) or 'none'}"
            raise ValueError(f"`{key}` names the unknown `{name}`; {fix}")
