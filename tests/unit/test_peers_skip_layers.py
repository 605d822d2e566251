"""The libraries' manifests turn away the fields that they lack, by name."""

import pytest

from tests.cases import matmul
from wdsl.base.errors import UnavailableError
from wdsl.model import Target
from wdsl.planning.lower import lower

EXPERTS = {"experts": 4, "used": 2}
UNFOLDED = {"layout": "nt", "batch": 4, "a_batch": 2}


def plan(backend, a="f32", **fields):
    target = Target(backend=backend, name="a GPU", type="gpu", limits={"compute_capability": 90})
    return lower(matmul(16, 16, 32, a, backend=backend, **fields), target)


@pytest.mark.parametrize("backend", ["mkl", "sycl", "clblast"])
@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("experts", EXPERTS),
        ("bias", {"bias": True}),
        ("activation", {"activation": "relu"}),
        ("a_batch", UNFOLDED),
    ],
)
def test_a_plain_gemm(backend, name, fields):
    with pytest.raises(UnavailableError, match=f"does not support `{name}`"):
        plan(backend, **fields)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        (EXPERTS, "does not support `experts`"),
        ({"activation": "silu"}, "needs activation != 'silu'"),
        (UNFOLDED, "needs a_batch == 1 or a_batch == batch"),
        ({"a": "f8_e4m3", "bias": True}, "needs c != 'f32'"),
    ],
)
def test_cublas(fields, reason):
    with pytest.raises(UnavailableError, match=reason):
        plan("cublas", **fields)
