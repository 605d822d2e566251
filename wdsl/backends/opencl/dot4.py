"""Prepares the dot4 chains of `kernels/opencl/dot4.cl`."""

from wdsl.backends.on_device import closed_on_error, launching, seed_for_each_group
from wdsl.base.errors import UnavailableError
from wdsl.hardware.c_source import BuildError, source_sha256
from wdsl.hardware.opencl.device import Device
from wdsl.hardware.opencl.discovery import DOT_EXTENSION
from wdsl.hardware.opencl.includes import own_source
from wdsl.model import Constants, Dot4, Job, Runnable


def prepare(job: Job) -> Runnable:
    assert isinstance(job.case, Dot4)
    details = {DOT_EXTENSION: "listed" if DOT_EXTENSION in job.target.features else "not listed"}
    defines: Constants = {f"VARIANT_{job.case.variant.upper()}": 1}
    with closed_on_error(Device(job.target)) as device:
        try:
            source = own_source(device, job.kernel_file, defines)
            program = device.build(source, defines)
        except BuildError as error:
            raise UnavailableError(f"it does not build: {error}") from None
        job = job.with_plan(kernel_sha256=source_sha256(source), details=details)
        return launching(job, device, [program], seed_for_each_group(job))
