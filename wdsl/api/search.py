"""Searches for one case's fastest parameters."""

import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import combinations, islice

from msgspec import Struct
from msgspec.structs import replace

from wdsl.api.duel import FEWEST_PAIRS, REAL_GAIN, challenger_wins
from wdsl.base import host
from wdsl.base.errors import UnavailableError
from wdsl.catalog import Manifest, Tuned
from wdsl.model import Case, Job
from wdsl.model.case import Duration, Until
from wdsl.model.measurement import headline
from wdsl.planning.lower import lower
from wdsl.runner.turns import Turns
from wdsl.runner.workers.messages import Measure

Params = dict[str, int]

_QUICK = Until(noise=0.01, min=5, time=0.05)
_CAREFUL = Until(noise=0.0, min=3, time=0.1)
_GPU_WARMUP_SECONDS = 0.2
_CAREFUL_OVERHEAD_SECONDS = 0.1
"""It takes about this long to load a built kernel and its operands again."""
_FINALISTS = 3
_FARTHEST_IN_A_PAIR = 2
"""Where two parameters change at once, each moves at most this many places in its list of values."""
_SHORTEST_TIMEOUT_SECONDS = 10.0
_MOST_AT_ONCE = 12
_WORKER_BYTES = 1 << 30
"""A worker may need this much for an interpreter, a compiler and a driver's context, beside operands."""


class Trial(Struct, frozen=True):
    params: Params
    seconds: float | None
    reason: str | None = None
    """A trial without a time says here whether it was wrong, crashed, hung or did not build."""


