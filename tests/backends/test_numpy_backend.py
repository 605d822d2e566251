import pytest
import threadpoolctl

from tests.cases import matmul
from tests.harness import assert_correct, checks, job_for, target_of
from wdsl import backends
from wdsl.base.errors import UnavailableError
from wdsl.formats import BLOCK_FORMATS
from wdsl.model import Backend
from wdsl.model.data import Constant, Uniform


@pytest.mark.parametrize("layout", ["nn", "nt", "tn", "tt"])
@pytest.mark.parametrize("a", ["f64", "f32", "bf16", "i8"])
def test_layouts_padding_batches_and_scalars(a, layout):
    assert_correct(matmul(2, 3, 5, a, backend="numpy", layout=layout, pad=3))
    assert_correct(matmul(1, 1, 1, a, backend="numpy", layout=layout, batch=2, pad=1))
    assert_correct(matmul(35, 260, 33, a, backend="numpy", layout=layout, batch=2, pad=1, alpha=-3, beta=2))


@pytest.mark.parametrize("a", BLOCK_FORMATS)
def test_every_block_format(a):
    _, exact, bounded = checks(job_for(matmul(9, 3, 512, a, backend="numpy", batch=2)))
    assert (exact.fault, bounded.fault) == (None, None)
    assert exact.strength == "full"
    assert 0 < bounded.bound < 1e-4


@pytest.mark.parametrize(
    ("alpha", "beta", "strength"), [(0.5, -2, "full"), (0, 1, "full"), (0.7, 0.3, "partial")]
)
def test_scalars_that_round_weaken_the_exact_pass(alpha, beta, strength):
    _, exact, bounded = checks(job_for(matmul(9, 7, 300, backend="numpy", alpha=alpha, beta=beta)))
    assert (exact.fault, bounded.fault, exact.strength) == (None, None, strength)


@pytest.mark.parametrize(("k", "through"), [(1024, "f32"), (1041, "f64")])
def test_integers_go_through_a_float_that_holds_their_sums(k, through):
    plan = assert_correct(matmul(3, 3, k, "i8", backend="numpy", a_data=Constant(127), b_data=Constant(127)))
    assert plan.details["computes_in"] == through


def test_f16_goes_through_blas():
    assert assert_correct(matmul(8, 8, 8, "f16", backend="numpy")).details["computes_in"] == "f32"


def test_long_thin_and_many():
    assert_correct(matmul(1, 1, 70000, "u8", backend="numpy", b_data=Uniform(0, 9)))
    assert_correct(matmul(1, 70000, 1, backend="numpy"))
    assert_correct(matmul(2, 2, 2, backend="numpy", batch=65536))


def test_a_stated_precision_is_honoured_or_skipped():
    assert assert_correct(matmul(8, 8, 64, backend="numpy", acc="f64")).details["computes_in"] == "f64"
    for a, fields in (("f32", {"mul": "tf32"}), ("f16", {"acc": "f16"}), ("q8_0", {"mul": "i8"})):
        with pytest.raises(UnavailableError, match="numpy has no kernel"):
            job_for(matmul(8, 8, 64, a, backend="numpy", **fields))


def test_threads_are_limited_until_it_closes():
    def threads():
        return {info["num_threads"] for info in threadpoolctl.threadpool_info() if info["user_api"] == "blas"}

    before = threads()
    runnable = backends.module("numpy").prepare(job_for(matmul(8, 8, 8, backend=Backend("numpy", threads=1))))
    assert threads() <= {1}
    runnable.close()
    assert threads() == before


def test_the_target_names_its_blas():
    assert target_of("numpy").versions["blas"]
