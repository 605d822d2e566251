"""Writes the parts of a report, tables of cases and charts as HTML. Every text passes through `text`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape

from msgspec import json

from wdsl.report.html.vega import Chart
from wdsl.report.text import units
from wdsl.report.text.document import Bullets, Grid, Heading, Lines, Part
from wdsl.report.text.escape import for_terminal
from wdsl.report.text.grid import holds_quantities

_CHARTS_SHOWN = 6
_LONG_CELL = 44
_ALARMS = ("WRONG", "FAILED", "MISSED", "SLOWER", "off", "ok weak")


def text(raw: str) -> str:
    return escape(for_terminal(raw))


def data(value: object, attributes: str = "") -> str:
    encoded = json.encode(value).decode().replace("<", "\\u003c")
    return f'<script type="application/json"{attributes}>{encoded}</script>'


def part(given: Part) -> str:
    match given:
        case Heading():
            return f"<h2>{text(given.text)}</h2>"
        case Lines():
            return "<p>" + "<br>".join(map(text, given.lines)) + "</p>"
        case Bullets():
            items = "".join("<li>" + "<br>".join(map(text, item.split("\n"))) for item in given.items)
            return f"<h3>{text(given.title)}</h3>\n<ul>{items}</ul>"
        case Grid():
            return (f"<h3>{text(given.title)}</h3>\n" if given.title else "") + _table(given, "", ())


def answer(parts: Iterable[Part]) -> str:
    """Give the box at the top of a page. Its first part is the headline."""
    return '<section class="answer">' + "\n".join(map(part, parts)) + "</section>"


def cases(columns: dict[str, list[str]], first: Sequence[str], marks: Sequence[str]) -> str:
    """Make a table that can be filtered. The columns in `first` lead, and a row's mark is a word or empty."""
    return _table(
        Grid.of({name: columns[name] for name in first if name in columns} | columns), "cases", marks
    )


def glossary(meanings: Mapping[str, str]) -> str:
    entries = "".join(f"<dt>{text(word)}<dd>{text(meaning)}" for word, meaning in meanings.items())
    return f"<h3>What the words mean</h3><dl>{entries}</dl>" if entries else ""


def charts(heading: str, caption: str, drawn: Sequence[Chart]) -> Iterator[str]:
    figures = list(map(_figure, drawn))
    if figures:
        yield f'<h2>{text(heading)}</h2>\n<p class="caption">{text(caption)}</p>'
        yield '<div class="charts">' + "\n".join(figures[:_CHARTS_SHOWN]) + "</div>"
    if rest := figures[_CHARTS_SHOWN:]:
        yield f"<details><summary>{units.count(len(rest), 'more chart')}</summary>"
        yield '<div class="charts">' + "\n".join(rest) + "</div></details>"


def _figure(chart: Chart) -> str:
    keys = "".join(f'<li><i style="background: {colour}"></i>{text(name)}' for name, colour in chart.legend)
    return (
        f'<figure><figcaption>{text(chart.title)}</figcaption><div class="chart"></div>{data(chart.spec)}'
        f'<ul class="legend">{keys}</ul><p class="caption">{text(chart.note)}</p><output></output></figure>'
    )


def _table(grid: Grid, kind: str, marks: Sequence[str]) -> str:
    numeric = [holds_quantities(column) for column in zip(*grid.rows, strict=True)]

    def cells(tag: str, row: Sequence[str]) -> str:
        columns = zip(row, numeric, strict=False)
        return "".join(f"<{tag}{_style(cell, is_number)}>{text(cell)}" for cell, is_number in columns)

    starts = [f"<tr data-mark={mark}>" if mark else "<tr>" for mark in marks or [""] * len(grid.rows)]
    body = "\n".join(start + cells("td", row) for start, row in zip(starts, grid.rows, strict=True))
    return (
        f'<div class="table {kind}" tabindex="0"><table><thead><tr>{cells("th", grid.header)}'
        f"<tbody>\n{body}</table></div>"
    )


def _style(cell: str, is_number: bool) -> str:
    if cell in _ALARMS:
        return " class=alarm"
    if is_number:
        return " class=number"
    return " class=long" if len(cell) > _LONG_CELL else ""
