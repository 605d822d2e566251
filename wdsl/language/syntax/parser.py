"""Turns text into statements with lark's LALR parser, and goes on after a syntax error."""

import re
from functools import cache
from typing import NamedTuple, cast

import lark

from wdsl.base.diagnostics import MOST_ERRORS, Diagnostic, Document, SourceError, Span
from wdsl.base.resources import bundled, cache_directory
from wdsl.language.syntax.builder import Builder
from wdsl.language.syntax.postlexer import Postlexer
from wdsl.language.syntax.recovery import broken_part
from wdsl.language.syntax.syntax_errors import STRAY_BRACE, UNCLOSED_BRACE, Stop, explain
from wdsl.language.syntax.tree import FatalError, MisplacedError, Statement

Statements = tuple[Statement, ...]

_POSTLEXER = Postlexer()


class _Failure(NamedTuple):
    diagnostic: Diagnostic
    stop: Stop
    is_fatal: bool = False


def parse(document: Document) -> Statements:
    """Returns the document's statements, or raises a `SourceError` that holds its syntax errors."""
    outcome = _attempt(document, document.text)
    if isinstance(outcome, _Failure):
        errors, _ = _recover(document, outcome)
        raise SourceError(*errors)
    return outcome


def parse_around_errors(document: Document) -> tuple[Statements, list[Diagnostic]]:
    """Returns the statements that parse, and the syntax errors in the others.

    A block that is never closed ends just past the end of the text.
    """
    outcome = _attempt(document, document.text)
    if isinstance(outcome, _Failure):
        errors, repaired = _recover(document, outcome)
        return _parse(repaired), errors
    return outcome, []


def _recover(document: Document, failure: _Failure) -> tuple[list[Diagnostic], str]:
    """Returns the first error and those after it, and the text with spaces in place of what is broken.

    Each attempt starts where the last one failed, so the whole text is parsed about once.
    """
    errors, text = [failure.diagnostic], document.text
    attempt = 0
    while True:
        stop, attempt = failure.stop, attempt + 1
        if failure.diagnostic.message == UNCLOSED_BRACE:
            return errors, text + "\n" + "}" * stop.depth
        if failure.is_fatal or attempt == MOST_ERRORS:
            return errors, text[: stop.start] + "}" * stop.depth
        start, end = broken_part(stop)
        text = text[:start] + " " * (end - start) + text[end:]
        # What has been parsed gives way to one short header for each open block. Offsets stay as they are.
        outcome = _attempt(document, ("b{" * stop.depth).ljust(stop.start) + text[stop.start :])
        if not isinstance(outcome, _Failure):
            return errors, text
        failure = outcome
        # The last mistake may have spoilt the rest of its line, or have taken a brace with it.
        is_on_later_line = "\n" in text[end : failure.diagnostic.span.start]
        if is_on_later_line and failure.diagnostic.message not in (STRAY_BRACE, UNCLOSED_BRACE):
            errors.append(failure.diagnostic)


def _attempt(document: Document, text: str) -> Statements | _Failure:
    """Parses `text`, which is the document's own or one with parts blanked out, up to its first error."""
    try:
        return _parse(text)
    except lark.UnexpectedInput:
        stop = _POSTLEXER.stop(document, text)
        return _Failure(explain(stop), stop)
    except MisplacedError as error:
        diagnostic = Diagnostic(Span(document, error.node.start, error.node.end), error.message, error.fix)
        return _Failure(diagnostic, _POSTLEXER.stop(document, text), isinstance(error, FatalError))


def _parse(text: str) -> Statements:
    return cast(Statements, _lark().parse(text))


@cache
def _lark() -> lark.Lark:
    """Makes the parser. Its table is a pickle, so it goes in the user's cache, not in a shared folder."""
    return lark.Lark(
        bundled("grammar", "wdsl.lark").read_text(encoding="utf-8"),
        start="body",
        parser="lalr",
        lexer="contextual",
        g_regex_flags=re.ASCII,
        maybe_placeholders=False,
        postlex=_POSTLEXER,
        transformer=Builder(),
        cache=str(cache_directory("grammar") / "table.pickle"),
    )
