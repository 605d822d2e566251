"""Implements `wdsl run`, and what the other commands that run cases share."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from typer import Context, Exit

from wdsl.base.errors import InputError
from wdsl.cli import console, options, records
from wdsl.cli.among_ranks import among_ranks, with_ranks
from wdsl.cli.options import Format

if TYPE_CHECKING:
    from wdsl.model import Record, Workload
    from wdsl.runner.mpi.ranks import Ranks

_PASSED_ON = ("output", "resume", "device", "allow_code", "dump", "launcher", "hostnames")
"""These options go unchanged to `wdsl.run`, from each command that declares them."""


def run(
    context: Context,
    files: options.Files,
    output: options.Output = None,
    format: options.Formatted = Format.table,
    only: options.Only = None,
    settings: options.Set = None,
    backend: options.BackendText = None,
    device: options.Device = None,
    allow_code: options.AllowCode = False,
    resume: options.Resume = False,
    strict: options.Strict = False,
    dump: options.Dump = None,
    launcher: options.Launcher = None,
    hostnames: options.Hostnames = False,
    verbose: options.Verbose = False,
) -> None:
    """Compile, run and verify workloads."""
    from wdsl.api import running
    from wdsl.report.text.source import embedding_notice

    with among_ranks() as ranks:
        refuse_standard_output(output)
        workloads = options.load_workloads(
            files, only, with_ranks(settings or [], ranks), {"--backend": backend}
        )
        record = watch(partial(running.run, workloads), context, ranks)
    if format == Format.json and not output and (notice := embedding_notice(record)):
        console.say(notice)
    records.show_records([record], format)
    raise Exit(exit_status(record, workloads, strict))


def refuse_standard_output(output: Path | None) -> None:
    """Refuse an `-o` that is standard output, where the record and the table would run into one another."""
    with suppress(OSError):
        if output and str(output) != os.devnull and (str(output) == "-" or leads_to(output, os.fstat(1))):
            raise InputError(f"-o {output} is standard output; to print the record, use --format json")


def leads_to(path: Path, file: os.stat_result) -> bool:
    with suppress(OSError):
        return os.path.samestat(path.stat(), file)
    return False


def watch(start: "Callable[..., Record]", context: Context, ranks: "Ranks | None") -> "Record":
    """Call `start` with the command's options for `wdsl.run`, and show its progress.

    If the run is cut short or cannot be saved, still show what it measured.
    """
    from wdsl.api.running import Interrupted, NotSavedError
    from wdsl.cli.progress import describe, progress
    from wdsl.runner.rounds import Step

    given = {name: context.params[name] for name in _PASSED_ON if name in context.params}
    format, on_output = context.params["format"], console.say if context.params["verbose"] else None
    try:
        with progress() as update:

            def on_step(step: Step) -> None:
                entry = step.row.entry
                of = f" of {entry.case.rounds}" if step.round < entry.case.rounds else ""
                where = f"round {step.round + 1}{of}"
                update(f"{where}: {describe(entry.name, entry.case)}", step.done, step.total)

            return start(**given, ranks=ranks, on_step=on_step, on_output=on_output, on_notice=console.say)
    except Interrupted as interrupted:
        records.show_records([interrupted.record], format)
        saved = f"; {interrupted.path} holds what had finished" if interrupted.path else ""
        console.say(f"interrupted{saved}")
        raise Exit(console.INTERRUPTED) from None
    except NotSavedError as error:
        records.show_records([error.record], format)
        raise


def exit_status(record: "Record", workloads: "Sequence[Workload]", strict: bool) -> int:
    from wdsl.report.text.expectations import claims_of, claims_status

    results = record.results
    status = claims_status(claim for result in results for claim in claims_of(result))
    if status == console.FAILED or any(result.status in ("wrong", "failed") for result in results):
        return console.FAILED
    if all(result.status == "skipped" for result in results):
        console.say("nothing could run; `wdsl devices` shows what this machine has")
        return console.NOTHING_RAN
    if status:
        console.say('an `expect` could not be tested; limit it with `on "DEVICE"` or `where`, or use --only')
    if strict:
        options.enforce_strict(workloads, _shortfalls(record))
    return status


def _shortfalls(record: "Record") -> list[str]:
    """List what only `--strict` holds against a run."""
    from wdsl.report.text.expectations import claims_of

    results = record.results
    bound = {result.block for result in results if any(outcome.binds for outcome in result.expects)}
    found = [
        f"no expect of {result.block!r} applies to this device"
        for result in results
        if result.expects and result.block not in bound
    ]
    found += [
        f"{claim.expect.text!r} is untested: {claim.reason}"
        for result in results
        for claim in claims_of(result)
        if claim.outcome == "untested"
    ]
    if skipped := sum(result.status == "skipped" for result in results):
        found.append(f"{skipped} of {len(results)} cases were skipped")
    return list(dict.fromkeys(found))
