"""ggml's MUL_MAT, on its CPU and Vulkan backends, through its C API."""

from wdsl.backends.peers.ggml import cpu, vulkan
from wdsl.backends.peers.ggml.build import find_build
from wdsl.backends.peers.ggml.matmul import GgmlMatmul
from wdsl.base.errors import UnavailableError
from wdsl.model.case import ALL, Backend
from wdsl.model.operands import Runnable
from wdsl.model.plan import Job
from wdsl.model.target import Target

_PROBES = {"cpu": cpu.probe, "vulkan": vulkan.probe}


def probe(backend: Backend) -> list[Target]:
    build = find_build(backend.lib)
    families = list(_PROBES) if backend.device == ALL else [str(backend.device or "cpu")]
    targets, reasons = [], []
    for family in families:
        try:
            targets += _PROBES[family](build)
        except UnavailableError as reason:
            reasons.append(str(reason))
    if not targets:
        raise UnavailableError("; ".join(reasons))
    return targets


def prepare(job: Job) -> Runnable:
    lib = job.case.backend.lib
    build = find_build(lib and str(job.locate(lib)))
    device = vulkan.VulkanDevice(build, job) if job.target.family == "vulkan" else cpu.CpuDevice(build, job)
    return GgmlMatmul(build, device, job)
