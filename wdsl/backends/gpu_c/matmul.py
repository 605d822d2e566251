"""Prepares a bundled matmul kernel with its passes, and checks the launch size of a user's kernel."""

from functools import partial
from typing import Any

from wdsl.backends.gpu_c.defines import matmul_defines
from wdsl.backends.on_device import launching, repacked
from wdsl.base.errors import InputError
from wdsl.base.sizes import round_up
from wdsl.formats.repacking import codes
from wdsl.formats.repacking.opencl import coding_defines, repack, repacked_bytes
from wdsl.hardware import c_source
from wdsl.hardware.protocol import Device
from wdsl.model import Constants, Job, Matmul, Plan, Runnable

ENTRY = "matmul"


def bundled(job: Job, case: Matmul, device: Device[Any, Any, str]) -> Runnable:
    source, layouts = c_source.read_source(job.kernel_file), {}
    defines = bundled_defines(case, job.plan)
    if case.format and job.plan.mul == "f8_e4m3":
        codes_bytes = case.a_matrices * case.m * codes.code_line_bytes(case.k)
        layouts = repacked(case, codes_bytes + 4 * case.tensors["scales"].size, codes.repack)
    elif case.format:
        size_bytes = repacked_bytes(case.format, case.a_matrices * case.m, case.k)
        arrange = partial(repack, dealt="B_AS_IT_IS" in defines)
        layouts = repacked(case, round_up(size_bytes, 4), arrange)  # Some kernels read only whole words.
    programs = [device.build(source, defines)] * len(job.plan.launches)
    return launching(job.with_plan(kernel_sha256=c_source.source_sha256(source)), device, programs, layouts)


def bundled_defines(case: Matmul, plan: Plan) -> Constants:
    """One program holds the kernels of all the launches, so it is built with all their constants."""
    defines = matmul_defines(case, plan)
    for launch in plan.launches:
        defines |= launch.constants
    return defines | dict(coding_defines(case.format, case.k)) if case.format else defines


def signature(case: Matmul) -> str:
    """Describe the parameters that a user's kernel must have for this case."""
    return f"{ENTRY}({', '.join(case.tensors)})"


def require_launch_size(case: Matmul, plan: Plan) -> None:
    sizes = (*plan.groups, *plan.group_size)
    if not (1 <= len(plan.groups) == len(plan.group_size) <= 3 and min(sizes) > 0):
        raise InputError(
            f"{case.backend.kernel}: kernel {plan.kernel} needs `groups` and `group_size`, "
            "two lists of the same length with one to three positive sizes"
        )
