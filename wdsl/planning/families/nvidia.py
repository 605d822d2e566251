"""The OpenCL and CUDA kernels for plain types on NVIDIA's tensor cores.

A wave is one tile for each compute unit.
"""

from wdsl.base.sizes import ceil_div, round_up
from wdsl.formats import PLAIN_TYPES, storage_bytes
from wdsl.model import Matmul, Plan, Target
from wdsl.planning.families.family import Choice, Family, doubling, used_tiles
from wdsl.planning.families.opencl_passes import Passes

SIGNALS_BYTES = 128
SPARE_BYTES = 2048
_READ_COLUMNS = 192
"""Reading a tile's weights takes as long as wgmma does for so many columns."""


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
    even = round_up(even_width(choice, tile_m, widest, step), 16)
    choice.prefer_width(even, range(16, widest + 1, 16), _READ_COLUMNS)
    prefer("fragments", 2 if tile_m == 256 else 1)
    prefer("split_k", min(storage_bytes(case.a, case.k) // 1024, choice.units // choice.tiles()))
    _cluster(choice)
    _boxes_and_stages(choice)


def _cluster(choice: Choice) -> None:
    """Two neighbouring tiles share the copies of their larger operand, which spares the cache."""
    tile_m, tile_n = choice.values["tile_m"], choice.values["tile_n"]
    if tile_n < 128 or (choice.mul.startswith("f8") and choice.tiles() <= choice.units):
        return
    for name in ("cluster_n", "cluster_m") if tile_m >= tile_n else ("cluster_m", "cluster_n"):
        choice.prefer(name, 2 if choice.allows(name, 2) else 1)


def _boxes_and_stages(choice: Choice) -> None:
    """A 16-bit C leaves through shared memory, in the widest boxes that fit beside the default stages."""
    widest = max((width for width in range(32, 129, 16) if choice.allows("box_columns", width)), default=0)
    boxes_bytes = team_items(choice.values) * choice.prefer("box_columns", widest)
    room = choice.target.limits["ptx_shared_bytes"] - SPARE_BYTES - boxes_bytes
    choice.prefer("stages", room // _stage_bytes(choice.values))


def even_width(choice: Choice, tile_m: int, widest: int, step: int) -> int:
    """Take as many columns of tiles as fit in the waves of the widest tile, but none much under 128 wide."""
    case = choice.case
    rows = case.batch * ceil_div(case.m, tile_m) * step
    fitting = round_up(rows * ceil_div(case.n, step * widest), choice.units) // rows
    return ceil_div(case.n, step * min(fitting, ceil_div(case.n, step * 128)))


def _mma_launches(case: Matmul, plan: Plan, target: Target) -> Plan:
    passes, params = Passes(case, plan, target), plan.params
    passes.lay_out_for_tensor_cores()
    passes.share(params["stages"] * _stage_bytes(params))
    return passes.around_product(
        32 * (params["tile_m"] // params["warp_m"]) * (params["tile_n"] // params["warp_n"])
    )


def _wgmma_launches(case: Matmul, plan: Plan, target: Target) -> Plan:
    """The work-groups stay, and take one tile after another."""
    passes, params = Passes(case, plan, target), plan.params
    passes.lay_out_for_tensor_cores(copies_boxes=True)
    step, box_columns = params["column_step"], params["box_columns"]
    passes.constants |= {"wgmma_columns": params["tile_n"], "STORES_BOXES": box_columns > 0}
    items = team_items(params)
    passes.share(items * box_columns + params["stages"] * _stage_bytes(params) + SIGNALS_BYTES)
    tiles = (
        case.batch
        * ceil_div(case.m, params["tile_m"])
        * step
        * ceil_div(passes.columns, step * params["tile_n"])
    )
    groups = min(wave_groups(target, params["cluster_m"] * params["cluster_n"]), tiles * params["split_k"])
    passes.add_maps(1 + step + bool(box_columns))
    return passes.around_product(items, groups)


def wave_groups(target: Target, cluster: int) -> int:
    """Count the groups of a wave, which holds only whole clusters."""
    return max(target.limits["compute_units"] // cluster, 1) * cluster


def even_share(case: Matmul, loads: tuple[int, ...], params: dict[str, int], target: Target) -> int:
    """Count the groups on the busiest unit, if they are spread evenly."""
    groups = used_tiles(case, loads, params) * params["split_k"]
    return max(1, ceil_div(groups, target.limits["compute_units"]))


def team_items(params: dict[str, int]) -> int:
    """Count the items of a group whose warps each have `fragments` times 16 rows."""
    return 2 * params["tile_m"] // params["fragments"]


def _stage_bytes(params: dict[str, int]) -> int:
    """A stage holds 128 bytes of k for both operands."""
    return (params["tile_m"] + params["tile_n"]) * 128


FAMILIES = {"mma": Family(_mma, _mma_launches), "wgmma": Family(_wgmma, _wgmma_launches)}
