"""Runs the dot4 chains of `kernels/vulkan/dot4.comp`."""

import hashlib

import numpy as np
from msgspec.structs import replace

from wdsl.backends.vulkan import own_kernel
from wdsl.backends.vulkan.device import Scope
from wdsl.backends.vulkan.matmul import in_parts
from wdsl.backends.vulkan.memory import Memory
from wdsl.backends.vulkan.passes import Pass
from wdsl.backends.vulkan.pipeline import Pipeline
from wdsl.backends.vulkan.spirv import bundled_module
from wdsl.backends.vulkan.timing import Timer
from wdsl.case import Dot4
from wdsl.operands import GUARD_BYTES, Array, Operands, Runnable, Timing
from wdsl.plan import Job

_GROUP_LANES = 256
_STEP_OPERATIONS = 32
"""About how many of a matmul's operations take as long as the slowest variant's step."""


def prepare(job: Job) -> Runnable:
    assert isinstance(job.case, Dot4)
    return _Chains(job, job.case)


class _Chains:
    def __init__(self, job: Job, case: Dot4) -> None:
        module = own_kernel.load(job) if case.backend.kernel else bundled_module(f"dot4.{case.variant}")
        listed = "listed" if "int_dot" in job.target.features else "not listed"
        self.plan = replace(
            job.plan,
            kernel_sha256=hashlib.sha256(module.code).hexdigest(),
            details={"VK_KHR_shader_integer_dot_product": listed},
        )
        threads = min(_GROUP_LANES, job.target.limits["invocations"])
        self._groups, self._words = -(-case.lanes // threads), case.lanes + 2 * GUARD_BYTES // 4
        self._scope = Scope(job.target)
        with self._scope.closing_on_error():
            self._memory = Memory(self._scope)
            self._seeds = self._memory.allocate("the seeds", 4 * self._groups)
            self._output = self._memory.allocate("the output", 4 * self._words)
            constants: dict[str, float] = {"threads": threads, "lanes": case.lanes, "steps": case.steps}
            pipeline = Pipeline(self._scope, module, constants)
            [bound] = pipeline.bind([[self._seeds, self._output.after(GUARD_BYTES)]])
            step = Pass(
                "dot4", constants, ("seeds", "c", "c"), self._groups, _STEP_OPERATIONS * case.operations
            )
            self._timer = Timer(
                self._scope, [list(in_parts(step, pipeline, bound, job.target.limits["groups"]))]
            )

    def load(self, operands: Operands) -> None:
        self._memory.write([self._seeds], np.repeat(operands.a, self._groups))
        self._memory.write([self._output], operands.c)

    def run(self, calls: int) -> Timing:
        return self._timer.run(calls)

    def result(self) -> Array:
        words = np.empty(self._words, np.uint32)
        self._memory.read(self._output, words)
        return words

    def close(self) -> None:
        self._scope.close()
