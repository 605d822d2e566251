"""The named arrays that a case reads and writes, and how each lies in memory."""

from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from wdsl.formats import PLAIN_TYPES

if TYPE_CHECKING:  # `wdsl check` must start without numpy.
    from wdsl.base.arrays import Array

GUARD_BYTES = 4096
"""A guard band of this size lies on each side of an output. Any device can start a buffer at this offset."""

Role = Literal["weights", "input", "output"]
"""A backend may repack weights before it is timed. It must read an input anew in every call."""


class Tensor(Struct, frozen=True):
    """`batch` matrices in flat storage. A block format's elements are its bytes.

    A matrix is stored as lines that start `leading` elements apart: its rows if it is `row_major`, else its
    columns.
    """

    name: str
    role: Role
    type: str
    batch: int
    rows: int
    columns: int
    leading: int
    row_major: bool = True

    @property
    def line_count(self) -> int:
        return self.rows if self.row_major else self.columns

    @property
    def line_length(self) -> int:
        return self.columns if self.row_major else self.rows

    @property
    def strides(self) -> tuple[int, int, int]:
        """The elements from one matrix, one row and one column to the next."""
        matrix = self.line_count * self.leading
        return (matrix, self.leading, 1) if self.row_major else (matrix, 1, self.leading)

    @property
    def size(self) -> int:
        """The number of elements, counting the padding between lines but not the guard bands."""
        return self.batch * self.line_count * self.leading

    @property
    def element_bytes(self) -> int:
        return PLAIN_TYPES[self.type].bytes if self.type in PLAIN_TYPES else 1

    @property
    def value_bytes(self) -> int:
        """The bytes that a call has to read or write."""
        return self.batch * self.rows * self.columns * self.element_bytes

    @property
    def guard_bytes(self) -> int:
        return GUARD_BYTES if self.role == "output" else 0

    @property
    def storage_bytes(self) -> int:
        return self.size * self.element_bytes + 2 * self.guard_bytes

    def inside_guards(self, storage: "Array") -> "Array":
        guard = self.guard_bytes // storage.itemsize
        return storage[guard : storage.size - guard]

    def lines(self, storage: "Array") -> "Array":
        """View the storage as [the lines of all matrices, the elements of a line]."""
        return self._padded_lines(storage)[:, : self.line_length]

    def padding(self, storage: "Array") -> "Array":
        """View what lies between the end of each line and the start of the next."""
        return self._padded_lines(storage)[:, self.line_length :]

    def view(self, storage: "Array") -> "Array":
        """View the storage as [batch, rows, columns]."""
        padded = self._padded_lines(storage).reshape(self.batch, self.line_count, self.leading)
        matrices = padded[:, :, : self.line_length]
        return matrices if self.row_major else matrices.swapaxes(1, 2)

    def _padded_lines(self, storage: "Array") -> "Array":
        return self.inside_guards(storage).reshape(self.batch * self.line_count, self.leading)


def by_name(*tensors: Tensor) -> dict[str, Tensor]:
    return {tensor.name: tensor for tensor in tensors}
