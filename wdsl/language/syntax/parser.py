"""Turns text into statements with lark's LALR parser, and goes on after a syntax error."""

import re
from functools import cache
from typing import Any

import lark

from wdsl.base.diagnostics import MOST_ERRORS, Diagnostic, Document, SourceError
from wdsl.base.resources import bundled, cache_directory
from wdsl.language.syntax.builder import Builder
from wdsl.language.syntax.postlexer import Postlexer
from wdsl.language.syntax.recovery import broken_part
from wdsl.language.syntax.syntax_errors import STRAY_BRACE, UNCLOSED_BRACE, explain
from wdsl.language.syntax.tree import FatalError, MisplacedError, Statement

Statements = tuple[Statement, ...]

_POSTLEXER = Postlexer()


def parse(document: Document) -> Statements:
    """Returns the document's statements, or raises a `SourceError` that holds its syntax errors."""
    statements, errors, _ = _parse_and_repair(document)
    if errors:
        raise SourceError(*errors)
    return statements


def parse_around_errors(document: Document) -> Statements:
    """Returns the statements that parse, and leaves out the broken ones.

    A block that is never closed ends just past the end of the text.
    """
    statements, errors, repaired = _parse_and_repair(document)
    return _lark().parse(repaired) if errors else statements


def _parse_and_repair(document: Document) -> tuple[Statements, list[Diagnostic], str]:
    """Returns the statements, the errors, and the text with spaces in place of what is broken.

    Each attempt starts where the last one failed, so the text is parsed about once however many errors it
    has. The statements are therefore whole only if there is no error.
    """
    errors: list[Diagnostic] = []
    text = rest = document.text
    end = 0
    for _ in range(MOST_ERRORS):
        try:
            return _lark().parse(rest), errors, text
        except (lark.UnexpectedInput, MisplacedError) as error:
            stop, is_fatal = _POSTLEXER.stop(document, rest), isinstance(error, FatalError)
            found = stop.at(*error.args) if isinstance(error, MisplacedError) else explain(stop)
        # An earlier mistake may have spoilt the rest of its line, or have taken a brace with it.
        is_doubtful = "\n" not in text[end : found.span.start] or found.message in (
            STRAY_BRACE,
            UNCLOSED_BRACE,
        )
        if not errors or not is_doubtful:
            errors.append(found)
        if found.message == UNCLOSED_BRACE:
            return (), errors, text + "\n" + "}" * stop.depth
        if is_fatal:
            break
        start, end = broken_part(stop)
        text = text[:start] + " " * (end - start) + text[end:]
        # What has been parsed gives way to one short header for each open block. Offsets stay as they are.
        rest = ("b{" * stop.depth).ljust(stop.start) + text[stop.start :]
    return (), errors, text[: stop.start] + "}" * stop.depth


@cache
def _lark() -> Any:
    """Makes the parser. Its table is a pickle, so it goes in the user's cache, not in a shared folder.

    The result is untyped because lark's types do not know that a transformer changes what `parse` returns.
    """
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
