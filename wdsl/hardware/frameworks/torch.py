"""Finds PyTorch's devices, and makes its tensors."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from wdsl.base import host
from wdsl.base.arrays import Array
from wdsl.base.errors import UnavailableError
from wdsl.formats import PLAIN_TYPES
from wdsl.hardware.cuda import discovery, driver
from wdsl.hardware.frameworks import library
from wdsl.hardware.host_target import host_target
from wdsl.model import Target
from wdsl.model.tensors import Tensor


def targets(backend: str, family: str) -> list[Target]:
    torch = library("torch")
    versions = {"torch": str(torch.__version__)}
    if family == "cpu":
        return [host_target(backend, versions=versions, family=family)]
    devices = torch.get_device_module(family)
    if not devices.is_available():
        raise UnavailableError(
            f"PyTorch {torch.__version__} finds no {family} device; it needs the device's driver, and the "
            "build for that device from pytorch.org"
        )
    if family == "cuda" and not torch.version.hip:
        return discovery.targets(backend, versions, family)
    # Apple's one GPU is part of the CPU's chip.
    names = (
        [host.cpu_name()] if family == "mps" else map(devices.get_device_name, range(devices.device_count()))
    )
    return [
        Target(
            backend=backend,
            index=index,
            name=name,
            type="gpu",
            family=family,
            vendor=host.vendor_word(name),
            versions=versions,
        )
        for index, name in enumerate(names)
    ]


def dtype(type_name: str) -> Any:
    """PyTorch names its types as numpy and ml_dtypes do. A block format's tensor holds bytes."""
    return getattr(
        library("torch"), PLAIN_TYPES[type_name].numpy_name if type_name in PLAIN_TYPES else "uint8"
    )


class Arrays:
    def __init__(self, target: Target) -> None:
        self._torch = torch = library("torch")
        self._name, self._devices = target.name, torch.get_device_module(target.family or "cuda")
        self.device = (
            torch.device("cpu")
            if target.type == "cpu"
            else torch.device(target.family or "cuda", target.index)
        )
        self.stream: int | None = None
        if target.type == "gpu":
            torch.accelerator.set_device_index(target.index)
        if target.device_clock:
            driver.make_current(target.index)
            torch.cuda.set_stream(_stream(target.index))
            self.stream = _stream(target.index).cuda_stream

    def allocate(self, what: str, size_bytes: int, copies: int = 1) -> list[Any]:
        torch = self._torch
        try:
            return [torch.empty(size_bytes, dtype=torch.uint8, device=self.device) for _ in range(copies)]
        except torch.OutOfMemoryError:
            raise UnavailableError(f"{self._name} has no {size_bytes:,} bytes free for {what}") from None

    def after(self, buffer: Any, skipped_bytes: int) -> Any:
        return buffer[skipped_bytes:]

    def write(self, buffers: Sequence[Any], data: Array) -> None:
        """Through `.data`, which leaves a tensor's version as it was: nothing tells a cache of the change."""
        source = self._torch.tensor(data.reshape(-1).view(np.uint8), device=self.device)
        for buffer in buffers:
            buffer.data[: data.nbytes] = source
        self.wait()

    def read(self, buffer: Any, size_bytes: int) -> Array:
        return np.asarray(buffer[:size_bytes].cpu())

    def matrices(self, buffer: Any, tensor: Tensor) -> Any:
        values = buffer[: tensor.size * tensor.element_bytes].view(dtype(tensor.type))
        return values.as_strided((tensor.batch, tensor.rows, tensor.columns), tensor.strides)

    def wait(self) -> None:
        self._devices.synchronize()

    def close(self) -> None:
        self.wait()


@cache
def _stream(index: int) -> Any:
    """The default stream cannot be captured. PyTorch keeps memory for each stream, so all cases share one.

    It is not one of PyTorch's own, as `torch.cuda.Stream()` hands the same 32 out again and again.
    """
    stream = driver.call("cuStreamCreate", driver.api().CUstream_flags.CU_STREAM_NON_BLOCKING)
    return library("torch").cuda.ExternalStream(int(stream), index)
