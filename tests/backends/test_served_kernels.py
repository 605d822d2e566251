"""The formats with their scales apart on our own kernels, in each regime, dense and routed."""

import pytest

from tests.cases import matmul, thinned
from tests.harness import assert_correct, on_some_path
from wdsl.formats import SERVED_FORMATS
from wdsl.model.data import Uniform
from wdsl.model.routing import Skewed

pytestmark = pytest.mark.parametrize("backend", ["cpu", "vulkan", "opencl", "cuda"])
FORMATS = list(enumerate(SERVED_FORMATS))


def ragged(a, n, backend, byte_k=331, **fields):
    """The last block of scales is partial in both directions, and k is no multiple of any tile."""
    group = SERVED_FORMATS[a].block_values
    return matmul(139, n, 5 * group if group > 1 else byte_k, a, backend=backend, **fields)


@pytest.mark.parametrize(
    ("place", "a", "n"), thinned([(*each, n) for each in FORMATS for n in (1, 7, 70)], 2)
)
def test_dense(backend, place, a, n):
    fields = {"b": ("f32", "f16", "bf16")[place % 3], "byte_k": {1: 331, 7: 352, 70: 296}[n]}
    fields |= {"batch": 2, "pad": 128} if n == 7 else {}
    if a.startswith("int4") and n != 7:
        fields["scale_type"] = ("f16", "bf16", "f32")[(place + n // 70) % 3]
    assert_correct(on_some_path(ragged(a, n, backend, **fields), 2 * place + (n != 1)))


@pytest.mark.parametrize(("place", "a"), thinned(FORMATS, 2))
def test_routed(backend, place, a):
    routed = {"experts": 5, "used": 2, "routing": Skewed(1.0), "bias": True}
    assert_correct(ragged(a, (1, 40)[place // 2 % 2], backend, byte_k=160, **routed))


@pytest.mark.parametrize("a", ["int4_g128z", "int8_row", "fp8_block"])
def test_scales_too_small_for_f16_keep_their_precision(backend, a):
    assert_correct(ragged(a, 70, backend, a_data=Uniform(-1e-4, 1e-4), scale_type="f32"))
