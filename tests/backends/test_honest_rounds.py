"""Whole rounds of every backend and kind, whose b the fresh pass rewrites in place, end with a speed."""

import pytest

from tests.cases import matmul
from tests.harness import measured
from wdsl.model import Backend, Dot4, Mmt4d
from wdsl.model.data import Constant, Uniform

QUICK = {"reps": 2, "warmup": 1, "inner": 1}


def assert_ok(case):
    measurement = measured(case)
    assert (measurement.status, measurement.reason) == ("ok", None)
    assert measurement.fresh.calls >= 3


@pytest.mark.parametrize("backend", ["cpu", "vulkan", "opencl", "numpy", "ggml"])
@pytest.mark.parametrize(("shape", "a"), [((70, 5, 256), "q4_K"), ((33, 9, 65), "f16"), ((1, 1, 1), "f32")])
def test_a_matmul(backend, shape, a):
    assert_ok(matmul(*shape, a, backend=backend, batch=2, **QUICK))


@pytest.mark.parametrize("backend", ["cpu", "vulkan", "opencl", "numpy", "clblast"])
def test_scalars_and_padding(backend):
    assert_ok(matmul(70, 9, 33, backend=backend, layout="nt", pad=3, alpha=0.7, beta=-1.5, **QUICK))


@pytest.mark.parametrize("backend", ["cpu", "numpy", "ggml"])
def test_cold_copies(backend):
    assert_ok(matmul(2048, 1, 4096, "q8_0", backend=backend, cache="cold", **QUICK))


@pytest.mark.parametrize(
    ("a", "fields"),
    [
        ("u8", {"b": "i8"}),
        ("f8_e4m3", {}),
        ("f64", {"a_data": Uniform(0, 1), "b_data": Uniform(0, 1)}),
        ("q6_K", {"a_data": Constant(0)}),
        ("q4_1", {"b_data": Constant(3)}),
        ("f16", {"c": "f16", "a_data": Constant(15.5), "b_data": Constant(16)}),
        ("f16", {"c": "f16", "a_data": Uniform(-1e-5, 1e-5), "b_data": Uniform(-1e-5, 1e-5)}),
    ],
)
def test_any_data(a, fields):
    assert_ok(matmul(70, 9, 256, a, **fields | QUICK))


@pytest.mark.parametrize(("a", "tile"), [("f32", (8, 8, 1)), ("i8", (8, 8, 2))])
@pytest.mark.parametrize("accumulate", [False, True])
def test_mmt4d(a, tile, accumulate):
    assert_ok(Mmt4d(tile=tile, m=2, n=3, k=5, a=a, accumulate=accumulate, **QUICK))


@pytest.mark.parametrize("backend", ["vulkan", "opencl"])
def test_dot4(backend):
    assert_ok(Dot4(variant="emulated", lanes=1000, steps=8, backend=Backend(backend), **QUICK))
