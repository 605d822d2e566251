"""A device's context and queue, and the buffers of one case."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import pyopencl as cl

from wdsl.base.arrays import Array
from wdsl.base.errors import UnavailableError
from wdsl.devices.opencl.discovery import devices
from wdsl.model.operands import GUARD_BYTES
from wdsl.model.target import Target


class Device:
    """Open one for each case, so that a queue that has failed ends with its case."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.handle = devices()[target.index]
        self.context = _context(self.handle)
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        self.queue = cl.CommandQueue(self.context, self.handle, profiling)
        self._buffers: list[cl.Buffer] = []

    def allocate(self, size_bytes: int) -> cl.Buffer:
        """A buffer that lasts until `close`."""
        limit = self.target.limits["buffer_bytes"]
        if size_bytes > limit:
            raise UnavailableError(
                f"it needs a buffer of {size_bytes:,} bytes and {self.target.name} allows {limit:,}"
            )
        with self._room_for(size_bytes):
            self._buffers.append(cl.Buffer(self.context, cl.mem_flags.READ_WRITE, max(size_bytes, 1)))
        return self._buffers[-1]

    def inside_guards(self, buffer: cl.Buffer) -> cl.Buffer:
        self._buffers.append(buffer.get_sub_region(GUARD_BYTES, buffer.size - 2 * GUARD_BYTES))
        return self._buffers[-1]

    def write(self, buffer: cl.Buffer, array: Array) -> None:
        if not array.size:
            return
        with self._room_for(buffer.size):
            cl.enqueue_copy(self.queue, buffer, array.reshape(-1).view(np.uint8))

    def fill(self, buffer: cl.Buffer, array: Array) -> None:
        """With the array again and again. It crosses the bus once, and the device doubles what is there."""
        self.write(buffer, array)
        filled = array.nbytes
        while count := min(filled, buffer.size - filled):
            cl.enqueue_copy(self.queue, buffer, buffer, byte_count=count, src_offset=0, dst_offset=filled)
            filled += count

    def read(self, buffer: cl.Buffer) -> Array:
        """The buffer's bytes."""
        data = np.empty(buffer.size, np.uint8)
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


class OperandBuffers:
    """`a` and `b` hold a buffer for each copy; `c` is the output without its guard bands."""

    def __init__(self, device: Device, a_bytes: int, b_bytes: int, c_bytes: int, copies: int = 1) -> None:
        self._device = device
        self.a = [device.allocate(a_bytes) for _ in range(copies)]
        self.b = [device.allocate(b_bytes) for _ in range(copies)]
        self._guarded = device.allocate(c_bytes + 2 * GUARD_BYTES)
        self.c = device.inside_guards(self._guarded)
        self._b_type = self._output_type = np.dtype(np.uint8)

    def write_a(self, a: Array) -> None:
        for copy in self.a:
            self._device.write(copy, a)

    def overwrite(self, b: Array, c: Array) -> None:
        for copy in self.b:
            self._device.write(copy, b)
        self._device.write(self._guarded, c)
        self._b_type, self._output_type = b.dtype, c.dtype

    def stored_b(self) -> Array:
        return self._device.read(self.b[0]).view(self._b_type)

    def result(self) -> Array:
        return self._device.read(self._guarded).view(self._output_type)


@cache
def _context(device: cl.Device) -> cl.Context:
    return cl.Context([device])
