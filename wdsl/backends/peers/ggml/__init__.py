"""Runs ggml's MUL_MAT on its CPU and Vulkan backends, through its C API.

    matmul x { shape = 4096x1x4096; a = q4_K; backend = ggml }

build        finds a build of ggml, and loads its libraries
api          the signatures of the C functions
matmul       builds and times the graph of products
device       what the matmul needs from each of ggml's backends
cpu          sets up ggml's CPU backend
vulkan       sets up ggml's Vulkan backend
arithmetic   finds out by trial how ggml computes a product
shaders      works out which Vulkan shader ggml takes
"""

import statistics
from collections.abc import Iterator, Sequence

from wdsl.backends.peers.ggml import cpu, vulkan
from wdsl.backends.peers.ggml.build import find_build
from wdsl.backends.peers.ggml.matmul import GgmlMatmul
from wdsl.base.errors import UnavailableError
from wdsl.model import ALL, Backend, Job, Runnable, Target, Timing

_PROBES = {"cpu": cpu.probe, "vulkan": vulkan.probe}


_SHORTEST_POLLED_SECONDS = 3e-4
"""ggml looks at its Vulkan fence once in 1,000 PAUSE instructions: 20 to 35 us, a tenth of this."""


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


def warnings(job: Job, timings: Sequence[Timing]) -> Iterator[str]:
    if "sse3" in job.target.features and "avx2" not in job.target.features:
        yield "this ggml was built without AVX2, far below its best on most CPUs"
    polled = job.target.family == "vulkan"
    if polled and timings and statistics.median(host for host, *_ in timings) < _SHORTEST_POLLED_SECONDS:
        yield "ggml's wait for the GPU rounds samples this short up by tens of us; raise inner"
