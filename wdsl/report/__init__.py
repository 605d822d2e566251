"""Presents the records of runs. It measures nothing, and imports what a format needs only on demand.

    report.render([record])           # the table that `wdsl run` prints
    report.render([record], "csv")    # a header, and a row for each result

text/      writes tables for a terminal, Markdown and CSV
html/      writes a page with charts
compare/   sets two records side by side, and judges what has changed
history/   follows each case through many records
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from wdsl.base.errors import InputError

if TYPE_CHECKING:
    from wdsl.model import Record


def render(records: "Sequence[Record]", format: str = "table", titles: Sequence[str] = ()) -> str:
    """Write records as `table`, `md`, `csv`, `json` or `html`, with no final newline.

    `titles` are the files' paths, which tell records apart; by default each takes its workloads' names.
    """
    are_paths = bool(titles)
    titles = titles or [_title(record, number, len(records)) for number, record in enumerate(records, 1)]
    if format in ("table", "md"):
        from wdsl.report.text import document, summary

        parts: list[document.Part] = []
        for title, record in zip(titles, records, strict=True):
            if len(records) > 1:
                parts.append(document.Heading(title))
            parts += summary.summary(record)
        return document.write(parts, format)
    if format == "csv":
        from wdsl.report.text.csv import tidy_csv

        return tidy_csv(records, titles)
    if format == "json":
        from wdsl.model.record_file import record_json

        texts = [record_json(record).rstrip() for record in records]
        return texts[0] if len(texts) == 1 else "[\n" + ",\n".join(texts) + "\n]"
    if format == "html":
        from wdsl.report.html.page import page

        return page(records, titles, are_paths)
    raise InputError(f"there is no {format} format; use table, md, csv, json or html")


def _title(record: "Record", number: int, records: int) -> str:
    name = ", ".join(workload.main for workload in record.source.workloads) or "record"
    return f"{name} ({number})" if records > 1 else name
