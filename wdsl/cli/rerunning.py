"""Implements `wdsl ab` and `wdsl reproduce`, which run cases and then compare them."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Exit, Option

from wdsl.base.errors import InputError
from wdsl.cli import console, options
from wdsl.cli.among_ranks import among_ranks, with_ranks
from wdsl.cli.options import PageFormat
from wdsl.cli.running import leads_to, refuse_standard_output, watch

if TYPE_CHECKING:
    from wdsl.model import Record


def ab(
    context: Context,
    files: options.Files,
    old: Annotated[str, Option(metavar="BACKEND", help="The backend as it was.", show_default=False)],
    new: Annotated[str, Option(metavar="BACKEND", help="The backend as it is now.", show_default=False)],
    output: options.Output = None,
    format: options.FormattedOrPage = PageFormat.table,
    tolerance: options.Tolerance = "5%",
    budget: Annotated[
        str | None,
        Option(metavar="TIME", help="For all the cases together, such as 5min. By default 60s a case."),
    ] = None,
    strict: Annotated[
        bool, Option("--strict", help="Exit 1, and not 125, if a case has no verdict.")
    ] = False,
    only: options.Only = None,
    settings: options.Set = None,
    device: options.Device = None,
    allow_code: options.AllowCode = False,
    resume: options.Resume = False,
    dump: options.Dump = None,
    launcher: options.Launcher = None,
    hostnames: options.Hostnames = False,
    verbose: options.Verbose = False,
) -> None:
    """Time an old and a new backend in turns, until each case is the same, faster or slower."""
    from wdsl.api.ab import ab
    from wdsl.report.compare.sides import compare_sides
    from wdsl.report.compare.text import render_comparison

    share, seconds = options.share(tolerance), None if budget is None else options.budget_seconds(budget)
    with among_ranks() as ranks:
        refuse_standard_output(output)
        stated = with_ranks(settings or [], ranks)
        workloads = options.load_workloads(files, only, stated, {"--old": old, "--new": new})

        def start(**given: Any) -> "Record":
            return ab(workloads, tolerance=share, budget_seconds=seconds, **given).record

        comparison = compare_sides(watch(start, context, ranks), share)
    # The record's names for the sides, unlike the arguments, hold nothing private.
    titles = [
        ", ".join(each.backend for each in comparison.builds if each.side == side) or side
        for side in ("old", "new")
    ]
    console.show(render_comparison(comparison, format, titles))
    raise Exit(comparison.bisect_status(strict))


def reproduce(
    context: Context,
    record: Annotated[Path, Argument(metavar="RECORD")],
    output: options.Output = None,
    format: options.FormattedOrPage = PageFormat.table,
    only: options.Only = None,
    settings: options.Set = None,
    backend: options.BackendText = None,
    device: options.Device = None,
    data: Annotated[list[Path] | None, Option(metavar="DIR", help="Look for data files here too.")] = None,
    allow_code: options.AllowCode = False,
    source: Annotated[bool, Option("--source", help="Print the record's files, and run nothing.")] = False,
    tolerance: options.Tolerance = "5%",
    strict: options.StrictVerdicts = False,
    launcher: options.Launcher = None,
    verbose: options.Verbose = False,
) -> None:
    """Rerun a record's cases from the record alone, then compare."""
    from wdsl.api import reproducing
    from wdsl.cli import shorthands
    from wdsl.model.record_file import read_record
    from wdsl.report.compare.text import render_comparison
    from wdsl.report.text.source import source_text

    with among_ranks() as ranks:
        old, share = read_record(record), options.share(tolerance)
        if source:
            console.show(source_text(old))
            return
        refuse_standard_output(output)
        if output and leads_to(output, record.stat()):
            raise InputError("-o names the record that is being reproduced; give the new one another name")
        start = partial(
            reproducing.reproduce,
            old,
            data=[record.parent, *(data or ())],
            only=only or (),
            overrides=shorthands.overrides(settings, {"--backend": backend}),
        )
        with shorthands.errors_as_typed({"--backend": backend}):
            new = watch(start, context, ranks)
    comparison = reproducing.comparison(old, new, share)
    console.show(render_comparison(comparison, format, [record.name, "this run"]))
    raise Exit(comparison.exit_status(strict, reproducing=True))
