"""Workloads to a record."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from wdsl.api import output as record_output
from wdsl.api import provenance
from wdsl.case import Backend
from wdsl.compiler import planning
from wdsl.errors import InputError, UnavailableError
from wdsl.plan import Row
from wdsl.record import VERSION, Environment, Provenance, Record
from wdsl.runner import ceilings, environment, privacy
from wdsl.runner.interrupts import Interrupts
from wdsl.runner.journal import Journal
from wdsl.runner.machine import Machine
from wdsl.runner.results import results
from wdsl.runner.rounds import Step, is_finished, run_rounds
from wdsl.target import Target
from wdsl.workload import Workload

if TYPE_CHECKING:
    from wdsl.runner.ranks import Ranks

PathLike = str | os.PathLike[str]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run. `record` holds what had finished, and is saved at `path` if one was asked for."""

    def __init__(self, record: Record, path: Path | None) -> None:
        super().__init__()
        self.record, self.path = record, path


class NotSavedError(InputError):
    """The run ended, but its record could not be written."""

    def __init__(self, message: str, record: Record) -> None:
        super().__init__(message)
        self.record = record


def plan_rows(
    workload: Workload | Sequence[Workload], *, device: str | None = None, allow_code: bool = False
) -> list[Row]:
    """What would run on this machine, or why not."""
    with closing(Machine()) as machine:
        return planning.plan_rows(
            admit(workload, device, allow_code), lambda backend, _: machine.probe(backend)
        )


def run(
    workload: Workload | Sequence[Workload],
    *,
    output: PathLike | None = None,
    resume: bool = False,
    device: str | None = None,
    allow_code: bool = False,
    dump: PathLike | None = None,
    launcher: str | None = None,
    hostnames: bool = False,
    on_step: Callable[[Step], None] | None = None,
    on_output: Callable[[str], None] | None = None,
    ranks: "Ranks | None" = None,
    software: bool = True,
) -> Record:
    """Plan, time and verify every case. The arguments are the options of `wdsl run`.

    `on_step` hears of each round of each case before it runs, and `on_output` gets what workers print.
    `ranks` is for a process that is itself MPI's rank 0. `software=False` skips software devices.
    """
    workloads = admit(workload, device, allow_code)
    path, dump_directory = (None if each is None else Path(each) for each in (output, dump))
    if resume and path is None:
        raise InputError("--resume needs the record's path: add -o RECORD")
    if path:
        record_output.check_writable(path)
    if dump_directory:
        record_output.make_directory(dump_directory)
    source, setting = provenance.describe(workloads), environment.describe()
    journal_path = path and record_output.journal_path(path)
    if path and resume and not (journal_path and journal_path.exists()) and (done := _finished(path, source)):
        return done

    rows: list[Row] | None = None
    journal = Journal(None, "", resume=False)
    with Interrupts() as interrupts, closing(Machine(launcher, ranks, on_output)) as machine:
        interrupted = False
        try:
            rows = planning.plan_rows(
                workloads, machine.probe if software else _without_software(machine.probe)
            )
            journal = Journal(journal_path, _fingerprint(source, rows), resume)
            run_rounds(rows, machine, journal, dump_directory, on_step or (lambda step: None))
            interrupts.hold()
        except KeyboardInterrupt:
            interrupted = True
        record = _record(rows or (), journal, source, setting, hostnames)
        record = replace(record, complete=record.complete and rows is not None)
        saved = path and _save(record, path, journal)
    if interrupted or interrupts.seen:
        raise Interrupted(record, saved)
    return record


def admit(workload: Workload | Sequence[Workload], device: str | None, allow_code: bool) -> list[Workload]:
    """The workloads with `--device` noted in them, unless one names code and that is not allowed."""
    workloads = [workload] if isinstance(workload, Workload) else list(workload)
    if not workloads:
        raise InputError("there is no workload to run")
    for each in workloads:
        if not allow_code and (
            code := [backend.code for backend in provenance.backends_of(each) if backend.code]
        ):
            raise InputError(
                f"{each.source.main} names code to load ({', '.join(map(repr, dict.fromkeys(code)))}). "
                "If you trust it, add --allow-code."
            )
    if device is None:
        return workloads
    return [replace(each, source=replace(each.source, device=str(device))) for each in workloads]


def _without_software(probe: planning.Probe) -> planning.Probe:
    def hardware(backend: Backend, ranks: int) -> Sequence[Target]:
        targets = probe(backend, ranks)
        if found := [target for target in targets if target.type != "software"]:
            return found
        name, index = targets[0].name, targets[0].index
        raise UnavailableError(f"no GPU, only the software device {name}; --device {index} runs on it")

    return hardware


def _finished(path: Path, source: Provenance) -> Record | None:
    """A complete record of these very workloads leaves nothing to resume."""
    existing = record_output.existing_record(path)
    if existing is None:
        return None
    published = privacy.scrub(replace(existing, source=source, results=())).source
    if _content(existing.source) != _content(published):
        raise InputError(f"cannot resume: the workload has changed since {path} was made")
    return existing if existing.complete else None


def _content(source: Provenance) -> Provenance:
    return replace(source, git_commit=None, git_dirty=None)


def _fingerprint(source: Provenance, rows: Sequence[Row]) -> str:
    planned = [(row.entry, row.job and row.job.plan) for row in rows]
    return hashlib.sha256(msgspec.json.encode((_content(source), planned))).hexdigest()


def _record(
    rows: Sequence[Row], journal: Journal, source: Provenance, setting: Environment, hostnames: bool
) -> Record:
    targets = {(t.backend, t.family, t.index, t.name): t for row in rows if (t := row.job and row.job.target)}
    peaks = ceilings.load(targets.values())
    finished = []
    for row, result in zip(rows, results(rows, journal.rounds, hostnames), strict=True):
        if row.job:
            result = ceilings.with_share(result, row.job.target, peaks.get(row.job.target.name, {}))
        finished.append(replace(result, dump=result.dump and privacy.public_path(Path(result.dump))))
    measured = (each for rounds in journal.rounds.values() for each in rounds)
    gpu_state = {each.plan.device: each.gpu_state for each in measured if each.plan and each.gpu_state}
    return privacy.scrub(
        Record(
            version=VERSION,
            complete=all(is_finished(row, journal.rounds.get(index, ())) for index, row in enumerate(rows)),
            source=source,
            environment=replace(
                setting, devices=tuple(targets.values()), gpu_state=gpu_state, ceilings=peaks
            ),
            results=tuple(finished),
        )
    )


def _save(record: Record, path: Path, journal: Journal) -> Path:
    try:
        saved = record_output.save(record, path, journal.resumed)
    except OSError as error:
        rest = journal.trouble or "the journal has the results: make room, and run again with --resume"
        raise NotSavedError(f"cannot write the record to {path}: {error.strerror}; {rest}", record) from None
    if record.complete:
        journal.discard()
    return saved
