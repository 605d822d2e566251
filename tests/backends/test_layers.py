"""Experts, bias, activation, `a_batch` and padded blocks, at seeded ragged shapes, on every path."""

import pytest
from msgspec.structs import replace

from tests.cases import matmul, thinned
from tests.harness import assert_correct, measured, on_some_path, target_of
from tests.layers import dense_case, routed_case
from wdsl.model.routing import Skewed

each_backend = pytest.mark.parametrize("backend", ["numpy", "cpu", "vulkan", "opencl", "cuda"])


@each_backend
@pytest.mark.parametrize("seed", thinned(range(38), 2))
def test_routed(backend, seed, tmp_path):
    assert_correct(on_some_path(routed_case(seed, backend, tmp_path), seed // 19))


@each_backend
@pytest.mark.parametrize("seed", thinned(range(19), 3))
def test_dense(backend, seed):
    assert_correct(on_some_path(dense_case(seed, backend), seed))


@each_backend
@pytest.mark.parametrize("n", [1, 70])
def test_896_experts(backend, n):
    assert_correct(matmul(24, n, 64, "q4_0", backend=backend, experts=896, used=16, routing=Skewed(1.0)))


@each_backend
@pytest.mark.parametrize(("n", "cache"), [(1, "cold"), (45, "cold"), (45, "warm")])
def test_a_whole_round(backend, n, cache, monkeypatch):
    small_cache = replace(target_of(backend), cache_bytes=1 << 17)
    monkeypatch.setattr("tests.harness.target_of", lambda backend: small_cache)
    case = matmul(130, n, 256, "q8_0", backend=backend, experts=12, used=3, bias=True, cache=cache, reps=3)
    measurement = measured(case)
    assert measurement.status == "ok", measurement.reason
    assert (measurement.plan.copies > 1) == (cache == "cold")
