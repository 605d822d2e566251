"""Prepares the dot4 chains of `kernels/opencl/dot4.cl`."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from wdsl.backends.on_device import OnDevice, closed_on_error
from wdsl.base.errors import UnavailableError
from wdsl.base.sizes import ceil_div
from wdsl.devices.opencl.device import Device, OperandBuffers
from wdsl.devices.opencl.discovery import DOT_EXTENSION
from wdsl.devices.opencl.includes import own_source
from wdsl.devices.opencl.launch import Chain, Launch
from wdsl.devices.opencl.program import BuildError, build, source_sha256
from wdsl.devices.opencl.timing import Timer
from wdsl.model.kinds import Dot4
from wdsl.model.operands import Runnable
from wdsl.model.plan import Job

_GROUP_LANES = 256


def prepare(job: Job) -> Runnable:
    case = job.case
    assert isinstance(case, Dot4)
    details = {DOT_EXTENSION: "listed" if DOT_EXTENSION in job.target.features else "not listed"}
    defines = {f"VARIANT_{case.variant.upper()}": 1}
    group_lanes = min(_GROUP_LANES, job.target.limits["invocations"])
    groups = ceil_div(case.lanes, group_lanes)
    with closed_on_error(Device(job.target)) as device:
        try:
            source = own_source(device, job.kernel_file, defines)
            program = build(device, source, defines)
        except BuildError as error:
            raise UnavailableError(f"it does not build: {error}") from None
        plan = replace(job.plan, kernel_sha256=source_sha256(source), details=details)
        # `a` has a seed for each work-group.
        buffers = OperandBuffers(device, 4 * groups, 0, case.output_bytes)
        arguments = (buffers.a[0], buffers.c, np.uint32(case.lanes), np.uint32(case.steps))
        timer = Timer(device, Chain(device, [Launch(program, "chains", [groups], [group_lanes], arguments)]))
        return OnDevice(plan, device, buffers, timer, partial(np.repeat, repeats=groups))
