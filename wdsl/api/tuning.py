"""Searches a kernel's declared parameters on this machine."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

from msgspec import Struct
from msgspec.structs import replace

from wdsl import catalog
from wdsl.api.running import admit
from wdsl.case import Until
from wdsl.catalog import Manifest
from wdsl.compiler.lower import lower
from wdsl.compiler.planning import Planner
from wdsl.errors import InputError, UnavailableError
from wdsl.measurement import headline
from wdsl.plan import Job
from wdsl.runner.machine import Machine
from wdsl.runner.messages import Measure
from wdsl.runner.scratch import operand_store
from wdsl.workload import Entry, Workload

Params = dict[str, int]

_QUICK = Until(noise=0.01, min=5, time=0.1)
_REAL_GAIN = 0.99
_SHORTEST_TIMEOUT_SECONDS = 10.0


class Trial(Struct, frozen=True):
    params: Params
    seconds: float | None
    reason: str | None = None
    """Why it has no time: it was wrong, crashed, hung or did not build."""


class Tuning(Struct, frozen=True):
    """The search for one case. Its first trial is the default plan."""

    entry: Entry
    job: Job | None
    trials: tuple[Trial, ...] = ()
    best: Trial | None = None
    reason: str | None = None


class TuningInterrupted(KeyboardInterrupt):
    """Ctrl-C during `tune`. The last of `tunings` was cut short, so its best was timed only once."""

    def __init__(self, tunings: list[Tuning]) -> None:
        super().__init__()
        self.tunings = tunings


def tune(
    workload: Workload,
    *,
    budget_seconds: float = 60.0,
    device: str | None = None,
    allow_code: bool = False,
    on_trial: Callable[[Entry, Trial], None] | None = None,
) -> list[Tuning]:
    """Share the budget among the cases on `cpu`, `vulkan` and `opencl`. Stated `params` stay as they are."""
    (workload,) = admit(workload, device, allow_code)
    with closing(Machine()) as machine, operand_store() as store:
        planner = Planner(workload, machine.probe)
        entries = [
            replace(entry, case=case)
            for entry in workload.entries
            for case in planner.expand(replace(entry.case, ranks=1, group=1))
            if "params" in catalog.backends()[case.backend.name].options
        ]
        if not entries:
            raise InputError(f"{workload.source.main} has no case on cpu, vulkan or opencl to tune")
        tunings = []
        end = time.monotonic() + budget_seconds
        for done, entry in enumerate(entries):
            row = planner.row(entry)
            if row.job is None:
                tunings.append(Tuning(entry, None, reason=row.reason))
                continue
            search = _Search(entry, row.job, planner.manifest(entry.case.backend), machine, store, on_trial)
            try:
                search.run((end - time.monotonic()) / (len(entries) - done))
                machine.end_round()
            except KeyboardInterrupt:
                raise TuningInterrupted([*tunings, search.outcome()]) from None
            tunings.append(search.outcome())
        return tunings


class _Search:
    """Best first: try next an untried neighbour, one or two parameters away, of the fastest trial."""

    def __init__(
        self,
        entry: Entry,
        job: Job,
        manifest: Manifest,
        machine: Machine,
        store: str,
        on_trial: Callable[[Entry, Trial], None] | None,
    ) -> None:
        self._entry, self._job, self._machine, self._store = entry, job, machine, store
        self._on_trial = on_trial
        self._kernel = next(kernel for kernel in manifest.kernels if kernel.name == job.plan.kernel)
        self._manifest = manifest.only(self._kernel)
        self._timeout_seconds = job.case.timeout
        self._seen: set[tuple[int, ...]] = set()
        self._trials: list[Trial] = []
        self._best: Trial | None = None

    def outcome(self) -> Tuning:
        reason = None if self._best else self._trials[0].reason if self._trials else "interrupted"
        return Tuning(self._entry, self._job, tuple(self._trials), self._best, reason)

    def run(self, budget_seconds: float) -> None:
        started, trials = time.monotonic(), self._trials
        frontier: list[tuple[float, Iterator[Job]]] = []
        job: Job | None = self._planned(self._job.plan.params) or self._job
        while job and (not trials or time.monotonic() - started < budget_seconds):
            trials.append(trial := self._try(job))
            if trial.seconds and trial.seconds < ((self._best and self._best.seconds) or math.inf):
                self._best = trial
            if len(trials) == 1:
                # A candidate that takes many times as long as the default is as good as hung.
                patience_seconds = max(_SHORTEST_TIMEOUT_SECONDS, 5 * (time.monotonic() - started))
                self._timeout_seconds = min(self._timeout_seconds, patience_seconds)
            frontier.append((trial.seconds or math.inf, self._neighbours(trial.params)))
            frontier.sort(key=lambda pair: pair[0])
            job = next((each for _, neighbours in frontier for each in neighbours), None)
        trials[0], self._best = self._confirmed(trials[0], self._best)

    def _confirmed(self, default: Trial, best: Trial | None) -> tuple[Trial, Trial | None]:
        """The default and the winner, timed again side by side: the least of many noisy times flatters."""
        if best is None or best is default or default.seconds is None:
            return default, best
        default, best = (self._try(self._job_with(trial.params)) for trial in (default, best))
        won = best.seconds and (not default.seconds or best.seconds < _REAL_GAIN * default.seconds)
        return default, best if won else default if default.seconds else None

    def _neighbours(self, params: Params) -> Iterator[Job]:
        free = [name for name in self._kernel.params if name not in self._job.case.backend.params]
        moves = []
        for name in free:
            ordered = sorted(self._kernel.params[name])
            here = ordered.index(params[name]) if params[name] in ordered else 0
            moves += [
                (abs(place - here), name, value) for place, value in enumerate(ordered) if place != here
            ]
        moves.sort(key=lambda move: move[0])
        changes = [{name: value} for _, name, value in moves]
        steps = [(name, value) for distance, name, value in moves if distance == 1]
        changes += [dict((one, other)) for one in steps for other in steps if one[0] < other[0]]
        return filter(None, (self._planned(params | change) for change in changes))

    def _planned(self, params: Params) -> Job | None:
        """The job with these parameters, unless it breaks a constraint or has been tried."""
        key = tuple(params[name] for name in self._kernel.params)
        if key not in self._seen:
            self._seen.add(key)
            with suppress(UnavailableError):
                return self._job_with(params)
        return None

    def _job_with(self, params: Params) -> Job:
        job = self._job
        case = replace(
            job.case,
            backend=replace(job.case.backend, params=params, coop=job.plan.coop),
            reps=_QUICK,
            verify="once",
            timeout=self._timeout_seconds,
        )
        return replace(job, case=case, plan=lower(case, job.target, self._manifest))

    def _try(self, job: Job) -> Trial:
        measurement = self._machine.measure(Measure(job, store=self._store))
        seconds = headline(job.case.stat, measurement.samples) if measurement.status == "ok" else None
        trial = Trial(job.plan.params, seconds, measurement.reason)
        if self._on_trial:
            self._on_trial(self._entry, trial)
        return trial
