"""PyTorch's matmul on the CPU and, where there is one, on an NVIDIA GPU."""

import pytest

from tests.cases import matmul
from tests.harness import assert_correct, measured, target_of
from tests.layers import saved_ids
from wdsl.base.errors import UnavailableError
from wdsl.model import Backend


@pytest.fixture(params=["cpu", "cuda"])
def backend(request):
    target_of(chosen := Backend("torch", device=request.param))
    return chosen


@pytest.mark.parametrize(
    ("a", "c", "function"),
    [
        ("f64", "f64", "mm"),
        ("f32", "f32", "mm"),
        ("f16", "f16", "mm"),
        ("bf16", "bf16", "mm"),
        ("i8", "i32", "_int_mm"),
        ("f8_e4m3", "f32", "_scaled_mm"),
        ("f8_e4m3", "bf16", "_scaled_mm"),
    ],
)
def test_each_type(backend, a, c, function):
    plan = assert_correct(matmul(80, 48, 272, a, c=c, backend=backend))
    assert (plan.mul, plan.details["function"]) == (a, f"torch.{function}")


@pytest.mark.parametrize("layout", ["nn", "nt", "tn", "tt"])
@pytest.mark.parametrize(
    ("fields", "function"),
    [({"batch": 3}, "bmm"), ({"alpha": 2.0}, "addmm"), ({"batch": 2, "beta": -1.0}, "baddbmm")],
)
def test_odd_shapes_with_strides_batch_and_scalars(backend, layout, fields, function):
    plan = assert_correct(matmul(17, 33, 65, backend=backend, layout=layout, pad=3, **fields))
    assert plan.details["function"] == f"torch.{function}"


@pytest.mark.parametrize(
    ("a", "fields"), [("f16", {}), ("bf16", {"batch": 2, "beta": 1.0}), ("f32", {"mul": "tf32"})]
)
def test_what_only_a_gpu_has(backend, a, fields):
    case = matmul(80, 48, 272, a, backend=backend, **fields)
    if backend.device == "cuda":
        assert assert_correct(case).mul == fields.get("mul", a)
    else:
        with pytest.raises(UnavailableError, match="NVIDIA"):
            assert_correct(case)


def test_a_split_k_keeps_its_accumulator(backend):
    assert assert_correct(matmul(16, 16, 32768, "bf16", c="bf16", backend=backend)).acc == "f32"


def test_a_whole_round(backend):
    measurement = measured(matmul(2048, 4, 2048, backend=backend, cache="cold", reps=3))
    assert (measurement.status, measurement.plan.clock) == (
        "ok",
        {"cpu": "host", "cuda": "device"}[backend.device],
    )


def test_what_pytorch_refuses_is_a_skip():
    with pytest.raises(UnavailableError, match="PyTorch refuses it"):
        assert_correct(matmul(17, 33, 65, "f8_e4m3", backend=Backend("torch", device="cuda")))


def test_what_a_graph_cannot_capture_is_a_skip():
    case = matmul(72, 21, 136, "f16", c="f16", experts=7, used=3, backend=Backend("torch", device="cuda"))
    with pytest.raises(UnavailableError, match="cannot capture"):
        assert_correct(case)


def test_a_device_that_the_build_lacks_says_how_to_get_it():
    from wdsl.backends.peers import torch

    target_of("torch")
    with pytest.raises(UnavailableError, match=r"finds no xpu device.*pytorch\.org"):
        torch.probe(Backend("torch", device="xpu"))


@pytest.mark.parametrize("b_per", ["token", "slot"])
def test_experts_with_unused_slots(backend, b_per, tmp_path):
    routing = saved_ids(tmp_path, 21, 3, 7)
    fields = {"experts": 7, "used": 3, "b_per": b_per, "routing": routing, "reps": 3}
    measurement = measured(matmul(72, 21, 136, "bf16", c="bf16", backend=backend, **fields))
    assert measurement.status == "ok", measurement.reason
    assert "sorting" in measurement.plan.details["untimed"]


@pytest.mark.parametrize(
    ("a", "bias", "activation"),
    [("f32", True, "none"), ("bf16", True, "relu"), ("f16", False, "gelu"), ("f32", True, "gelu")],
)
def test_its_own_fusion(backend, a, bias, activation):
    case = matmul(80, 48, 272, a, c=a, backend=backend, bias=bias, activation=activation)
    if (activation, backend.device) == ("gelu", "cpu"):
        with pytest.raises(UnavailableError, match="gelu"):
            assert_correct(case)
    else:
        assert "addmm" in assert_correct(case).details["function"]


def test_products_that_share_an_a_are_one(backend):
    assert (
        assert_correct(matmul(17, 3, 65, backend=backend, batch=4, a_batch=1)).details["function"]
        == "torch.mm"
    )


@pytest.mark.parametrize(
    ("a", "b", "function"),
    [
        ("int8_row", "bf16", "_weight_int8pack_mm"),
        ("int8_row", "f32", "_weight_int8pack_mm"),
        ("int4_g32", "bf16", "_weight_int4pack_mm"),
        ("int4_g128z", "bf16", "_weight_int4pack_mm"),
        ("fp8_row", "bf16", "_scaled_mm"),
        ("fp8_block", "bf16", "_scaled_mm"),
    ],
)
def test_formats_with_their_scales_apart(backend, a, b, function):
    if a == "fp8_block" and "wgmma" not in target_of(backend).features:
        pytest.skip("PyTorch has scales for blocks only on Hopper")
    measurement = measured(matmul(384, 20, 1024, a, b=b, c=b, backend=backend, reps=3))
    assert measurement.status == "ok", measurement.reason
    assert function in measurement.plan.details["function"]
    assert ("untimed" in measurement.plan.details) == a.startswith("fp8")
