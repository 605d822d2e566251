"""Runs the dot4 chains of `kernels/opencl/dot4.cl`."""

from contextlib import ExitStack

import numpy as np
from msgspec.structs import replace

from wdsl.backends.opencl.device import Device, OperandBuffers
from wdsl.backends.opencl.program import BuildError, build, read_source, source_sha256
from wdsl.backends.opencl.timing import Chain, Launch, Timer
from wdsl.case import Dot4
from wdsl.errors import UnavailableError
from wdsl.operands import Array, Operands, Runnable, Timing
from wdsl.plan import Job

_GROUP_LANES = 256
_EXTENSION = "cl_khr_integer_dot_product"


def prepare(job: Job) -> Runnable:
    with ExitStack() as on_failure:
        device = Device(job.target)
        on_failure.callback(device.close)
        chains = _Chains(job, device)
        on_failure.pop_all()
    return chains


class _Chains:
    def __init__(self, job: Job, device: Device) -> None:
        case = job.case
        assert isinstance(case, Dot4)
        source = read_source(job.kernel_file)
        try:
            program = build(device, source, {f"VARIANT_{case.variant.upper()}": 1})
        except BuildError as error:
            raise UnavailableError(f"it does not build: {error}") from None
        listed = "listed" if _EXTENSION in job.target.features else "not listed"
        self.plan = replace(job.plan, kernel_sha256=source_sha256(source), details={_EXTENSION: listed})

        group_lanes = min(_GROUP_LANES, job.target.limits["invocations"])
        self._groups = -(-case.lanes // group_lanes)
        self._buffers = OperandBuffers(device, 4 * self._groups, 0, case.output_bytes)
        arguments = (self._buffers.a[0], self._buffers.c, np.uint32(case.lanes), np.uint32(case.steps))
        launch = Launch(program, "chains", [self._groups], [group_lanes], arguments)
        self._timer = Timer(device, Chain(device, [launch]))
        self._device = device

    def load(self, operands: Operands) -> None:
        self._buffers.load(Operands(np.repeat(operands.a, self._groups), operands.b, operands.c))

    def run(self, calls: int) -> Timing:
        return self._timer.run(calls)

    def result(self) -> Array:
        return self._buffers.result()

    def close(self) -> None:
        self._device.close()
