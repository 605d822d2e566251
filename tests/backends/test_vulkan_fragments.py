"""The register kernel and its probe, on any device: `vulkan/fragments.glsl` plays the matrix unit."""

import shutil
from functools import cache
from pathlib import Path

import pytest
from msgspec.structs import replace

from scripts import build_spirv
from tests.cases import matmul
from tests.harness import assert_correct, missing, target_of
from tests.layers import saved_ids
from wdsl.model import Backend
from wdsl.model.routing import Counts
from wdsl.model.target import CoopConfiguration


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    target_of("vulkan")
    if not shutil.which("glslang"):
        missing("glslang", "it is not on PATH")
    from wdsl.hardware.vulkan import spirv

    kernels = shutil.copytree(build_spirv.KERNELS, tmp_path_factory.mktemp("kernels") / "vulkan")
    shutil.copy(Path(__file__).parent / "vulkan" / "fragments.glsl", kernels / "include")
    return cache(
        lambda stem, *macros: spirv.parse(build_spirv.compile_shader(kernels / f"{stem}.comp", macros))
    )


@pytest.fixture
def target(build, monkeypatch):
    from wdsl.backends.vulkan import matmul
    from wdsl.hardware.vulkan import spirv

    def module(name):
        return build("coop_register") if name.startswith("coop_register") else spirv.bundled_module(name)

    monkeypatch.setattr(matmul, "bundled_module", module)
    real = target_of("vulkan")
    return replace(
        real,
        features=(*real.features, "coopmat", "fp16", "memory_model", "full_subgroups", "known_fragments"),
        coop=(CoopConfiguration(16, 8, 16, "f16", "f16", "f32", "f32"),),
        limits=real.limits | {"subgroup_size": 32},
    )


def test_the_probe_tells_one_mapping_from_another(build):
    from wdsl.backends.vulkan.fragments import mapping_holds

    assert mapping_holds(target_of("vulkan"), build("probe_fragments"))
    assert not mapping_holds(target_of("vulkan"), build("probe_fragments", "OTHER_MAPPING"))


@pytest.mark.parametrize(
    ("a", "k", "changes"),
    [
        ("q8_0", 416, {"share_b": 1, "depth": 4}),
        ("q6_K", 768, {"share_b": 1, "depth": 2, "split_k": 2}),
        ("iq4_xs", 512, {"share_b": 0, "depth": 2, "slices": 2}),
        ("q5_1", 480, {"share_b": 0, "packs_b": 1, "slices": 2, "tile_n": 16}),
        ("f16", 301, {"share_b": 0, "depth": 1, "tile_n": 16}),
    ],
)
def test_the_register_kernel(target, a, k, changes):
    params = {"tile_m": 32, "tile_n": 8, "subgroup_m": 16, "slices": 1, "split_k": 1} | changes
    case = matmul(47, 19, k, a, backend=Backend("vulkan", params=params), batch=2)
    assert assert_correct(case, target=target).kernel == "coop_register"


def routed(a, n, k, changes, **fields):
    params = {"tile_m": 32, "tile_n": 8, "subgroup_m": 16, "slices": 1, "split_k": 1} | changes
    backend = Backend("vulkan", path="coopmat", params=params)
    return matmul(40, n, k, a, backend=backend, experts=5, used=2, bias=True, activation="silu", **fields)


def test_a_routed_tile_of_each_width(target):
    case = routed("mxfp4", 41, 160, {"tile_n": 32, "depth": 2}, routing=Counts((41, 3, 21, 17, 0)))
    assert assert_correct(case, target=target).kernel == "coop_register"


@pytest.mark.parametrize(
    ("a", "n", "k", "changes"),
    [
        ("q4_K", 19, 512, {"share_b": 0, "depth": 2, "slices": 2}),
        ("f16", 2, 301, {"share_b": 1, "depth": 4, "split_k": 2}),
    ],
)
def test_the_register_kernel_gathers_its_columns(target, a, n, k, changes, tmp_path):
    case = routed(a, n, k, changes, b_per="slot", routing=saved_ids(tmp_path, n, 2, 5))
    assert assert_correct(case, target=target).kernel == "coop_register"
