"""The `opencl` backend runs our OpenCL kernels and the user's. Each kind of block has a module of its name.

    matmul x { shape = 64x8x256; backend = opencl }

matmul       prepares a matmul kernel and its passes
dot4         prepares a dot4 kernel
own_kernel   builds and checks the user's kernel
proof        tests on the device what the tensor-core kernels assume
peak         measures a device's ceilings
"""

from wdsl.backends import prepare_by_kind
from wdsl.model import Backend, Job, Runnable, Target


def probe(backend: Backend) -> list[Target]:
    from wdsl.backends.opencl.proof import with_proved_features
    from wdsl.hardware.opencl.discovery import targets

    return [with_proved_features(target) for target in targets()]


def prepare(job: Job) -> Runnable:
    return prepare_by_kind(__name__, job)
