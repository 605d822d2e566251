"""Builds and checks the user's own kernel, under the contract in `kernels/opencl/README.md`."""

import math
from collections.abc import Sequence
from pathlib import Path

import pyopencl as cl

from wdsl.backends.gpu_c.defines import matmul_defines
from wdsl.backends.gpu_c.matmul import ENTRY, require_launch_size, signature
from wdsl.base.errors import InputError, UnavailableError
from wdsl.base.sizes import require_within
from wdsl.hardware.c_source import BuildError, source_sha256
from wdsl.hardware.opencl.device import Device
from wdsl.hardware.opencl.includes import own_source
from wdsl.model import Matmul, Plan


def build_checked(device: Device, path: Path, case: Matmul, plan: Plan) -> tuple[cl.Program, str]:
    """Return the built program and the hash of its source."""
    require_launch_size(case, plan)
    defines = matmul_defines(case, plan)
    try:
        source = own_source(device, path, defines)
        program = device.build(source, defines)
    except BuildError as error:
        raise InputError(f"{plan.source} does not compile: {error}") from None
    if ENTRY not in program.kernel_names.split(";") or cl.Kernel(program, ENTRY).num_args != len(
        case.tensors
    ):
        raise InputError(
            f"{plan.source} must define `kernel void {signature(case)}`, with a global pointer for each"
        )
    _require_room(device, cl.Kernel(program, ENTRY), plan.group_size)
    return program, source_sha256(source)


def _require_room(device: Device, kernel: cl.Kernel, group_size: Sequence[int]) -> None:
    """A launch that breaks these limits gets an error that names no cause, or aborts the driver."""
    name, limits = device.target.name, device.target.limits
    if (items := math.prod(group_size)) > limits["invocations"]:
        raise UnavailableError(
            f"it needs work-groups of {items:,} and {name} allows {limits['invocations']:,}"
        )
    require_within("work-items a group", group_size, device.handle.max_work_item_sizes, name)
    local_bytes = kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, device.handle)
    if local_bytes > (most := max(limits["shared_bytes"], limits.get("ptx_shared_bytes", 0))):
        raise UnavailableError(f"it needs {local_bytes:,} bytes of local memory and {name} has {most:,}")
