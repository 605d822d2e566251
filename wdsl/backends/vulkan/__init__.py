"""The `vulkan` backend runs our compute shaders and the user's. The Vulkan loader loads on the first call.

    matmul x { shape = 64x8x256; backend = vulkan }

matmul       prepares a matmul shader and its passes
dot4         prepares a dot4 shader
own_kernel   compiles and checks the user's shader
fragments    tests on the device which lane holds each element of a cooperative matrix
peak         measures a device's ceilings
"""

from wdsl.backends import prepare_by_kind
from wdsl.model import Backend, Job, Runnable, Target


def probe(backend: Backend) -> list[Target]:
    from wdsl.backends.vulkan.fragments import with_proved_fragments
    from wdsl.hardware.vulkan.discovery import adapters

    return [with_proved_fragments(adapter.target) for adapter in adapters()]


def prepare(job: Job) -> Runnable:
    return prepare_by_kind(__name__, job)
