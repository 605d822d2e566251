"""Prepares the dot4 chains of `kernels/vulkan/dot4.comp`."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from wdsl.backends.on_device import OnDevice, closed_on_error
from wdsl.backends.vulkan import own_kernel
from wdsl.base.sizes import ceil_div
from wdsl.devices.vulkan.device import Scope
from wdsl.devices.vulkan.memory import Memory, OperandBuffers
from wdsl.devices.vulkan.pipeline import Dispatch, Pipeline
from wdsl.devices.vulkan.spirv import bundled_module, sha256
from wdsl.devices.vulkan.timing import Timer, in_parts
from wdsl.model.kinds import Dot4
from wdsl.model.operands import Runnable
from wdsl.model.plan import Job

_GROUP_LANES = 256
_STEP_OPERATIONS = 32
"""About how many of a matmul's operations take as long as the slowest variant's step."""


def prepare(job: Job) -> Runnable:
    case, limits = job.case, job.target.limits
    assert isinstance(case, Dot4)
    module = own_kernel.load(job) if case.backend.kernel else bundled_module(f"dot4.{case.variant}")
    details = {
        "VK_KHR_shader_integer_dot_product": "listed" if "int_dot" in job.target.features else "not listed"
    }
    plan = replace(job.plan, kernel_sha256=sha256([module]), details=details)
    threads = min(_GROUP_LANES, limits["invocations"])
    groups = ceil_div(case.lanes, threads)
    with closed_on_error(Scope(job.target)) as scope:
        # `a` has a seed for each workgroup.
        buffers = OperandBuffers(Memory(scope), 4 * groups, 0, case.output_bytes)
        pipeline = Pipeline(scope, module, {"threads": threads, "lanes": case.lanes, "steps": case.steps})
        [bound] = pipeline.bind([[buffers.a[0], buffers.c]])
        whole = Dispatch(pipeline, bound, (groups, 1, 1), operations=_STEP_OPERATIONS * case.operations)
        timer = Timer(scope, [list(in_parts(whole, limits["groups"]))])
        return OnDevice(plan, scope, buffers, timer, partial(np.repeat, repeats=groups))
