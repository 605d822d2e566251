"""Measures one round of one case inside a worker: it verifies, warms up, samples, and verifies again."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from msgspec.structs import replace

from wdsl import backends, verify
from wdsl.model import Job, Measurement, Timing
from wdsl.model.operands import SHORTEST_SECONDS
from wdsl.runner import sampling
from wdsl.runner.sampling import IDLE_GPU_WARMUP_SECONDS, Lap
from wdsl.runner.workers import conditions, warnings
from wdsl.runner.workers.gpu_watch import GpuWatch
from wdsl.runner.workers.messages import Measure, Message, Sync, Synced, Turn, Waiting
from wdsl.runner.workers.passes import Counted, Passes
from wdsl.runner.workers.placement import Placement

_GPU_STAYS_WARM_SECONDS = 0.1
_MOST_CALIBRATED_CORES = 4
_WRONG = Measurement(status="wrong")


class Bench:
    """Measures one case after another on one device. `exchange` gives the runner's reply to a message."""

    def __init__(self, exchange: Callable[[Message], Message]) -> None:
        self._exchange = exchange
        self._last_sampled = -float("inf")

    def measure(self, request: Measure) -> Measurement:
        job = request.job
        verifier = verify.verifier(job, Path(request.store) if request.store else None)
        with closing(Counted(backends.module(job.plan.backend).prepare(job))) as runnable:
            runnable.load(verifier.operands)
            measurement = self._verify_and_sample(request, verifier, runnable)
            if request.dump and (request.exact or measurement.status == "wrong"):
                measurement = _dumped(measurement, verifier, runnable, Path(request.dump))
            return replace(
                measurement,
                plan=runnable.plan,
                inputs_sha256=verifier.inputs_sha256,
                quantization_loss=verifier.quantization_loss,
            )

    def _verify_and_sample(
        self, request: Measure, verifier: verify.Verifier, runnable: Counted
    ) -> Measurement:
        passes = Passes(request, verifier, runnable)
        if not passes.at_first():
            return passes.judged(_WRONG)
        if request.takes_turns:
            self._wait_for_turn()
        with closing(Placement(runnable.run, _library_threads(request.job))) as placement:
            sampled = self._sample(replace(request.job, plan=runnable.plan), passes, placement.run)
        if sampled.status == "ok":
            passes.after_samples(sampled.samples)
        return passes.judged(sampled)

    def _sample(self, job: Job, passes: Passes, run: Callable[[int], Timing]) -> Measurement:
        case = job.case
        timings: list[Timing] = []

        def timer(calls: int) -> Lap:
            if case.ranks > 1:
                return self._lap_with_ranks(run, calls)
            timings.append(timing := run(calls))
            seconds = timing.seconds(job.plan.clock)
            return Lap(seconds, seconds, max(timing.host_seconds, SHORTEST_SECONDS))

        if job.target.type != "gpu":
            conditions.settle()
        gpu, load = GpuWatch(job.target), conditions.OtherLoad()
        cores = min(job.plan.threads or 1, _MOST_CALIBRATED_CORES)
        calibration_seconds = conditions.calibration_seconds(cores)
        if not passes.before_warm_up():
            return _WRONG
        idle = case.ranks > 1 or time.monotonic() - self._last_sampled > _GPU_STAYS_WARM_SECONDS
        least_seconds = IDLE_GPU_WARMUP_SECONDS if job.target.type == "gpu" and idle else 0.0
        inner = sampling.warm_up(timer, case, least_seconds)
        timings.clear()
        laps: list[Lap] = []
        stopped = None
        while not stopped:
            laps.append(timer(inner))
            if not passes.after_a_sample(len(laps)):
                return _WRONG
            stopped = sampling.stop_reason(case.reps, laps)
        self._last_sampled = time.monotonic()

        samples = tuple(float(f"{lap.seconds / inner:.6g}") for lap in laps)
        return Measurement(
            status="ok",
            samples=samples,
            inner=inner,
            stopped=stopped,
            gpu_state=gpu.state(),
            warnings=tuple(warnings.of_round(job, samples, timings, load.cores())),
            calibration_seconds=float(
                f"{(calibration_seconds + conditions.calibration_seconds(cores)) / 2:.4g}"
            ),
        )

    def _wait_for_turn(self) -> None:
        conditions.settle()
        turn = self._exchange(Waiting())
        if isinstance(turn, Turn) and turn.device_is_warm:
            self._last_sampled = time.monotonic()

    def _meet(self, sync: Sync) -> Synced:
        synced = self._exchange(sync)
        assert isinstance(synced, Synced)
        return synced

    def _lap_with_ranks(self, run: Callable[[int], Timing], calls: int) -> Lap:
        start_at = self._meet(Sync()).start_at
        time.sleep(max(0.0, start_at - time.perf_counter() - 2e-4))
        while time.perf_counter() < start_at:
            pass
        host_seconds = run(calls).host_seconds
        end = time.perf_counter()
        synced = self._meet(Sync((end - host_seconds, end)))
        slowest = max(synced.slowest_seconds, SHORTEST_SECONDS)
        return Lap(max(synced.group_seconds, SHORTEST_SECONDS), slowest, slowest)


def _library_threads(job: Job) -> int:
    """Our own backends place their threads themselves."""
    return (job.plan.threads or 1) if job.case.backend.info.peer else 1


def _dumped(
    measurement: Measurement, verifier: verify.Verifier, runnable: Counted, path: Path
) -> Measurement:
    """A full disk costs the dump, not the measurement."""
    try:
        verifier.dump(runnable, path)
    except OSError as error:
        with suppress(OSError):
            path.unlink()
        warning = f"no dump was written: {error.strerror}"
        return replace(measurement, warnings=(*measurement.warnings, warning))
    return replace(measurement, dump=str(path))
