"""What no machine could run: the conditions between a case's fields."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

from msgspec import Struct

from wdsl.formats import BLOCK_FORMATS
from wdsl.model.case import ALL, Backend, Constant, Data, Normal, Uniform
from wdsl.model.fields import INTEGER_TYPES, KINDS
from wdsl.model.values import BadValueError

_LARGEST_FLOATS = {
    "f16": 65504.0,
    "bf16": 3.3895e38,
    "f8_e4m3": 448.0,
    "f8_e5m2": 57344.0,
    "f64": float("inf"),
}
_LARGEST_F32 = 3.4028235e38


class Rule(Struct, frozen=True):
    fields: tuple[str, ...]
    """What `check` takes. The first of them that the file states is the place of the error."""
    check: Callable[..., None]
    take: Callable[[dict[str, Any]], tuple[Any, ...]]


def fill_integer_data(values: dict[str, Any]) -> None:
    """For an integer type, `normal` is the type's full range."""
    for operand, data in (("a", "a_data"), ("b", "b_data")):
        if values.get(operand) in INTEGER_TYPES and isinstance(values.get(data), Normal):
            values[data] = INTEGER_TYPES[values[operand]]


def _whole_blocks(k: int, a: str) -> None:
    block = BLOCK_FORMATS.get(a)
    if block and k % block.block_values:
        below = k - k % block.block_values
        nearest = f"are {below} and " if below else "is "
        message = f"k must be a multiple of {block.block_values} for {a}, not {k}"
        raise BadValueError(message, f"the nearest {nearest}{below + block.block_values}")


def _block_layout(layout: str, a: str) -> None:
    if layout != "tn" and a in BLOCK_FORMATS:
        raise BadValueError(f"the blocks of {a} run along k, so its layout is tn, not {layout}")


def _leading_dimension(name: str) -> Callable[..., None]:
    tight: Any = KINDS["matmul"].fields[name].default

    def check(stated: int, a: str, *needs: Any) -> None:
        least = tight.compute(*needs)
        if stated < least:
            layout = f" with layout = {needs[0]}" if needs[1:] else ""
            raise BadValueError(f"`{name}` must be at least {least}{layout}, not {stated}")
        if stated > least and a in BLOCK_FORMATS:
            raise BadValueError(f"`{name}` is for plain types, and {a} is a block format")

    return check


def _input_types(b: str, a: str) -> None:
    if (a in INTEGER_TYPES) != (b in INTEGER_TYPES):
        fix = "beside a block format, `mul = i8` quantizes b" if a in BLOCK_FORMATS else None
        raise BadValueError(f"a = {a} does not go with b = {b}: both are integers, or neither", fix)


def _output_type(c: str, a: str) -> None:
    if (a in INTEGER_TYPES) != (c == "i32"):
        raise BadValueError(f"a = {a} does not go with c = {c}: integers, and only they, sum into i32")


def _precision(mul: str, a: str) -> None:
    if mul == "i8" and a not in INTEGER_TYPES and a not in BLOCK_FORMATS:
        raise BadValueError(f"mul = i8 is for integers and block formats, not for a = {a}")


def _accumulator(acc: str, a: str) -> None:
    if acc == "i32" and a not in INTEGER_TYPES:
        raise BadValueError(f"acc = i32 is for integers, not for a = {a}")


def _integer_scale(name: str) -> Callable[..., None]:
    def check(scale: float, a: str) -> None:
        if a in INTEGER_TYPES and not (scale.is_integer() and abs(scale) < 2**31):
            raise BadValueError(f"with a = {a}, `{name}` must be an integer that fits i32, not {scale:g}")

    return check


def _data_range(data: Data, type_name: str) -> None:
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


def _whole_groups(group: int, ranks: int) -> None:
    if ranks % group:
        raise BadValueError(f"group = {group} does not divide ranks = {ranks}")


def _clock_of_ranks(clock: str | None, ranks: int) -> None:
    if clock == "device" and ranks > 1:
        raise BadValueError(f"{ranks} ranks are timed together, on the host clock", "write `clock = host`")


def _one_baseline(baseline: Backend | None, _: Backend) -> None:
    if baseline and ALL in (baseline.device, baseline.gpu, baseline.path, baseline.coop):
        raise BadValueError("a baseline is one backend on one device and path, so it cannot hold `all`")


def _rule(check: Callable[..., None], *fields: str) -> Rule:
    return Rule(fields, check, itemgetter(*fields))


_EVERY_BLOCK = (
    _rule(_whole_groups, "group", "ranks"),
    _rule(_clock_of_ranks, "clock", "ranks"),
    _rule(_one_baseline, "baseline", "backend"),
)
_MATMUL = (
    _rule(_whole_blocks, "k", "a"),
    _rule(_block_layout, "layout", "a"),
    _rule(_leading_dimension("lda"), "lda", "a", "layout", "m", "k"),
    _rule(_leading_dimension("ldb"), "ldb", "a", "layout", "n", "k"),
    _rule(_leading_dimension("ldc"), "ldc", "a", "m"),
    _rule(_input_types, "b", "a"),
    _rule(_output_type, "c", "a"),
    _rule(_precision, "mul", "a"),
    _rule(_accumulator, "acc", "a"),
    _rule(_integer_scale("alpha"), "alpha", "a"),
    _rule(_integer_scale("beta"), "beta", "a"),
    _rule(_data_range, "a_data", "a"),
    _rule(_data_range, "b_data", "b"),
)

RULES = {kind: _EVERY_BLOCK + (_MATMUL if kind == "matmul" else ()) for kind in KINDS}
"""Each holds by itself while its first field has the table's default."""
