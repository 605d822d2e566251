"""How a GPU's kernels tile a routed product. `loads` gives each expert's slots.

A pass sorts the slots into tiles of columns, each of which has one expert. Without that pass, each slot is a
tile.
"""

from collections.abc import Iterable, Sequence

from wdsl.base.sizes import ceil_div
from wdsl.model import Matmul

_MOST_REPEATED_SHARE = 0.15
"""If no more of the slots than this repeat an expert, reading it again costs less than a sort."""


def needs_sort(loads: Sequence[int]) -> bool:
    touched = len(loads) - loads.count(0)
    return touched < (1 - _MOST_REPEATED_SHARE) * sum(loads)


def used_tiles(loads: Sequence[int], tile_n: int) -> int:
    return sum(ceil_div(load, tile_n) for load in loads) if needs_sort(loads) else sum(loads)


def most_tiles(case: Matmul, loads: Sequence[int], tile_n: int) -> int:
    """Count the tiles that any routing can need, with the unused slots as one more expert."""
    slots = case.c_columns
    partial_tiles = min(len(loads) + 1, slots)
    return (slots + partial_tiles * (tile_n - 1)) // tile_n if needs_sort(loads) else slots


def tile_width(loads: Sequence[int], widths: Iterable[int], fixed_columns: int) -> int:
    """Choose the cheapest width. Reading and decoding a tile's weights costs as much as so many columns."""
    return min(widths, key=lambda width: (used_tiles(loads, width) * (width + fixed_columns), width))
