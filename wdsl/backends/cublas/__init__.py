"""NVIDIA's cuBLASLt, with the fastest of the algorithms that its heuristic offers."""

from msgspec.structs import replace

from wdsl.backends.cublas import driver, library
from wdsl.backends.cublas.matmul import CublasGemm
from wdsl.case import Backend
from wdsl.operands import Runnable
from wdsl.plan import Job
from wdsl.target import Target


def probe(backend: Backend) -> list[Target]:
    return [replace(target, versions={"cublas": library.version()}) for target in driver.targets()]


def prepare(job: Job) -> Runnable:
    driver.make_current(job.target.index)
    return CublasGemm(job)
