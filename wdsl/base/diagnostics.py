"""Defines places in a text, messages about them, and the one way in which those are shown."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from wdsl.base.errors import InputError

MOST_ERRORS = 100
_MOST_WARNINGS = 20
_EXCERPT_WIDTH = 100
_LONGEST_WORD = 60
_LONGEST_LINE = 600
_LOOKALIKES = str.maketrans("ol", "01", "_")


class Document(Struct, frozen=True, eq=False):
    """A document is a text with `\\n` line endings, under the name that messages give it."""

    name: str
    text: str


class Span(Struct, frozen=True, gc=False):
    """A span is the characters of a document from `start` up to `end`."""

    document: Document
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.document.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.document.text.rfind("\n", 0, self.start)

    @property
    def text(self) -> str:
        return self.document.text[self.start : self.end]

    def __str__(self) -> str:
        return f"{self.document.name}:{self.line}:{self.column}"


class Edit(Struct, frozen=True):
    """A fix that an editor can apply. A message shows only its advice."""

    advice: str
    choices: tuple[str, ...]
    """Each could stand in place of the old text. In it, `{}` stands for that text."""
    old: str | None = None
    """The old text is the last match of this pattern up to the end of the error's span, or else that span."""

    def __str__(self) -> str:
        return self.advice


Fix = str | Edit


class Diagnostic(Struct, frozen=True):
    span: Span
    message: str
    """The message gives the cause in the user's terms."""
    fix: Fix | None = None
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        excerpt, underline = _excerpt(self.span)
        number = str(self.span.line)
        margin = " " * len(number)
        lines = [
            f"{self.span}: {self.severity}: {self.message}",
            f"  {number} | {excerpt}".rstrip(),
            f"  {margin} | {underline}",
        ]
        if self.fix:
            lines.append(f"  {margin} = {self.fix}")
        return "\n".join(map(_printable, lines))

    def replacements(self) -> list[tuple[Span, str]]:
        """Lists the ways to apply the fix, each as a place and its new text."""
        if not isinstance(self.fix, Edit):
            return []
        place = self.span
        if self.fix.old:
            line_start = place.start - place.column + 1
            found = re.compile(self.fix.old, re.IGNORECASE).finditer(
                place.document.text, line_start, place.end
            )
            # A value that came by way of a `let` is not written here.
            nearby = [match for match in found if match.end() >= place.start]
            if not nearby:
                return []
            place = Span(place.document, *nearby[-1].span())
        return [(place, choice.replace("{}", place.text)) for choice in self.fix.choices]


class SourceError(InputError):
    """A workload's text has errors. The exception's `str` is the whole message."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        parts = [str(diagnostic) for diagnostic in self.diagnostics]
        if len(parts) >= MOST_ERRORS:
            parts.append(f"stopped after {MOST_ERRORS} errors")
        return "\n\n".join(parts)


class Problems:
    """Gathers errors and warnings so that they come together: the first one at each place, in file order."""

    def __init__(self) -> None:
        self._errors: dict[Span, Diagnostic] = {}
        self._warnings: dict[Span, Diagnostic] = {}

    def __contains__(self, span: Span) -> bool:
        return span in self._errors

    def add(self, span: Span, message: str, fix: Fix | None = None) -> None:
        self._errors.setdefault(span, Diagnostic(span, message, fix))
        if len(self._errors) >= MOST_ERRORS:
            raise self._error()

    def warn(self, span: Span, message: str, fix: Fix | None = None) -> None:
        if len(self._warnings) < _MOST_WARNINGS:
            self._warnings.setdefault(span, Diagnostic(span, message, fix, "warning"))

    def warnings(self) -> list[Diagnostic]:
        return _in_file_order(self._warnings)

    def fatal(self, span: Span, message: str, fix: Fix | None = None) -> SourceError:
        """Return the error to raise for a problem after which nothing more can be checked."""
        self._errors[span] = Diagnostic(span, message, fix)
        return self._error()

    def raise_any(self) -> None:
        if self._errors:
            raise self._error()

    def _error(self) -> SourceError:
        return SourceError(*_in_file_order(self._errors))


def _in_file_order(diagnostics: dict[Span, Diagnostic]) -> list[Diagnostic]:
    return sorted(diagnostics.values(), key=lambda each: (each.span.document.name, each.span.start))


def clip(text: str) -> str:
    """Shorten the user's text so that it can stand in a message."""
    text = " ".join(text[: 4 * _LONGEST_WORD].split("\n"))
    return text if len(text) <= _LONGEST_WORD else text[: _LONGEST_WORD - 3] + "..."


def series(words: Sequence[str], conjunction: str = "or") -> str:
    """Join words as in `a, b or c`."""
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else "".join(words)


def did_you_mean(word: str, candidates: Iterable[str]) -> Edit | None:
    """Suggest a fix for a misspelt word, if one of the candidates is near it."""
    meant = nearest(word, candidates)
    return respelling(word, meant) if meant else None


def respelling(word: str, meant: str) -> Edit:
    return Edit(f"did you mean `{clip(meant)}`?", (meant,), literally(word))


def literally(text: str) -> str:
    """Gives the pattern for this text. A number must stand whole, though a shape's `x` may touch it."""
    return rf"(?<![0-9a-wyz_]){re.escape(text)}(?![0-9a-wyz_])" if text.isdigit() else re.escape(text)


def nearest(word: str, candidates: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    def bare(text: str) -> str:
        return text[:_LONGEST_WORD].lower().translate(_LOOKALIKES)

    spellings = {bare(candidate): candidate for candidate in reversed(list(candidates)) if candidate != word}
    swapped = (other for other in spellings if len(other) > 2 and sorted(other) == sorted(bare(word)))
    near = get_close_matches(bare(word), spellings, n=1, cutoff=0.7) or list(swapped)
    return spellings[near[0]] if near else None


def _excerpt(span: Span) -> tuple[str, str]:
    """Return the span's first line, clipped around the span, and the carets to go beneath it."""
    from unicodedata import combining, east_asian_width

    def width(part: str) -> int:
        return sum(2 if east_asian_width(char) in "WF" else 1 for char in part if not combining(char))

    text = span.document.text
    line_start = span.start - span.column + 1
    line_end = text.find("\n", span.start)
    line_end = len(text) if line_end < 0 else line_end
    first = line_start
    if line_end - first > _EXCERPT_WIDTH:
        first = max(first, min(span.start - _EXCERPT_WIDTH // 2, line_end - _EXCERPT_WIDTH))
    last = min(line_end, first + _EXCERPT_WIDTH)
    before = ("..." if first > line_start else "") + text[first : span.start]
    excerpt = before + text[span.start : last] + ("..." if last < line_end else "")
    return excerpt, " " * width(before) + "^" * max(1, width(text[span.start : min(span.end, last)]))


def _printable(line: str) -> str:
    """A stranger's file must not reach the terminal as control codes, or as a line without end."""
    if len(line) > _LONGEST_LINE:
        line = f"{line[: _LONGEST_LINE // 2]}...{line[-_LONGEST_LINE // 3 :]}"
    return "".join(char if char.isprintable() else " " if char.isspace() else "?" for char in line)
