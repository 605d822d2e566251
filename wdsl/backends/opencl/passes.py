"""The kernels that run, and are timed, before and after a bundled matmul kernel. The plan implies them."""

from dataclasses import dataclass
from typing import Literal

from wdsl.base.sizes import round_up
from wdsl.devices.opencl.program import Defines
from wdsl.formats import BLOCK_FORMATS, PLAIN_TYPES
from wdsl.formats.repacking.opencl import UNIT_VALUES
from wdsl.model.kinds import Matmul
from wdsl.model.plan import Plan

PASS_ITEMS = 128
_PACK_TILE = 64
_QUANTIZED_UNIT_BYTES = 48
_TENSOR_STEP_VALUES = 128
_TENSOR_MAP_BYTES = 128
_CONVERTED_ITEM_VALUES = 16


@dataclass(frozen=True)
class Pass:
    """A kernel between an operand and a scratch buffer, which the main kernel uses in the operand's place."""

    name: str
    operand: Literal["a", "b", "c"]
    items: int
    scratch_bytes: int


def passes(case: Matmul, plan: Plan) -> tuple[list[Pass], Defines]:
    """With the macros that the kernels need to know of them."""
    found = []
    defines = {"PASS_ITEMS": PASS_ITEMS, "PACK_TILE": _PACK_TILE}
    if case.a in BLOCK_FORMATS:
        found += _for_activations(case, plan)
    elif plan.path != "scalar":
        sides: tuple[Literal["a", "b"], ...] = ("a", "b")
        for operand in sides:
            pack, row_bytes = _packing(case, plan, operand)
            found += [pack] if pack else []
            defines |= {f"{operand.upper()}_PACKED": bool(pack), f"{operand.upper()}_ROW_BYTES": row_bytes}
    if (splits := plan.params["split_k"]) > 1:
        sums = case.batch * case.m * case.n
        found.append(Pass("reduce", "c", sums, splits * sums * PLAIN_TYPES[plan.acc].bytes))
    return found, defines


def workspace_bytes(case: Matmul, plan: Plan) -> int:
    """Of a fourth argument, if the main kernel takes one: wgmma.cl keeps each group's tensor maps there."""
    if plan.path != "wgmma" or case.a in BLOCK_FORMATS:
        return 0
    return (1 + plan.params["column_step"]) * _TENSOR_MAP_BYTES * plan.groups[0]


def _for_activations(case: Matmul, plan: Plan) -> list[Pass]:
    if plan.mul == "i8":
        units = case.batch * case.n * case.k // UNIT_VALUES
        return [Pass("quantize", "b", units, units * _QUANTIZED_UNIT_BYTES)]
    if plan.mul == "f16":
        columns = case.batch * round_up(case.n, plan.params["tile_n"])
        values = columns * round_up(case.k, _TENSOR_STEP_VALUES)
        return [Pass("convert", "b", values // _CONVERTED_ITEM_VALUES, 2 * values)]
    return []


def _packing(case: Matmul, plan: Plan, operand: Literal["a", "b"]) -> tuple[Pass | None, int]:
    """The pass, unless the operand can be read as it is, and the bytes between rows as they are read."""
    stored, extent, stride, k_major = {
        "a": (case.a, case.m, case.lda, case.layout[0] == "t"),
        "b": (case.b, case.n, case.ldb, case.layout[1] == "n"),
    }[operand]
    wanted = {"tf32": "f32", "i8": stored}.get(plan.mul, plan.mul)
    value_bytes = PLAIN_TYPES[wanted].bytes
    # The tensor cores' copies can stop within a word; the integer dot product's cannot.
    whole_words = plan.matrix_unit or case.k % 16 == 0
    if stored == wanted and k_major and whole_words and stride * value_bytes % 16 == 0:
        return None, stride * value_bytes
    padded_k = round_up(case.k, _PACK_TILE)
    tiles = case.batch * round_up(extent, _PACK_TILE) * padded_k // _PACK_TILE**2
    row_bytes = padded_k * value_bytes
    return Pass(
        f"pack_{operand.upper()}", operand, tiles * PASS_ITEMS, case.batch * extent * row_bytes
    ), row_bytes
