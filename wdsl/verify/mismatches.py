"""Collects wrong elements, slice by slice, and says which they are and what pattern they form."""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from wdsl.base.arrays import Array
from wdsl.formats import PLAIN_TYPES
from wdsl.verify.guards import bits_of, poison

_KEPT = 256
_SHOWN = 3
_TILE_SIZES = (256, 128, 64, 32, 16, 8, 4, 2)


class Mismatches:
    """Collects the wrong elements of an output with this shape and these axes. Threads may share one."""

    def __init__(
        self,
        type_name: str,
        shape: Sequence[int],
        axes: Sequence[str],
        describe_last: Callable[[Array], str | None] = lambda places: None,
    ) -> None:
        """`describe_last` may say more of the places along the last axis that have a wrong element."""
        self.type_name, self.shape, self.axes, self._describe_last = type_name, shape, axes, describe_last
        self.count = 0
        self.places: Array = np.empty(0, np.int64)
        """These are the lowest flat indexes that are wrong. `got`, `expected` and `poisoned` match them."""
        self.got: Array = np.empty(0)
        self.expected: Array = np.empty(0)
        self.poisoned: Array = np.empty(0, bool)
        self._touched = [np.zeros(size, bool) for size in shape]
        self._lock = threading.Lock()

    def add(self, indexes: Sequence[Array], got: Array, expected: Array) -> None:
        """Add elements, given an index array for each axis. `expected` is NaN where it is not known."""
        places = np.ravel_multi_index(tuple(indexes), self.shape)
        first = np.argsort(places, kind="stable")[:_KEPT]
        poisoned = bits_of(got[first]) == bits_of(poison(self.type_name))
        with self._lock, np.errstate(invalid="ignore"):
            self.count += len(places)
            for touched, along in zip(self._touched, indexes, strict=True):
                touched[along] = True
            merged = np.unique(np.append(self.places, places[first]), return_index=True)
            self.places, kept = (part[:_KEPT] for part in merged)
            self.got = np.append(self.got, got[first].astype(np.float64))[kept]
            self.expected = np.append(self.expected, expected[first].astype(np.float64))[kept]
            self.poisoned = np.append(self.poisoned, poisoned)[kept]

    def indexes(self) -> tuple[Array, ...]:
        """Give `places` as an index array for each axis."""
        return np.unravel_index(self.places, self.shape)

    def describe(self, cause: str | None = None, checked: int | None = None) -> str | None:
        """Describe what is wrong, if anything. `checked` counts the elements compared, if not all were."""
        if not self.count:
            return None
        total = checked or int(np.prod(self.shape))
        pattern = "everything" if self.count >= total else self._pattern()
        shown = ", ".join(self._element(index) for index in range(min(_SHOWN, len(self.places))))
        cause = cause or self._cause()
        counted = f"{self.count:,} of {total:,}{' checked' if checked else ''} elements wrong ({pattern})"
        more = self._describe_last(np.flatnonzero(self._touched[-1]))
        return "; ".join(filter(None, (f"{counted}: {shown}", more, cause)))

    def _element(self, index: int) -> str:
        indexes = np.unravel_index(self.places[index], self.shape)
        along = zip(self.axes, indexes, self.shape, strict=True)
        place = " ".join(f"{axis} {at}" for axis, at, size in along if size > 1) or "the element"
        digits = 2 + PLAIN_TYPES[self.type_name].precision * 3 // 10
        got = "untouched" if self.poisoned[index] else f"{self.got[index]:.{digits}g}"
        expected = self.expected[index]
        return f"{place} is {got}" + ("" if np.isnan(expected) else f" (expected {expected:.{digits}g})")

    def _pattern(self) -> str:
        parts = [_along(axis, touched) for axis, touched in zip(self.axes, self._touched, strict=True)]
        return ", ".join(part for part in parts if part) or "throughout"

    def _cause(self) -> str | None:
        if self.poisoned.all():
            return "they were never written, or their old contents went into the sum"
        return None if self.got.any() else "they are all zero"


def _along(axis: str, touched: Array) -> str | None:
    """Say which places along one axis have a wrong element, if that tells anything."""
    places, size = np.flatnonzero(touched), len(touched)
    first, last = int(places[0]), int(places[-1])
    plural = f"{axis}es" if axis.endswith("ch") else f"{axis}s"
    if len(places) == size:
        return None
    if first == last:
        return f"last {axis}" if last == size - 1 else f"{axis} {first}"
    if len(places) == last - first + 1:
        tile = next((tile for tile in _TILE_SIZES if first and first == size - size % tile), None)
        edge = f": the edge past the last whole tile of {tile}" if tile and last == size - 1 else ""
        return f"{plural} {first} to {last}{edge}"
    for tile in _TILE_SIZES:
        if len(places) > 2 and not ((places - first) % tile).any():
            return f"{axis} {first % tile} of each tile of {tile}"
    return f"{len(places):,} {plural} from {first} to {last}"
