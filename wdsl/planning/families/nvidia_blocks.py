"""The OpenCL and CUDA kernels that decode block formats into the fragments of NVIDIA's tensor cores."""

from wdsl.base.sizes import ceil_div, round_up
from wdsl.model import Matmul, Plan, Target
from wdsl.planning.families.family import Choice, Family, narrowest_tile, tile_count
from wdsl.planning.families.nvidia import SIGNALS_BYTES, SPARE_BYTES, even_share, team_items, wave_groups
from wdsl.planning.families.nvidia_block_tiles import DECODE_COLUMNS, WIDEST_OF_TWO, choose_tiles
from wdsl.planning.families.opencl_passes import Passes

_STAGED_COLUMN_BYTES = 256


def _mma_blocks(choice: Choice, case: Matmul) -> None:
    prefer = choice.prefer
    # Two groups must fit on a unit, each with two stages and one step of weights.
    columns = (_room(choice, 2) - _queued_step_bytes(case, 128)) // (2 * _STAGED_COLUMN_BYTES)
    widest = min(max(columns // 8 * 8, 8), 64)
    even = round_up(narrowest_tile(case.n, widest), 8)
    tile_n = choice.prefer_width(even, range(8, widest + 1, 8), DECODE_COLUMNS // 2)
    # A narrow tile is bound by memory, so it wants more work-groups and more loads in flight.
    tile_m = prefer("tile_m", 64 if case.m <= 64 or tile_n <= 16 else 128)
    prefer("fragments", 1 if tile_n <= 16 else 2)
    stage_bytes = tile_n * _STAGED_COLUMN_BYTES
    fitting = (_room(choice, 2) - stage_bytes) // (stage_bytes + _queued_step_bytes(case, tile_m))
    prefer("stages", prefer("prefetch", min(3, fitting)) + 1)
    prefer("split_k", min(case.k // 512, (4 if tile_n <= 16 else 2) * choice.units // choice.tiles()))


def _wgmma_blocks(choice: Choice, case: Matmul) -> None:
    choose_tiles(choice, case)
    prefer, tile_m, tile_n = choice.prefer, choice.values["tile_m"], choice.values["tile_n"]
    prefer("slices", 2 if choice.values["fragments"] == 2 else 4)
    is_streamed = choice.values["stream_k"]
    has_waves = choice.tiles() > choice.units and not is_streamed
    room = _room(choice, 2 if has_waves and tile_m < 256 and tile_n <= WIDEST_OF_TWO else 1)
    stage_bytes, queued_bytes = tile_n * _STAGED_COLUMN_BYTES, _queued_step_bytes(case, tile_m)
    stages = prefer("stages", min(max(3, room // (stage_bytes + queued_bytes)), 6 if tile_n <= 64 else 4))
    prefer("prefetch", min(6 if tile_n <= 64 else 4, (room - stages * stage_bytes) // queued_bytes))
    shares_b = (has_waves or is_streamed) and tile_n > 128 and tile_m != 192
    prefer("cluster_m", 2 if shares_b and choice.allows("cluster_m", 2) else 1)


def _room(choice: Choice, groups: int) -> int:
    """Each of so many groups on a unit can have this much shared memory."""
    return choice.target.limits["ptx_shared_bytes"] // groups - SPARE_BYTES


def _queued_step_bytes(case: Matmul, tile_m: int) -> int:
    """A row has four units a step. Each takes a word for each bit, three at least, and two for scales."""
    return tile_m * 16 * (max(case.a_bits, 3) + 2)


def _mma_blocks_launches(case: Matmul, plan: Plan, target: Target) -> Plan:
    passes = Passes(case, plan, target, starts_early=True)
    passes.lay_out_for_tensor_cores()
    reserved_bytes = _bytes_that_fit(even_share(case, plan.loads, plan.params, target), target)
    passes.share(_operand_bytes(case, plan.params), reserved_bytes)
    return passes.around_product(team_items(plan.params))


def _wgmma_blocks_launches(case: Matmul, plan: Plan, target: Target) -> Plan:
    passes, params = Passes(case, plan, target, starts_early=True), plan.params
    passes.lay_out_for_tensor_cores(copies_boxes=True)
    passes.constants["wgmma_columns"] = params["tile_n"]
    passes.add_maps(0 if case.experts else 1)
    items, groups = team_items(params), _staying_groups(case, params, target)
    passes.constants["GROUPS_STAY"] = groups > 0
    handed_words = 0
    if params["stream_k"]:
        # The last whole wave is shared out with the remainder, so that its tiles are in two pieces at most.
        whole_waves = max(0, tile_count(case, params) // groups - 1)
        passes.constants |= {"STREAM_GROUPS": groups, "WHOLE_WAVES": whole_waves}
        handed_words = groups * (items + params["tile_m"] * params["tile_n"])
    passes.add_handover(4 * handed_words)
    share = 1 if groups else even_share(case, plan.loads, params, target)
    passes.share(_operand_bytes(case, params) + SIGNALS_BYTES, _bytes_that_fit(share, target))
    return passes.around_product(items, groups)


def _staying_groups(case: Matmul, params: dict[str, int], target: Target) -> int:
    """Count the groups that take one piece after another. With 0, each tile and share of k has its own.

    Narrow tiles share a unit, and so hide each other's start. Routed ones are slower in groups that stay.
    """
    tiles, wave = tile_count(case, params), wave_groups(target, params["cluster_m"])
    if params["stream_k"]:
        return min(wave, tiles * ceil_div(case.k, 128))
    can_stay = params["tile_n"] > WIDEST_OF_TWO and params["split_k"] == 1 and not case.experts
    return wave if can_stay and tiles > wave else 0


def _operand_bytes(case: Matmul, params: dict[str, int]) -> int:
    """The stages of B and the queue of weights take this much shared memory."""
    stages_bytes = params["stages"] * params["tile_n"] * _STAGED_COLUMN_BYTES
    return stages_bytes + params["prefetch"] * _queued_step_bytes(case, params["tile_m"])


def _bytes_that_fit(groups: int, target: Target) -> int:
    """Give the least shared memory for each group with which no more than so many fit on a unit."""
    return target.limits["ptx_shared_bytes"] // (groups + 1) + 1


FAMILIES = {
    "mma_blocks": Family(_mma_blocks, _mma_blocks_launches),
    "wgmma_blocks": Family(_wgmma_blocks, _wgmma_blocks_launches),
}
