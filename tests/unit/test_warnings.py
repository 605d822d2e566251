"""The warnings that follow from how a case was timed."""

import pytest

from tests.cases import matmul
from wdsl.model import Job, Measurement, Plan, Target, Timing
from wdsl.runner.mpi import groups
from wdsl.runner.other_load import BUSY, is_busy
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


@pytest.mark.parametrize(("ranks", "other_cores", "busy"), [(3, 2.0, False), (3, 2.5, True), (4, 0.5, True)])
def test_each_rank_needs_cores_of_its_own(monkeypatch, ranks, other_cores, busy):
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 8)
    plan = Plan(backend="cpu", device="d", kernel="k", mul="f32", acc="f32", threads=2)
    assert is_busy(plan, other_cores, ranks) == busy


@pytest.mark.parametrize("busy_ranks", [(), (1,), (0, 1)])
def test_any_busy_node_draws_one_warning(busy_ranks):
    own = [Measurement(status="ok", samples=(1.0,), warnings=(BUSY,) * (at in busy_ranks)) for at in (0, 1)]
    reports = [groups.report(matmul(8, 8, 8), each, at, at, "d", f"host{at}") for at, each in enumerate(own)]
    assert groups.combine(own[0], reports).warnings == ((BUSY,) if busy_ranks else ())
