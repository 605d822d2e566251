"""Prepares a matmul plan: our bundled shaders, or one under the public contract."""

from wdsl.backends.on_device import Layout, closed_on_error, launching
from wdsl.backends.vulkan import own_kernel
from wdsl.formats.repacking.vulkan import CodedLayout
from wdsl.hardware.vulkan.device import Device
from wdsl.hardware.vulkan.spirv import bundled_module, sha256
from wdsl.model import Job, Matmul, Runnable


def prepare(job: Job) -> Runnable:
    assert isinstance(job.case, Matmul)
    with closed_on_error(Device(job.target)) as device:
        return (_bundled if job.plan.planner else _own)(job, job.case, device)


def _own(job: Job, case: Matmul, device: Device) -> Runnable:
    adapter, module = device.device.adapter, own_kernel.load(job)
    own_kernel.require_grid(job, adapter)
    constants = own_kernel.constants(job, case, module)
    own_kernel.require_group_size(job, adapter, module.group_size(constants), module.cooperative)
    return launching(job.with_plan(kernel_sha256=sha256([module])), device, [device.build(module, constants)])


def _bundled(job: Job, case: Matmul, device: Device) -> Runnable:
    launches, modules, pipelines, layouts = job.plan.launches, [], [], {}
    for launch in launches:
        modules.append(bundled_module(launch.kernel))
        pipelines.append(device.build(modules[-1], launch.constants))
        if (
            "panel_rows" in launch.constants
        ):  # The product reads a block format, in the layout that it states.
            panel_rows, unit_group = (int(launch.constants[name]) for name in ("panel_rows", "unit_group"))
            coded = CodedLayout(case.a, case.batch, case.m, case.k, panel_rows, unit_group)
            layouts["a"] = Layout(coded.size, coded.repack)
    details = {"passes": ", ".join(launch.kernel for launch in launches)}
    return launching(
        job.with_plan(kernel_sha256=sha256(modules), details=details), device, pipelines, layouts
    )
