"""The warnings that follow from how a case was timed."""

import pytest

from tests.cases import matmul
from wdsl.model import Job, Plan, Target, Timing
from wdsl.runner.workers.warnings import of_round


def warnings(backend="vulkan", family=None, samples=(1e-3,) * 15, timing=None, other_cores=0.0):
    plan = Plan(backend=backend, device="d", kernel="k", mul="f32", acc="f32")
    job = Job(matmul(64, 64, 64), plan, Target(backend=backend, name="d", type="gpu", family=family))
    timings = [timing or Timing(seconds) for seconds in samples]
    return " ".join(of_round(job, samples, timings, other_cores))


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"backend": "ggml", "family": "vulkan", "samples": [1.8e-4] * 5}, "raise inner"),
        ({"backend": "ggml", "family": "cuda"}, "without GGML_CUDA_GRAPHS"),
        ({"samples": [1e-3] * 10 + [1.1e-3] * 5}, "as when clocks fall"),
        ({"timing": Timing(0.1, 0.01)}, "disagree"),
        ({"timing": Timing(0.1, 0.2)}, "disagree"),
        ({"other_cores": 10_000}, "busy"),
    ],
)
def test_each_warning(facts, words):
    assert words in warnings(**facts)


@pytest.mark.parametrize(
    "facts",
    [
        {"backend": "ggml", "family": "vulkan"},
        {"backend": "ggml", "family": "cpu", "samples": [1.8e-4] * 5},
        {"backend": "opencl", "timing": Timing(0.1, 0.09)},
    ],
)
def test_a_sound_measurement_draws_none(facts):
    assert not warnings(**facts)


def test_a_variable_that_holds_a_library_back_is_named(monkeypatch):
    monkeypatch.setenv("GGML_VK_PERF_LOGGER", "1")
    assert "GGML_VK_PERF_LOGGER is set" in warnings("ggml", "vulkan")
    assert not warnings("opencl")
