"""Prepares a matmul plan: a bundled kernel with its passes, or the user's own kernel alone."""

import pyopencl as cl
from msgspec.structs import replace

from wdsl.backends.on_device import OnDevice, closed_on_error
from wdsl.backends.opencl import own_kernel
from wdsl.backends.opencl.defines import bundled_defines
from wdsl.backends.opencl.own_kernel import ENTRY
from wdsl.backends.opencl.passes import PASS_ITEMS, passes, workspace_bytes
from wdsl.base.arrays import Array
from wdsl.base.sizes import ceil_div
from wdsl.devices.opencl import hopper
from wdsl.devices.opencl.device import Device, OperandBuffers
from wdsl.devices.opencl.launch import Chain, Launch
from wdsl.devices.opencl.program import build, read_source, source_sha256
from wdsl.devices.opencl.timing import Timer
from wdsl.formats import BLOCK_FORMATS
from wdsl.formats.repacking.opencl import repack, repacked_bytes
from wdsl.model.kinds import Matmul
from wdsl.model.operands import Runnable, operand_bytes
from wdsl.model.plan import Job


def prepare(job: Job) -> Runnable:
    case, plan = job.case, job.plan
    assert isinstance(case, Matmul)
    a_bytes, b_bytes, c_bytes = operand_bytes(case)
    if repacks := case.a in BLOCK_FORMATS and not case.backend.kernel:
        a_bytes = repacked_bytes(case.a, case.batch * case.m * case.k)

    def repacked(a: Array) -> Array:
        return repack(case.a, a.reshape(case.batch * case.m, -1))

    with closed_on_error(Device(job.target)) as device:
        buffers = OperandBuffers(device, a_bytes, b_bytes, c_bytes, plan.copies)
        if case.backend.kernel:
            program, sha256 = own_kernel.build_checked(device, job.kernel_file, case, plan)
            launches = [
                Launch(program, ENTRY, plan.groups, plan.group_size, [buffers.a, buffers.b, buffers.c])
            ]
        else:
            source = read_source(job.kernel_file)
            launches, sha256 = _bundled_launches(device, source, case, job, buffers), source_sha256(source)
        plan = replace(plan, kernel_sha256=sha256)
        timer = Timer(device, Chain(device, launches), plan.clock)
        return OnDevice(plan, device, buffers, timer, repacked if repacks else None)


def _bundled_launches(
    device: Device, source: str, case: Matmul, job: Job, buffers: OperandBuffers
) -> list[Launch]:
    plan = job.plan
    edit = hopper.retarget if plan.path == "wgmma" else None
    program = build(device, source, bundled_defines(case, plan, job.target), edit)
    arguments: dict[str, cl.Buffer | list[cl.Buffer]] = {"a": buffers.a, "b": buffers.b, "c": buffers.c}
    before: list[Launch] = []
    after: list[Launch] = []
    for step in passes(case, plan)[0]:
        operand, scratch = arguments[step.operand], device.allocate(step.scratch_bytes)
        arguments[step.operand] = scratch
        launches, pair = (after, [scratch, operand]) if step.operand == "c" else (before, [operand, scratch])
        launches.append(Launch(program, step.name, [ceil_div(step.items, PASS_ITEMS)], [PASS_ITEMS], pair))
    if spare_bytes := workspace_bytes(case, plan):
        arguments["workspace"] = device.allocate(spare_bytes)
    return [*before, Launch(program, ENTRY, plan.groups, plan.group_size, list(arguments.values())), *after]
