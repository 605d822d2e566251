"""Where an operand's values come from: a distribution, a constant or a file."""

from msgspec import Struct

from wdsl.model.fields import NUMBER, PATH, TEXT, Domain, Function
from wdsl.model.values import BadValueError

_LARGEST_FLOATS = {
    "f16": 65504.0,
    "bf16": 3.3895e38,
    "f8_e4m3": 448.0,
    "f8_e5m2": 57344.0,
    "f64": float("inf"),
}
_LARGEST_F32 = 3.4028235e38


class Normal(Struct, frozen=True, tag_field="name", tag="normal"):
    pass


class Uniform(Struct, frozen=True, tag_field="name", tag="uniform"):
    lo: float
    hi: float


class Constant(Struct, frozen=True, tag_field="name", tag="constant"):
    value: float


class File(Struct, frozen=True, tag_field="name", tag="file"):
    path: str
    """The path is kept as written. It is relative to the workload's directory, unless it is absolute."""
    tensor: str | None = None


Data = Normal | Uniform | Constant | File

FILE = Function("file", File, {"path": PATH, "tensor": TEXT}, required=1)
DATA = Domain(
    functions=(
        Function("normal", Normal),
        Function("uniform", Uniform, {"lo": NUMBER, "hi": NUMBER}, required=2),
        Function("constant", Constant, {"value": NUMBER}, required=1),
        FILE,
    )
)

INTEGER_TYPES = {"i8": Uniform(-128.0, 127.0), "u8": Uniform(0.0, 255.0)}
"""Each integer type of an input comes with its full range, which is what `normal` means for it."""


def check_range(data: Data, type_name: str) -> None:
    if not isinstance(data, Uniform | Constant):
        return
    lo, hi = (data.lo, data.hi) if isinstance(data, Uniform) else (data.value, data.value)
    if lo > hi:
        raise BadValueError(f"uniform({lo:g}, {hi:g}) is empty", "the lower end comes first")
    largest = _LARGEST_FLOATS.get(type_name, _LARGEST_F32)
    full = INTEGER_TYPES.get(type_name, Uniform(-largest, largest))
    for end in (lo, hi):
        if not full.lo <= end <= full.hi:
            raise BadValueError(f"{end:g} is outside the range of {type_name}, {full.lo:g} to {full.hi:g}")
        if type_name in INTEGER_TYPES and not end.is_integer():
            raise BadValueError(f"data for {type_name} must be integers, not {end:g}")
