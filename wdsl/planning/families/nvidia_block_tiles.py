"""Chooses the tiles of `wgmma_blocks`, and how its work-groups share k.

A step is 128 values of k. Whole tiles may leave units idle in the last wave, or be narrow so as not to.
Stream-K keeps every unit busy with the widest tile, but its groups must hand sums to each other.
"""

from wdsl.base.sizes import ceil_div, round_up
from wdsl.model import Matmul
from wdsl.planning.families import routed
from wdsl.planning.families.family import Choice, narrowest_tile, tile_count
from wdsl.planning.families.nvidia import even_width

DECODE_COLUMNS = 64
"""Decoding a tile's blocks takes as long as wgmma does for so many columns."""
WIDEST_OF_TWO = 80
"""Two groups that are no wider than this share a unit."""
_TIME_OF_TWO = 0.85
"""They then take this share of the time that they would take one after the other."""
_WIDEST_OF_TALL = 96
_HANDOVER_STEPS, _REDUCE_STEPS = 9, 4
"""Handing sums between groups, and adding them in a launch of its own, take as long as so many steps."""


def choose_tiles(choice: Choice, case: Matmul) -> None:
    """Each way is tried by preferring its tiles, so that any stated parameter counts in its time."""
    _prefer_whole(choice, case)
    if choice.loads:
        return
    steps, splits = ceil_div(case.k, 128), choice.values["split_k"]
    waves = ceil_div(choice.tiles() * splits, choice.units)
    whole = _step_time(choice) * (waves * steps / splits + (_REDUCE_STEPS if splits > 1 else 0))
    if waves > 1 and choice.values["tile_n"] <= WIDEST_OF_TWO:
        whole *= _TIME_OF_TWO

    choice.prefer("tile_m", 64 if case.m <= 64 else 128)
    tile_n = choice.prefer("tile_n", round_up(narrowest_tile(case.n, 256), 8))
    choice.prefer("split_k", 1)
    share = choice.tiles() / choice.units
    # A tile is in 1 / share pieces, and one group adds them all up.
    streamed = _step_time(choice) * (share * steps + _HANDOVER_STEPS + 1 / share)

    if not choice.prefer("stream_k", 1 if streamed < whole and choice.allows("stream_k", 1) else 0):
        _prefer_whole(choice, case)
    elif case.a_bits <= 4 and tile_n <= 152 and case.m >= 4096 and share * steps >= 28:
        choice.prefer("tile_m", 192)  # Over a long stretch, a third team repays its larger handover.


def _step_time(choice: Choice) -> float:
    """A narrow tile is bound by decoding, and a low one has too few warps to hide it."""
    tile_m, tile_n = choice.values["tile_m"], choice.values["tile_n"]
    return max(tile_m, 72) * max(tile_n, DECODE_COLUMNS + tile_n / 2)


def _prefer_whole(choice: Choice, case: Matmul) -> None:
    """A tall tile gathers each routed column less often. A low one may be wider, and so decode less often."""
    # One group alone keeps the tensor cores busy only if it is wide, or tall.
    widths = [*range(8, WIDEST_OF_TWO + 1, 8), *range(128, 257, 8)]
    if case.m <= 64:
        rows = 64
    elif choice.loads:
        width = routed.tile_width(choice.loads, widths, DECODE_COLUMNS)
        rows = 256 if case.m >= 2048 and 64 <= width <= WIDEST_OF_TWO else 128
    else:
        rows = 64 if _low_tiles_are_wider(choice, case) else 128
    tile_m = choice.prefer("tile_m", rows)
    widths = [*range(8, _WIDEST_OF_TALL + 1, 8)] if tile_m == 256 else widths
    choice.prefer_width(round_up(_dense_width(choice, case, tile_m), 8), widths, DECODE_COLUMNS)
    choice.prefer("split_k", min(case.k // 512, choice.units // choice.tiles()))


def _low_tiles_are_wider(choice: Choice, case: Matmul) -> bool:
    low, high = ({"tile_m": rows, "tile_n": _dense_width(choice, case, rows)} for rows in (64, 128))
    low_waves, high_waves = (ceil_div(tile_count(case, tile), choice.units) for tile in (low, high))
    return low["tile_n"] > high["tile_n"] and low_waves <= high_waves


def _dense_width(choice: Choice, case: Matmul, tile_m: int) -> int:
    """Where one low tile holds every column, a wave is better filled by splitting k than n."""
    is_half_a_wave = 2 * case.batch * ceil_div(case.m, tile_m) <= choice.units
    if tile_m == 64 and case.n <= 256 and is_half_a_wave:
        return case.n
    return even_width(choice, tile_m, 256, 1)
