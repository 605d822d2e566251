"""ggml's CUDA backend on an NVIDIA GPU; skipped without one, or without a build that has it."""

import pytest
from msgspec.structs import replace

from tests.cases import matmul
from tests.harness import assert_correct, measured, target_of
from wdsl.base.errors import UnavailableError
from wdsl.formats import BLOCK_FORMATS
from wdsl.hardware.cuda.visible import visible_uuids
from wdsl.model import Backend

CUDA = Backend("ggml", device="cuda")


@pytest.fixture(autouse=True)
def target():
    return target_of(CUDA, needs="ggml-cuda")


def arithmetic(target, *shape_and_type, **fields):
    plan = assert_correct(matmul(*shape_and_type, backend=CUDA, **fields), target=target)
    return plan.mul, plan.acc, plan.activation_block, plan.matrix_unit


def test_the_card_is_known_by_its_uuid(target):
    assert (target.type, target.vendor, target.uuid) == ("gpu", "nvidia", visible_uuids()[target.index])


@pytest.mark.parametrize("name", BLOCK_FORMATS)
@pytest.mark.parametrize("n", [1, 13, 77], ids=["mmvq", "few", "mmq"])
def test_each_block_format(target, name, n):
    try:
        mul, acc, block, _ = arithmetic(target, 70, n, 1024, name)
    except UnavailableError as reason:
        assert not BLOCK_FORMATS[name].encodable or "fewer than 8 bits" in str(reason)
        pytest.skip(str(reason))
    if name == "iq1_m" and n > 1:  # It has no integer kernel for matrices, and goes to cuBLAS.
        assert (mul, acc, block) in [("f16", "f16", None), ("bf16", "f32", None)]
    else:
        assert (mul, acc, block) == ("i8", "f32", 64 if name == "q2_K" and n > 1 else 32)


@pytest.mark.parametrize(
    ("a", "n", "fields", "expected"),
    [
        ("f32", 1, {}, ("f32", "f32", None, False)),
        ("f32", 8, {}, ("tf32", "f32", None, True)),
        ("f32", 256, {}, ("tf32", "f32", None, True)),
        ("f16", 1, {"b": "f32"}, ("f16", "f16", None, False)),
        ("f16", 1, {"b": "f32", "acc": "f32"}, ("f32", "f32", None, False)),
        ("f16", 8, {"b": "f32"}, ("f16", "f32", None, True)),
        ("f16", 256, {}, ("f16", "f16", None, True)),
        ("f16", 256, {"acc": "f32"}, ("f16", "f32", None, True)),
        ("bf16", 1, {"b": "f32"}, ("f32", "f32", None, False)),
        ("bf16", 8, {"b": "f32"}, ("bf16", "f32", None, True)),
        ("bf16", 256, {}, ("bf16", "f32", None, True)),
    ],
)
def test_each_plain_type_from_ampere_on(target, a, n, fields, expected):
    assert arithmetic(target, 256, n, 512, a, **fields) == expected


@pytest.mark.parametrize("a", ["f32", "f16", "bf16"])
@pytest.mark.parametrize("shape", [(1, 1, 1), (17, 33, 65)])
def test_a_batch_of_sizes_that_fill_no_tile(target, a, shape):
    assert arithmetic(target, *shape, a, batch=3)[2] is None


@pytest.mark.parametrize("n", [1, 13, 77], ids=["mmvq", "few", "mmq"])
@pytest.mark.parametrize(
    ("a", "fields"), [("q4_K", {}), ("mxfp4", {"b_per": "slot", "bias": True, "activation": "silu"})]
)
def test_experts_in_a_block_format(target, a, fields, n):
    """For one token and an m that is no multiple of 4, ggml 1.0 writes past the end of c."""
    try:
        found = arithmetic(target, 72, n, 1024, a, experts=12, used=4, **fields)
    except UnavailableError as reason:
        assert "fewer than 8 bits" in str(reason)
        pytest.skip(str(reason))
    assert found == ("i8", "f32", 32, False)


@pytest.mark.parametrize(
    ("a", "m", "expected"),
    [("bf16", 64, ("bf16", "f32")), ("f16", 64, ("f16", "f32")), ("f32", 70, ("tf32", "f32"))],
    ids=["bf16", "f16", "sorted on the host"],
)
def test_experts_of_floats_from_ampere_on(target, a, m, expected):
    assert arithmetic(target, m, 20, 512, a, b="f32", experts=12, used=4)[:2] == expected


@pytest.mark.parametrize(
    ("n", "fields"),
    [
        (1, {"bias": True, "activation": "gelu"}),
        (40, {"bias": True, "activation": "relu", "batch": 4, "a_batch": 2}),
        (40, {"lda": 544, "ldb": 516}),
    ],
)
def test_the_rest_of_a_layer(target, n, fields):
    assert arithmetic(target, 70, n, 512, "q8_0", **fields)[:3] == ("i8", "f32", 32)


def test_a_whole_round_of_cold_experts(target, monkeypatch):
    monkeypatch.setattr("tests.harness.target_of", lambda backend: replace(target, cache_bytes=1 << 19))
    fields = {"experts": 12, "used": 4, "bias": True, "cache": "cold", "reps": 3, "warmup": 1, "inner": 50}
    measurement = measured(matmul(128, 1, 512, "q4_K", backend=CUDA, **fields))
    assert (measurement.status, measurement.reason) == ("ok", None)
    assert measurement.plan.copies > 2


@pytest.mark.parametrize("cache", ["warm", "cold"])
def test_a_whole_round_of_replayed_graphs(cache):
    measurement = measured(
        matmul(4096, 1, 4096, "q4_K", backend=CUDA, cache=cache, reps=3, warmup=1, inner=50)
    )
    assert (measurement.status, measurement.reason) == ("ok", None)
    assert (measurement.plan.copies > 1) == (cache == "cold")
