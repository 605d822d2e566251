"""Prepares a matmul plan: a bundled kernel, or the user's under the contract in `kernels/cuda/README.md`."""

import math

from msgspec.structs import replace

from wdsl.backends.gpu_c.defines import matmul_defines
from wdsl.backends.gpu_c.matmul import ENTRY, bundled, require_launch_size, signature
from wdsl.backends.on_device import closed_on_error, launching
from wdsl.base.errors import InputError, UnavailableError
from wdsl.base.sizes import require_within
from wdsl.hardware import c_source
from wdsl.hardware.cuda import driver, includes
from wdsl.hardware.cuda.device import Device, Program, function
from wdsl.model import Job, Matmul, Runnable

_MOST_BLOCKS = (2**31 - 1, 65535, 65535)
_MOST_THREADS = (1024, 1024, 64)
_POINTER_BYTES = 8


def prepare(job: Job) -> Runnable:
    assert isinstance(job.case, Matmul)
    with closed_on_error(Device(job.target)) as device:
        return (bundled if job.plan.planner else _own)(job, job.case, device)


def build_own(job: Job, case: Matmul, architecture: str) -> includes.Built:
    require_launch_size(case, job.plan)
    try:
        macros = c_source.macros(job.target, matmul_defines(case, job.plan))
        return includes.build(job.kernel_file, macros, architecture)
    except c_source.BuildError as error:
        raise InputError(f"{job.plan.source} does not compile: {error}") from None


def _own(job: Job, case: Matmul, device: Device) -> Runnable:
    built = build_own(job, case, device.architecture)
    program = device.load(built.binary)
    if _parameter_bytes(program) != [_POINTER_BYTES] * len(case.tensors):
        raise InputError(
            f'{job.plan.source} must define `extern "C" __global__ void {signature(case)}`, '
            "with a pointer for each"
        )
    _require_room(job, program)
    launch = replace(job.plan.launches[0], kernel=ENTRY)
    return launching(job.with_plan(kernel_sha256=built.source_sha256, launches=(launch,)), device, [program])


def _parameter_bytes(program: Program) -> list[int]:
    """Give the size of each of the kernel's parameters, or nothing if there is no such kernel."""
    try:
        kernel = function(program, ENTRY)
    except driver.DriverError:
        return []
    sizes: list[int] = []
    while not (answer := driver.api().cuFuncGetParamInfo(kernel, len(sizes)))[0]:
        sizes.append(answer[2])
    return sizes


def _require_room(job: Job, program: Program) -> None:
    """A launch that breaks these limits gets an error that names no cause."""
    name, launch = job.target.name, job.plan.launches[0]

    def attribute(key: str) -> int:
        named = getattr(driver.api().CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{key}")
        return int(driver.call("cuFuncGetAttribute", named, function(program, ENTRY)))

    require_within("blocks", launch.groups, _MOST_BLOCKS, name)
    require_within("threads a block", launch.group_size, _MOST_THREADS, name)
    if (threads := math.prod(launch.group_size)) > (most := attribute("MAX_THREADS_PER_BLOCK")):
        raise UnavailableError(
            f"it needs blocks of {threads:,} threads and {name} allows this kernel {most:,}"
        )
    shared_bytes = attribute("SHARED_SIZE_BYTES") + launch.shared_bytes
    if shared_bytes > (most := job.target.limits["ptx_shared_bytes"]):
        raise UnavailableError(f"it needs {shared_bytes:,} bytes of shared memory and {name} has {most:,}")
