"""Allocates host memory for kernels."""

from collections.abc import Callable, Sequence

import numpy as np

from wdsl.base.arrays import Array
from wdsl.base.sizes import round_up

LINE_BYTES = 64


def line_aligned(size_bytes: int) -> Array:
    """Allocate bytes that start on a cache line. numpy asks for huge pages for large arrays."""
    spare = np.empty(size_bytes + LINE_BYTES, np.uint8)
    return spare[-spare.ctypes.data % LINE_BYTES :][:size_bytes]


class HostMemory:
    """This is the host's `Memory`.

    A buffer is an array of bytes, and its copies start a multiple of `alignment` bytes apart.
    """

    def __init__(self, alignment: int = LINE_BYTES, new_bytes: Callable[[int], Array] = line_aligned) -> None:
        self._alignment, self._new_bytes = alignment, new_bytes

    def allocate(self, what: str, size_bytes: int, copies: int = 1) -> list[Array]:
        stride = round_up(size_bytes, self._alignment)
        return list(self._new_bytes(copies * stride).reshape(copies, stride)[:, :size_bytes])

    def after(self, buffer: Array, skipped_bytes: int) -> Array:
        return buffer[skipped_bytes:]

    def write(self, buffers: Sequence[Array], data: Array) -> None:
        for buffer in buffers:
            buffer[: data.nbytes] = data.reshape(-1).view(np.uint8)

    def read(self, buffer: Array, size_bytes: int) -> Array:
        return buffer[:size_bytes]

    def close(self) -> None:
        """numpy frees each buffer with the last view of it."""
