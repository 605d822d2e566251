"""Gives the values of a tensor in a file. The file is mapped, so only the parts in use are read."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wdsl.base.arrays import Array
from wdsl.base.errors import InputError
from wdsl.formats import codec
from wdsl.formats.files import lookup
from wdsl.formats.served import Parts
from wdsl.formats.table import BLOCK_FORMATS, BlockFormat, storage_bytes


@dataclass(frozen=True)
class Tensor:
    path: Path
    shape: tuple[int, ...]
    type_name: str
    stored: Array
    """Its axes are [batch, rows, columns], or for a block format [batch, rows, bytes of a row]."""

    def rows(self, batches: Array, rows: Array) -> Array:
        """Return the values of these rows. A lone matrix serves for every batch."""
        return self._decoded(self.stored[batches % len(self.stored), rows])

    @property
    def format(self) -> BlockFormat | None:
        return BLOCK_FORMATS.get(self.type_name)

    def parts(self, batches: Array, rows: Array) -> Parts:
        """Return quantized rows as they are stored, after checking that their values are finite."""
        blocks: Array = self.stored[batches % len(self.stored), rows]
        self._decoded(blocks)
        return {"a": blocks}

    def values(self) -> Array:
        """Return all the values, as [batch, rows, columns]."""
        return self._decoded(self.stored.reshape(-1, self.stored.shape[2])).reshape(-1, *self.shape[-2:])

    def _decoded(self, rows: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            if self.type_name in BLOCK_FORMATS:
                values = codec.decode(self.type_name, rows)
            else:
                values = rows.astype(np.float64 if self.type_name in ("f64", "i32") else np.float32)
        if not np.isfinite(values).all():
            raise InputError(
                f"the tensor in {self.path} holds NaN or infinity, so no product can be verified"
            )
        return values


def read(path: Path, tensor: str | None) -> Tensor:
    path, entry = lookup.find(path, tensor)
    dtype = codec.numpy_type(entry.type_name)
    shape = (*entry.shape[:-1], storage_bytes(entry.type_name, entry.shape[-1]) // dtype.itemsize)
    dtype = dtype.newbyteorder(">") if entry.big_endian else dtype
    stored = np.asarray(np.memmap(path, dtype, "r", entry.offset, shape, "F" if entry.column_major else "C"))
    return Tensor(path, entry.shape, entry.type_name, stored if stored.ndim == 3 else stored[None])
