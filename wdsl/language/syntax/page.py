"""Collects the lines that `fmt` writes, puts the comments among them, and aligns their columns."""

import re
from bisect import bisect_left
from itertools import groupby

from msgspec import Struct

WIDTH = 110

_COMMENT = re.compile(r'"[^"\n]*"|(#[^\n]*)')
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")
_MOST_PADDING = 6
"""In one-line blocks, a column that is more ragged than this reads better unaligned."""


class Line(Struct):
    depth: int
    cells: list[str]
    """The cells are joined by spaces. A line with none is blank, or just a comment."""
    table: tuple[str, ...] | None = None
    """Lines in a row with the same table have their cells aligned."""
    comment: str | None = None

    @property
    def width(self) -> int:
        return 2 * self.depth + sum(map(len, self.cells)) + len(self.cells) - 1


class Page:
    """Takes the code in the order of the source, and slips in the comments that stood before each piece."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._comments = [match for match in _COMMENT.finditer(source) if match[1]]
        self._starts = [comment.start() for comment in self._comments]
        self._written = 0
        self._lines: list[Line] = []
        self.position = 0
        """The source has been written up to this offset."""

    @property
    def line(self) -> Line:
        return self._lines[-1]

    def has_comment(self, start: int, end: int) -> bool:
        return bisect_left(self._starts, start) < bisect_left(self._starts, end)

    def is_one_line(self, start: int, end: int) -> bool:
        return self._source.find("\n", start, end) < 0

    def write_comments(self, until: int, depth: int) -> None:
        """Writes the comments before the offset `until`. One that followed code on its line still does."""
        while self._written < len(self._starts) and self._starts[self._written] < until:
            comment = self._comments[self._written]
            self._written += 1
            before = self._source[self._source.rfind("\n", 0, comment.start()) + 1 : comment.start()]
            if not (before.strip() and self._lines and self.line.cells and not self.line.comment):
                self.start_line(comment.start(), depth, [])
            self.line.comment = comment[0].rstrip()
            self.position = max(self.position, comment.end())

    def start_line(
        self, start: int, depth: int, cells: list[str], table: tuple[str, ...] | None = None
    ) -> None:
        """Adds a line. A blank line before `start` in the source is kept, unless the depth changes here."""
        if (
            self._lines
            and self.line.depth == depth
            and _BLANK_LINE.search(self._source, self.position, start)
        ):
            self._lines.append(Line(depth, []))
        self._lines.append(Line(depth, cells, table))

    def text(self) -> str:
        code = (line for line in self._lines if line.cells or not line.comment)
        for (_, table), lines in groupby(code, lambda line: (line.depth, line.table)):
            if table:
                _align(list(lines), None if len(table) == 1 else _MOST_PADDING)
        written = []
        for is_remarked, group in groupby(self._lines, lambda line: bool(line.cells and line.comment)):
            run = list(group)
            column = max(line.width if line.width < WIDTH else 0 for line in run) if is_remarked else 0
            for line in run:
                text = "  " * line.depth + " ".join(line.cells)
                text = text.ljust(column) + "  " if is_remarked else text
                written.append((text + (line.comment or "")).rstrip() + "\n")
        return "".join(written)


def _align(lines: list[Line], most_padding: int | None) -> None:
    for column in range(len(lines[0].cells) - 1):
        widths = [len(line.cells[column]) for line in lines]
        widest = max(widths)
        if widest - min(widths) > (most_padding or WIDTH // 4):
            return
        for line in lines:
            line.cells[column] = line.cells[column].ljust(widest)
