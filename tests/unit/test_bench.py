"""What a worker does around its samples."""

import hashlib
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.cases import matmul
from tests.harness import job_for
from wdsl.backends.peers.numpy import NumpyMatmul
from wdsl.model import Check, Entry, Measurement, Row, Timing
from wdsl.runner import ceilings, sampling
from wdsl.runner.results import results
from wdsl.runner.workers import conditions, measure
from wdsl.runner.workers.messages import Measure
from wdsl.verify.matmul.verifier import MatmulVerifier


@pytest.mark.parametrize(("kind", "expected"), [("gpu", [0.5, 0, 0.5]), ("cpu", [0, 0, 0])])
def test_a_gpu_is_warmed_for_its_first_case_and_after_a_pause(monkeypatch, kind, expected):
    least_seconds, job = [], job_for(matmul(2, 2, 2, backend="numpy", reps=1))
    monkeypatch.setattr(sampling, "warm_up", lambda timer, case, least: least_seconds.append(least) or 1)
    bench = measure.Bench(None)
    for stays_warm_seconds in (1000, 1000, 0):
        monkeypatch.setattr(measure, "_GPU_STAYS_WARM_SECONDS", stays_warm_seconds)
        bench.measure(Measure(replace(job, target=replace(job.target, type=kind))))
    assert least_seconds == expected


@pytest.mark.parametrize("verify", ["once", "each"])
@pytest.mark.parametrize("failing", ["exact", "bounded"])
def test_a_fault_that_only_one_pass_finds_leaves_no_speed(monkeypatch, failing, verify):
    monkeypatch.setattr(MatmulVerifier, f"{failing}_pass", lambda *_: Check("full", "a fault"))
    job = job_for(matmul(2, 2, 2, backend="numpy", reps=1, warmup=1, verify=verify))
    measurement = measure.Bench(None).measure(Measure(job))
    assert (measurement.status, measurement.reason, measurement.samples) == ("wrong", "a fault", ())


@pytest.mark.parametrize(("clock", "seconds"), [("host", 2.0), ("device", 1.5)])
def test_a_sample_is_the_time_of_a_call_by_the_plans_clock(monkeypatch, clock, seconds):
    monkeypatch.setattr(NumpyMatmul, "run", lambda self, calls: Timing(2.0 * calls, 1.5 * calls))
    job = job_for(matmul(2, 2, 2, backend="numpy", reps=2, warmup=1, inner=4, verify="off"))
    request = Measure(replace(job, plan=replace(job.plan, clock=clock)))
    assert measure.Bench(None).measure(request).samples == (seconds, seconds)


def test_a_worker_imports_ml_dtypes_only_for_its_types():
    program = """if True:
        import sys
        from tests.cases import matmul
        from tests.harness import assert_correct
        for a in ("f32", "f16", "i8", "q4_K"):
            assert_correct(matmul(2, 2, 256, a, backend="numpy"))
        print("ml_dtypes" in sys.modules)
    """
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", program], cwd=root, text=True).strip() == "False"


def test_sampling_waits_for_a_thread_that_still_works(monkeypatch):
    pauses, sleep = [], time.sleep
    monkeypatch.setattr(time, "sleep", lambda seconds: pauses.append(seconds) or sleep(seconds))
    # It computes without the interpreter's lock, as a BLAS's threads do.
    busy = threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha256", b"", b"", 500_000))
    busy.start()
    conditions.settle()
    busy.join()
    assert pauses


@pytest.mark.parametrize(("cache", "doubted"), [("cold", True), ("warm", False)])
def test_a_cold_case_above_the_memorys_ceiling_is_doubted(cache, doubted):
    job = job_for(matmul(64, 1, 64, backend="numpy", cache=cache))
    row = Row(Entry(name="x", case=job.case), job)
    (result,) = results([row], {0: [Measurement(status="ok", samples=(1e-6,), inner=1)]}, hostnames=False)
    judged = ceilings.with_share(result, job.target, {"f32": 1e15, "bandwidth": result.bandwidth / 2})
    assert ("measured ceiling" in " ".join(judged.warnings)) == doubted
    assert (judged.ceiling_share == pytest.approx(2)) == doubted
