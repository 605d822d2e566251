"""Runs ggml's MUL_MAT and MUL_MAT_ID on any backend of a build, through its C API.

    matmul x { shape = 4096x1x4096; a = q4_K; backend = ggml }

finding      finds a build of ggml
build        loads its libraries
ik_llama     loads and sets up the fork of that name
api          the signatures of the C functions
matmul       chooses how the weights lie, and completes the plan
limits       what ggml would accept, and then abort on or get wrong
graph        builds and times the graph of calls
placing      says how the weights lie
storage      keeps the copies of the tensors
context      makes tensors and nodes, and gives them memory
device       what the matmul needs from each of ggml's backends
cpu          sets up ggml's CPU backend
vulkan       sets up ggml's Vulkan backend
registered   sets up any other backend, such as CUDA, HIP, Metal or SYCL
arithmetic   finds out by trial how ggml computes a product
shaders      works out which Vulkan shader ggml takes
"""

import statistics
from collections.abc import Iterator, Sequence

from wdsl.backends.peers.ggml import cpu, ik_llama, limits, registered, vulkan
from wdsl.backends.peers.ggml.build import Build
from wdsl.backends.peers.ggml.device import Device
from wdsl.backends.peers.ggml.finding import find_build
from wdsl.backends.peers.ggml.matmul import GgmlMatmul
from wdsl.model import Backend, Job, Runnable, Target, Timing

_SHORTEST_POLLED_SECONDS = 3e-4
"""ggml looks at its Vulkan fence once in 1,000 PAUSE instructions: 20 to 35 us, a tenth of this."""


def probe(backend: Backend) -> list[Target]:
    build = find_build(backend.lib)
    family = str(backend.device or "cpu")
    if isinstance(build, ik_llama.IkBuild):
        return ik_llama.probe(build, family)
    if family == "cpu":
        return cpu.probe(build)
    return vulkan.probe(build) if family == "vulkan" else registered.probe(build, family)


def prepare(job: Job) -> Runnable:
    lib = job.case.backend.lib
    build = find_build(lib and str(job.locate(lib)))
    limits.require(build, job)
    return GgmlMatmul(build, _device(build, job), job)


def warnings(job: Job, timings: Sequence[Timing]) -> Iterator[str]:
    if "sse3" in job.target.features and "avx2" not in job.target.features:
        yield "this ggml was built without AVX2, far below its best on most CPUs"
    if job.target.family == "cuda" and "use_graphs" not in job.target.features:
        yield "this ggml was built without GGML_CUDA_GRAPHS, which llama.cpp uses to launch its kernels"
    polled = job.target.family == "vulkan"
    if polled and timings and statistics.median(host for host, *_ in timings) < _SHORTEST_POLLED_SECONDS:
        yield "ggml's wait for the GPU rounds samples this short up by tens of us; raise inner"


def _device(build: Build, job: Job) -> Device:
    if isinstance(build, ik_llama.IkBuild):
        return ik_llama.IkDevice(build, job)
    if job.target.family == "cpu":
        return cpu.CpuDevice(build, job)
    if job.target.family == "vulkan":
        return vulkan.VulkanDevice(build, job)
    return registered.RegisteredDevice(build, job)
