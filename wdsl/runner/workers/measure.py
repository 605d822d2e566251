"""Measures one round of one case inside a worker: it verifies, warms up, samples, and verifies again."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from wdsl import backends, verify
from wdsl.model import Job, Measurement, Timing
from wdsl.model.operands import SHORTEST_SECONDS
from wdsl.runner.other_load import OtherLoad
from wdsl.runner.sampling import IDLE_GPU_WARMUP_SECONDS, Lap
from wdsl.runner.workers import conditions
from wdsl.runner.workers.messages import Measure, Message, Sync, Synced, Turn, Waiting
from wdsl.runner.workers.passes import Counted, Passes
from wdsl.runner.workers.placement import Placement
from wdsl.runner.workers.sampler import WRONG, Sampler

_GPU_STAYS_WARM_SECONDS = 0.1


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
            return passes.judged(WRONG)
        if request.takes_turns:
            self._wait_for_turn()
        with closing(Placement(runnable.run, _library_threads(request.job))) as placement:
            sampled = self._sample(
                replace(request.job, plan=runnable.plan), passes, placement.run, request.paired
            )
        if sampled.status == "ok":
            passes.after_samples(sampled.samples)
        return passes.judged(sampled)

    def _sample(self, job: Job, passes: Passes, run: Callable[[int], Timing], paired: bool) -> Measurement:
        if job.target.type != "gpu":
            conditions.settle()
        load = OtherLoad()
        sampler = Sampler(
            job, passes, run, partial(self._lap_with_ranks, run) if job.case.ranks > 1 else None
        )
        if not passes.before_warm_up():
            return WRONG
        sampler.warm_up(self._least_warm_up_seconds(job))
        measurement = sampler.in_turns(self._exchange) if paired else None
        if paired and not measurement:
            load = OtherLoad()
            sampler.warm_up(self._least_warm_up_seconds(job))
        measurement = measurement or sampler.alone(load)
        self._last_sampled = time.monotonic()
        return measurement

    def _least_warm_up_seconds(self, job: Job) -> float:
        idle = job.case.ranks > 1 or time.monotonic() - self._last_sampled > _GPU_STAYS_WARM_SECONDS
        return IDLE_GPU_WARMUP_SECONDS if job.target.type == "gpu" and idle else 0.0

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
