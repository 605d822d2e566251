"""Finds out all that can be said about a text, right or wrong, as an editor needs it."""

import os
from pathlib import Path

from msgspec import Struct

from wdsl.base.diagnostics import Diagnostic, Document, SourceError, Span
from wdsl.base.errors import InputError
from wdsl.language.load import compile_sources
from wdsl.language.sources import Sources
from wdsl.language.syntax.parser import Statements, parse_around_errors
from wdsl.language.syntax.text import normalize


class Analysis(Struct, frozen=True):
    document: Document
    """Offsets count in this text, which has `\\n` for every line ending and no byte-order mark."""
    statements: Statements
    """These are the statements that parse."""
    diagnostics: tuple[Diagnostic, ...]
    """These are the errors or, if there is none, the warnings. Some may lie in a file that the text uses."""


def analyze(text: str, name: str = "workload.wl", directory: str | os.PathLike[str] = ".") -> Analysis:
    """Checks the text as a file called `name` in `directory`. No text makes it raise an exception."""
    source, sources = Document(name, normalize(text)), Sources.of_text(text, name, Path(directory))
    try:
        compile_sources(sources)
        diagnostics = tuple(sources.problems.warnings())
    except SourceError as error:
        diagnostics = error.diagnostics
    except InputError as error:  # The text is too long to parse.
        return Analysis(source, (), (Diagnostic(Span(source, 0, 0), str(error)),))
    return Analysis(source, parse_around_errors(source), diagnostics)
