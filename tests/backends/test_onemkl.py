"""oneMKL through CBLAS and through SYCL; these need the extras `mkl`, `sycl` and `opencl-cpu`."""

import pytest

import wdsl
from tests.cases import matmul
from tests.harness import assert_correct, job_for, target_of
from wdsl.base.errors import UnavailableError
from wdsl.model import Backend

pytestmark = pytest.mark.heavy

SHARED_TYPES = [("f64", {}), ("f32", {}), ("bf16", {}), ("f16", {}), ("f16", {"c": "f16"}), ("i8", {})]
TYPES = [
    *((backend, *types) for backend in ("mkl", "sycl") for types in SHARED_TYPES),
    ("mkl", "i8", {"b": "u8"}),
    ("sycl", "bf16", {"c": "bf16"}),
]


@pytest.mark.parametrize(("backend", "a", "fields"), TYPES)
@pytest.mark.parametrize("layout", ["nn", "nt", "tn", "tt"])
def test_each_type_and_layout(backend, a, fields, layout):
    assert assert_correct(matmul(170, 33, 650, a, backend=backend, layout=layout, **fields)).mul == a


@pytest.mark.parametrize(("backend", "a", "fields"), TYPES)
def test_strides_batch_and_scalars(backend, a, fields):
    fields = fields | {"layout": "nt", "pad": 3, "batch": 3, "alpha": 2.0, "beta": -1.0}
    assert_correct(matmul(17, 33, 65, a, backend=backend, **fields))


@pytest.mark.parametrize("backend", ["mkl", "sycl"])
def test_cold_copies(backend):
    assert assert_correct(matmul(1024, 2, 1024, backend=backend, cache="cold")).copies > 1


@pytest.mark.parametrize("backend", ["mkl", "sycl"])
def test_only_the_accumulator_that_runs_may_be_stated(backend):
    taken = assert_correct(matmul(64, 64, 64, "f16", c="f16", backend=backend)).acc
    other = "f16" if taken == "f32" else "f32"
    with pytest.raises(UnavailableError, match=f"acc = {taken} here, not {other}"):
        assert_correct(matmul(64, 64, 64, "f16", c="f16", acc=other, backend=backend))


def test_tf32_runs_on_gpus_only():
    case = matmul(64, 64, 64, mul="tf32", backend="sycl")
    if target_of("sycl").type == "gpu":
        assert assert_correct(case).mul == "tf32"
    else:
        with pytest.raises(UnavailableError, match="GPUs only"):
            job_for(case)


def test_mkl_takes_threads():
    assert assert_correct(matmul(300, 300, 300, backend=Backend("mkl", threads=1))).threads == 1


def test_a_sequential_mkl_does_not_pass_for_two_threads(monkeypatch):
    target_of("mkl")
    monkeypatch.setenv("MKL_THREADING_LAYER", "SEQUENTIAL")
    text = "matmul t { shape = 8x8x8; rounds = 1; reps = 1; backend = mkl(threads = [1, 2]) }"
    one, two = wdsl.run(wdsl.loads(text)).results
    assert (one.status, two.status) == ("ok", "skipped")
    assert "threads = 1, not 2" in two.reason
