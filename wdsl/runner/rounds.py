"""Runs the work in order: block by block, each block's cases in turn, round after round."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from wdsl.model import Job, Measurement, Row
from wdsl.runner.journal import Journal
from wdsl.runner.machine import Machine
from wdsl.runner.operand_store import operand_store
from wdsl.runner.pairs import IsPrecise, can_pair, measure_beside
from wdsl.runner.workers.messages import Measure


class Step(NamedTuple):
    """A step is one round of one case that is about to run."""

    row: Row
    round: int
    done: int
    total: int


class Rounds:
    """Measures all that the journal lacks. A case that is not ok gets no further rounds."""

    def __init__(
        self,
        rows: Sequence[Row],
        machine: Machine,
        journal: Journal,
        dump: Path | None,
        on_step: Callable[[Step], None],
    ) -> None:
        self.rows, self.journal = rows, journal
        self._machine, self._dump, self._on_step = machine, dump, on_step
        self.jobs = {index: row.job for index, row in enumerate(rows) if row.job}
        self._done, self._total = 0, sum(job.case.rounds for job in self.jobs.values())

    def run_as_planned(self) -> None:
        for _, indexes in groupby(self.jobs, key=lambda index: self.rows[index].entry.block):
            block = {index: self.jobs[index].case.rounds for index in indexes}
            with operand_store() as store:
                for number in range(max(block.values())):
                    planned = [index for index, rounds in block.items() if number < rounds]
                    due = [index for index in planned if self.is_due(index, number)]
                    self._done += len(planned) - len(due)
                    self.run_one(due, store)

    def measured(self, index: int) -> Sequence[Measurement]:
        return self.journal.rounds.get(index, ())

    def is_due(self, index: int, number: int) -> bool:
        """Say whether the row's next round is the one with this number."""
        measured = self.measured(index)
        return len(measured) == number and all(each.status == "ok" for each in measured)

    def run_one(self, due: Sequence[int], store: str, is_precise: IsPrecise | None = None) -> None:
        """Give each of these rows a round, in fresh processes."""
        partners: dict[int, list[int]] = {index: [] for index in due}
        for index in due:
            baseline = self.rows[index].baseline_index
            if (
                baseline is not None
                and baseline in partners
                and can_pair(self.jobs[index], self.jobs[baseline])
            ):
                partners[baseline].append(index)
                del partners[index]
        for index, paired in partners.items():
            if not paired:
                self._keep(index, self._machine.measure(self._begin(index, store)))
                continue
            side = self._machine.side(self._begin(index, store), is_baseline=True)
            for partner in paired:
                case = self._machine.side(self._begin(partner, store), is_baseline=False)
                self._keep(partner, measure_beside(side, case, is_precise))
            self._keep(index, side.finish())
        self._machine.end_round()

    def _begin(self, index: int, store: str) -> Measure:
        row, measured = self.rows[index], self.measured(index)
        self._total = max(self._total, self._done + 1)
        self._on_step(Step(row, len(measured), self._done, self._total))
        self._done += 1
        path = str(_dump_path(self._dump, index, row)) if self._dump else None
        return Measure(_after(self.jobs[index], measured), not measured, store, path)

    def _keep(self, index: int, measurement: Measurement) -> None:
        self.journal.add(index, _of_same_code(measurement, self.journal.code))


def is_finished(row: Row, measured: Sequence[Measurement]) -> bool:
    return not row.job or len(measured) >= row.entry.case.rounds or any(m.status != "ok" for m in measured)


def _after(job: Job, measured: Sequence[Measurement]) -> Job:
    first_plan = measured[0].plan if measured else None
    return replace(job, first_details=first_plan.details) if first_plan else job


def _of_same_code(measurement: Measurement, code: Mapping[str, str]) -> Measurement:
    """Fail a measurement whose code has changed, since a record holds only one text under each path."""
    for path, text in measurement.code.items():
        if code.get(path, text) != text:
            reason = (
                f"{path} has changed since the run began, or an earlier workload has another of that name"
            )
            return Measurement(status="failed", reason=reason)
    return measurement


def _dump_path(directory: Path, index: int, row: Row) -> Path:
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", row.entry.name)[:60]
    return directory / f"{index:04d}-{name}-{row.entry.case.backend.name}.npz"
