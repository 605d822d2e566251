"""Prepares a matmul plan: a bundled kernel with its passes, or a kernel under the public contract."""

from msgspec.structs import replace

from wdsl.backends.on_device import Layout, closed_on_error, launching
from wdsl.backends.opencl import own_kernel
from wdsl.backends.opencl.defines import matmul_defines
from wdsl.devices.opencl.device import Device
from wdsl.devices.opencl.program import read_source, source_sha256
from wdsl.formats import BLOCK_FORMATS
from wdsl.formats.repacking.opencl import coding_defines, repack, repacked_bytes
from wdsl.model import Job, Matmul, Runnable


def prepare(job: Job) -> Runnable:
    assert isinstance(job.case, Matmul)
    with closed_on_error(Device(job.target)) as device:
        return (_bundled if job.plan.planner else _own)(job, job.case, device)


def _own(job: Job, case: Matmul, device: Device) -> Runnable:
    program, sha256 = own_kernel.build_checked(device, job.kernel_file, case, job.plan)
    launch = replace(job.plan.launches[0], kernel=own_kernel.ENTRY)
    return launching(job.with_plan(kernel_sha256=sha256, launches=(launch,)), device, [program])


def _bundled(job: Job, case: Matmul, device: Device) -> Runnable:
    """One program holds the kernels of all the launches, so it is built with all their constants."""
    source, defines, layouts = read_source(job.kernel_file), matmul_defines(case, job.plan), {}
    for launch in job.plan.launches:
        defines |= launch.constants
    if case.a in BLOCK_FORMATS:
        rows = case.batch * case.m
        defines |= coding_defines(case.a)
        layouts["a"] = Layout(
            repacked_bytes(case.a, rows * case.k), lambda a: repack(case.a, a.reshape(rows, -1))
        )
    programs = [device.build(source, defines)] * len(job.plan.launches)
    return launching(job.with_plan(kernel_sha256=source_sha256(source)), device, programs, layouts)
