"""Gives the values of a tensor in a file. The file is mapped, so only the parts in use are read."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from wdsl.base.arrays import Array
from wdsl.base.errors import InputError
from wdsl.formats import codec, served
from wdsl.formats.files import lookup
from wdsl.formats.files.checkpoints import search, unpack
from wdsl.formats.served import Parts
from wdsl.formats.table import BLOCK_FORMATS, QUANTIZED, BlockFormat, storage_bytes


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
        return _decoded(self.path, self.type_name, self.format, {"a": rows})


class Checkpoint:
    """Gives a checkpoint's module, or its experts, as `Tensor` gives a tensor."""

    def __init__(self, path: Path, weights: search.Weights) -> None:
        first = weights.pieces[0]
        self.path, self.shape, self.type_name = path, weights.shape, first.type_name
        block = QUANTIZED.get(first.type_name)
        self.format = block.with_scale_type(first.scale_type) if block else None
        # Each map holds a descriptor, and experts come in hundreds.
        mapped = cache(lambda file: np.asarray(np.memmap(file, np.uint8, "r")))
        self._matrices = [
            unpack.Matrix(piece, index, mapped)
            for piece in weights.pieces
            for index in range(piece.shape[0] if len(piece.shape) == 3 else 1)
        ]

    def rows(self, batches: Array, rows: Array) -> Array:
        return _decoded(self.path, self.type_name, self.format, self._unpacked(batches, rows))

    def parts(self, batches: Array, rows: Array) -> Parts:
        parts = self._unpacked(batches, rows)
        _decoded(self.path, self.type_name, self.format, parts)
        return parts

    def values(self) -> Array:
        rows = np.arange(self.shape[-2])
        return np.stack([self.rows(np.full_like(rows, index), rows) for index in range(len(self._matrices))])

    def _unpacked(self, batches: Array, rows: Array) -> Parts:
        matrices = batches % len(self._matrices)
        starts = np.flatnonzero(np.diff(matrices, prepend=-1))
        runs = zip(matrices[starts], np.split(rows, starts[1:]), strict=True)
        found = [self._matrices[matrix].parts(run) for matrix, run in runs]
        return {name: np.concatenate([each[name] for each in found]) for name in found[0]}


Saved = Tensor | Checkpoint


def _decoded(path: Path, type_name: str, block: BlockFormat | None, parts: Parts) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        if block:
            values = served.values_of(block, parts)
        else:
            values = parts["a"].astype(np.float64 if type_name in ("f64", "i32") else np.float32)
    if not np.isfinite(values).all():
        raise InputError(f"the tensor in {path} holds NaN or infinity, so no product can be verified")
    return values


def read(path: Path, tensor: str | None) -> Saved:
    if weights := search.find(path, tensor):
        return Checkpoint(path, weights)
    path, entry = lookup.find(path, tensor)
    dtype = codec.numpy_type(entry.type_name)
    shape = (*entry.shape[:-1], storage_bytes(entry.type_name, entry.shape[-1]) // dtype.itemsize)
    dtype = dtype.newbyteorder(">") if entry.big_endian else dtype
    stored = np.asarray(np.memmap(path, dtype, "r", entry.offset, shape, "F" if entry.column_major else "C"))
    return Tensor(path, entry.shape, entry.type_name, stored if stored.ndim == 3 else stored[None])
