"""Makes the arrays of numpy, PyTorch or CuPy on one device, and times Python calls that work on them.

    arrays = frameworks.module("torch").Arrays(target)
    [buffer] = arrays.allocate("b", tensor.storage_bytes)
    b = arrays.matrices(buffer, tensor)    # a `torch.Tensor` of [batch, rows, columns]

numpy, torch, cupy   each library's devices and `Arrays`
calls                times calls, on the host's clock or from CUDA graphs
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, Protocol, cast

from wdsl.base.errors import UnavailableError
from wdsl.hardware.protocol import Memory
from wdsl.model import Target
from wdsl.model.tensors import Tensor

_REMEDIES = {
    "torch": "PyTorch is not installed; install wdsl's extra `torch`, or a build from pytorch.org",
    "cupy": "CuPy is not installed; install the package for your CUDA, such as cupy-cuda13x",
    "humming": "Humming is not installed; install wdsl's extra `humming`",
}


class Arrays(Memory[Any], Protocol):
    """A buffer is one of the library's arrays of bytes, and lasts as long as anything refers to it."""

    stream: int | None
    """On an NVIDIA GPU, the library launches its kernels on this stream."""

    def matrices(self, buffer: Any, tensor: Tensor) -> Any:
        """View a buffer as [batch, rows, columns], in the tensor's own type and strides."""

    def wait(self) -> None:
        """Wait until the device has done all its work."""


class Framework(Protocol):
    Arrays: Callable[[Target], Arrays]

    def targets(self, backend: str, family: str) -> list[Target]:
        """List the library's devices of this family, or raise `UnavailableError`."""


def module(name: str) -> Framework:
    return cast(Framework, import_module(f"{__name__}.{name}"))


def library(name: str) -> Any:
    """Import an optional package, or skip the case."""
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name.partition(".")[0]:
            raise
        raise UnavailableError(_REMEDIES[error.name]) from None
