"""The OpenCL kernels that any device runs. A software device gets small tiles, which build quickly."""

from wdsl.base.sizes import ceil_div, round_up
from wdsl.model import Matmul, Plan, Target
from wdsl.planning.families.family import Choice, Family, doubling
from wdsl.planning.families.opencl_passes import Passes

_TILE_COLUMNS, _MATVEC_COLUMNS = 16, 3
"""Reading and decoding a tile's weights takes each kind of kernel as long as so many columns."""


def _tiled(choice: Choice, case: Matmul) -> None:
    n, units, is_f64 = case.n, choice.units, choice.acc == "f64"
    # The widest tile needs enough outputs to fill the device, and must not pad n by much.
    wide = (
        not is_f64
        and not case.experts
        and case.batch * case.m * n >= 4096 * units
        and 7 * round_up(n, 128) <= 8 * round_up(n, 64)
    )
    tile_m, tile_n = _tile(choice, 128, 128 if wide else 64, least_n=128 if wide and n > 32 else 16)
    choice.prefer("item_m", 8 if tile_m >= 128 else 4)
    choice.prefer("item_n", 8 if tile_n >= 64 else 4)
    choice.prefer(
        "tile_k", 8 if is_f64 or tile_n == 128 or choice.target.limits["shared_bytes"] < 32768 else 16
    )
    # k is also split where whole waves of tiles would leave the device a fifth idle.
    tiles = choice.tiles()
    is_ragged = tile_n == 128 and case.k >= 2048 and tiles > units and 5 * tiles < 4 * round_up(tiles, units)
    choice.prefer("split_k", max(_filling_splits(choice, 256, 256), 4 if is_ragged else 1))


def _tiled_dot(choice: Choice, case: Matmul) -> None:
    largest = 64 if choice.target.limits["invocations"] < 256 else 128
    tile_m, tile_n = _tile(choice, largest, largest)
    choice.prefer("item_m", 8 if tile_m >= 128 else 4)
    choice.prefer("item_n", 8 if tile_n >= 64 else 4)
    choice.prefer("split_k", _filling_splits(choice, 512, 256))


def _tiled_blocks(choice: Choice, case: Matmul) -> None:
    tile_m, _ = _tile(choice, *((64, 32) if choice.target.limits["shared_bytes"] < 32768 else (128, 64)))
    choice.prefer("item_m", 8 if tile_m >= 128 else 4)
    choice.prefer("split_k", _filling_splits(choice, 256, 256))


def _tiled_blocks_dot(choice: Choice, case: Matmul) -> None:
    limits = choice.target.limits
    tile_m, tile_n = _tile(choice, 64 if limits["invocations"] < 256 else 128, 64)
    choice.prefer("item_m", 8 if tile_m >= 64 and tile_n >= 64 else 4)
    choice.prefer("tile_k", 64 if choice.software or limits["shared_bytes"] < 49152 else 128)
    choice.prefer("split_k", _filling_splits(choice, 512, 128))


def _tile(choice: Choice, most_m: int, most_n: int, least_n: int = 16) -> tuple[int, int]:
    """A tile is no larger than the output needs."""
    if choice.software:
        most_m = most_n = 32
    tile_m = choice.prefer("tile_m", doubling(choice.case.m, 64, most_m))
    return tile_m, choice.prefer_width(
        doubling(choice.case.n, least_n, most_n), [16, 32, most_n], _TILE_COLUMNS
    )


def _filling_splits(choice: Choice, least_k: int, unit_columns: int) -> int:
    """Split k until each compute unit has tiles of about so many columns in all."""
    groups = choice.units * unit_columns // max(choice.values["tile_n"], 32)
    return min(choice.case.k // least_k, groups // choice.tiles())


def _matvec(choice: Choice, case: Matmul) -> None:
    # Neighbouring work-items read neighbouring memory: along the rows of a tile, or along k.
    tile_m = choice.prefer("tile_m", 64 if case.layout[0] == "n" else 4 if case.k >= 2048 else 16)
    choice.prefer_width(ceil_div(case.n, ceil_div(case.n, 8)), range(1, 9), _MATVEC_COLUMNS)
    lanes = choice.prefer("lanes", 8 if choice.software else 512 // tile_m)
    choice.prefer("pieces_in_flight", 1 if choice.software else 4)
    choice.prefer("split_k", min(case.k // (16 * lanes), 8 * choice.units // choice.tiles()))


def _matvec_blocks(choice: Choice, case: Matmul) -> None:
    choice.prefer_width(ceil_div(case.n, ceil_div(case.n, 8)), range(1, 9), _MATVEC_COLUMNS)
    choice.prefer("item_m", 1 if choice.software else 2)
    most_lanes = 64 if case.k >= 8192 and choice.target.limits["invocations"] >= 512 else 32
    lanes = choice.prefer("lanes", 8 if choice.software else min(most_lanes, case.k // 32))
    choice.prefer("split_k", min(case.k // (128 * lanes), choice.units // choice.tiles()))


def _with_launches(case: Matmul, plan: Plan, target: Target) -> Plan:
    passes, params = Passes(case, plan, target), plan.params
    if plan.path == "int_dot":
        passes.constants["INT_DOT"] = True
        if case.format:
            passes.quantize_b()
        else:
            passes.pack()
    across = params.get("lanes") or params["tile_n"] // params["item_n"]
    return passes.around_product(params["tile_m"] // params["item_m"] * across)


FAMILIES = {
    "tiled": Family(_tiled, _with_launches),
    "tiled_dot": Family(_tiled_dot, _with_launches),
    "tiled_blocks": Family(_tiled_blocks, _with_launches),
    "tiled_blocks_dot": Family(_tiled_blocks_dot, _with_launches),
    "matvec": Family(_matvec, _with_launches),
    "matvec_blocks": Family(_matvec_blocks, _with_launches),
}
