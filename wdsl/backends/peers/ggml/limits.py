"""Skips the cases that ggml would accept, and then abort on or get wrong."""

from typing import cast

from wdsl.backends.peers.ggml.build import Build, holds_text
from wdsl.backends.peers.ggml.shaders import MOST_VECTOR_COLUMNS
from wdsl.base.errors import UnavailableError
from wdsl.formats import BLOCK_FORMATS
from wdsl.model import Job, Matmul

_ALLOWS_UNUSED = "i11 == -1"
"""This is part of an assertion in the CPU's ADD_ID, since ggml 1.0 began to take an id of -1."""
_CUDA_FAMILIES = ("cuda", "hip", "musa")
_CUDA_MOST_USED = 1023
_CUDA_MOST_TOKENS = 65535
_CUDA_ROW_VALUES = 512
"""Its kernels may read a row on to a multiple of this, and count on finding finite numbers there."""
_CUDA_VECTOR_FLOATS = 4


def require(build: Build, job: Job) -> None:
    case, family = cast(Matmul, job.case), str(job.target.family)
    if case.activation == "gelu" and family == "cpu":
        raise UnavailableError("ggml's gelu on the CPU is a table of f16 values, too coarse for c = f32")
    if case.experts and sum(job.plan.loads) < case.c_columns:
        _require_unused_slots(build, family)
    if family == "vulkan" and _gives_f16_to_expert_tiles(case) and not _has_new_experts(build):
        raise UnavailableError(f"this version of ggml multiplies {case.a} experts only by tight rows of f32")
    if family in _CUDA_FAMILIES and (need := _unmet_on_cuda(case)):
        raise UnavailableError(f"ggml's {family} backend {need}")


def _has_new_experts(build: Build) -> bool:
    """Only the CPU's library shows this, so it speaks for Vulkan's too."""
    return holds_text(build.module_files("cpu")[0], _ALLOWS_UNUSED)


def _require_unused_slots(build: Build, family: str) -> None:
    if family not in ("cpu", "vulkan"):
        raise UnavailableError(f"the routing has ids of -1, which ggml's {family} backend does not take")
    if not _has_new_experts(build):
        raise UnavailableError("the routing has ids of -1, which this version of ggml does not take")


def _gives_f16_to_expert_tiles(case: Matmul) -> bool:
    """Vulkan converts a padded b to f16. Its earlier tiles for experts took that only beside f16 weights."""
    tiles = bool(case.experts) and case.n > MOST_VECTOR_COLUMNS
    return tiles and case.a != "f16" and (case.b == "f16" or case.ldb > case.k)


def _unmet_on_cuda(case: Matmul) -> str | None:
    if case.used and case.used > _CUDA_MOST_USED:
        return f"sends a token to at most {_CUDA_MOST_USED:,} experts"
    if case.experts and case.bias and case.n > _CUDA_MOST_TOKENS:
        return f"adds the experts' bias to at most {_CUDA_MOST_TOKENS:,} tokens"
    if case.lda > case.k and case.k % _CUDA_ROW_VALUES:
        return f"reads a's padding unless k is a multiple of {_CUDA_ROW_VALUES}"
    if case.lda > case.k and not BLOCK_FORMATS[case.a].encodable:
        return f"may decode {case.a} whole, and cannot do that with padded rows"
    if case.ldb > case.k and case.ldb % _CUDA_VECTOR_FLOATS:
        return f"needs an ldb that is a multiple of {_CUDA_VECTOR_FLOATS}"
    return None
