"""The choice among cuBLASLt's algorithms, with numpy in place of the driver and the library."""

import ctypes
from types import SimpleNamespace

import numpy as np
import pytest

from tests.cases import matmul
from tests.harness import assert_correct
from wdsl.backends.peers.cublas import library
from wdsl.backends.peers.cublas.choice import fastest
from wdsl.base.errors import UnavailableError
from wdsl.model import Target, Timing

M, N, K = 24, 16, 40
NOT_SUPPORTED, EXECUTION_FAILED = 15, 13
TARGET = Target(backend="cublas", name="none", type="gpu", limits={"compute_capability": 90})


def floats(address, *shape):
    return np.ctypeslib.as_array(ctypes.cast(address, ctypes.POINTER(ctypes.c_float)), shape)


class Library:
    """Each algorithm is `f32`, `tf32` or the status that it returns."""

    def __init__(self, algorithms):
        self.algorithms = algorithms

    def __getattr__(self, name):
        return lambda *_: b"refused" if name == "cublasLtGetStatusString" else 0

    def cublasLtMatmulAlgoGetHeuristic(self, *arguments):
        *_, results, count = arguments
        count._obj.value = len(self.algorithms)
        for place in range(len(self.algorithms)):
            results[place].algorithm[0] = place
        return 0

    def cublasLtMatmul(self, *arguments):
        alpha, a, b, d, chosen = (arguments[place] for place in (2, 3, 5, 10, 12))
        algorithm = self.algorithms[ctypes.c_uint64.from_address(chosen).value]
        if isinstance(algorithm, int):
            return algorithm
        kept = np.uint32(0xFFFFE000 if algorithm == "tf32" else 0xFFFFFFFF)
        a, b = ((each.view(np.uint32) & kept).view(np.float32) for each in (floats(a, K, M), floats(b, N, K)))
        floats(d, N, M)[:] = floats(alpha, 1)[0] * (b @ a)
        return 0


class Memory:
    stream = 0

    def __init__(self, target):
        self.arrays = []

    def allocate(self, what, size_bytes, copies=1):
        self.arrays += [np.zeros(size_bytes, np.uint8) for _ in range(copies)]
        return [array.ctypes.data for array in self.arrays[-copies:]]

    def after(self, address, skipped_bytes):
        return address + skipped_bytes

    def write(self, addresses, data):
        for address in addresses:
            ctypes.memmove(address, data.ctypes.data, data.nbytes)

    def read(self, address, size_bytes):
        return floats(address, size_bytes // 4).view(np.uint8).copy()

    def close(self):
        pass


def replay(stream, enqueue, copies):
    def run(calls):
        for _ in range(calls):
            enqueue(0)
        return Timing(1e-3)

    return SimpleNamespace(run=run, run_uncaptured=run, close=lambda: None)


@pytest.fixture
def plan_among(monkeypatch):
    monkeypatch.setattr("wdsl.backends.peers.cublas.CudaMemory", Memory)
    monkeypatch.setattr("wdsl.backends.peers.cublas.matmul.Replay", replay)

    def plan(*algorithms, **fields):
        monkeypatch.setattr(library, "load", lambda: Library(algorithms))
        return assert_correct(matmul(M, N, K, backend="cublas", layout="nn", **fields), target=TARGET)

    return plan


def test_an_algorithm_that_refuses_leaves_the_others(plan_among):
    assert plan_among(NOT_SUPPORTED, "f32", NOT_SUPPORTED, "f32").details["heuristic_rank"] == "1 of 2"


def test_if_all_refuse_the_case_is_skipped(plan_among):
    with pytest.raises(UnavailableError, match="no f32 algorithm"):
        plan_among(NOT_SUPPORTED, NOT_SUPPORTED)


def test_a_fault_on_the_device_is_no_refusal(plan_among):
    with pytest.raises(RuntimeError, match="cublasLtMatmul"):
        plan_among("f32", EXECUTION_FAILED)


def test_only_algorithms_that_round_pass_for_tf32(plan_among):
    plan = plan_among("f32", NOT_SUPPORTED, "tf32", mul="tf32", alpha=2.0)
    assert plan.details["heuristic_rank"] == "1 of 1"


@pytest.mark.parametrize("slow_trials", range(14))
def test_the_fastest_wins_whenever_the_clocks_rise(slow_trials):
    slowness = iter([4] * slow_trials)
    times = [1.2e-4, 1e-4, 1.1e-4, 1.3e-4]
    assert fastest(len(times), lambda place, calls: times[place] * calls * next(slowness, 1)) == 1


def test_a_near_tie_goes_to_the_librarys_choice_and_the_hopeless_are_dropped():
    times, tried = [1.005e-3, 1e-3, 9e-3], []
    assert fastest(3, lambda place, calls: tried.append(place) or times[place] * calls) == 0
    assert tried.count(2) < tried.count(1)
