"""Prepares the dot4 chains of `kernels/opencl/dot4.cl`."""

from wdsl.backends.on_device import closed_on_error, launching, seed_for_each_group
from wdsl.base.errors import UnavailableError
from wdsl.hardware.c_source import BuildError, read_source, source_sha256
from wdsl.hardware.cuda.device import Device
from wdsl.model import Dot4, Job, Runnable


def prepare(job: Job) -> Runnable:
    assert isinstance(job.case, Dot4)
    if job.case.backend.kernel:
        raise UnavailableError("cuda takes a kernel of your own only for matmul")
    source = read_source(job.kernel_file)
    with closed_on_error(Device(job.target)) as device:
        try:
            program = device.build(source, {f"VARIANT_{job.case.variant.upper()}": 1})
        except BuildError as error:
            raise UnavailableError(f"it does not build: {error}") from None
        job = job.with_plan(kernel_sha256=source_sha256(source))
        return launching(job, device, [program], seed_for_each_group(job))
