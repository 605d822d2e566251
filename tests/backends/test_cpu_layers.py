"""The `cpu` backend's experts and activations, where `test_layers.py` is unlikely to reach."""

from contextlib import closing

import numpy as np
import pytest
from msgspec.structs import replace

from tests.backends.cpu_cases import UNEVEN
from tests.cases import matmul, without_guards
from tests.harness import assert_correct, job_for
from tests.layers import saved_ids
from wdsl import verify
from wdsl.backends import cpu
from wdsl.formats import codec
from wdsl.model import Backend
from wdsl.model.routing import UNUSED, Balanced, Skewed
from wdsl.verify.matmul.activation import activated


def output_of(job, **replaced):
    with closing(cpu.prepare(job)) as runnable:
        runnable.load(verify.verifier(job).operands | replaced)
        runnable.run(1)
        return without_guards(runnable.read("c")).copy()


@pytest.mark.parametrize(
    ("a", "params"),
    [
        ("q5_K", {"stream": 0, "block_k": 256}),
        ("q5_1", {"stream": 1, "block_k": 256, "tile_n": 8}),
        ("iq3_s", {"stream": 0, "block_k": 256}),
        ("f32", {"block_k": 64}),
        ("f64", {"block_k": 96}),
        ("i8", {"block_k": 32}),
    ],
)
def test_experts_across_blocks_of_every_dimension(a, params):
    backend = Backend("cpu", threads=3, params={"block_m": 64, "block_n": 32} | params)
    assert_correct(matmul(131, k=768, a=a, backend=backend, alpha=2, beta=-1, **UNEVEN))


@pytest.mark.parametrize("threads", [1, 7])
def test_a_task_may_span_many_experts_or_none(threads, tmp_path):
    backend = Backend("cpu", threads=threads)
    routing = saved_ids(tmp_path, 300, 2, 200)
    assert_correct(matmul(5, 300, 33, backend=backend, experts=200, used=2, routing=routing))


@pytest.mark.parametrize("n", [1, 40])
def test_a_call_whose_slots_are_all_unused_gives_zeros(n):
    case = matmul(70, n, 32, "q8_0", experts=4, used=2, beta=2, bias=True, activation="silu")
    c = output_of(job_for(case), ids=np.full(2 * n, UNUSED, np.int32))
    assert c.tobytes() == bytes(c.nbytes)


def test_the_plan_follows_the_load_that_slots_meet():
    case = matmul(768, 128, 2048, "q4_K", experts=128, used=8, routing=Balanced())
    assert job_for(case).plan.params["stream"] == 1
    assert job_for(replace(case, routing=Skewed(2.0))).plan.params["stream"] == 0


@pytest.mark.parametrize("path", ["generic", None])
@pytest.mark.parametrize("a", ["f32", "f64"])
@pytest.mark.parametrize("name", ["relu", "gelu", "silu"])
def test_an_activation_is_accurate_over_the_whole_range(name, a, path):
    dtype = codec.numpy_type(a)
    magnitudes = np.concatenate([np.linspace(0, 100, 4001), np.geomspace(1e-30, 1e38, 400)])
    x = np.concatenate([magnitudes, -magnitudes, [np.inf, np.nan]]).astype(dtype)
    job = job_for(matmul(x.size, 1, 1, a, activation=name, backend=Backend("cpu", path=path)))
    c = output_of(job, a=x, b=np.ones(1, dtype))
    error = np.abs(c[:-2] - activated(name, x[:-2].astype(np.float64)))
    assert (error <= 4 * np.finfo(dtype).eps * np.abs(x[:-2])).all()
    np.testing.assert_array_equal(c[-2:], x[-2:])


def test_a_sum_is_not_rounded_to_c_before_its_bias():
    job = job_for(matmul(3, 1, 1, c="f16", bias=True))
    a, bias = np.full(3, 100001, np.float32), np.full(3, -100000, np.float32)
    assert output_of(job, a=a, b=np.ones(1, np.float32), bias=bias).tolist() == [1, 1, 1]


@pytest.mark.heavy
def test_an_expert_past_32_bits():
    assert_correct(matmul(2048, 9, 2048, "i8", experts=520, used=2))
