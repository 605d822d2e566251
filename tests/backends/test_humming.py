"""Humming on an NVIDIA GPU; skipped without one. It compiles for seconds at each shape."""

import pytest

from tests.cases import matmul
from tests.harness import measured


@pytest.mark.parametrize(
    ("a", "b", "acc"),
    [("q4_0", "f16", "auto"), ("q5_0", "f16", "auto"), ("q8_0", "f16", "f32"), ("mxfp4", "bf16", "auto")],
)
def test_each_format(a, b, acc):
    measurement = measured(matmul(328, 19, 4128, a, b=b, c=b, acc=acc, backend="humming", reps=3))
    assert measurement.status == "ok", measurement.reason
    assert measurement.plan.adds_in_c == (acc == "auto")


@pytest.mark.parametrize(("a", "b", "b_per"), [("q4_0", "f16", "token"), ("mxfp4", "bf16", "slot")])
def test_experts(a, b, b_per):
    case = matmul(328, 19, 1056, a, b=b, c=b, backend="humming", experts=9, used=3, b_per=b_per, reps=3)
    measurement = measured(case)
    assert measurement.status == "ok", measurement.reason
    assert measurement.plan.details["untimed"] == "sorting the slots"


@pytest.mark.parametrize(("a", "b"), [("int4_g128z", "f16"), ("int4_g32", "bf16")])
def test_int4(a, b):
    measurement = measured(matmul(328, 19, 1152, a, b=b, c=b, scale_type=b, backend="humming", reps=3))
    assert measurement.status == "ok", measurement.reason


@pytest.mark.parametrize("a", ["int8_row", "fp8_row", "fp8_block"])
def test_bytes_with_their_scales_apart(a):
    measurement = measured(matmul(384, 19, 1152, a, b="bf16", c="bf16", backend="humming", reps=3))
    assert measurement.status == "ok", measurement.reason
