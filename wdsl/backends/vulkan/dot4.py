"""Prepares the dot4 chains of `kernels/vulkan/dot4.comp`."""

from wdsl.backends.on_device import closed_on_error, launching, seed_for_each_group
from wdsl.backends.vulkan import own_kernel
from wdsl.hardware.vulkan.device import Device
from wdsl.hardware.vulkan.spirv import bundled_module, sha256
from wdsl.model import Dot4, Job, Runnable


def prepare(job: Job) -> Runnable:
    assert isinstance(job.case, Dot4)
    module = own_kernel.load(job) if job.case.backend.kernel else bundled_module(f"dot4.{job.case.variant}")
    details = {
        "VK_KHR_shader_integer_dot_product": "listed" if "int_dot" in job.target.features else "not listed"
    }
    job = job.with_plan(kernel_sha256=sha256([module]), details=details)
    with closed_on_error(Device(job.target)) as device:
        pipeline = device.build(module, job.plan.launches[0].constants)
        return launching(job, device, [pipeline], seed_for_each_group(job))
