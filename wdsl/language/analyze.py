"""Finds out all that can be said about a text, right or wrong, as an editor needs it."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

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


class _Drafts(Sources):
    """Prefers the texts that are open in an editor to those on disk, and parses each file once."""

    def __init__(self, main: Document, directory: Path, unsaved: Mapping[Path, str]) -> None:
        key = Path(main.name).name
        super().__init__(key, main.name, {key: main.text}, directory)
        self._unsaved = unsaved
        self._parsed: dict[str, tuple[Document, Statements]] = {}
        self._broken: dict[str, Document] = {}

    def open(self, key: str) -> tuple[Document, Statements]:
        """A broken file raises its errors the first time, and then gives the statements of it that parse."""
        if broken := self._broken.pop(key, None):
            self._parsed[key] = broken, parse_around_errors(broken)
        elif key not in self._parsed:
            try:
                self._parsed[key] = super().open(key)
            except SourceError as error:
                self._broken[key] = error.diagnostics[0].span.document
                raise
        return self._parsed[key]

    def _read(self, key: str, name: str) -> str:
        path = Path(os.path.normpath(self.directory / key))
        return self._unsaved[path] if path in self._unsaved else super()._read(key, name)


class Analysis:
    def __init__(self, document: Document, sources: _Drafts) -> None:
        self.document, self._sources = document, sources
        """Offsets count in this text, which has `\\n` for every line ending and no byte-order mark."""
        self.diagnostics: tuple[Diagnostic, ...]
        """These are the errors or, if there is none, the warnings. Some may lie in a used file."""
        self._has_errors = True
        try:
            compile_sources(sources)
            self.diagnostics, self._has_errors = tuple(sources.problems.warnings()), False
        except SourceError as error:
            self.diagnostics = error.diagnostics
        except InputError as error:  # The text is too long to parse.
            self.diagnostics = (Diagnostic(Span(document, 0, 0), str(error)),)

    @cached_property
    def statements(self) -> Statements:
        """These are the statements that parse."""
        try:
            return self._sources.open(self._sources.main)[1]
        except InputError:
            return ()

    @cached_property
    def _scopes(self) -> list[Scope]:
        try:
            return Outline(self._sources, (), Problems()).scopes
        except InputError:  # There are too many errors to go on.
            return []

    @property
    def has_uses(self) -> bool:
        return any(isinstance(statement, tree.Use) for statement in tree.walk(self.statements))

    def lets_at(self, offset: int) -> dict[str, Binding]:
        """Gives the `let` that each name means at this place."""
        blocks = (each for each in tree.walk(self.statements) if isinstance(each, tree.Block))
        around = {block.start for block in blocks if block.brace < offset < block.end}
        lets: dict[str, Binding] = {}
        for scope in self._scopes:
            if not scope.parent or scope.header.start in around:
                lets |= scope.used | scope.lets
        return lets

    def cases_of(self, block: tree.Block) -> list[Entry] | None:
        """Gives the distinct cases of a block and of the blocks inside it, or None if the text has errors."""
        if self._has_errors:
            return None
        inside = (cases for start, cases in self._sources.cases.items() if block.start <= start < block.end)
        return list({entry.identity: entry for cases in inside for entry in cases}.values())


def analyze(
    text: str,
    name: str = "workload.wl",
    directory: str | os.PathLike[str] = ".",
    unsaved: Mapping[Path, str] | None = None,
) -> Analysis:
    """Checks the text as a file called `name` in `directory`. No text makes it raise an exception.

    `unsaved` has newer texts than those on disk, for files that this one may use.
    """
    document = Document(name, normalize(text))
    return Analysis(document, _Drafts(document, Path(directory), unsaved or {}))
