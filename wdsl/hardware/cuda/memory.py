"""Holds the stream and the buffers of one case."""

import ctypes
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache

import numpy as np

from wdsl.base.arrays import Array
from wdsl.base.errors import UnavailableError
from wdsl.hardware.cuda import driver
from wdsl.model import Target


class CudaMemory:
    """This is CUDA's `Memory`. A buffer is an address, and every copy has ended when its method returns."""

    def __init__(self, target: Target) -> None:
        self.target, self.cleanup = target, ExitStack()
        driver.make_current(target.index)
        flags = driver.api().CUstream_flags.CU_STREAM_NON_BLOCKING
        self.stream = int(
            driver.create("cuStreamCreate", flags, destroy="cuStreamDestroy", cleanup=self.cleanup)
        )
        self._pinned = cache(lambda address, size_bytes: _pinned_bytes(size_bytes))

    def allocate(self, what: str, size_bytes: int, copies: int = 1) -> list[int]:
        try:
            return [
                int(
                    driver.create("cuMemAlloc", max(size_bytes, 1), destroy="cuMemFree", cleanup=self.cleanup)
                )
                for _ in range(copies)
            ]
        except UnavailableError:
            raise UnavailableError(
                f"{self.target.name} has no {size_bytes:,} bytes free for {what}"
            ) from None

    def after(self, buffer: int, skipped_bytes: int) -> int:
        return buffer + skipped_bytes

    def write(self, buffers: Sequence[int], data: Array) -> None:
        driver.call("cuMemcpyHtoD", buffers[0], data.ctypes.data, data.nbytes)
        for address in buffers[1:]:
            driver.call("cuMemcpyDtoD", address, buffers[0], data.nbytes)
        driver.synchronize()

    def fill(self, buffer: int, size_bytes: int, data: Array) -> None:
        self.write(range(buffer, buffer + size_bytes, data.nbytes), data)

    def read(self, buffer: int, size_bytes: int) -> Array:
        data = self._pinned(buffer, size_bytes)
        driver.call("cuMemcpyDtoH", data.ctypes.data, buffer, size_bytes)
        return data

    def close(self) -> None:
        self._pinned.cache_clear()
        self.cleanup.close()


def _pinned_bytes(size_bytes: int) -> Array:
    """Allocate host memory that the GPU writes directly. It is freed with the last view of it."""
    address = int(driver.call("cuMemAllocHost", size_bytes))
    memory = (ctypes.c_byte * size_bytes).from_address(address)
    weakref.finalize(memory, driver.api().cuMemFreeHost, address).atexit = False
    return np.frombuffer(memoryview(memory), np.uint8)
