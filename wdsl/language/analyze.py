"""Finds out all that can be said about a text, right or wrong, as an editor needs it."""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from wdsl.base.diagnostics import Diagnostic, Document, Problems, SourceError, Span
from wdsl.base.errors import InputError
from wdsl.language.evaluate.bindings import Binding
from wdsl.language.evaluate.scopes import Outline, Scope
from wdsl.language.load import compile_sources
from wdsl.language.sources import Sources
from wdsl.language.syntax import tree
from wdsl.language.syntax.parser import Statements, parse_around_errors
from wdsl.language.syntax.text import normalize
from wdsl.model import Entry


class Analysis(Struct, frozen=True):
    document: Document
    """Offsets count in this text, which has `\\n` for every line ending and no byte-order mark."""
    statements: Statements
    """These are the statements that parse."""
    diagnostics: tuple[Diagnostic, ...]
    """These are the errors or, if there is none, the warnings. Some may lie in a file that the text uses."""
    scopes: list[Scope] = []
    """The scopes of the statements that parse are in file order, with the top level first."""
    cases: dict[int, list[Entry]] | None = None
    """If there is no error, this has the cases of each innermost block, by the offset of its header."""

    @property
    def has_uses(self) -> bool:
        return any(isinstance(statement, tree.Use) for statement in tree.walk(self.statements))

    def lets_at(self, offset: int) -> dict[str, Binding]:
        """Gives the `let` that each name means at this place."""
        blocks = (each for each in tree.walk(self.statements) if isinstance(each, tree.Block))
        around = {block.start for block in blocks if block.brace < offset < block.end}
        lets: dict[str, Binding] = {}
        for scope in self.scopes:
            if not scope.parent or scope.header.start in around:
                lets |= scope.used | scope.lets
        return lets

    def cases_of(self, block: tree.Block) -> list[Entry] | None:
        """Gives the distinct cases of a block and of the blocks inside it, or None if the text has errors."""
        if self.cases is None:
            return None
        inside = (entries for start, entries in self.cases.items() if block.start <= start < block.end)
        return list({entry.identity: entry for entries in inside for entry in entries}.values())


class _Drafts(Sources):
    """Prefers the texts that are open in an editor to those on disk, and parses each file once."""

    def __init__(self, main: Document, directory: Path, unsaved: Mapping[Path, str]) -> None:
        super().__init__(Path(main.name).name, main.name, {Path(main.name).name: main.text}, directory)
        self._unsaved = unsaved
        self._parsed: dict[str, tuple[Document, Statements]] = {}
        self.skips_errors = False
        """With this, a broken file gives the statements of it that parse."""

    def open(self, key: str) -> tuple[Document, Statements]:
        if key not in self._parsed:
            try:
                self._parsed[key] = super().open(key)
            except SourceError as error:
                if not self.skips_errors:
                    raise
                broken = error.diagnostics[0].span.document
                self._parsed[key] = broken, parse_around_errors(broken)
        return self._parsed[key]

    def _read(self, key: str, name: str) -> str:
        path = Path(os.path.normpath(self.directory / key))
        return self._unsaved[path] if path in self._unsaved else super()._read(key, name)


def analyze(
    text: str,
    name: str = "workload.wl",
    directory: str | os.PathLike[str] = ".",
    unsaved: Mapping[Path, str] | None = None,
) -> Analysis:
    """Checks the text as a file called `name` in `directory`. No text makes it raise an exception.

    `unsaved` has newer texts than those on disk, for files that this one may use.
    """
    source = Document(name, normalize(text))
    sources, cases = _Drafts(source, Path(directory), unsaved or {}), None
    try:
        compile_sources(sources)
        diagnostics, cases = tuple(sources.problems.warnings()), sources.cases
    except SourceError as error:
        diagnostics = error.diagnostics
    except InputError as error:  # The text is too long to parse.
        return Analysis(source, (), (Diagnostic(Span(source, 0, 0), str(error)),))
    sources.skips_errors = True
    try:
        scopes = Outline(sources, (), Problems()).scopes
    except SourceError:  # There are too many errors to go on.
        scopes = []
    return Analysis(source, sources.open(sources.main)[1], diagnostics, scopes, cases)
