"""Turns rows, and whichever of their rounds have been measured, into a record that is fit to publish."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from wdsl.model import Record, Row
from wdsl.model.record import VERSION, Environment, Provenance
from wdsl.runner import ceilings, privacy
from wdsl.runner.journal import Journal
from wdsl.runner.results import results
from wdsl.runner.rounds import is_finished


def record_of(
    rows: Sequence[Row], journal: Journal, source: Provenance, setting: Environment, hostnames: bool
) -> Record:
    used = (replace(row.job.target, uuid="") for row in rows if row.job)
    targets = {(t.backend, t.family, t.index, t.name, *t.versions.values()): t for t in used}
    peaks = ceilings.load(targets.values())
    finished = []
    for row, result in zip(rows, results(rows, journal.rounds, hostnames), strict=True):
        if row.job:
            result = ceilings.with_share(result, row.job.target, peaks.get(row.job.target.name, {}))
        finished.append(replace(result, dump=result.dump and privacy.public_path(Path(result.dump))))
    measured = (each for rounds in journal.rounds.values() for each in rounds)
    gpu_state = {each.plan.device: each.gpu_state for each in measured if each.plan and each.gpu_state}
    record = Record(
        version=VERSION,
        complete=all(is_finished(row, journal.rounds.get(index, ())) for index, row in enumerate(rows)),
        source=replace(source, code=source.code | journal.code),
        environment=replace(setting, devices=tuple(targets.values()), gpu_state=gpu_state, ceilings=peaks),
        results=tuple(finished),
    )
    return privacy.scrub(record)
