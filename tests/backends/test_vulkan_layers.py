"""Each Vulkan kernel that the device has, with experts, an epilogue and a shared A."""

import os
import subprocess
import sys

import pytest
from msgspec.structs import replace

from tests.cases import matmul
from tests.harness import assert_correct, job_for, target_of
from tests.layers import saved_ids
from wdsl import backends, catalog
from wdsl.base.errors import UnavailableError
from wdsl.model import Backend
from wdsl.model.data import Uniform
from wdsl.model.routing import Counts

KERNELS = {row.name: row for row in catalog.manifest("vulkan").kernels if row.kind == "matmul"}
EPILOGUE = {"bias": True, "activation": "gelu", "alpha": -0.5, "beta": 2.0}


def passes_of(kernel, case):
    """Verify the case, and give the shaders that ran. Skips where the device lacks the kernel."""
    if lacking := set(KERNELS[kernel].requires) - set(target_of("vulkan").features):
        pytest.skip(f"this device has no {lacking.pop()}")
    return [launch.kernel.partition(".")[0] for launch in assert_correct(case, kernel).launches]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("a", "n", "split_k"), [("q4_K", 9, 1), ("mxfp4", 9, 2), ("q8_0", 1, 1)])
def test_routed_with_unused_slots(kernel, a, n, split_k, tmp_path):
    params = {"split_k": split_k} | ({"tile_n": 2} if "vector" in kernel else {})
    routing = {"experts": 7, "used": 3, "routing": saved_ids(tmp_path, n, 3, 7)}
    case = matmul(70, n, 512, a, backend=Backend("vulkan", params=params), **routing, **EPILOGUE)
    assert ("sort" in passes_of(kernel, case)) == (n > 1)


@pytest.mark.parametrize(("a", "tile_n"), [("q4_K", 48), ("mxfp4", 80), ("f16", 96)])
def test_the_register_kernel_at_each_width_of_a_wide_tile(a, tile_n):
    routing = {"experts": 7, "used": 2, "routing": Counts((130, 3, 17, 0, 30, 39, 41))}
    case = matmul(300, 130, 768, a, backend=Backend("vulkan", params={"tile_n": tile_n}), **routing)
    assert passes_of("coop_register", case) == ["sort", "pack", "coop_register"]


@pytest.mark.parametrize("kernel", ["vector", "tiled", "coop_shared", "coop_register"])
def test_products_that_share_an_a_and_cannot_be_folded(kernel):
    case = matmul(37, 3, 70, "f16", backend="vulkan", layout="nt", batch=4, a_batch=2, **EPILOGUE)
    assert kernel in passes_of(kernel, case)


@pytest.mark.parametrize("kernel", ["dot_vector", "dot_tiled", "coop_shared"])
def test_routed_integers(kernel, tmp_path):
    routing = {"experts": 5, "used": 2, "routing": saved_ids(tmp_path, 8, 2, 5)}
    assert passes_of(kernel, matmul(37, 8, 70, "i8", backend="vulkan", beta=3.0, **routing))[0] == "sort"


@pytest.mark.parametrize("a", ["f32", "f64"])
@pytest.mark.parametrize("activation", ["gelu", "silu"])
def test_an_activation_from_far_below_zero_to_far_above(a, activation):
    data = {"a_data": Uniform(-12, 12), "b_data": Uniform(-12, 12)}
    assert_correct(matmul(300, 8, 1, a, backend="vulkan", activation=activation, bias=True, **data))


def test_experts_past_a_buffers_limit_are_a_skip_with_the_limit():
    target = replace(target_of("vulkan"), memory_bytes=0)
    case = matmul(3584, 1, 3072, "q8_0", backend="vulkan", experts=896, used=16)
    with pytest.raises(UnavailableError, match=f"a takes 10,.* at most {target.limits['buffer_bytes']:,}"):
        backends.module("vulkan").prepare(job_for(case, target=target))


def test_the_sort_runs_beside_the_packing_with_no_hazard():
    target_of("vulkan")
    if os.environ.get("WDSL_VULKAN_VALIDATE") != "1":
        pytest.skip("validation is off")
    script = """
from tests.backends.test_vulkan_layers import *
backend = Backend("vulkan", params={"split_k": 2})
assert_correct(matmul(9, 20, 256, "q4_0", backend=backend, experts=3, used=2, **EPILOGUE), "dot_tiled")
"""
    settings = ("VALIDATE_SYNC", "SYNCVAL_SHADER_ACCESSES_HEURISTIC")
    environment = os.environ | {f"VK_KHRONOS_VALIDATION_{name}": "true" for name in settings}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
