"""Takes the samples of one round in a worker, alone or in turns with another worker."""

import time
from collections.abc import Callable

from wdsl.model import Job, Measurement, Timing
from wdsl.model.operands import SHORTEST_SECONDS
from wdsl.runner import sampling
from wdsl.runner.other_load import OtherLoad
from wdsl.runner.sampling import Lap
from wdsl.runner.workers import conditions, warnings
from wdsl.runner.workers.gpu_watch import GpuWatch
from wdsl.runner.workers.messages import Enough, Message, Sample, Sampled
from wdsl.runner.workers.passes import Passes

WRONG = Measurement(status="wrong")
_MOST_CALIBRATED_CORES = 4
_LONGEST_REPEATED_SECONDS = 0.25
"""Beside a sample this long, the time to fill the caches again does not show."""


class Sampler:
    def __init__(
        self, job: Job, passes: Passes, run: Callable[[int], Timing], timer: sampling.Timer | None
    ) -> None:
        """MPI ranks bring a `timer`, which times all of them together."""
        self._job, self._passes, self._run, self._timer = job, passes, run, timer or self._lap
        self._laps: list[Lap] = []
        self._timings: list[Timing] = []
        self._inner = 0
        self._gpu = GpuWatch(job.target)
        self._calibration_seconds = self._calibrated()

    def warm_up(self, least_seconds: float) -> None:
        self._inner = sampling.warm_up(self._timer, self._job.case, least_seconds)
        self._laps.clear()
        self._timings.clear()

    def alone(self, load: OtherLoad) -> Measurement:
        stopped = None
        while not stopped:
            if not self._sample_holds():
                return WRONG
            stopped = sampling.stop_reason(self._job.case.reps, self._laps)
        return self._measurement(Enough(len(self._laps), stopped, load.cores()))

    def in_turns(self, exchange: Callable[[Message], Message]) -> Measurement | None:
        """Do as the runner says. Give None if no partner stayed to the end."""
        measurement = None
        laps: tuple[Lap, ...] = ()
        while isinstance(order := exchange(Sampled(laps, self._inner)), Sample | Enough):
            if isinstance(order, Enough):
                measurement, laps = measurement or self._measurement(order), ()
                continue
            self._warm_again(order.warm_seconds)
            if not all(self._sample_holds() for _ in range(order.count)):
                return WRONG
            laps = tuple(self._laps[-order.count :])
        return measurement

    def _warm_again(self, seconds: float) -> None:
        """The partner has had the caches, and this worker's threads may have gone to sleep."""
        if self._laps[-1].wall_seconds < _LONGEST_REPEATED_SECONDS if self._laps else self._job.case.warmup:
            end = time.perf_counter() + seconds
            self._run(self._inner)
            while time.perf_counter() < end:
                self._run(self._inner)

    def _sample_holds(self) -> bool:
        self._laps.append(self._timer(self._inner))
        return self._passes.after_a_sample(len(self._laps))

    def _lap(self, calls: int) -> Lap:
        self._timings.append(timing := self._run(calls))
        seconds = timing.seconds(self._job.plan.clock)
        return Lap(seconds, seconds, max(timing.host_seconds, SHORTEST_SECONDS))

    def _calibrated(self) -> float:
        return conditions.calibration_seconds(min(self._job.plan.threads or 1, _MOST_CALIBRATED_CORES))

    def _measurement(self, end: Enough) -> Measurement:
        samples = tuple(float(f"{lap.seconds / self._inner:.6g}") for lap in self._laps[-end.count :])
        return Measurement(
            status="ok",
            samples=samples,
            inner=self._inner,
            stopped=end.stopped,
            gpu_state=self._gpu.state(),
            warnings=tuple(
                warnings.of_round(self._job, samples, self._timings[-end.count :], end.other_cores)
            ),
            calibration_seconds=float(f"{(self._calibration_seconds + self._calibrated()) / 2:.4g}"),
        )
