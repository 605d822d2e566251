"""Implements `wdsl report`, `wdsl compare` and `wdsl history`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from wdsl.cli import console, options
from wdsl.cli.options import PageFormat

if TYPE_CHECKING:
    from wdsl.model import Record


def report(
    records: Annotated[list[Path], Argument(metavar="RECORD...")],
    format: options.FormattedOrPage = PageFormat.table,
) -> None:
    """Show saved results."""
    from wdsl.model.record_file import read_record

    show_records([read_record(path) for path in records], format, titles_of(records))


def compare(
    old: Annotated[Path, Argument(metavar="OLD")],
    new: Annotated[Path, Argument(metavar="NEW")],
    format: options.FormattedOrPage = PageFormat.table,
    tolerance: options.Tolerance = "5%",
    strict: options.StrictVerdicts = False,
) -> None:
    """Give a verdict on each case of two records, and show how their environments differ."""
    from wdsl.model.record_file import read_record
    from wdsl.report.compare.records import compare
    from wdsl.report.compare.text import render_comparison

    comparison = compare(read_record(old), read_record(new), options.share(tolerance))
    console.show(render_comparison(comparison, format, titles_of([old, new])))
    raise Exit(comparison.exit_status(strict))


def history(
    records: Annotated[list[Path] | None, Argument(metavar="RECORD...", show_default=False)] = None,
    git: Annotated[
        Path | None, Option(metavar="PATH", help="Read this record from each commit that changed it.")
    ] = None,
    only: options.Only = None,
    tolerance: options.Tolerance = "5%",
    format: options.FormattedOrPage = PageFormat.table,
) -> None:
    """Show each case over many records or commits, and where it changed."""
    from wdsl.api.history import history
    from wdsl.report.history.text import render_history

    found = history(records or (), git=git, only=only or (), tolerance=options.share(tolerance))
    console.show(render_history(found, format))


def titles_of(paths: Sequence[Path]) -> list[str]:
    """Name the files by their last parts, unless two of those are the same. A page may be published."""
    names = [path.name for path in paths]
    if len(set(names)) == len(names):
        return names
    from wdsl.runner.privacy import public_path

    return list(map(public_path, paths))


def show_records(records: "Sequence[Record]", format: str, titles: Sequence[str] = ()) -> None:
    from wdsl.report import render

    console.show(render(records, format, titles))
