"""Keeps arrays that are costly to make as mapped files, which the workers of one run share."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from msgspec import Struct, json

from wdsl.base.arrays import Array

Arrays = dict[str, Array]

FEWEST_VALUES = 1 << 19
"""What comes from fewer values than this is made again more quickly than it is read."""
_ENTRY = "arrays-"


class Store(Struct, frozen=True):
    """A store only saves time. Without a directory, or if the disk fails, arrays are simply made again."""

    directory: Path | None
    most_bytes: int = 2 << 30

    def arrays(self, key: object, values: int, make: Callable[[], Arrays]) -> Arrays:
        """Give `make`'s arrays read-only, from the store if it has them.

        `key` is all that they depend on, as plain data. `values` counts the values that they are made from.
        """
        if self.directory is None or values < FEWEST_VALUES:
            return _frozen(make())
        entry = self.directory / (_ENTRY + hashlib.sha256(json.encode(key)).hexdigest()[:32])
        with suppress(OSError, ValueError, EOFError):
            return _read(entry)
        made = _frozen(make())
        with suppress(OSError):
            self._write(entry, made)
        return made

    def _write(self, entry: Path, arrays: Arrays) -> None:
        size = sum(array.nbytes for array in arrays.values())
        entry.parent.mkdir(parents=True, exist_ok=True)
        if 2 * size > min(self.most_bytes, shutil.disk_usage(entry.parent).free):
            return
        _evict(entry.parent, self.most_bytes - size)
        with tempfile.TemporaryDirectory(dir=entry.parent, ignore_cleanup_errors=True) as scratch:
            draft = Path(scratch, "entry")
            draft.mkdir()
            for name, array in arrays.items():
                np.save(draft / f"{name}.npy", array, allow_pickle=False)
            (draft / "names").write_text("\n".join(arrays))
            draft.rename(entry)  # fails, harmlessly, where another worker came first


def _read(entry: Path) -> Arrays:
    names = (entry / "names").read_text().split()
    arrays = {name: np.asarray(np.load(entry / f"{name}.npy", mmap_mode="r")) for name in names}
    entry.touch()
    return arrays


def _evict(directory: Path, most_bytes: int) -> None:
    """Remove the entries that were used longest ago. Their maps, where there are any, stay good."""
    total = 0
    for entry in sorted(directory.glob(f"{_ENTRY}*"), key=lambda entry: -entry.stat().st_mtime_ns):
        total += sum(file.stat().st_size for file in entry.iterdir())
        if total > most_bytes:
            shutil.rmtree(entry, ignore_errors=True)


def _frozen(arrays: Arrays) -> Arrays:
    for array in arrays.values():
        array.flags.writeable = False
    return arrays
