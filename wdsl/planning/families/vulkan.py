"""The Vulkan kernels. A software device gets small tiles, which build quickly, and never splits k."""

from wdsl.base.sizes import ceil_div, round_up
from wdsl.formats import PLAIN_TYPES
from wdsl.formats.repacking.packing import UNIT_VALUES
from wdsl.model import Matmul, Plan, Target
from wdsl.planning.families import routed
from wdsl.planning.families.family import Choice, Family, doubling
from wdsl.planning.families.vulkan_passes import CHUNK_BYTES, Passes

_VECTOR_COLUMNS, _TILED_COLUMNS, _COOP_COLUMNS = 3, 16, 32
"""Reading and decoding a tile's weights takes each kind of kernel as long as so many columns."""
_REGISTER_COLUMNS = 96
"""This is larger, since `coop_register` skips most of the columns that a tile leaves empty."""


def _vector(choice: Choice, case: Matmul) -> None:
    prefer, software, is_coded = choice.prefer, choice.software, case.format is not None
    # Lanes lie side by side across rows wherever that makes them read neighbouring memory.
    if is_coded:
        row_lanes = prefer("row_lanes", 1 if software else 4)
    else:
        row_lanes = prefer("row_lanes", 1 if case.layout[0] == "t" else 8 if software else 32)
    tile_n = _width(choice, 1, 2 if software else 8, _VECTOR_COLUMNS)
    columns = tile_n if case.experts else case.n
    is_light = row_lanes == 1 or (columns > 2 and row_lanes == 4)
    prefer("threads", 32 if software else 128 if is_light else 512 if case.k >= 8192 else 256)
    rows = 2 if software else 16 if is_coded else 8 if case.a_bits == 8 and columns <= 4 else 4
    prefer("tile_m", max(row_lanes, rows))
    _split_k(choice, 8192, 1)


