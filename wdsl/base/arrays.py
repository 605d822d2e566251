"""Work on large arrays in pieces that fit a core's cache, on several threads where there are many."""

import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from wdsl.base.host import usable_cores
from wdsl.base.sizes import ceil_div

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


def random_words(seed: int, name: str, count: int, word_bytes: int, start: int = 0) -> Array:
    """Draw unsigned integers of 1, 2, 4 or 8 bytes, which are the same on every machine and numpy version."""
    generator = np.random.PCG64([seed % 2**64, zlib.crc32(name.encode())])
    skipped, first = divmod(start, 8 // word_bytes)
    raw = generator.advance(skipped).random_raw(ceil_div((first + count) * word_bytes, 8))
    return raw.astype("<u8", copy=False).view(f"<u{word_bytes}")[first : first + count]
