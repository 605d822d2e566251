"""The `cpu` backend compiles C kernels at run time, and runs them on this machine's cores.

    matmul x { shape = 64x8x256; backend = cpu }

matmul    prepares and runs a matmul kernel
problem   the macros and the structure that a matmul kernel is given
mmt4d     prepares a packed-tile micro-kernel
peak      measures the CPU's ceilings
"""

from wdsl.backends import prepare_by_kind
from wdsl.hardware.cpu.discovery import cpu_target
from wdsl.model import Backend, Job, Runnable, Target


def probe(backend: Backend) -> list[Target]:
    return [cpu_target()]


def prepare(job: Job) -> Runnable:
    return prepare_by_kind(__name__, job)
