"""Experts in the formats that wdsl does not encode, on the GPU backends' kernels."""

import pytest

from tests.cases import matmul, thinned
from tests.harness import checks, job_for
from wdsl.formats import BLOCK_FORMATS

SEEDED = [name for name, block in BLOCK_FORMATS.items() if not block.encodable]


@pytest.mark.parametrize("backend", ["vulkan", "opencl", "cuda"])
@pytest.mark.parametrize(("place", "a"), thinned(enumerate(SEEDED), 2))
def test_the_exact_pass_is_full(backend, place, a):
    n, k = (1, 6, 45)[place % 3], 3 * BLOCK_FORMATS[a].block_values
    case = matmul(
        67, n, k, a, backend=backend, experts=3, used=2, scale_type="f32" if a == "nvfp4" else "auto"
    )
    _, exact, bounded = checks(job_for(case))
    assert (exact.fault, bounded.fault, exact.strength) == (None, None, "full")
