"""Finds CuPy's devices, and makes its arrays."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from wdsl.base.arrays import Array
from wdsl.base.errors import UnavailableError
from wdsl.formats.codec import numpy_type
from wdsl.hardware.cuda import discovery, driver
from wdsl.hardware.frameworks import library
from wdsl.model import Target
from wdsl.model.tensors import Tensor


def targets(backend: str, family: str) -> list[Target]:
    if family != "cuda":
        raise UnavailableError(f"CuPy has no arrays on the {family}")
    return discovery.targets(backend, {"cupy": library("cupy").__version__}, family)


class Arrays:
    def __init__(self, target: Target) -> None:
        self._cupy, self._name = library("cupy"), target.name
        self._cupy.cuda.Device(target.index).use()
        driver.make_current(target.index)
        self.stream = _stream(target.index).use().ptr

    def allocate(self, what: str, size_bytes: int, copies: int = 1) -> list[Any]:
        try:
            return [self._cupy.empty(size_bytes, np.uint8) for _ in range(copies)]
        except self._cupy.cuda.memory.OutOfMemoryError:
            raise UnavailableError(f"{self._name} has no {size_bytes:,} bytes free for {what}") from None

    def after(self, buffer: Any, skipped_bytes: int) -> Any:
        return buffer[skipped_bytes:]

    def write(self, buffers: Sequence[Any], data: Array) -> None:
        for buffer in buffers:
            buffer[: data.nbytes].set(data.reshape(-1).view(np.uint8))
        self.wait()

    def read(self, buffer: Any, size_bytes: int) -> Array:
        return np.asarray(buffer[:size_bytes].get())

    def matrices(self, buffer: Any, tensor: Tensor) -> Any:
        shape = (tensor.batch, tensor.rows, tensor.columns)
        strides = tuple(stride * tensor.element_bytes for stride in tensor.strides)
        try:
            return self._cupy.ndarray(shape, numpy_type(tensor.type), buffer.data, strides)
        except (TypeError, ValueError):
            raise UnavailableError(f"CuPy {self._cupy.__version__} has no {tensor.type}") from None

    def wait(self) -> None:
        driver.synchronize()

    def close(self) -> None:
        self.wait()


@cache
def _stream(index: int) -> Any:
    """The default stream cannot be captured. CuPy keeps memory for each stream, so all cases share one."""
    return library("cupy").cuda.Stream(non_blocking=True)
