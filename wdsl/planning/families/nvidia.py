"""The OpenCL and CUDA kernels for NVIDIA's tensor cores. A wave is one tile for each compute unit."""

import math

from wdsl.base.sizes import ceil_div, round_up
from wdsl.formats import PLAIN_TYPES, storage_bytes
from wdsl.model import Matmul, Plan, Target
from wdsl.planning.families.family import Choice, Family, doubling
from wdsl.planning.families.opencl_passes import Passes

_TENSOR_MAP_BYTES = 128
_SIGNALS_BYTES = 128
_READ_COLUMNS, _DECODE_COLUMNS = 192, 64
"""Reading a tile's plain weights, or decoding its blocks, takes as long as wgmma does for so many columns."""


def _mma(choice: Choice, case: Matmul) -> None:
    prefer = choice.prefer
    widest = 64 if choice.acc == "f64" else 128
    tile_n = choice.prefer_width(doubling(case.n, 16, widest), [16, 32, 64, widest], _READ_COLUMNS)
    tile_m = prefer("tile_m", 64 if case.m <= 64 or (tile_n if choice.loads else case.n) <= 32 else 128)
    # Four warps lie two by two, or in a column where the tile is narrow.
    prefer("warp_m", tile_m // (2 if tile_n >= 64 else 4))
    prefer("warp_n", tile_n // (2 if tile_n >= 64 else 1))
    prefer("stages", 6 if tile_n <= 32 else 3)
    prefer("split_k", min(storage_bytes(case.a, case.k) // 1024, 2 * choice.units // choice.tiles()))


def _wgmma(choice: Choice, case: Matmul) -> None:
    m, n, prefer = case.m, case.n, choice.prefer
    # Where B's columns are not aligned to 32 bytes, every second one is, so a tile takes every second one.
    is_half_aligned = case.ldb * PLAIN_TYPES[case.b].bytes % 32 == 16 and case.layout[1] == "n"
    can_step = n > 256 and not (case.experts or case.format) and (case.batch == 1 or n % 2 == 0)
    step = prefer("column_step", 2 if can_step and is_half_aligned else 1)

    def waves(tile_m: int, tile_n: int) -> int:
        return ceil_div(case.batch * ceil_div(m, tile_m) * step * ceil_div(n, step * tile_n), choice.units)

    if choice.mul.startswith("f8"):  # Each step is summed apart, which leaves room for half the columns.
        is_tall = not case.experts and 2 * waves(256, 128) <= waves(128, 128)
        tile_m, widest = prefer("tile_m", 64 if m <= 64 else 256 if is_tall else 128), 128
    else:  # The largest tile is square, and is taken where it saves a third of the waves.
        is_square = not case.experts and 3 * waves(192, 192) <= 2 * waves(128, 256)
        tile_m = prefer("tile_m", 64 if m <= 64 else 192 if is_square else 128)
        widest = 192 if tile_m == 192 else 256
    even = round_up(_even_width(choice, widest, step), 16)
    tile_n = choice.prefer_width(even, range(16, widest + 1, 16), _READ_COLUMNS)
    prefer("fragments", 2 if tile_m == 256 else 1)
    prefer("stages", (choice.target.limits["ptx_shared_bytes"] - 2048) // ((tile_m + tile_n) * 128))
    prefer("split_k", min(storage_bytes(case.a, case.k) // 1024, choice.units // choice.tiles()))


def _mma_blocks(choice: Choice, case: Matmul) -> None:
    prefer = choice.prefer
    tile_n = choice.prefer_width(
        round_up(ceil_div(case.n, ceil_div(case.n, 64)), 8), range(8, 65, 8), _DECODE_COLUMNS // 2
    )
    # A narrow tile is bound by memory, so it wants more work-groups and more loads in flight.
    prefer("tile_m", 64 if case.m <= 64 or tile_n <= 16 else 128)
    prefer("fragments", 1 if tile_n <= 16 else 2)
    prefer("prefetch", 2 if tile_n <= 32 else 1)
    prefer("split_k", min(case.k // 512, (4 if tile_n <= 16 else 2) * choice.units // choice.tiles()))


def _mma_matvec(choice: Choice, case: Matmul) -> None:
    prefer, steps = choice.prefer, ceil_div(case.k, 128)
    tile_n = choice.prefer_width(ceil_div(case.n, ceil_div(case.n, 16)), (1, 2, 4, 8), _DECODE_COLUMNS // 2)
    # A multiprocessor has registers for 32 warps with the smallest tile, and for 16 with any other.
    tile_m = prefer("tile_m", 16 if tile_n == 1 else 64 if tile_n > 8 and steps >= 64 else 32)
    filling = (32 if tile_m == 16 else 16) * choice.units / choice.tiles()
    warps = prefer("warps", min(2 ** max(1, round(math.log2(filling))), steps // 2, 8 if tile_n > 8 else 16))
    prefer("split_k", min(steps // (2 * warps), choice.units // choice.tiles()))


def _wgmma_blocks(choice: Choice, case: Matmul) -> None:
    prefer = choice.prefer
    prefer("tile_m", 64 if case.m <= 64 else 128)
    tile_n = choice.prefer_width(round_up(_even_width(choice, 256, 1), 8), range(8, 257, 8), _DECODE_COLUMNS)
    prefer("slices", 2 if choice.values["fragments"] == 2 else 4)
    prefer("stages", 4 if tile_n <= 208 else 3)
    prefer("split_k", min(case.k // 512, (2 if tile_n <= 64 else 1) * choice.units // choice.tiles()))


def _even_width(choice: Choice, widest: int, step: int) -> int:
    """Take as many columns of tiles as fit in the waves of the widest tile, but none much under 128 wide."""
    case = choice.case
    rows = case.batch * ceil_div(case.m, choice.values["tile_m"]) * step
    fitting = round_up(rows * ceil_div(case.n, step * widest), choice.units) // rows
    return ceil_div(case.n, step * min(fitting, ceil_div(case.n, step * 128)))


def _mma_launches(case: Matmul, plan: Plan, target: Target) -> Plan:
    passes, params = Passes(case, plan, target), plan.params
    passes.lay_out_for_tensor_cores()
    passes.share(_stages_bytes(params))
    if "fragments" in params:
        return passes.around_product(2 * params["tile_m"] // params["fragments"])
    return passes.around_product(
        32 * (params["tile_m"] // params["warp_m"]) * (params["tile_n"] // params["warp_n"])
    )


def _mma_matvec_launches(case: Matmul, plan: Plan, target: Target) -> Plan:
    return Passes(case, plan, target).around_product(32 * plan.params["warps"])


def _wgmma_launches(case: Matmul, plan: Plan, target: Target) -> Plan:
    passes, params, groups = Passes(case, plan, target), plan.params, None
    passes.lay_out_for_tensor_cores(copies_boxes=True)
    passes.constants["wgmma_columns"] = params["tile_n"]
    step = params.get("column_step", 0)
    drafts_bytes = (1 + step) * _TENSOR_MAP_BYTES if step else 0
    passes.share(_stages_bytes(params) + _SIGNALS_BYTES + drafts_bytes)
    if step:
        # The plain kernel's work-groups stay and take one tile after another. Each keeps its tensor maps.
        tiles = (
            case.batch
            * ceil_div(case.m, params["tile_m"])
            * step
            * ceil_div(passes.columns, step * params["tile_n"])
        )
        groups = min(target.limits["compute_units"], tiles * params["split_k"])
        passes.add_workspace(drafts_bytes * groups)
    return passes.around_product(2 * params["tile_m"] // params["fragments"], groups)


def _stages_bytes(params: dict[str, int]) -> int:
    """A stage holds 128 bytes of k for both operands, or 128 values of b if weights go to registers."""
    lines = 2 * params["tile_n"] if "prefetch" in params else params["tile_m"] + params["tile_n"]
    return params["stages"] * lines * 128


FAMILIES = {
    "mma": Family(_mma, _mma_launches),
    "wgmma": Family(_wgmma, _wgmma_launches),
    "mma_blocks": Family(_mma_blocks, _mma_launches),
    "mma_matvec": Family(_mma_matvec, _mma_matvec_launches),
    "wgmma_blocks": Family(_wgmma_blocks, _wgmma_launches),
}
