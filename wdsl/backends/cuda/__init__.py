"""The `cuda` backend runs the kernels of `opencl` through NVIDIA's own compiler, and the user's `.cu`.

    matmul x { shape = 4096x8x4096; a = q4_K; backend = cuda }

matmul   prepares a matmul kernel and its passes
dot4     prepares a dot4 kernel
peak     measures a device's ceilings
"""

from wdsl.backends import prepare_by_kind
from wdsl.base.errors import UnavailableError
from wdsl.hardware.cuda import compiler, discovery, driver
from wdsl.model import Backend, Job, Runnable, Target


def probe(backend: Backend) -> list[Target]:
    (supported, _), (major, minor) = driver.version(), compiler.version()
    if major > supported:
        raise UnavailableError(
            f"NVRTC {major}.{minor} needs a driver for CUDA {major}, and this one is for CUDA {supported}; "
            "update it, or install wdsl's extra `cuda12` in place of `cuda`"
        )
    return discovery.targets("cuda", {"nvrtc": f"{major}.{minor}"})


def prepare(job: Job) -> Runnable:
    return prepare_by_kind(__name__, job)
