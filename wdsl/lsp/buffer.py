"""Holds one version of an open file, and converts between the editor's positions and offsets in its text."""

import re
from bisect import bisect_right
from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from lsprotocol.types import Position, Range
from pygls.workspace import PositionCodec

from wdsl.base.diagnostics import Span
from wdsl.language.analyze import Analysis, analyze


class Text:
    """A file's text, with the lines that the protocol counts and the offsets that the compiler counts."""

    def __init__(self, written: str, codec: PositionCodec) -> None:
        # The compiler drops a byte-order mark, and a space keeps the later offsets where they are.
        self.text = re.sub("\r\n?", "\n", written).replace("\ufeff", " ", written.startswith("\ufeff"))
        self._lines, self._codec = self.text.split("\n"), codec
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines[:-1])]

    def offset(self, position: Position) -> int:
        """A position beyond its line, or beyond the text, stands for the end of that."""
        if position.line >= len(self._lines):
            return len(self.text)
        ends = accumulate(map(self._codec.client_num_units, self._lines[position.line]))
        return self._starts[position.line] + sum(end <= position.character for end in ends)

    def position(self, offset: int) -> Position:
        line = bisect_right(self._starts, offset) - 1
        return Position(line, self._codec.client_num_units(self.text[self._starts[line] : offset]))

    def range(self, start: int, end: int) -> Range:
        return Range(self.position(start), self.position(end))


class Buffer(Text):
    def __init__(self, uri: str, path: Path, texts: Mapping[Path, str], codec: PositionCodec) -> None:
        """`texts` holds every open file, this one included, as it now is in the editor."""
        super().__init__(texts[path], codec)
        self.uri, self.path, self._texts = uri, path, texts

    @cached_property
    def analysis(self) -> Analysis:
        return analyze(self.text, str(self.path), self.path.parent, self._texts)

    def holds(self, span: Span) -> bool:
        """Tells whether the span lies in this file, and not in one that it uses."""
        return span.document.name == str(self.path)

    def locate(self, span: Span) -> tuple[str, Range]:
        if self.holds(span):
            return self.uri, self.range(span.start, span.end)
        uri = Path(span.document.name).expanduser().resolve().as_uri()
        return uri, Text(span.document.text, self._codec).range(span.start, span.end)
