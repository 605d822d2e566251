"""Searches a kernel's declared parameters on this machine."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from wdsl.api.running import admit
from wdsl.api.search import Search, Trial
from wdsl.base.errors import InputError
from wdsl.model import Entry, Job, Workload
from wdsl.planning.rows import Planner
from wdsl.runner.machine import Machine
from wdsl.runner.operand_store import operand_store
from wdsl.runner.turns import Turns


class Tuning(Struct, frozen=True):
    """A tuning is the outcome of the search for one case. Its first trial is the default plan."""

    entry: Entry
    job: Job | None
    trials: tuple[Trial, ...] = ()
    best: Trial | None = None
    reason: str | None = None
    changes: dict[str, int] = {}
    """These are the stated parameters, and those of the best trial that the defaults do not give."""


class TuningInterrupted(KeyboardInterrupt):
    """Ctrl-C stopped `tune`. The last of `tunings` may have been cut short before any gain was confirmed."""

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
    """Share the budget among the cases whose backends take `params`. Stated ones stay as they are."""
    (workload,) = admit(workload, device, allow_code)
    with operand_store() as store, closing(Machine()) as machine, closing(Turns()) as turns:
        planner = Planner(workload, machine.probe)
        entries = [
            replace(entry, case=case)
            for entry in workload.entries
            for case in planner.expand(replace(entry.case, ranks=1, group=1))
            if "params" in case.backend.info.options
        ]
        if not entries:
            raise InputError(
                f"{workload.source.main} has no case on cpu, vulkan, opencl, cuda or python to tune"
            )
        tunings: list[Tuning] = []
        end = time.monotonic() + budget_seconds
        for done, entry in enumerate(entries):
            try:
                row = planner.row(entry)  # This may ask a driver for its devices, which takes seconds.
            except KeyboardInterrupt:
                raise TuningInterrupted(tunings) from None
            if row.job is None:
                tunings.append(Tuning(entry, None, reason=row.reason))
                continue
            tell = partial(on_trial, entry) if on_trial else lambda trial: None
            search = Search(row.job, planner.manifest(entry.case.backend), turns, store, tell)
            try:
                search.run((end - time.monotonic()) / (len(entries) - done))
            except KeyboardInterrupt:
                raise TuningInterrupted([*tunings, _outcome(entry, row.job, search)]) from None
            tunings.append(_outcome(entry, row.job, search))
        return tunings


def _outcome(entry: Entry, job: Job, search: Search) -> Tuning:
    reason = None if search.best else search.trials[0].reason if search.trials else "interrupted"
    return Tuning(entry, job, tuple(search.trials), search.best, reason, search.changes())
