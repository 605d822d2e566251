"""Reads which experts each token goes to, and checks that it is a routing."""

from pathlib import Path

import numpy as np

from wdsl.base.arrays import Array
from wdsl.base.errors import InputError
from wdsl.formats.files import lookup


def read(path: Path, tensor: str | None, experts: int) -> Array:
    """Give the ids as [tokens, slots] of i32, where -1 is an unused slot.

    An error names the first bad one.
    """
    path, entry = lookup.find_ids(path, tensor)
    dtype = (">" if entry.big_endian else "<") + lookup.INTEGER_CODES[entry.type_name]
    saved = np.memmap(path, dtype, "r", entry.offset, entry.shape, "F" if entry.column_major else "C")
    wide = saved.astype(np.float64)
    for token, slot in np.argwhere((wide < -1) | (wide >= experts))[:1]:
        raise InputError(
            f"{path}: token {token}, slot {slot} has the id {saved[token, slot]}, which is out of range: "
            f"the experts are 0 to {experts - 1}, and -1 is an unused slot"
        )
    ids = np.array(saved, np.int32, order="C")
    ordered = np.sort(ids, axis=1)
    for token, place in np.argwhere((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0))[:1]:
        first, second, *_ = np.flatnonzero(ids[token] == ordered[token, place])
        raise InputError(
            f"{path}: token {token} goes to expert {ids[token, first]} twice, in slots {first} and {second}"
        )
    if ids.max() < 0:
        raise InputError(f"{path}: every slot is unused, so there is nothing to time")
    return ids
