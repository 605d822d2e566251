"""An operand's storage as the lines that are contiguous in it, which is how it is filled and compared."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wdsl.base.arrays import SLICE_VALUES, Array, in_threads, slices
from wdsl.formats import BLOCK_FORMATS, storage_bytes
from wdsl.formats.codec import numpy_type
from wdsl.model.kinds import Matmul
from wdsl.model.operands import without_guards
from wdsl.verify import guards
from wdsl.verify.mismatches import Mismatches


@dataclass(frozen=True)
class Lines:
    """`batch` matrices of `count` lines, each of `length` elements and `leading` apart."""

    type_name: str
    batch: int
    count: int
    length: int
    leading: int
    along_k: bool = False

    def view(self, storage: Array) -> Array:
        """[all lines, length]"""
        return storage.reshape(-1, self.leading)[:, : self.length]

    def padding(self, storage: Array) -> Array:
        return storage.reshape(-1, self.leading)[:, self.length :]

    def slices(self, values: int = SLICE_VALUES) -> list[slice]:
        return slices(self.batch * self.count, self.length, values)

    def locate(self, part: slice) -> tuple[Array, Array]:
        """For each of these lines: its batch, and its index there."""
        batches, indexes = np.divmod(np.arange(part.start, part.stop), self.count)
        return batches, indexes

    def filled(self, make: Callable[[slice], Array], values: int = SLICE_VALUES) -> Array:
        """An input's storage, from a function that gives some lines. Reading its padding spoils a sum."""
        storage = np.empty(self.batch * self.count * self.leading, numpy_type(self.type_name))
        if self.leading > self.length:
            # Not the output's own NaN, which would pass through the sum and look like an unwritten value.
            self.padding(storage)[:] = guards.poison(self.type_name) if storage.dtype.kind in "iu" else np.nan
        self.fill(storage, make, values)
        storage.flags.writeable = False
        return storage

    def fill(self, storage: Array, make: Callable[[slice], Array], values: int = SLICE_VALUES) -> None:
        lines = self.view(storage)

        def fill_part(part: slice) -> None:
            lines[part] = make(part).reshape(-1, self.length)

        in_threads(fill_part, self.slices(values))


def lines_of_a(case: Matmul) -> Lines:
    if case.a in BLOCK_FORMATS:
        row_bytes = storage_bytes(case.a, case.k)
        return Lines(case.a, case.batch, case.m, row_bytes, row_bytes, along_k=True)
    if case.layout[0] == "t":
        return Lines(case.a, case.batch, case.m, case.k, case.lda, along_k=True)
    return Lines(case.a, case.batch, case.k, case.m, case.lda)


def lines_of_b(case: Matmul) -> Lines:
    if case.layout[1] == "n":
        return Lines(case.b, case.batch, case.n, case.k, case.ldb, along_k=True)
    return Lines(case.b, case.batch, case.k, case.n, case.ldb)


def lines_of_c(case: Matmul) -> Lines:
    return Lines(case.c, case.batch, case.n, case.m, case.ldc)


def starting_output(case: Matmul, make: Callable[[slice], Array] | None = None) -> Array:
    """`Operands.c`: poisoned, or with the columns that `make` gives. Its padding is guarded too."""
    lines = lines_of_c(case)
    storage = guards.guarded(case.c, case.batch * case.n * case.ldc)
    lines.padding(without_guards(storage))[:] = guards.guard(case.c)
    if make:
        lines.fill(without_guards(storage), make)
    storage.flags.writeable = False
    return storage


def mismatches(case: Matmul) -> Mismatches:
    """An empty collection of C's wrong elements."""
    return Mismatches(case.c, (case.batch, case.m, case.n), ("batch", "row", "column"))


def stray_write(case: Matmul, result: Array, start: Array) -> str | None:
    """The fault, if anything but C's own elements has changed."""
    if fault := guards.storage_fault(result, start):
        return fault
    padding = guards.bits_of(lines_of_c(case).padding(without_guards(result)))
    columns, rows = np.nonzero(padding != guards.bits_of(guards.guard(case.c)))
    if not columns.size:
        return None
    return (
        f"wrote outside the output: {columns.size:,} changed in the padding between m and ldc, "
        f"first at row {case.m + rows[0]} of column {columns[0] % case.n}"
    )
