"""Runs PyTorch's own products on any of its devices. On the CPU that reaches oneDNN and oneMKL.

    matmul x { shape = 4096x512x4096; a = bf16; c = bf16; backend = torch(device = cuda) }

products      what those below share: PyTorch's settings, and the timing of its calls
dense         chooses PyTorch's function for a dense product of plain types
grouped       runs a routed product as a grouped one
scaled        runs an fp8 format
weight_only   runs int8_row and the int4 formats
"""

from wdsl.backends.peers.torch.dense import DenseProducts
from wdsl.backends.peers.torch.grouped import GroupedProducts
from wdsl.backends.peers.torch.scaled import ScaledProducts
from wdsl.backends.peers.torch.weight_only import WeightOnlyProducts
from wdsl.hardware.frameworks.torch import targets
from wdsl.model import Backend, Job, Runnable, Target


def probe(backend: Backend) -> list[Target]:
    return targets("torch", str(backend.device or "cpu"))


def prepare(job: Job) -> Runnable:
    if job.plan.loads:
        return GroupedProducts(job)
    if "scales" not in job.case.tensors:
        return DenseProducts(job.as_run())
    return (ScaledProducts if job.plan.activation_block else WeightOnlyProducts)(job.as_run())
