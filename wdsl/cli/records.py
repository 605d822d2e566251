"""Implements `wdsl report` and `wdsl compare`."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from wdsl.cli import console, options
from wdsl.cli.options import Format

if TYPE_CHECKING:
    from wdsl.model import Record


class ReportFormat(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    md = "md"
    html = "html"


def report(
    records: Annotated[list[Path], Argument(metavar="RECORD...")],
    format: Annotated[
        ReportFormat, Option("--format", case_sensitive=False, help="What goes to standard output.")
    ] = ReportFormat.table,
) -> None:
    """Show saved results."""
    from wdsl.model.record_file import read_record

    show_records([read_record(path) for path in records], format, [path.name for path in records])


def compare(
    old: Annotated[Path, Argument(metavar="OLD")],
    new: Annotated[Path, Argument(metavar="NEW")],
    format: options.Formatted = Format.table,
    tolerance: options.Tolerance = "5%",
    strict: options.StrictVerdicts = False,
) -> None:
    """Give a verdict on each case of two records, and show how their environments differ."""
    from wdsl.model.record_file import read_record

    raise Exit(show_comparison(read_record(old), read_record(new), options.share(tolerance), format, strict))


def show_records(records: "Sequence[Record]", format: str, titles: Sequence[str] = ()) -> None:
    from wdsl.report import render

    console.show(render(records, format, titles))


def show_comparison(
    old: "Record", new: "Record", tolerance: float, format: str, strict: bool, reproducing: bool = False
) -> int:
    """Print the comparison and return the exit status."""
    from wdsl.report.compare.records import compare
    from wdsl.report.compare.text import render_comparison

    comparison = compare(old, new, tolerance)
    console.show(render_comparison(comparison, format))
    return comparison.exit_status(strict, reproducing)