class Search:
    """The search goes best first: it tries next what is one or two parameters away from the fastest trial."""

    def __init__(
        self, job: Job, manifest: Manifest, turns: Turns, store: str, on_trial: Callable[[Trial], None]
    ) -> None:
        self._job, self._turns, self._store, self._on_trial = job, turns, store, on_trial
        self._kernel = next(kernel for kernel in manifest.kernels if kernel.name == job.plan.kernel)
        self._manifest = manifest.only(self._kernel)
        self._timeout_seconds = job.case.timeout
        self._seen: set[tuple[int, ...]] = set()
        self.trials: list[Trial] = []
        """The first trial is the default plan."""
        self.best: Trial | None = None
        """The default is the best, if it runs, until another has beaten it beyond the noise."""

    def run(self, budget_seconds: float) -> None:
        started = time.monotonic()
        frontier: list[tuple[float, Iterator[Job]]] = []
        jobs = [self._planned(self._job.plan.params) or self._job]
        while jobs:
            batch_started = time.monotonic()
            for trial in self._try(jobs):
                self.trials.append(trial)
                self.best = self.trials[0] if self.trials[0].seconds else _fastest(self.trials)
                frontier.append((_seconds(trial), self._neighbours(trial.params)))
                self._on_trial(trial)
            spent_seconds = time.monotonic() - started
            if len(self.trials) == 1:
                patience_seconds = _patience_seconds(spent_seconds, budget_seconds)
                self._timeout_seconds = min(self._timeout_seconds, patience_seconds)
            else:
                spent_seconds += time.monotonic() - batch_started  # The finalists take about as long.
                spent_seconds += min(self._duel_seconds(), budget_seconds / 3)
            frontier.sort(key=lambda pair: pair[0])
            untried = (job for _, neighbours in frontier for job in neighbours)
            jobs = list(islice(untried, self._at_once() if spent_seconds < budget_seconds else 0))
        self._confirm(started + budget_seconds)

    def changes(self) -> Params:
        """Return enough of the best parameters that the defaults, which follow the shape, give the rest."""
        pinned = dict(self._job.case.backend.params)
        best = self.best.params if self.best else {}
        while wrong := best.items() - self._given_by_row(pinned).items():
            # Unlike stated values, a row's give way where the rest would break a constraint.
            pinned |= best if wrong <= pinned.items() else {name: best[name] for name, _ in sorted(wrong)}
            if pinned == best:
                break
        return pinned

    def _given_by_row(self, params: Params) -> Params:
        """Return what a case that states no parameters would get, if these were a `tuned` row."""
        row = Tuned(self._kernel.name, params, device=self._job.target.name)
        manifest = replace(self._manifest, tuned=(*self._manifest.tuned, row))
        with suppress(UnavailableError):
            return lower(self._case_with({}), self._job.target, manifest, self._job.locate).params
        return {}

    def _confirm(self, end: float) -> None:
        """Time the default and the fastest again, side by side: the least of many noisy times flatters."""
        default = self.trials[0]
        finalists = sorted(_beating(default, self.trials), key=_seconds)[:_FINALISTS]
        if not finalists:
            return
        jobs = [self._finalist(each.params) for each in (default, *finalists)]
        default, *finalists = map(self._told, self._try(jobs))
        self.trials[0] = default
        self.best = default if default.seconds else _fastest(finalists)
        if challenger := _fastest(_beating(default, finalists)):
            self._duel(default, challenger, end)

    def _duel(self, default: Trial, challenger: Trial, end: float) -> None:
        """Time the two in turn until it is settled. The times that chose the challenger are no evidence."""
        jobs = [self._finalist(each.params) for each in (default, challenger)]
        jobs = [replace(job, case=replace(job.case, verify="off")) for job in jobs]
        times: tuple[list[float], list[float]] = ([], [])
        won = None
        while won is None and (len(times[0]) < FEWEST_PAIRS or time.monotonic() < end):
            # They swap places, as one worker, or going first, can be worth a few percent.
            order = (1, 0) if len(times[0]) % 2 else (0, 1)
            for side, trial in zip(order, self._try([jobs[side] for side in order]), strict=True):
                times[side].append(_seconds(self._told(trial)))
            if math.inf in times[0] + times[1]:
                return
            won = challenger_wins(*times)
        self.trials[0] = replace(default, seconds=statistics.median(times[0]))
        self.best = replace(challenger, seconds=statistics.median(times[1])) if won else self.trials[0]

    def _duel_seconds(self) -> float:
        """Estimate the time of the shortest duel that can be won. It is 0 while there is no challenger."""
        if not _beating(self.trials[0], self.trials):
            return 0.0
        sampling_seconds = max(_CAREFUL.time, _CAREFUL.min * _seconds(self.trials[0]))
        return 2 * FEWEST_PAIRS * (_CAREFUL_OVERHEAD_SECONDS + _GPU_WARMUP_SECONDS + sampling_seconds)

    def _told(self, trial: Trial) -> Trial:
        self._on_trial(trial)
        return trial

    def _at_once(self) -> int:
        """Count the candidates that get a core each and fit in half the host's and the device's memory."""
        case, plan = self._job.case, self._job.plan
        each_bytes = _WORKER_BYTES + plan.memory_bytes + 2 * (case.input_bytes + case.output_bytes)
        memory_bytes = min(filter(None, (host.memory_bytes(), self._job.target.memory_bytes)))
        return max(1, min(_MOST_AT_ONCE, host.usable_cores(), memory_bytes // 2 // each_bytes))

    def _neighbours(self, params: Params) -> Iterator[Job]:
        free = [name for name in self._kernel.params if name not in self._job.case.backend.params]
        moves = []
        for name in free:
            ordered = sorted(self._kernel.params[name])
            here = ordered.index(params[name]) if params[name] in ordered else 0
            moves += [
                (abs(place - here), name, value) for place, value in enumerate(ordered) if place != here
            ]
        changes = [(distance, {name: value}) for distance, name, value in moves]
        near = [move for move in moves if move[0] <= _FARTHEST_IN_A_PAIR]
        changes += [
            (one[0] + other[0], dict((one[1:], other[1:])))
            for one, other in combinations(near, 2)
            if one[1] != other[1]
        ]
        changes.sort(key=lambda change: change[0])
        return filter(None, (self._planned(params | change) for _, change in changes))

    def _planned(self, params: Params) -> Job | None:
        """Make the job with these parameters, unless it breaks a constraint or has been tried."""
        key = tuple(params[name] for name in self._kernel.params)
        if key not in self._seen:
            self._seen.add(key)
            with suppress(UnavailableError):
                return self._job_with(params)
        return None

    def _finalist(self, params: Params) -> Job:
        """Make a carefully timed job. All warm up equally long, as a lasting load lowers a GPU's clocks."""
        job = self._job_with(params)
        long_warmup = job.target.type == "gpu" and job.case.warmup == "auto"
        warmup = Duration(_GPU_WARMUP_SECONDS) if long_warmup else job.case.warmup
        return replace(job, case=replace(job.case, reps=_CAREFUL, warmup=warmup))

    def _job_with(self, params: Params) -> Job:
        case = self._case_with(params)
        return replace(
            self._job, case=case, plan=lower(case, self._job.target, self._manifest, self._job.locate)
        )

    def _case_with(self, params: Params) -> Case:
        job = self._job
        return replace(
            job.case,
            backend=replace(job.case.backend, params=params, coop=job.plan.coop),
            reps=_QUICK,
            verify="once",
            timeout=self._timeout_seconds,
        )

    def _try(self, jobs: Sequence[Job]) -> Iterator[Trial]:
        width = self._at_once()
        for some in (jobs[first : first + width] for first in range(0, len(jobs), width)):
            measurements = self._turns.measure([Measure(job, store=self._store) for job in some])
            for job, measurement in zip(some, measurements, strict=True):
                seconds = headline(job.case.stat, measurement.samples) if measurement.status == "ok" else None
                yield Trial(job.plan.params, seconds, measurement.reason)


def _patience_seconds(default_seconds: float, budget_seconds: float) -> float:
    """A candidate is as good as hung at five times the default's time, or sooner if the budget is small."""
    affordable_seconds = min(5 * default_seconds, (budget_seconds - default_seconds) / 2)
    return max(_SHORTEST_TIMEOUT_SECONDS, 1.5 * default_seconds, affordable_seconds)


def _seconds(trial: Trial) -> float:
    return trial.seconds or math.inf


def _beating(default: Trial, trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if default.seconds and _seconds(trial) < REAL_GAIN * default.seconds]


def _fastest(trials: Sequence[Trial]) -> Trial | None:
    return min((trial for trial in trials if trial.seconds), key=_seconds, default=None)
