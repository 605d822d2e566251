"""Prepares a matmul plan: a bundled kernel with its passes, or a kernel under the public contract."""

from msgspec.structs import replace

from wdsl.backends.gpu_c.matmul import ENTRY, bundled
from wdsl.backends.on_device import closed_on_error, launching
from wdsl.backends.opencl import own_kernel
from wdsl.hardware.opencl.device import Device
from wdsl.model import Job, Matmul, Runnable


def prepare(job: Job) -> Runnable:
    assert isinstance(job.case, Matmul)
    with closed_on_error(Device(job.target)) as device:
        return bundled(job, job.case, device) if job.plan.planner else _own(job, job.case, device)


def _own(job: Job, case: Matmul, device: Device) -> Runnable:
    program, sha256 = own_kernel.build_checked(device, job.kernel_file, case, job.plan)
    launch = replace(job.plan.launches[0], kernel=ENTRY)
    return launching(job.with_plan(kernel_sha256=sha256, launches=(launch,)), device, [program])
