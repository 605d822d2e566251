"""Experts, bias, activation, `a_batch` and padded blocks on real ggml."""

import re
from contextlib import closing

import pytest
from msgspec.structs import replace

import wdsl
from tests.cases import matmul
from tests.harness import assert_correct, job_for, measured, target_of
from tests.layers import dense_case, routed_case, saved_ids
from wdsl import backends, verify
from wdsl.backends.peers.ggml import limits
from wdsl.backends.peers.ggml.finding import find_build
from wdsl.base.errors import UnavailableError
from wdsl.formats import BLOCK_FORMATS
from wdsl.model import Backend
from wdsl.model.routing import Skewed

CPU = Backend("ggml", threads=1)
"""Threads that wait for each other are slow on a busy machine."""


def run(text):
    return wdsl.run(wdsl.loads(f"rounds = 1; reps = 2; inner = 3; warmup = 1\n{text}")).results


def as_ggml_takes_it(case):
    rows = {} if case.a in BLOCK_FORMATS else {"lda": case.k, "ldb": case.k}
    activation = "silu" if case.activation == "gelu" else case.activation
    plain = {"layout": "tn", "alpha": 1.0, "beta": 0.0, "b": "f32", "c": "f32", "ldc": case.m}
    return replace(case, activation=activation, **plain, **rows)


@pytest.mark.parametrize("seed", range(38))
def test_routed(seed, tmp_path):
    try:
        plan = assert_correct(as_ggml_takes_it(routed_case(seed, CPU, tmp_path)))
    except UnavailableError as reason:
        assert "this version of ggml" in str(reason)
        pytest.skip(str(reason))
    assert plan.kernel.startswith("mul_mat_id")


@pytest.mark.parametrize("seed", range(19))
def test_dense(seed):
    assert_correct(as_ggml_takes_it(dense_case(seed, CPU)))


def test_896_experts():
    assert_correct(matmul(24, 70, 64, "q4_0", backend=CPU, experts=896, used=16, routing=Skewed(1.0)))


def cold_experts(n, repack, monkeypatch):
    target = target_of("ggml")
    if repack and not {"repack", "avx2"} <= set(target.features):
        pytest.skip("this ggml does not repack")
    monkeypatch.setattr("tests.harness.target_of", lambda backend: replace(target, cache_bytes=1 << 17))
    fields = {"experts": 12, "used": 3, "bias": True, "activation": "relu", "cache": "cold", "reps": 3}
    return matmul(64, n, 256, "q4_K", backend=replace(CPU, repack=repack), warmup=1, inner=30, **fields)


@pytest.mark.parametrize("repack", [True, False])
@pytest.mark.parametrize("n", [1, 45])
def test_a_whole_round_of_cold_experts(n, repack, monkeypatch):
    measurement = measured(cold_experts(n, repack, monkeypatch))
    assert (measurement.status, measurement.reason) == ("ok", None)
    plan = measurement.plan
    assert (plan.kernel, plan.copies > 1) == ("mul_mat_id_repacked" if repack else "mul_mat_id", True)
    assert plan.details["graph"] == "MUL_MAT_ID, ADD_ID, RELU"


def test_copies_spread_over_buffers_where_one_may_not_hold_them(monkeypatch):
    case = cold_experts(1, False, monkeypatch)
    most_bytes = 3 * case.tensors["a"].storage_bytes
    monkeypatch.setattr(find_build(None).base, "ggml_backend_buft_get_max_size", lambda _: most_bytes)
    assert assert_correct(case).copies > 3


def test_weights_are_repacked_once_for_all_copies_and_not_again(monkeypatch):
    job = job_for(cold_experts(1, True, monkeypatch))
    operands, ggml = verify.verifier(job).operands, find_build(None).base
    sizes, upload = [], ggml.ggml_backend_tensor_set
    with closing(backends.module("ggml").prepare(job)) as runnable:
        runnable.load(operands)
        monkeypatch.setattr(
            ggml, "ggml_backend_tensor_set", lambda *each: sizes.append(each[3]) or upload(*each)
        )
        runnable.load(operands)
        assert sizes.count(operands["a"].nbytes) == 0
        runnable.load({**operands, "a": operands["a"].copy()})
        assert sizes.count(operands["a"].nbytes) == 1


@pytest.mark.parametrize(
    ("a", "fields", "reason"),
    [
        ("q8_0", {"activation": "gelu"}, "table of f16 values"),
        ("q8_0", {"ldc": 9}, "does not support `ldc`"),
        ("f16", {"experts": 4, "used": 2}, "needs b != 'f16'"),
        ("q4_0", {"ldb": 68, "backend": Backend("ggml", repack=True)}, "does not repack .* with padded rows"),
    ],
)
def test_what_the_cpu_cannot_do_is_a_skip(a, fields, reason):
    with pytest.raises(UnavailableError, match=reason):
        assert_correct(matmul(8, 8, 64, a, **{"backend": "ggml"} | fields))


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"experts": 4, "used": 2}, "ids of -1, which ggml's cuda backend does not take"),
        ({"experts": 1024, "used": 1024}, "at most 1,023 experts"),
        ({"lda": 96}, "reads a's padding"),
        ({"ldb": 65}, "multiple of 4"),
    ],
)
def test_what_cuda_would_abort_on_or_get_wrong_is_a_skip(fields, reason, tmp_path):
    routing = {"routing": saved_ids(tmp_path, 8, 2, 4)} if "-1" in reason else {}
    job = job_for(matmul(8, 8, 64, "q8_0", backend="ggml", **fields, **routing))
    with pytest.raises(UnavailableError, match=reason):
        limits.require(find_build(None), replace(job, target=replace(job.target, family="cuda")))


@pytest.mark.usefixtures("ggml_vulkan")
def test_vulkan(tmp_path):
    """Under `scripts/test.py` this is an older ggml, which would abort on each of the last three."""
    vector, tiles, *by_version = run(f"""
        matmul t {{
          shape = 20x13x64; a = f16; b = f32; experts = 4; used = 2
          backend = ggml(device = vulkan, path = scalar)
          case {{ n = 3; bias = true; activation = gelu }}
          case {{ b_per = slot; bias = true; activation = silu }}
          case {{ n = 3; bias = true; routing = file("{saved_ids(tmp_path, 3, 2, 4).path}") }}
          case {{ a = f32; b = f16 }}
          case {{ acc = f32 }}
        }}""")
    assert (vector.status, vector.plan.kernel, vector.plan.mul) == ("ok", "mul_mat_vec_id", "f32")
    assert (tiles.status, tiles.plan.kernel) == ("ok", "mul_mm_id")
    assert tiles.plan.details["graph"] == "MUL_MAT_ID, ADD_ID, SILU"
    for result in by_version:
        assert result.status == "ok" or re.search("this version of ggml|has acc = f16", result.reason)
