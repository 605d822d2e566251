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
from wdsl.runner.workers.messages import Measure


class Step(NamedTuple):
    """A step is one round of one case that is about to run."""

    row: Row
    round: int
    done: int
    total: int


def run_rounds(
    rows: Sequence[Row],
    machine: Machine,
    journal: Journal,
    dump: Path | None,
    on_step: Callable[[Step], None],
) -> None:
    """Measure all that the journal lacks. A case that is not ok gets no further rounds."""
    total = sum(row.entry.case.rounds for row in rows if row.job)
    done = 0
    for _, block in groupby(enumerate(rows), key=lambda numbered: numbered[1].entry.block):
        runnable = [(index, row, row.job) for index, row in block if row.job]
        with operand_store() as store:
            for round_index in range(max((job.case.rounds for _, _, job in runnable), default=0)):
                for index, row, job in runnable:
                    measured = journal.rounds.get(index, [])
                    if len(measured) == round_index and not is_finished(row, measured):
                        on_step(Step(row, round_index, done, total))
                        path = str(_dump_path(dump, index, row)) if dump else None
                        request = Measure(_after(job, measured), round_index == 0, store, path)
                        measurement = machine.measure(request)
                        journal.add(index, _of_same_code(measurement, journal.code))
                    if round_index < job.case.rounds:
                        done += 1
                machine.end_round()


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
