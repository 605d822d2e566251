"""What every BLAS-like library's backend shares: its buffers, and the rotation through their copies."""

from abc import ABC, abstractmethod
from contextlib import ExitStack
from ctypes import c_double, c_float, c_uint16
from itertools import cycle, islice
from typing import Any, Generic, TypeVar, cast

import numpy as np
from msgspec.structs import replace

from wdsl.backends.peers.stated import require_stated
from wdsl.base.arrays import Array
from wdsl.base.errors import UnavailableError
from wdsl.formats import storage_bytes
from wdsl.formats.codec import numpy_type
from wdsl.model.kinds import Matmul
from wdsl.model.operands import GUARD_BYTES, Operands, Timing, geometry
from wdsl.model.plan import Job

Buffer = TypeVar("Buffer")

COLUMN_MAJOR = 102
TRANSPOSES = {False: 111, True: 112}
"""CBLAS's numbers, which CLBlast has too."""


class Gemm(ABC, Generic[Buffer]):
    """A `Runnable`. The output proper starts `GUARD_BYTES` into the buffer `c`."""

    hides_f16_accumulator = False
    """The library does not say how wide its sums are for f16 into f16."""

    def __init__(self, job: Job) -> None:
        self.plan = job.plan
        self.case = case = cast(Matmul, job.case)
        if case.backend.threads and job.plan.threads is None:
            raise UnavailableError(f"{job.plan.backend} cannot set the threads of {job.target.name}")
        a, b, c = geometry(case)
        self.strides = (a.batch_stride, b.batch_stride, c.batch_stride)
        """From one product of the batch to the next, in elements of a, b and c."""
        self.transposed = (case.layout[0] == "t", case.layout[1] == "t")
        self.cleanup = ExitStack()
        try:
            self.inputs = [
                (self._allocate(storage_bytes(case.a, a.size)), self._allocate(storage_bytes(case.b, b.size)))
                for _ in range(job.plan.copies)
            ]
            output_bytes = storage_bytes(case.c, c.size) + 2 * GUARD_BYTES
            self.c = self._allocate(output_bytes)
            self._output = self._host_bytes(output_bytes).view(numpy_type(case.c))
            self._rotation = cycle(self.inputs)
            self._set_up()
            if self.hides_f16_accumulator and case.c == "f16":
                self._observe_accumulator()
        except BaseException:
            self.close()
            raise

    def load(self, operands: Operands) -> None:
        for a, _ in self.inputs:
            self._upload(a, operands.a)
        self.overwrite(operands.b, operands.c)

    def overwrite(self, b: Array, c: Array) -> None:
        for _, copy in self.inputs:
            self._upload(copy, b)
        self._upload(self.c, c)

    def stored_b(self) -> Array:
        stored = np.empty(geometry(self.case)[1].size, numpy_type(self.case.b))
        self._download(stored, self.inputs[0][1])
        return stored

    def run(self, calls: int) -> Timing:
        return self._time(list(islice(self._rotation, calls)))

    def result(self) -> Array:
        self._download(self._output, self.c)
        return self._output

    def close(self) -> None:
        self.cleanup.close()
        self._output = np.empty(0)

    def _observe_accumulator(self) -> None:
        """By a trial whose every term is beyond f16's range; those of k's second half cancel the first's."""
        case, half = self.case, self.case.k // 2
        a, b, _ = geometry(case)
        trial = Operands(
            np.full(a.size, 256, np.float16), np.zeros(b.size, np.float16), np.zeros_like(self._output)
        )
        b.view(trial.b)[:, :half] = 256
        b.view(trial.b)[:, half : 2 * half] = -256
        self.load(trial)
        self.run(1)
        self.plan = replace(self.plan, acc="f16" if self.result().any() else "f32")
        require_stated(case, self.plan)

    def _host_bytes(self, size_bytes: int) -> Array:
        """Where every `result` is read into."""
        return np.empty(size_bytes, np.uint8)

    @abstractmethod
    def _allocate(self, size_bytes: int) -> Buffer:
        """Whatever must be freed goes on `cleanup`."""

    @abstractmethod
    def _set_up(self) -> None:
        """Get ready to call the library; the buffers exist by now."""

    @abstractmethod
    def _upload(self, buffer: Buffer, data: Array) -> None: ...

    @abstractmethod
    def _download(self, data: Array, buffer: Buffer) -> None: ...

    @abstractmethod
    def _time(self, calls: list[tuple[Buffer, Buffer]]) -> Timing:
        """Multiply each a and b in turn into `c`, and wait."""


def scalar_arguments(case: Matmul, type_name: str) -> tuple[Any, Any]:
    """alpha and beta as ctypes values. C has no f16, so libraries take its bits."""
    c_type = {"f64": c_double, "f32": c_float, "f16": c_uint16}[type_name]
    alpha, beta = (c_type.from_buffer_copy(scalar.tobytes()) for scalar in scalars(case, type_name))
    return alpha, beta


def scalars(case: Matmul, type_name: str) -> tuple[Array, Array]:
    """alpha and beta, each alone in an array of the type that a library takes them in."""
    return np.array([case.alpha], numpy_type(type_name)), np.array([case.beta], numpy_type(type_name))
