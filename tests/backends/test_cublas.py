"""cuBLASLt on an NVIDIA GPU; skipped without one."""

from contextlib import closing

import pytest
from msgspec.structs import replace

from tests.cases import matmul
from tests.harness import assert_correct, job_for, target_of
from wdsl import backends, verify
from wdsl.base.errors import UnavailableError


@pytest.fixture(autouse=True)
def target():
    return target_of("cublas")


def case(*shape_and_type, **fields):
    return matmul(*shape_and_type, backend="cublas", **fields)


@pytest.mark.parametrize(
    ("a", "fields", "mul", "acc"),
    [
        ("f64", {}, "f64", "f64"),
        ("f32", {}, "f32", "f32"),
        ("f32", {"mul": "tf32"}, "tf32", "f32"),
        ("bf16", {}, "bf16", "f32"),
        ("bf16", {"c": "bf16"}, "bf16", "f32"),
        ("f16", {}, "f16", "f32"),
        ("f16", {"c": "f16"}, "f16", "f32"),
        ("f16", {"c": "f16", "acc": "f16"}, "f16", "f16"),
        ("i8", {}, "i8", "i32"),
    ],
)
@pytest.mark.parametrize("layout", ["tn", "nn"])
def test_each_type(a, fields, mul, acc, layout):
    plan = assert_correct(case(272, 144, 528, a, layout=layout, **fields))
    assert (plan.mul, plan.acc) == (mul, acc)
    assert plan.details["algorithm"].startswith("id ")


@pytest.mark.parametrize(("a", "b"), [("f8_e4m3", "f8_e4m3"), ("f8_e4m3", "f8_e5m2"), ("f8_e5m2", "f8_e4m3")])
def test_eight_bit_floats(a, b, target):
    if target.limits["compute_capability"] < 89:
        pytest.skip("this GPU has no f8")
    assert_correct(case(272, 144, 528, a, b=b))


@pytest.mark.parametrize("layout", ["nn", "nt", "tn", "tt"])
@pytest.mark.parametrize("a", ["f32", "f16"])
def test_odd_shapes_with_strides_batch_and_scalars(a, layout):
    assert_correct(case(17, 33, 65, a, layout=layout, pad=3, batch=3, alpha=2.0, beta=-1.0))


def test_tf32_at_a_size_that_takes_the_largest_tiles():
    assert assert_correct(case(4096, 4096, 2048, layout="nn", mul="tf32", alpha=2.0)).mul == "tf32"


def test_integer_scalars():
    assert_correct(case(64, 48, 128, "i8", alpha=2.0, beta=-1.0))


def test_a_split_k_keeps_its_accumulator():
    assert_correct(case(16, 16, 32768, "bf16", c="bf16"))


def test_cold_copies():
    assert assert_correct(case(2048, 8, 2048, cache="cold")).copies > 1


@pytest.mark.parametrize(
    ("a", "fields", "epilogue"),
    [
        ("f32", {"bias": True, "alpha": -0.5, "beta": 2.0}, "bias"),
        ("f32", {"bias": True, "activation": "gelu", "mul": "tf32"}, "bias, gelu"),
        ("f16", {"activation": "relu", "batch": 4, "a_batch": 2}, "relu"),
        ("f16", {"bias": True, "activation": "gelu", "c": "f16"}, "bias, gelu"),
        ("bf16", {"bias": True, "activation": "relu", "c": "bf16", "batch": 3}, "bias, relu"),
    ],
)
def test_epilogues(a, fields, epilogue):
    assert assert_correct(case(272, 144, 528, a, **fields)).details["epilogue"] == epilogue


def test_cold_copies_of_a_bias(target):
    small_cache = replace(target, cache_bytes=1 << 20)
    assert assert_correct(case(272, 16, 528, bias=True, cache="cold"), target=small_cache).copies > 1


def test_one_a_for_a_batch_that_does_not_fold():
    assert_correct(case(17, 33, 65, layout="nt", batch=3, a_batch=1))


def test_no_algorithm_is_a_skip():
    with pytest.raises(UnavailableError):
        assert_correct(case(17, 33, 65, "f8_e4m3", layout="nt"))


def test_the_device_clock_lies_within_the_hosts():
    job = job_for(case(512, 512, 512))
    with closing(backends.module("cublas").prepare(job)) as runnable:
        runnable.load(verify.verifier(job).operands)
        timing = runnable.run(20)
    assert 0 < timing.device_seconds <= timing.host_seconds


@pytest.mark.parametrize(
    ("a", "fields"),
    [("fp8_row", {"c": "bf16"}), ("fp8_block", {"b": "bf16"}), ("fp8_block", {"c": "f16", "beta": 1.0})],
)
def test_the_fp8_formats(a, fields, target):
    if "wgmma" not in target.features:
        pytest.skip("cuBLASLt has these scales only on Hopper")
    plan = assert_correct(case(272, 20, 672, a, **fields))
    assert (plan.mul, plan.details["untimed"]) == ("f8_e4m3", "quantizing b")
