"""Inputs that have broken other matmul code, on each backend that they can touch.

Those that concern one backend are in its own tests, and those that concern the checker in
`test_planted_faults.py`. Every case here starts with C full of NaN, which beta = 0 must not read.
"""

from contextlib import suppress

import pytest

from tests.cases import matmul
from tests.harness import assert_correct, checks, job_for
from wdsl import catalog
from wdsl.base.errors import UnavailableError
from wdsl.model import Backend
from wdsl.model.data import Constant

GPU_BACKENDS = ["vulkan", "opencl"]


def on_each_path(backend, *arguments, **fields):
    """The case on every path that the device has for it."""
    cases = []
    for path in catalog.backends()[backend].paths:
        with suppress(UnavailableError):
            cases.append(job_for(matmul(*arguments, backend=Backend(backend, path=path), **fields)).case)
    assert cases
    return cases


@pytest.mark.parametrize("backend", [*GPU_BACKENDS, "numpy", "ggml", "clblast"])
def test_sizes_that_fill_no_tile(backend):
    for shape in [(1, 1, 1), (17, 17, 17), (17, 33, 65), (16, 500, 64)]:
        assert_correct(matmul(*shape, backend=backend))


@pytest.mark.parametrize("backend", ["ggml", "clblast"])
def test_a_library_takes_a_long_sum_and_a_wide_grid(backend):
    assert_correct(matmul(1, 1, 70000, backend=backend, a_data=Constant(1), b_data=Constant(1)))
    assert_correct(matmul(1, 70000, 1, backend=backend))


@pytest.mark.parametrize("backend", GPU_BACKENDS)
def test_one_more_and_one_less_than_a_tile(backend):
    plan = job_for(matmul(200, 200, 200, backend=backend)).plan
    tiled = Backend(backend, path=plan.path, params=plan.params)
    for step in (-1, 1):
        m, n = plan.params["tile_m"] + step, plan.params["tile_n"] - step
        assert_correct(matmul(m, n, 64 + step, backend=tiled), plan.kernel)


@pytest.mark.parametrize("backend", [*GPU_BACKENDS, "ggml"])
def test_every_width_of_the_matrix_vector_kernels(backend):
    for n in range(1, 10):
        assert_correct(matmul(16, n, 256, "q8_0", backend=backend))


@pytest.mark.parametrize("backend", GPU_BACKENDS)
def test_every_layout_with_padding(backend):
    for layout in ["nn", "nt", "tn", "tt"]:
        assert_correct(matmul(2, 3, 5, backend=backend, layout=layout, pad=3))


@pytest.mark.parametrize("backend", ["cpu", *GPU_BACKENDS])
def test_pairs_of_bytes_saturate_on_no_path(backend):
    for case in on_each_path(backend, 1, 1, 2, "u8", b="i8", a_data=Constant(255), b_data=Constant(127)):
        assert_correct(case)


@pytest.mark.parametrize("backend", ["numpy", "ggml"])
def test_a_peer_that_claims_f32_sums_of_f16_has_them(backend):
    case = matmul(32, 32, 256, "f16", backend=backend, a_data=Constant(16), b_data=Constant(16))
    plan, _, bounded = checks(job_for(case))
    assert (bounded.fault is None) == (plan.acc == "f32"), bounded.fault


def test_ggmls_f16_sum_of_an_activation_block_is_wrong_with_the_cause():
    _, _, bounded = checks(job_for(matmul(1, 1, 32, "q4_1", backend="ggml", b_data=Constant(2048))))
    assert "sum of a block of b" in (bounded.fault or "held")
