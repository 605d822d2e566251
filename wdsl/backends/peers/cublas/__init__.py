"""Runs NVIDIA's cuBLASLt, with the fastest of the algorithms that its heuristic offers.

    matmul x { shape = 4096x512x4096; a = f16; b = f16; backend = cublas }

library   finds cuBLASLt, and binds its C API
matmul    sets up and times one product
epilogue  the bias and the activation
scaling   the scales of an fp8 format, and of b beside it
choice    picks the fastest algorithm by timing each
"""

from typing import cast

from msgspec.structs import replace

from wdsl.backends.peers.cublas import epilogue, library, scaling
from wdsl.backends.peers.cublas.matmul import CublasGemm
from wdsl.backends.peers.library_hashes import library_hashes
from wdsl.base.errors import UnavailableError
from wdsl.hardware.cuda import discovery, driver
from wdsl.hardware.cuda.memory import CudaMemory
from wdsl.model import Backend, Job, Matmul, Runnable, Target

_OLDEST_FOR_CUDA_13 = 75
"""This is Turing's compute capability."""


def probe(backend: Backend) -> list[Target]:
    targets, version = discovery.targets("cublas"), library.version()
    needed, (supported, _) = _major(version), driver.version()
    if needed > supported:
        raise UnavailableError(
            f"cuBLASLt {version} needs a driver for CUDA {needed}, and this one is for CUDA {supported}; "
            f"update it, or install nvidia-cublas-cu{supported} in place of nvidia-cublas"
        )
    _require_support(max(targets, key=lambda target: target.limits["compute_capability"]))
    versions = {"cublas": version} | library_hashes({"cublasLt": library.load().file})
    return [replace(target, versions=versions) for target in targets]


def prepare(job: Job) -> Runnable:
    _require_support(job.target)
    case = cast(Matmul, job.case.as_run())
    return CublasGemm(job, CudaMemory(job.target), epilogue.layouts(case) | scaling.layouts(case, job.plan))


def _require_support(target: Target) -> None:
    version = library.version()
    if _major(version) >= 13 and target.limits["compute_capability"] < _OLDEST_FOR_CUDA_13:
        raise UnavailableError(
            f"cuBLASLt {version} does not run on {target.name}, as CUDA 13 dropped the GPUs before Turing; "
            "install nvidia-cublas-cu12 in place of nvidia-cublas"
        )


def _major(version: str) -> int:
    return int(version.partition(".")[0])
