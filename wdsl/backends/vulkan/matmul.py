"""Prepares a matmul plan: its buffers, its pipelines and the chain of dispatches that is one call."""

from msgspec.structs import replace

from wdsl.backends.on_device import OnDevice, closed_on_error
from wdsl.backends.vulkan import own_kernel
from wdsl.backends.vulkan.passes import Call
from wdsl.devices.vulkan.device import Scope
from wdsl.devices.vulkan.memory import Memory, OperandBuffers
from wdsl.devices.vulkan.pipeline import Dispatch, Pipeline
from wdsl.devices.vulkan.spirv import bundled_module, sha256
from wdsl.devices.vulkan.timing import Timer, in_parts
from wdsl.model.kinds import Matmul
from wdsl.model.operands import Runnable, operand_bytes
from wdsl.model.plan import Job


def prepare(job: Job) -> Runnable:
    assert isinstance(job.case, Matmul)
    with closed_on_error(Scope(job.target)) as scope:
        return (_own if job.case.backend.kernel else _bundled)(job, job.case, scope)


def _own(job: Job, case: Matmul, scope: Scope) -> OnDevice:
    adapter, module = scope.device.adapter, own_kernel.load(job)
    groups, constants = own_kernel.grid(job, adapter), own_kernel.constants(job, case, module)
    own_kernel.require_group_size(job, adapter, module.group_size(constants), module.cooperative)
    buffers = OperandBuffers(Memory(scope), *operand_bytes(case), job.plan.copies)
    pipeline = Pipeline(scope, module, constants)
    choices = pipeline.bind([[a, b, buffers.c] for a, b in zip(buffers.a, buffers.b, strict=True)])
    chains = [[Dispatch(pipeline, bound, groups, operations=case.operations)] for bound in choices]
    return OnDevice(replace(job.plan, kernel_sha256=sha256([module])), scope, buffers, Timer(scope, chains))


def _bundled(job: Job, case: Matmul, scope: Scope) -> OnDevice:
    call, memory = Call(case, job.plan, job.target.limits["subgroup_size"]), Memory(scope)
    a_bytes, b_bytes, c_bytes = operand_bytes(case)
    buffers = OperandBuffers(
        memory, call.coded.size if call.coded else a_bytes, b_bytes, c_bytes, job.plan.copies
    )
    shared = {name: memory.allocate(name, size) for name, size in call.scratch.items()} | {"c": buffers.c}
    copies = [shared | {"a": a, "b": b} for a, b in zip(buffers.a, buffers.b, strict=True)]

    modules = [bundled_module(step.module) for step in call.passes]
    chains: list[list[Dispatch]] = [[] for _ in copies]
    for step, module in zip(call.passes, modules, strict=True):
        pipeline = Pipeline(scope, module, step.constants)
        choices = pipeline.bind([[spans[name] for name in step.buffers] for spans in copies])
        for chain, bound in zip(chains, choices, strict=True):
            whole = Dispatch(pipeline, bound, (step.groups, 1, 1), 0, step.operations, step.follows_barrier)
            chain += in_parts(whole, job.target.limits["groups"])

    details = {"passes": ", ".join(step.module for step in call.passes)}
    plan = replace(job.plan, kernel_sha256=sha256(modules), details=details)
    return OnDevice(plan, scope, buffers, Timer(scope, chains), call.coded.repack if call.coded else None)
