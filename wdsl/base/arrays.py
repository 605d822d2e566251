"""Work on large arrays in pieces that fit a core's cache, on several threads where there are many."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from numpy.typing import NDArray

from wdsl.base.host import usable_cores

Array = NDArray[Any]
Piece = TypeVar("Piece")
Outcome = TypeVar("Outcome")

SLICE_VALUES = 1 << 17
_FEWEST_FOR_THREADS = 4


def slices(lines: int, values_a_line: int = 1, values: int = SLICE_VALUES) -> list[slice]:
    """Cut the lines into consecutive ranges that each hold about `values` values."""
    step = max(1, values // values_a_line)
    return [slice(start, min(start + step, lines)) for start in range(0, lines, step)]


def in_threads(
    work: Callable[[Piece], Outcome], pieces: Sequence[Piece], threads: int | None = None
) -> list[Outcome]:
    """Return each piece's outcome, in order. No thread outlives the call, so none can disturb a timing."""
    if threads == 1 or len(pieces) < _FEWEST_FOR_THREADS:
        return [work(piece) for piece in pieces]
    with ThreadPoolExecutor(threads or usable_cores()) as pool:
        return list(pool.map(work, pieces))
