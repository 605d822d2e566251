"""Records to text. Everything here is pure, and what a format needs is imported when it is asked for."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from wdsl.errors import InputError

if TYPE_CHECKING:
    from wdsl.record import Record


def render(records: "Sequence[Record]", format: str = "table", titles: Sequence[str] = ()) -> str:
    """Records as `table`, `md`, `csv`, `json` or `html`, with no final newline.

    `titles`, such as the files' names, tell several records apart; by default they are numbered.
    """
    titles = titles or [f"record {number}" for number in range(1, len(records) + 1)]
    if format in ("table", "md"):
        from wdsl.report import document, summary

        parts: list[document.Part] = []
        for title, record in zip(titles, records, strict=True):
            if len(records) > 1:
                parts.append(document.Heading(title))
            parts += summary.summary(record)
        return document.write(parts, format)
    if format == "csv":
        from wdsl.report.tidy import tidy_csv

        return tidy_csv(records, titles)
    if format == "json":
        from wdsl.report.document import as_json

        return as_json(records[0] if len(records) == 1 else list(records))
    raise InputError(f"there is no {format} format; use table, md, csv, json or html")
