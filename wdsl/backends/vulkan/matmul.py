"""Prepares a matmul plan: our bundled shaders, or one under the public contract."""

from msgspec.structs import replace

from wdsl.backends.on_device import closed_on_error, launching, repacked
from wdsl.backends.vulkan import own_kernel
from wdsl.formats.repacking.vulkan import CodedLayout
from wdsl.hardware.vulkan.device import Device
from wdsl.hardware.vulkan.spirv import bundled_module, sha256
from wdsl.model import Job, Matmul, Runnable
from wdsl.planning.lower import kernel_of


def prepare(job: Job) -> Runnable:
    assert isinstance(job.case, Matmul)
    with closed_on_error(Device(job.target)) as device:
        return (_bundled if job.plan.planner else _own)(job, job.case, device)


def _own(job: Job, case: Matmul, device: Device) -> Runnable:
    supports = kernel_of(job).supports  # Only these fields add bindings and constants.
    adapter, module = device.device.adapter, own_kernel.load(job, supports)
    own_kernel.require_grid(job, adapter)
    constants = own_kernel.constants(job, case, module, supports)
    own_kernel.require_group_size(job, adapter, module.group_size(constants), module.cooperative)
    launch = replace(job.plan.launches[0], arguments=own_kernel.buffers(case, supports))
    job = job.with_plan(kernel_sha256=sha256([module]), launches=(launch,))
    return launching(job, device, [device.build(module, constants)])


def _bundled(job: Job, case: Matmul, device: Device) -> Runnable:
    launches, layouts = job.plan.launches, {}
    for launch in launches:
        if case.format and "panel_rows" in launch.constants:  # The product states its layout.
            panel_rows, unit_group = (int(launch.constants[name]) for name in ("panel_rows", "unit_group"))
            coded = CodedLayout(case.format, case.a_matrices, case.m, case.k, panel_rows, unit_group)
            # The planes' offsets are constants of 32 bits, so the size is checked before anything is built.
            device.fitted_size("a", coded.size)
            layouts = repacked(case, coded.size, coded.repack)
    modules = [bundled_module(launch.kernel) for launch in launches]
    pipelines = [device.build(module, each.constants) for module, each in zip(modules, launches, strict=True)]
    details = {"passes": ", ".join(launch.kernel for launch in launches)}
    return launching(
        job.with_plan(kernel_sha256=sha256(modules), details=details), device, pipelines, layouts
    )
