"""Operands in memory, and the contract of a backend that runs on them."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from wdsl.base.arrays import Array
from wdsl.formats import BLOCK_FORMATS, storage_bytes
from wdsl.model.kinds import Matmul
from wdsl.model.plan import Plan

GUARD_BYTES = 4096
"""On each side of the output. A multiple of every device's alignment for buffer offsets."""
SHORTEST_SECONDS = 1e-9


@dataclass(frozen=True)
class Operands:
    """Flat, contiguous storage, as the case states it: plain types in their numpy or ml_dtypes type, block
    formats as ggml's bytes. A backend only reads these arrays, which may be read-only maps of files.

    For mmt4d `a` is lhs and `b` rhs. For dot4 `a` holds the seed, as one uint32, and `b` is empty.
    """

    a: Array
    b: Array
    c: Array
    """What the output starts as, between two guard bands that must come back unchanged."""


def without_guards(storage: Array) -> Array:
    """A view of the output's own elements."""
    guard = GUARD_BYTES // storage.itemsize
    return storage[guard : storage.size - guard]


@dataclass(frozen=True)
class Geometry:
    """Where a batch of matrices lies in flat storage. Strides count elements: bytes, for a block format."""

    batch: int
    rows: int
    columns: int
    batch_stride: int
    row_stride: int
    column_stride: int

    @property
    def size(self) -> int:
        return self.batch * self.batch_stride

    def view(self, storage: Array) -> Array:
        """The matrices as [batch, rows, columns], without a copy."""
        if storage.size != self.size:
            raise ValueError(f"expected {self.size} elements of storage, not {storage.size}")
        strides = (self.batch_stride, self.row_stride, self.column_stride)
        shape = (self.batch, self.rows, self.columns)
        return np.ndarray(shape, storage.dtype, storage, strides=[s * storage.itemsize for s in strides])

    def for_users(self, storage: Array) -> Array:
        """As `--dump` and `python` show it: a lone matrix in two axes, a type that numpy lacks as f32."""
        matrices = self.view(storage)[0 if self.batch == 1 else ...]
        return matrices if matrices.dtype.isbuiltin == 1 else matrices.astype(np.float32)


def geometry(case: Matmul) -> tuple[Geometry, Geometry, Geometry]:
    """Of A as [m, k] (a block format: [m, bytes of a row]), B as [k, n] and C as [m, n], guards apart."""

    def stored(rows: int, columns: int, leading: int, transposed: bool) -> Geometry:
        if transposed:
            return Geometry(case.batch, rows, columns, rows * leading, leading, 1)
        return Geometry(case.batch, rows, columns, columns * leading, 1, leading)

    if case.a in BLOCK_FORMATS:
        row_bytes = storage_bytes(case.a, case.k)
        a = stored(case.m, row_bytes, row_bytes, True)
    else:
        a = stored(case.m, case.k, case.lda, case.layout[0] == "t")
    return a, stored(case.k, case.n, case.ldb, case.layout[1] == "t"), stored(case.m, case.n, case.ldc, False)


class Timing(NamedTuple):
    """Of all the calls of one `run` together."""

    host_seconds: float
    device_seconds: float | None = None
    deferred_seconds: float = 0.0
    """What it took, after the clock had stopped, to turn the last call's result into an array."""

    def seconds(self, clock: str) -> float:
        """By the `device` clock if that is asked for and there is one, else by the host's. Never zero."""
        on_device = self.device_seconds if clock == "device" else None
        return max(self.host_seconds if on_device is None else on_device, SHORTEST_SECONDS)


class Runnable(Protocol):
    """A compiled plan with its buffers. Any method may raise `UnavailableError` to skip the case."""

    @property
    def plan(self) -> Plan:
        """The plan as it really runs. Where a library chooses, this is final after the first `load`."""

    def load(self, operands: Operands) -> None:
        """Untimed: replace a, b (every copy) and the output. Verification calls this several times."""

    def overwrite(self, b: Array, c: Array) -> None:
        """Untimed: write b (every copy) and the output where they lie, and prepare nothing again."""

    def stored_b(self) -> Array:
        """A copy of b as it now is, laid out like `Operands.b`. Of several copies, the first."""

    def run(self, calls: int) -> Timing:
        """Make so many calls, one after another, and wait for the last."""

    def result(self) -> Array:
        """The output as it now is, laid out like `Operands.c`. Perhaps a view, good until the next `run`."""

    def close(self) -> None:
        """Free everything. The worker goes on to other cases."""


def operand_bytes(case: Matmul) -> tuple[int, int, int]:
    """Of a, b and c as the case stores them, with any padding and without c's guard bands."""
    a, b, c = geometry(case)
    a_bytes = a.size if case.a in BLOCK_FORMATS else storage_bytes(case.a, a.size)
    return a_bytes, storage_bytes(case.b, b.size), storage_bytes(case.c, c.size)
