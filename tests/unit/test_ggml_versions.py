"""What differs between versions of ggml, without a build of each."""

from types import SimpleNamespace

import pytest

from tests.cases import matmul
from wdsl.backends.peers.ggml.context import Context
from wdsl.backends.peers.ggml.shaders import Abilities, shader_for


@pytest.mark.parametrize(
    ("n", "cores", "vendor", "narrow_tiles", "activation_block", "expected"),
    [
        (8, "NV_coopmat2", "nvidia", False, None, ("scalar", "mul_mat_vec", "f32")),
        (9, "NV_coopmat2", "nvidia", False, None, ("coopmat2", "mul_mm_cm2", "f16")),
        (4, "NV_coopmat2v", "nvidia", True, 32, ("int_dot", "mul_mat_vecq", "i8")),
        (5, "NV_coopmat2v", "nvidia", True, None, ("coopmat2", "mul_mm_cm2", "f16")),
        (5, "KHR_coopmat_m1", "nvidia", True, None, ("scalar", "mul_mat_vec", "f32")),
        (9, "KHR_coopmat", "amd", True, 32, ("coopmat", "mul_mmq_cm1", "i8")),
        (9, "KHR_coopmat", "amd", True, None, ("coopmat", "mul_mm_cm1", "f16")),
        (9, "none", "amd", True, 32, ("int_dot", "mul_mmq", "i8")),
    ],
)
def test_the_shader_that_is_named(n, cores, vendor, narrow_tiles, activation_block, expected):
    abilities = Abilities(cores, vendor, fp16=True, bf16=False, narrow_tiles=narrow_tiles)
    assert shader_for(matmul(64, n, 256, "q8_0"), abilities, activation_block is not None) == expected


@pytest.mark.parametrize(
    ("a", "n", "quantizes", "expected"),
    [
        ("q8_0", 8, False, ("scalar", "mul_mat_vec_id", "f32")),
        ("q8_0", 8, True, ("int_dot", "mul_mat_vecq_id", "i8")),
        ("q8_0", 9, False, ("coopmat2", "mul_mm_cm2_id", "f16")),
        ("bf16", 1, False, ("coopmat2", "mul_mm_cm2_id", "bf16")),
    ],
)
def test_the_shader_that_is_named_for_experts(a, n, quantizes, expected):
    abilities = Abilities("NV_coopmat2", "nvidia", fp16=True, bf16=True, narrow_tiles=True)
    assert shader_for(matmul(64, n, 256, a, experts=4, used=2), abilities, quantizes) == expected


@pytest.mark.parametrize("setter", ["ggml_mul_mat_set_prec", "ggml_prec_set_acc"])
def test_an_f32_sum_is_asked_for_by_the_function_that_the_version_has(setter):
    asked = []
    library = SimpleNamespace(ggml_mul_mat=lambda *_: 7, address=setter.__eq__)
    setattr(library, setter, lambda *arguments: asked.append(arguments))
    Context.product(SimpleNamespace(_ggml=library, _context=1, _case=matmul(1, 1, 1, acc="f32")), 2, 3)
    assert asked == [(7, 10)]
