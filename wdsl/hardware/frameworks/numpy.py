"""Makes numpy's arrays. A type that numpy lacks comes from ml_dtypes."""

import numpy as np

from wdsl.base.arrays import Array
from wdsl.base.errors import UnavailableError
from wdsl.formats.codec import numpy_type
from wdsl.hardware.cpu.memory import HostMemory
from wdsl.hardware.host_target import host_target
from wdsl.model import Target
from wdsl.model.tensors import Tensor


def targets(backend: str, family: str) -> list[Target]:
    if family != "cpu":
        raise UnavailableError(f"numpy has no arrays on {family}")
    return [host_target(backend, versions={"numpy": np.__version__}, family=family)]


class Arrays(HostMemory):
    stream = None

    def __init__(self, target: Target) -> None:
        super().__init__()

    def matrices(self, buffer: Array, tensor: Tensor) -> Array:
        return tensor.view(buffer.view(numpy_type(tensor.type)))

    def wait(self) -> None:
        pass
