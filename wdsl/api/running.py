"""Runs workloads and makes their record."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from wdsl.api import output as record_output
from wdsl.api import provenance, resuming
from wdsl.base.errors import InputError, UnavailableError
from wdsl.language.evaluate import paths
from wdsl.model import Backend, Record, Row, Target, Workload
from wdsl.model.record import Settling
from wdsl.model.record_file import PathLike
from wdsl.planning.rows import Probe, plan_workloads
from wdsl.report.text.source import embedding_notice
from wdsl.runner import environment
from wdsl.runner.interrupts import Interrupts
from wdsl.runner.journal import Journal, unfinished
from wdsl.runner.machine import Machine
from wdsl.runner.recording import record_of
from wdsl.runner.rounds import Rounds, Step
from wdsl.runner.settling import run_until_settled

if TYPE_CHECKING:
    from wdsl.runner.mpi.ranks import Ranks


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a run. `record` holds what had finished, and is saved at `path` if one was asked for."""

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
    """Plan each case on this machine without running it. A row holds its job, or the reason for a skip."""
    with closing(Machine()) as machine:
        return plan_workloads(admit(workload, device, allow_code), lambda backend, _: machine.probe(backend))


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
    on_notice: Callable[[str], None] | None = None,
    settling: Settling | None = None,
    resumable: bool = True,
) -> Record:
    """Plan, time and verify every case. The arguments are the options of `wdsl run`.

    `on_step` hears of each round of each case before it runs, and `on_output` gets what workers print.
    `on_notice` is told which files a saved record embeds, and what became of an earlier record or journal.
    `ranks` is for a process that is itself MPI's rank 0. `software=False` skips software devices.
    `settling` is for `ab`: it decides which rounds run, and each case then has its baseline to itself.
    If it leaves a case without a verdict, the journal is kept, unless `resumable` is false.
    """
    workloads = admit(workload, device, allow_code)
    path, dump_directory = (None if each is None else Path(each) for each in (output, dump))
    if resume and path is None:
        raise InputError("--resume needs the record's path: add -o RECORD")
    notify = on_notice or (lambda text: None)
    with record_output.reserved(path):
        if dump_directory:
            record_output.make_directory(dump_directory)
        source, setting = replace(provenance.describe(workloads), ab=settling), environment.describe()
        journal_path = path and record_output.journal_path(path)
        lacks_journal = resume and not (journal_path and unfinished(journal_path))
        if path and lacks_journal and (done := resuming.finished_record(path, source, workloads)):
            return done

        rows: list[Row] | None = None
        journal = Journal(None, "", resume=False)
        with Interrupts() as interrupts, closing(Machine(launcher, ranks, on_output)) as machine:
            interrupted = is_open = False
            try:
                probe = machine.probe if software else _without_software(machine.probe)
                rows = plan_workloads(workloads, probe, own_baselines=settling is not None)
                is_unchanged = partial(resuming.is_unchanged, workloads)
                journal = Journal(journal_path, resuming.fingerprint(source, rows), resume, is_unchanged)
                journal.code |= source.code
                if journal.notice:
                    notify(journal.notice)
                rounds = Rounds(rows, machine, journal, dump_directory, on_step or (lambda step: None))
                if settling:
                    is_open = run_until_settled(rounds, settling) and resumable
                else:
                    rounds.run_as_planned()
                interrupts.hold()
            except KeyboardInterrupt:
                interrupted = True
            record = record_of(rows or (), journal, source, setting, hostnames)
            # The rounds that `ab` adds are in no plan, so the rows cannot show that some are missing.
            if interrupted and (rows is None or settling):
                record = replace(record, complete=False)
            saved = path and _save(record, path, journal, is_open)
    if is_open and journal_path and not journal.trouble:
        notify(f"{journal_path} is kept, as a case has no verdict yet; --resume adds rounds")
    if path and not saved:
        notify(f"{path} is kept as it was, since every case was skipped")
    if saved and (notice := embedding_notice(record)):
        notify(notice)
    if interrupted or interrupts.seen:
        raise Interrupted(record, saved)
    return record


def admit(workload: Workload | Sequence[Workload], device: str | None, allow_code: bool) -> list[Workload]:
    """Note `--device` in the workloads, and refuse any that names code unless that is allowed."""
    workloads = [workload] if isinstance(workload, Workload) else list(workload)
    if not workloads:
        raise InputError("there is no workload to run")
    for each in workloads:
        code = [backend.code for backend in each.backends() if backend.code]
        if code and not allow_code:
            raise InputError(
                f"{each.source.main} names code to load ({', '.join(map(repr, dict.fromkeys(code)))}). "
                "If you trust it, add --allow-code."
            )
        paths.check_code_exists(each)
    if device is None:
        return workloads
    return [replace(each, source=replace(each.source, device=str(device))) for each in workloads]


def _without_software(probe: Probe) -> Probe:
    def hardware(backend: Backend, ranks: int) -> Sequence[Target]:
        targets = probe(backend, ranks)
        if found := [target for target in targets if target.type != "software"]:
            return found
        name, index = targets[0].name, targets[0].index
        raise UnavailableError(f"no GPU, only the software device {name}; --device {index} runs on it")

    return hardware


def _save(record: Record, path: Path, journal: Journal, is_open: bool) -> Path | None:
    try:
        saved = record_output.save(record, path, journal.resumed)
    except OSError as error:
        rest = journal.trouble or "the journal has the results: make room, and run again with --resume"
        raise NotSavedError(f"cannot write the record to {path}: {error.strerror}; {rest}", record) from None
    if is_open:
        journal.outlive_record()
    elif record.complete:
        journal.discard()
    return saved
