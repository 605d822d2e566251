"""Holds what every BLAS-like library's backend shares: the rotation through the copies, and the scalars."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import ExitStack
from ctypes import c_double, c_float, c_uint16
from itertools import cycle, islice
from typing import Any, cast

import numpy as np
from msgspec.structs import replace

from wdsl.backends import require_stated, require_threads
from wdsl.backends.on_device import Layout, OnDevice, closed_on_error
from wdsl.base.arrays import Array
from wdsl.formats.codec import numpy_type
from wdsl.hardware.protocol import Buffer, Memory
from wdsl.model import Job, Matmul, Timing

COLUMN_MAJOR = 102
TRANSPOSES = {False: 111, True: 112}
"""These are CBLAS's numbers, which CLBlast has too."""


class Gemm(OnDevice[Buffer], ABC):
    """This is the base of a library's `Runnable`.

    Whatever must be freed before the memory goes on `cleanup`.
    """

    hides_f16_accumulator = False
    """The library does not say how wide its sums are for f16 into f16."""

    def __init__(self, job: Job, memory: Memory[Buffer], layouts: Mapping[str, Layout] | None = None) -> None:
        job = job.as_run()
        self.case = case = cast(Matmul, job.case)
        self.strides = [case.tensors[name].strides[0] for name in "abc"]
        """These count the elements of a, b and c from one product of the batch to the next."""
        self.transposed = (case.layout[0] == "t", case.layout[1] == "t")
        with closed_on_error(memory), ExitStack() as self.cleanup:
            require_threads(job)
            super().__init__(job, memory, layouts)
            self.inputs, self.c = [(copy["a"], copy["b"]) for copy in self.copies], self.copies[0]["c"]
            self._rotation = cycle(self.inputs)
            self._set_up()
            if self.hides_f16_accumulator and case.c == "f16":
                self._observe_accumulator()
            self.cleanup = self.cleanup.pop_all()

    def next_inputs(self, calls: int) -> list[tuple[Buffer, Buffer]]:
        return list(islice(self._rotation, calls))

    def close(self) -> None:
        self.cleanup.close()
        super().close()

    def _observe_accumulator(self) -> None:
        """Try a sum whose every term is beyond f16's range. Those of k's second half cancel the first's."""
        tensors, half = self.case.tensors, self.case.k // 2
        trial = {name: np.zeros(tensor.storage_bytes // 2, np.float16) for name, tensor in tensors.items()}
        trial["a"][:] = 256
        tensors["b"].view(trial["b"])[:, :half] = 256
        tensors["b"].view(trial["b"])[:, half : 2 * half] = -256
        self.load(trial)
        self.run(1)
        self.plan = replace(self.plan, acc="f16" if self.read("c").any() else "f32")
        require_stated(self.case, self.plan)

    @abstractmethod
    def _set_up(self) -> None:
        """Get ready to call the library; the buffers exist by now."""

    @abstractmethod
    def run(self, calls: int) -> Timing:
        """Multiply the next inputs in turn into `c`, and wait."""


def scalar_arguments(case: Matmul, type_name: str) -> tuple[Any, Any]:
    """Return alpha and beta as ctypes values. C has no f16, so libraries take its bits."""
    c_type = {"f64": c_double, "f32": c_float, "f16": c_uint16}[type_name]
    alpha, beta = (c_type.from_buffer_copy(scalar.tobytes()) for scalar in scalars(case, type_name))
    return alpha, beta


def scalars(case: Matmul, type_name: str) -> tuple[Array, Array]:
    """Return alpha and beta, each alone in an array of the type that a library takes them in."""
    return np.array([case.alpha], numpy_type(type_name)), np.array([case.beta], numpy_type(type_name))
