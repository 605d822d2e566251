"""Plans `mma_matvec`, which multiplies a block format by a few columns on NVIDIA's tensor cores.

A step is 128 values of k. Each warp has one step in flight, so memory is kept busy by filling every unit with
warps. A dense product's groups all run at once, and the unit with the largest share of them ends last.
"""

import itertools
import math

from wdsl.base.sizes import ceil_div
from wdsl.model import Matmul, Plan, Target
from wdsl.planning.families.family import Choice, Family, narrowest_tile
from wdsl.planning.families.nvidia import even_share
from wdsl.planning.families.nvidia_block_tiles import DECODE_COLUMNS
from wdsl.planning.families.opencl_passes import Passes

_FITTING_WARPS = {
    (16, False): {3: 32, 8: 24, 16: 16},
    (16, True): {1: 32, 4: 24, 8: 20, 16: 12},
    (32, False): {8: 16, 16: 12},
    (32, True): {8: 16, 16: 8},
    (64, False): {16: 8},
    (64, True): {16: 8},
}
"""A unit has registers for so many warps: by a tile's rows and whether its codes have over four bits, and
then by the most columns that it has."""
_HIDDEN_COLUMNS = 4
"""A tile converts all of b for itself. Past so many columns, each takes as long as one more row."""
_START_STEPS = 2
"""Starting and ending a group takes as long as so many steps."""
_REDUCE_ROWS = 800
"""Adding up the shares of k in a launch of its own takes as long as one step of so many rows."""


def _choose(choice: Choice, case: Matmul) -> None:
    tile_n = choice.prefer_width(narrowest_tile(case.n, 16), (1, 2, 4, 8), DECODE_COLUMNS // 2)
    if choice.loads:
        _prefer_routed(choice, case)
        return
    ways = itertools.product(_heights(case, tile_n), (1, 2, 3, 4, 8, 16))
    fastest = min(ways, key=lambda way: _prefer_dense(choice, case, *way))
    _prefer_dense(choice, case, *fastest)


def _heights(case: Matmul, tile_n: int) -> tuple[int, ...]:
    """Bytes by seven or eight columns of f32 overflow the registers of 32 rows."""
    if tile_n > 8:
        return 32, 64
    return (16,) if case.a_bits > 6 and tile_n > 6 and case.b == "f32" else (16, 32)


def _prefer_dense(choice: Choice, case: Matmul, rows: int, splits: int) -> float:
    """Give the time that this way takes, with any stated parameter in force."""
    rows, splits = choice.prefer("tile_m", rows), choice.prefer("split_k", splits)
    tile_n, steps = choice.values["tile_n"], ceil_div(case.k, 128 * splits)
    share, fitting = even_share(case, (), choice.values, choice.target), _fitting_warps(case, choice.values)
    warps = choice.prefer("warps", min(max(2, fitting // share), steps // 2, 8 if tile_n > 8 else 16))
    if splits > 1 and 3 * share > fitting:  # Groups of under three warps do not repay their start.
        return math.inf
    idleness = math.sqrt(max(1, fitting / (share * warps)))
    step_rows = rows + max(0, tile_n - _HIDDEN_COLUMNS)
    return share * (_START_STEPS + steps) * step_rows * idleness + (_REDUCE_ROWS if splits > 1 else 0)


def _prefer_routed(choice: Choice, case: Matmul) -> None:
    """Routed groups are short, so they need not all fit at once."""
    steps = ceil_div(case.k, 128)
    rows = choice.prefer("tile_m", 16 if choice.values["tile_n"] == 1 else 32)
    filling = (32 if rows == 16 else 16) * choice.units / choice.tiles()
    warps = choice.prefer("warps", min(2 ** max(1, round(math.log2(filling))), steps // 2, 16))
    choice.prefer("split_k", min(steps // (2 * warps), choice.units // choice.tiles()))


def _fitting_warps(case: Matmul, params: dict[str, int]) -> int:
    by_width = _FITTING_WARPS[params["tile_m"], case.a_bits > 4]
    return next(warps for widest, warps in by_width.items() if params["tile_n"] <= widest)


def _with_launches(case: Matmul, plan: Plan, target: Target) -> Plan:
    """A dense product starts early only if one group more than its share is clearly too many for a unit."""
    warps, fitting = plan.params["warps"], _fitting_warps(case, plan.params)
    share = 1 if case.experts else even_share(case, (), plan.params, target)
    passes = Passes(case, plan, target, bool(case.experts) or 3 * (share + 1) * warps >= 4 * fitting)
    passes.constants["FITTING_GROUPS"] = min(share, fitting // warps)
    return passes.around_product(32 * warps)


FAMILIES = {"mma_matvec": Family(_choose, _with_launches)}
