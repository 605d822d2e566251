"""Holds a device's context and queue, and the buffers of one case."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import numpy as np
import pyopencl as cl

from wdsl.base.arrays import Array
from wdsl.base.errors import UnavailableError
from wdsl.hardware.opencl.discovery import devices
from wdsl.model import Target


class Queue:
    """This is OpenCL's `Memory`.

    Open one for each case, so that a queue that has failed ends with its case.
    """

    def __init__(self, target: Target) -> None:
        self.target = target
        self.handle = devices()[target.index]
        self.context = _context(self.handle)
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        self.queue = cl.CommandQueue(self.context, self.handle, profiling)
        self._buffers: list[cl.Buffer] = []

    def allocate(self, what: str, size_bytes: int, copies: int = 1) -> list[cl.Buffer]:
        limit = self.target.limits["buffer_bytes"]
        if size_bytes > limit:
            raise UnavailableError(
                f"it needs a buffer of {size_bytes:,} bytes and {self.target.name} allows {limit:,}"
            )
        with self._room_for(size_bytes):
            for _ in range(copies):
                self._buffers.append(cl.Buffer(self.context, cl.mem_flags.READ_WRITE, max(size_bytes, 1)))
        return self._buffers[-copies:]

    def after(self, buffer: cl.Buffer, skipped_bytes: int) -> cl.Buffer:
        self._buffers.append(buffer.get_sub_region(skipped_bytes, buffer.size - skipped_bytes))
        return self._buffers[-1]

    def write(self, buffers: Sequence[cl.Buffer], data: Array) -> None:
        for buffer in buffers:
            with self._room_for(buffer.size):
                cl.enqueue_copy(self.queue, buffer, data.reshape(-1).view(np.uint8))

    def fill(self, buffer: cl.Buffer, size_bytes: int, data: Array) -> None:
        """Fill a buffer with repeats of the data.

        It crosses the bus once, and the device doubles what is there.
        """
        self.write([buffer], data)
        filled = data.nbytes
        while count := min(filled, size_bytes - filled):
            cl.enqueue_copy(self.queue, buffer, buffer, byte_count=count, src_offset=0, dst_offset=filled)
            filled += count

    def read(self, buffer: cl.Buffer, size_bytes: int) -> Array:
        data = np.empty(size_bytes, np.uint8)
        cl.enqueue_copy(self.queue, data, buffer)
        return data

    def close(self) -> None:
        try:
            self.queue.finish()
        except cl.Error:  # After a fault on the device its context is of no use to the next case.
            _context.cache_clear()
        while self._buffers:
            self._buffers.pop().release()

    @contextmanager
    def _room_for(self, size_bytes: int) -> Iterator[None]:
        """Some drivers allocate a buffer when it is made, and others on its first use."""
        try:
            yield
        except cl.MemoryError:
            raise UnavailableError(f"{self.target.name} has no {size_bytes:,} bytes free") from None


@cache
def _context(device: cl.Device) -> cl.Context:
    return cl.Context([device])
