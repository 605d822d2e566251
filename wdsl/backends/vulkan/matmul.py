"""Runs a matmul plan: its buffers, its pipelines and the chain of dispatches that is one call."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from wdsl.backends.vulkan import own_kernel
from wdsl.backends.vulkan.device import Scope
from wdsl.backends.vulkan.memory import Memory, Span
from wdsl.backends.vulkan.passes import Call, Pass
from wdsl.backends.vulkan.pipeline import Dispatch, Pipeline
from wdsl.backends.vulkan.repack import CodedLayout
from wdsl.backends.vulkan.spirv import bundled_module
from wdsl.backends.vulkan.timing import SUBMISSION_OPERATIONS, Timer
from wdsl.case import Matmul
from wdsl.formats import BLOCK_FORMATS, storage_bytes
from wdsl.formats.codec import numpy_type
from wdsl.operands import GUARD_BYTES, Array, Operands, Runnable, Timing, geometry
from wdsl.plan import Job, Plan


def prepare(job: Job) -> Runnable:
    assert isinstance(job.case, Matmul)
    return Product(job, job.case)


class Product:
    def __init__(self, job: Job, case: Matmul) -> None:
        self.plan: Plan = job.plan
        self._case = case
        self._coded: CodedLayout | None = None
        self._scope = Scope(job.target)
        with self._scope.closing_on_error():
            self._memory = Memory(self._scope)
            chains = self._own_chains(job) if case.backend.kernel else self._bundled_chains(job)
            self._timer = Timer(self._scope, chains)

    def load(self, operands: Operands) -> None:
        self._memory.write(self._a, self._coded.repack(operands.a) if self._coded else operands.a)
        self._memory.write(self._b, operands.b)
        self._memory.write([self._c], operands.c)

    def run(self, calls: int) -> Timing:
        return self._timer.run(calls)

    def result(self) -> Array:
        output = np.empty(self._c_bytes, np.uint8)
        self._memory.read(self._c, output)
        return output.view(numpy_type(self._case.c))

    def close(self) -> None:
        self._scope.close()

    def _allocate(self) -> list[dict[str, Span]]:
        """The case's buffers by name, for each copy of the operands."""
        case, copies = self._case, self.plan.copies
        a, b, c = geometry(case)
        a_bytes = a.size if case.a in BLOCK_FORMATS else storage_bytes(case.a, a.size)
        self._c_bytes = storage_bytes(case.c, c.size) + 2 * GUARD_BYTES
        self._a = self._memory.allocate_copies("a", self._coded.size if self._coded else a_bytes, copies)
        self._b = self._memory.allocate_copies("b", storage_bytes(case.b, b.size), copies)
        self._c = self._memory.allocate("c", self._c_bytes)
        output = self._c.after(GUARD_BYTES)
        return [{"a": left, "b": right, "c": output} for left, right in zip(self._a, self._b, strict=True)]

    def _own_chains(self, job: Job) -> list[list[Dispatch]]:
        module, groups = own_kernel.load(job), own_kernel.grid(job)
        copies = [list(buffers.values()) for buffers in self._allocate()]
        pipeline = Pipeline(self._scope, module, own_kernel.constants(job, self._case, module))
        operations = self._case.operations
        return [[Dispatch(pipeline, bound, groups, operations=operations)] for bound in pipeline.bind(copies)]

    def _bundled_chains(self, job: Job) -> list[list[Dispatch]]:
        call = Call(self._case, self.plan, job.target.limits["subgroup_size"])
        self._coded = call.coded
        self.plan = replace(self.plan, details={"passes": ", ".join(step.module for step in call.passes)})
        copies = self._allocate()
        scratch = {name: self._memory.allocate(name, size) for name, size in call.scratch.items()}
        chains: list[list[Dispatch]] = [[] for _ in copies]
        for step in call.passes:
            pipeline = Pipeline(self._scope, bundled_module(step.module), step.constants)
            choices = [[(buffers | scratch)[name] for name in step.buffers] for buffers in copies]
            for chain, descriptors in zip(chains, pipeline.bind(choices), strict=True):
                chain += in_parts(step, pipeline, descriptors, job.target.limits["groups"])
        return chains


def in_parts(step: Pass, pipeline: Pipeline, descriptors: Any, most_groups: int) -> Iterator[Dispatch]:
    """The pass as dispatches that each fit the device's grid and one submission. They may overlap."""
    group_operations = -(-step.operations // step.groups)
    part = max(1, min(most_groups, SUBMISSION_OPERATIONS // group_operations))
    for first in range(0, step.groups, part):
        groups = min(part, step.groups - first)
        waits = step.follows_barrier and first == 0
        yield Dispatch(pipeline, descriptors, (groups, 1, 1), first, groups * group_operations, waits)
