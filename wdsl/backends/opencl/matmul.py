"""Runs a matmul plan: a bundled kernel with its passes, or the user's own kernel alone."""

import dataclasses
import math
from contextlib import ExitStack

import pyopencl as cl
from msgspec.structs import replace

from wdsl.backends.opencl import hopper
from wdsl.backends.opencl.defines import matmul_defines
from wdsl.backends.opencl.device import Device, OperandBuffers
from wdsl.backends.opencl.passes import PASS_ITEMS, Pass, passes, workspace_bytes
from wdsl.backends.opencl.program import BuildError, Defines, build, read_source, source_sha256
from wdsl.backends.opencl.repack import coding_defines, repack, repacked_bytes
from wdsl.backends.opencl.timing import Chain, Launch, Timer
from wdsl.case import Matmul
from wdsl.errors import InputError, UnavailableError
from wdsl.formats import BLOCK_FORMATS, storage_bytes
from wdsl.operands import Array, Operands, Timing, geometry
from wdsl.plan import Job, Plan

_ENTRY = "matmul"


def prepare(job: Job) -> "Product":
    device = Device(job.target)
    with ExitStack() as on_failure:
        on_failure.callback(device.close)
        product = Product(job, device)
        on_failure.pop_all()
    return product


def bundled_defines(case: Matmul, job: Job) -> Defines:
    plan = job.plan
    return {
        **matmul_defines(case, plan, job.target),
        **passes(case, plan)[1],
        **(coding_defines(case.a) if case.a in BLOCK_FORMATS else {}),
        **(hopper.wgmma_defines(plan.params["tile_n"]) if plan.path == "wgmma" else {}),
        "INT_DOT": plan.path == "int_dot",
        "ITEMS": plan.group_size[0],
    }


class Product:
    def __init__(self, job: Job, device: Device) -> None:
        assert isinstance(job.case, Matmul)
        case = self._case = job.case
        self._device = device
        own = case.backend.kernel is not None
        self._repacks = case.a in BLOCK_FORMATS and not own
        self._buffers = OperandBuffers(device, *self._operand_bytes(), job.plan.copies)

        source = read_source(job.kernel_file)
        self.plan: Plan = replace(job.plan, kernel_sha256=source_sha256(source))
        if own:
            launches = self._launches(_build_own(device, source, case, job), [])
        else:
            edit = hopper.retarget if job.plan.path == "wgmma" else None
            program = build(device, source, bundled_defines(case, job), edit)
            launches = self._launches(program, passes(case, job.plan)[0], workspace_bytes(case, job.plan))
        self._timer = Timer(device, Chain(device, launches), job.plan.clock)

    def load(self, operands: Operands) -> None:
        if self._repacks:
            rows = operands.a.reshape(self._case.batch * self._case.m, -1)
            operands = dataclasses.replace(operands, a=repack(self._case.a, rows))
        self._buffers.load(operands)

    def run(self, calls: int) -> Timing:
        return self._timer.run(calls)

    def result(self) -> Array:
        return self._buffers.result()

    def close(self) -> None:
        self._device.close()

    def _operand_bytes(self) -> tuple[int, int, int]:
        case = self._case
        a, b, c = geometry(case)
        if self._repacks:
            a_bytes = repacked_bytes(case.a, case.batch * case.m * case.k)
        else:
            a_bytes = a.size if case.a in BLOCK_FORMATS else storage_bytes(case.a, a.size)
        return a_bytes, storage_bytes(case.b, b.size), storage_bytes(case.c, c.size)

    def _launches(self, program: cl.Program, around: list[Pass], spare_bytes: int = 0) -> list[Launch]:
        buffers = self._buffers
        arguments: dict[str, cl.Buffer | list[cl.Buffer]] = {"a": buffers.a, "b": buffers.b, "c": buffers.c}
        before: list[Launch] = []
        after: list[Launch] = []
        for step in around:
            operand, scratch = arguments[step.operand], self._device.allocate(step.scratch_bytes)
            arguments[step.operand] = scratch
            launches, pair = (
                (after, [scratch, operand]) if step.operand == "c" else (before, [operand, scratch])
            )
            launches.append(Launch(program, step.name, [-(-step.items // PASS_ITEMS)], [PASS_ITEMS], pair))
        if spare_bytes:
            arguments["workspace"] = self._device.allocate(spare_bytes)
        main = Launch(program, _ENTRY, self.plan.groups, self.plan.group_size, list(arguments.values()))
        return [*before, main, *after]


def _build_own(device: Device, source: str, case: Matmul, job: Job) -> cl.Program:
    plan, manifest = job.plan, case.backend.kernel
    sizes = (*plan.groups, *plan.group_size)
    if not (1 <= len(plan.groups) == len(plan.group_size) <= 3 and min(sizes) > 0):
        raise InputError(
            f"{manifest}: kernel {plan.kernel} needs `groups` and `group_size`, "
            "two lists of the same length with one to three positive sizes"
        )
    try:
        program = build(device, source, matmul_defines(case, plan, job.target))
    except BuildError as error:
        raise InputError(f"{plan.source} does not compile: {error}") from None
    if _ENTRY not in program.kernel_names.split(";") or cl.Kernel(program, _ENTRY).num_args != 3:
        raise InputError(
            f"{plan.source} must define `kernel void {_ENTRY}(a, b, c)`, with three global pointers"
        )
    items, limit = math.prod(plan.group_size), job.target.limits["invocations"]
    if items > limit:
        raise UnavailableError(f"it needs work-groups of {items:,} and {job.target.name} allows {limit:,}")
    return program
