"""Writes rows of text as an aligned table, CSV or Markdown."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest

from wdsl.base.errors import InputError
from wdsl.report.text.escape import for_csv, for_markdown, for_terminal

WIDTH = 100
_NARROWEST_COLUMN = 6
_QUANTITY = re.compile(r"|-|base|[-+<>]?\d[\d,]*(\.\d+)?(e[-+]?\d+)?(%|x| [A-Za-z/]+)?")


def render_grid(
    header: Sequence[str], rows: Iterable[Sequence[object]], format: str = "table", width: int | None = None
) -> str:
    """Write a grid with no final newline. None is an empty cell, and every cell is escaped for the format.

    To fit `width` a table closes up its columns, or else wraps the widest; it drops nothing.
    """
    columns = _columns(header, rows)
    if format == "csv":
        return "\n".join(map(",".join, zip(*(_each(for_csv, column) for column in columns), strict=True)))
    if format == "md":
        return _markdown(columns)
    if format == "table":
        return _table(columns, width)
    raise InputError(f"there is no {format} format here; use table, csv or md")


def natural_width(header: Sequence[str], rows: Iterable[Sequence[object]], gap: int) -> int:
    """Measure how wide the table is if nothing wraps."""
    widths = [_widest(map(for_terminal, set(column))) for column in _columns(header, rows)]
    return _span(widths, gap)


def holds_quantities(cells: Iterable[str]) -> bool:
    """Say whether a column holds only numbers, and so belongs flush right."""
    return all(map(_QUANTITY.fullmatch, set(cells)))


def wrap(text: str, width: int) -> list[str]:
    """Break text into lines of at most `width` terminal cells, at a space or after a slash if it can."""
    lines: list[str] = []
    start = 0
    while True:
        end = start + width
        while end > start + 1 and _cells(text[start:end]) > width:
            end -= 1
        if end >= len(text):
            return [*lines, text[start:]]
        last_break = max(text.rfind(" ", start, end + 1), text.rfind("/", start, end))
        if last_break > start:
            end = last_break + 1
        lines.append(text[start:end].rstrip())
        start = end


def _columns(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[list[str]]:
    """Turn rows into columns, each with its heading first."""
    return [
        ["" if cell is None else str(cell) for cell in column] for column in zip(header, *rows, strict=True)
    ]


def _each(change: Callable[[str], str], column: list[str]) -> list[str]:
    """Change every cell. A sweep's column has few distinct cells, so each is worked out once."""
    changed = {cell: change(cell) for cell in set(column)}
    return [changed[cell] for cell in column]


def _cells(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _widest(cells: Iterable[str]) -> int:
    return max(map(_cells, cells))


def _markdown(columns: list[list[str]]) -> str:
    rule = ["---:" if holds_quantities(column[1:]) else "---" for column in columns]
    header, *rows = zip(*(_each(for_markdown, column) for column in columns), strict=True)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def _table(columns: list[list[str]], width: int | None) -> str:
    columns = [_each(for_terminal, column) for column in columns]
    flush_right = [holds_quantities(column[1:]) for column in columns]
    natural = [_widest(set(column)) for column in columns]
    gap = " " if width and _span(natural, 1) <= width < _span(natural, 2) else "  "
    widths = natural if width is None else _fit(natural, flush_right, width, len(gap))
    blanks = [" " * size for size in widths]
    laid_out = [_lay_out(*column) for column in zip(columns, widths, flush_right, strict=True)]
    rows = [
        "\n".join(
            gap.join(part or blank for part, blank in zip(line, blanks, strict=True)).rstrip()
            for line in zip_longest(*(cell.split("\n") for cell in row))
        )
        if "\n" in (joined := gap.join(row))
        else joined.rstrip()
        for row in zip(*laid_out, strict=True)
    ]
    rows.insert(1, gap.join("-" * size for size in widths))
    return "\n".join(rows)


def _span(widths: list[int], gap: int) -> int:
    return sum(widths) + gap * (len(widths) - 1)


def _fit(natural: list[int], flush_right: list[bool], width: int, gap: int) -> list[int]:
    """Narrow the widest text column again and again, and columns of numbers only when no other is left."""
    widths = [min(size, width) for size in natural]
    for _ in range(_span(widths, gap) - width):
        wide = [index for index, size in enumerate(widths) if size > _NARROWEST_COLUMN]
        if not wide:
            break
        widths[max(wide, key=lambda index: (not flush_right[index], widths[index]))] -= 1
    return widths


def _lay_out(column: list[str], width: int, flush_right: bool) -> list[str]:
    """Pad each cell to the width, and put newlines where it wraps."""

    def pad(line: str) -> str:
        padding = " " * (width - _cells(line))
        return padding + line if flush_right else line + padding

    return _each(
        lambda cell: pad(cell) if _cells(cell) <= width else "\n".join(map(pad, wrap(cell, width))), column
    )
