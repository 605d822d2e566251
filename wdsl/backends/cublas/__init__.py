"""NVIDIA's cuBLASLt, with the fastest of the algorithms that its heuristic offers."""

from msgspec.structs import replace

from wdsl.backends.cublas import driver, library
from wdsl.backends.cublas.matmul import CublasGemm
from wdsl.case import Backend
from wdsl.errors import UnavailableError
from wdsl.operands import Runnable
from wdsl.plan import Job
from wdsl.target import Target


def probe(backend: Backend) -> list[Target]:
    targets, version = driver.targets(), library.version()
    needed, (supported, _) = int(version.partition(".")[0]), driver.cuda_version()
    if needed > supported:
        raise UnavailableError(
            f"cuBLASLt {version} needs a driver for CUDA {needed}, and this one is for CUDA {supported}; "
            f"update it, or install nvidia-cublas-cu{supported} in place of nvidia-cublas"
        )
    return [replace(target, versions={"cublas": version}) for target in targets]


def prepare(job: Job) -> Runnable:
    driver.make_current(job.target.index)
    return CublasGemm(job)
