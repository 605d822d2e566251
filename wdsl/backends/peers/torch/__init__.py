"""Runs PyTorch's own products on any of its devices. On the CPU that reaches oneDNN and oneMKL.

    matmul x { shape = 4096x512x4096; a = bf16; c = bf16; backend = torch(device = cuda) }

products   what the two below share: PyTorch's settings, and the timing of its calls
dense      chooses PyTorch's function for a dense product
grouped    runs a routed product as a grouped one
"""

from wdsl.backends.peers.torch.dense import DenseProducts
from wdsl.backends.peers.torch.grouped import GroupedProducts
from wdsl.hardware.frameworks.torch import targets
from wdsl.model import Backend, Job, Runnable, Target


def probe(backend: Backend) -> list[Target]:
    return targets("torch", str(backend.device or "cpu"))


def prepare(job: Job) -> Runnable:
    return GroupedProducts(job) if job.plan.loads else DenseProducts(job.as_run())
