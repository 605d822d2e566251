"""CLBlast compiles its kernels once for each type and routine, which is what these tests cost."""

import pytest
from msgspec.structs import replace

from tests.cases import matmul
from tests.harness import assert_correct, job_for, target_of
from wdsl import backends
from wdsl.base.errors import UnavailableError
from wdsl.hardware.opencl.memory import Queue
from wdsl.model import Backend


@pytest.mark.parametrize("layout", ["nn", "nt", "tn", "tt"])
def test_layouts_strides_and_scalars(layout):
    assert_correct(matmul(17, 33, 65, backend="clblast", layout=layout, pad=3, alpha=2.0, beta=-1.0))


def test_products_that_share_an_a_are_folded():
    case = matmul(17, 33, 65, backend="clblast", pad=3, batch=3, a_batch=1)
    assert assert_correct(case).kernel == "CLBlastSgemmWithTempBuffer"


def test_a_product_large_enough_for_its_scratch_buffer():
    assert assert_correct(matmul(1000, 900, 950, backend="clblast")).kernel == "CLBlastSgemmWithTempBuffer"


def test_c_is_written_in_place_where_clblast_allows_it(monkeypatch):
    """Its kernel wants whole tiles, a at layout n and b at t; on some GPUs, c transposed."""
    names, allocate = [], Queue.allocate
    monkeypatch.setattr(
        Queue, "allocate", lambda self, *asked: names.append(asked[0]) or allocate(self, *asked)
    )
    job = job_for(matmul(1024, 2048, 1024, backend="clblast", layout="nt"))
    if job.target.type == "gpu":
        pytest.skip("CLBlast's parameters for this device may ask for other layouts")
    backends.module("clblast").prepare(job).close()
    assert names == ["a", "b", "c"]


def test_a_batch():
    plan = assert_correct(matmul(17, 33, 65, backend="clblast", batch=3, pad=1))
    assert plan.kernel == "CLBlastSgemmStridedBatched"


@pytest.mark.parametrize(("a", "feature"), [("f64", "fp64"), ("f16", "fp16")])
def test_the_other_types(a, feature):
    if feature not in target_of("clblast").features:
        pytest.skip(f"the device has no {a}")
    assert assert_correct(matmul(17, 33, 65, a, c=a, backend="clblast", alpha=2.0)).acc == a


def test_an_f32_accumulator_for_f16_is_a_skip():
    target = target_of("clblast")
    with pytest.raises(UnavailableError, match="no kernel"):
        job_for(matmul(8, 8, 8, "f16", c="f16", acc="f32", backend="clblast"), target=target)


def test_threads_are_not_ignored():
    with pytest.raises(UnavailableError, match="cannot set the threads"):
        assert_correct(matmul(8, 8, 8, backend=Backend("clblast", threads=1)))


@pytest.mark.parametrize(("shape", "batch"), [((65537, 1, 32768), 1), ((1024, 1024, 1), 2048)])
def test_offsets_past_31_bits_are_a_skip(shape, batch):
    roomy = replace(target_of("clblast"), memory_bytes=1 << 40)
    job = job_for(matmul(*shape, backend="clblast", batch=batch), target=roomy)
    with pytest.raises(UnavailableError, match="elements; CLBlast takes 2,147,"):
        backends.module("clblast").prepare(job)