def _dot_vector(choice: Choice, case: Matmul) -> None:
    prefer, software, is_coded = choice.prefer, choice.software, case.format is not None
    tile_n = _width(choice, 1, 2 if software else 4, _VECTOR_COLUMNS)
    if case.experts and is_coded and tile_n <= 2 and not software:
        # An expert's k is short. With few rows each lane takes one unit, and with many it takes several.
        is_tall = case.m * routed.used_tiles(choice.loads, tile_n) >= 64 * choice.units
        row_lanes = prefer("row_lanes", 8 if is_tall else 2)
        prefer("threads", row_lanes * (32 if is_tall else doubling(case.k // UNIT_VALUES, 32, 128)))
        prefer("tile_m", 32 if is_tall else 16)
    else:
        prefer("threads", 32 if software else 256 if is_coded else 128)
        prefer("row_lanes", 4 if is_coded and not software else 1)
        prefer("tile_m", 2 if software else 8 if not is_coded else 32 if case.n > 2 else 16)
    _split_k(choice, 8192, 1)


def _tiled(choice: Choice, case: Matmul) -> None:
    prefer, software, largest = choice.prefer, choice.software, 64 if choice.acc == "f64" else 128
    tile_m = prefer("tile_m", 32 if software else largest)
    tile_n = _width(choice, 16, 16 if software else largest, _TILED_COLUMNS)
    prefer("thread_m", 4 if tile_m <= 64 or tile_n <= 32 else 8)
    prefer("thread_n", 4 if tile_n <= 64 else 8)
    prefer("unroll", 1 if software else 32 if choice.target.vendor == "nvidia" else 8)
    _split_k(choice, 256, 1 if tile_n == 128 else 3)


def _dot_tiled(choice: Choice, case: Matmul) -> None:
    prefer, software = choice.prefer, choice.software
    prefer("tile_m", 32 if software else 128)
    tile_n = _width(choice, 8, 8 if software else 64, _TILED_COLUMNS)
    prefer("tile_k", 128 if tile_n <= 16 and not software else 64)
    prefer("thread_m", 2 if tile_n <= 16 else 4)
    prefer("thread_n", 2 if software else 4 if tile_n <= 32 else 8)
    _split_k(choice, 512, 2)


def _coop_shared(choice: Choice, case: Matmul) -> None:
    prefer, software = choice.prefer, choice.software
    prefer("tile_m", 32 if software else 128)
    tile_n = _width(choice, 16, 16 if software else 128, _COOP_COLUMNS)
    prefer("tile_k", 32 if software else 64 if choice.mul in ("f16", "bf16") else 128)
    is_large = tile_n == 128 and choice.target.limits["subgroup_size"] >= 32
    prefer("subgroup_m", 8 if software else 64 if is_large else 32)
    prefer("subgroup_n", 8 if software else min(tile_n, 32 if case.format else 64))
    _split_k(choice, 512, 1 if tile_n >= 128 else 2)


def _width(choice: Choice, least: int, most: int, fixed_columns: int) -> int:
    """Take a power of two within these bounds as `tile_n`."""
    widths = [least << shift for shift in range((most // least).bit_length())]
    return choice.prefer_width(doubling(choice.case.n, least, most), widths, fixed_columns)


def _split_k(choice: Choice, least_k: int, groups_a_unit: int) -> None:
    """Split k until each compute unit has so many workgroups."""
    filling = min(choice.case.k // least_k, groups_a_unit * choice.units // choice.tiles())
    choice.prefer("split_k", 1 if choice.software else filling)


def _coop_register(choice: Choice, case: Matmul) -> None:
    """These rules were fitted on an H100, in terms of the outputs that a compute unit gets.

    With few of them, or few columns, tiles are at most 64 rows and a workgroup's subgroups share out k. With
    many, tiles are tall and share B, and k is split among workgroups only to fill the device.
    """
    units, prefer = choice.units, choice.prefer
    tile_m, tile_n = (_routed_register_tile if case.experts else _dense_register_tile)(choice, case)
    if prefer("packs_b", bool(case.format) and not case.experts and tile_n == 8):
        _packing_register(choice, case)
        return
    subgroup_m = prefer("subgroup_m", 32 if tile_m == 256 or tile_n > (8 if tile_m == 64 else 32) else 16)
    slices = prefer("slices", 1 if tile_m > 64 else min(ceil_div(case.k, 128), 4 if tile_m == 64 else 8))
    if case.experts:
        # Gathered columns are read in short runs, so B is shared even beside copies of the table.
        prefer("table_copies", 16 if case.a_table and tile_m > 64 and tile_n <= 32 else 1)
        has_room_for_b = True
    else:
        # Where looking up levels dominates, shared memory holds a table for each lane instead of B.
        is_table_bound = case.a_table and tile_m > 64 and tile_n <= 64 and tile_n * subgroup_m >= 1024
        has_room_for_b = prefer("table_copies", 32 if is_table_bound else 1) == 1
    if prefer("share_b", slices == 1 and has_room_for_b):
        prefer("depth", 4 if tile_n <= 32 or ((tile_m, tile_n) == (256, 64) and case.a != "q5_K") else 2)
    else:
        prefer("depth", 4 if tile_n <= 16 else 2 if tile_n <= 32 else 1)
    groups = units * (2 if tile_m == 128 and tile_n > 32 else 1)
    prefer("split_k", min(8, case.k // 1024 // slices, groups // choice.tiles()))


def _packing_register(choice: Choice, case: Matmul) -> None:
    """Each subgroup packs B for itself, so it takes all of the tile's rows, and the subgroups share out k."""
    prefer = choice.prefer
    prefer("subgroup_m", prefer("tile_m", min(32, choice.values["tile_m"])))
    prefer("share_b", 0)
    slices = prefer("slices", min(case.k // 512, 16 if choice.tiles() <= choice.units else 8))
    prefer("split_k", min(8, case.k // 1024 // slices, choice.units // choice.tiles()))


def _dense_register_tile(choice: Choice, case: Matmul) -> tuple[int, int]:
    n, rows, units, prefer = case.n, case.batch * case.m, choice.units, choice.prefer
    has_few_outputs = n <= 16 or rows * n <= 2000 * units
    tile_n = prefer("tile_n", doubling(n, 8, 32) if has_few_outputs or n <= 32 else _wide_tile(case, units))
    if has_few_outputs:
        return prefer("tile_m", doubling(ceil_div(rows * ceil_div(n, tile_n), units), 16, 64)), tile_n
    tall_tiles = case.batch * ceil_div(case.m, 256) * ceil_div(n, 64)
    is_one_wave = tile_n == 64 and 3 * units <= 4 * tall_tiles <= 4 * units
    return prefer("tile_m", 256 if case.m > 128 and (tile_n == 128 or is_one_wave) else 128), tile_n


def _routed_register_tile(choice: Choice, case: Matmul) -> tuple[int, int]:
    """The experts' rows together usually fill the device, however narrow the tiles are."""
    widths = (8, 16, 32, 48, 64, 80, 96)
    tile_n = choice.prefer("tile_n", routed.tile_width(choice.loads, widths, _REGISTER_COLUMNS))
    unit_rows = ceil_div(case.m * routed.used_tiles(choice.loads, tile_n), choice.units)
    is_full = tile_n > 32 or unit_rows >= 256
    return choice.prefer("tile_m", 128 if is_full else doubling(unit_rows, 16, 64)), tile_n


def _wide_tile(case: Matmul, units: int) -> int:
    """Take a width that pads n little. The widest pays only for many waves, or for a long k in about one."""
    n, rows = case.n, case.batch * case.m
    if n <= 48:
        return 48
    if 64 < n <= 80 or 128 < n <= 160:
        return 80
    is_long = case.k >= 8192 and 3500 * units <= rows * round_up(n, 128) <= 16384 * units
    return 128 if 3 * round_up(n, 128) <= 4 * n and (rows * n >= 98304 * units or is_long) else 64


def _vector_launches(case: Matmul, plan: Plan, target: Target) -> Plan:
    passes, module = Passes(case, plan, target), f"vector.{plan.mul}_{plan.acc}"
    passes.lay_out_codes(plan.params["row_lanes"])
    if plan.path == "int_dot" and not passes.coded:
        module += "_dot"
        passes.in_chunks(case.a, case.b)
    return passes.around_product(module)


def _tiled_launches(case: Matmul, plan: Plan, target: Target) -> Plan:
    passes, params, shader = Passes(case, plan, target), plan.params, "tiled"
    passes.lay_out_codes(32)
    if plan.path == "int_dot":
        shader = "dot_tiled"
        if passes.coded:
            passes.quantize_b()
        else:
            passes.in_chunks(case.a, case.b)
    threads = params["tile_m"] // params["thread_m"] * params["tile_n"] // params["thread_n"]
    return passes.around_product(f"{shader}.{plan.mul}_{plan.acc}", threads=threads)


def _coop_shared_launches(case: Matmul, plan: Plan, target: Target) -> Plan:
    assert plan.coop is not None
    passes, params, (m, n, k) = Passes(case, plan, target), plan.params, plan.coop
    operand = case.a if plan.mul == "i8" else plan.mul
    suffix = "_short" if k * PLAIN_TYPES[operand].bytes < CHUNK_BYTES else ""
    passes.lay_out_codes(32)
    passes.in_chunks(operand, operand)
    subgroups = params["tile_m"] // params["subgroup_m"] * params["tile_n"] // params["subgroup_n"]
    threads, module = subgroups * target.limits["subgroup_size"], f"coop_shared.{operand}_{plan.acc}{suffix}"
    return passes.around_product(module, threads=threads, coop_m=m, coop_n=n, coop_k=k)


def _coop_register_launches(case: Matmul, plan: Plan, target: Target) -> Plan:
    passes, params = Passes(case, plan, target), plan.params
    passes.lay_out_codes(8, unit_group=4)
    if not passes.coded:
        passes.a = passes.chunked(passes.a, "f16")
    if not params["packs_b"]:
        passes.b = passes.packed(passes.b, "f16", fragment_lines=1 if case.experts else params["tile_n"])
    threads = params["tile_m"] // params["subgroup_m"] * params["slices"] * target.limits["subgroup_size"]
    return passes.around_product(f"coop_register.{plan.mul}_{plan.acc}", threads=threads)


FAMILIES = {
    "vector": Family(_vector, _vector_launches),
    "dot_vector": Family(_dot_vector, _vector_launches),
    "tiled": Family(_tiled, _tiled_launches),
    "dot_tiled": Family(_dot_tiled, _tiled_launches),
    "coop_shared": Family(_coop_shared, _coop_shared_launches),
    "coop_register": Family(_coop_register, _coop_register_launches),
}
