"""Runs Humming's kernels for quantized weights, with the settings that its own heuristics choose.

    matmul x { shape = 4096x8x4096; a = q4_0; b = f16; c = f16; backend = humming }

matmul    prepares and times the calls
layers    turns a block format into Humming's layers
sorting   sorts a routed product's slots into the tables that Humming takes
"""

from importlib import metadata

from msgspec.structs import replace

from wdsl.backends.peers.humming.matmul import HummingMatmul
from wdsl.hardware import frameworks
from wdsl.hardware.frameworks.torch import targets
from wdsl.model import Backend, Job, Runnable, Target


def probe(backend: Backend) -> list[Target]:
    frameworks.library("humming")
    version = {"humming": metadata.version("humming-kernels")}
    return [
        replace(each, family=None, versions=version | each.versions) for each in targets("humming", "cuda")
    ]


def prepare(job: Job) -> Runnable:
    return HummingMatmul(job)
