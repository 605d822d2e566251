"""Text to statements, by lark's LALR parser."""

import gc
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from lark import Lark, UnexpectedToken

from wdsl.diagnostics import Diagnostic, Document, SourceError, Span
from wdsl.resources import bundled
from wdsl.syntax.builder import Builder
from wdsl.syntax.mistakes import Stop, explain
from wdsl.syntax.precedence import TOO_DEEP
from wdsl.syntax.tree import MOST_NESTING, MisplacedError, Statement, Token

Scanner = Callable[[str, int], re.Match[str] | None]

_END = "$END"
_OPENERS = frozenset(("OPEN_BRACE", "OPEN_BRACKET", "OPEN_PAREN"))
_CLOSERS = frozenset(("CLOSE_BRACE", "CLOSE_BRACKET", "CLOSE_PAREN"))
_STRUCTURE = _OPENERS | _CLOSERS


def parse(document: Document) -> tuple[Statement, ...]:
    """The file's statements, or a `SourceError` for the first place where it stops making sense."""
    try:
        return _parse(document)
    except MisplacedError as error:
        span = Span(document, error.node.start, error.node.end)
        raise SourceError(Diagnostic(span, error.message, error.fix)) from None


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """For work on a tree: the collector would walk it again and again as it grows, to free nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _parse(document: Document) -> tuple[Statement, ...]:
    """Lexes as lark's contextual lexer would, but with one match a token, and keeps count of brackets."""
    text = document.text
    parser: Any = _lark().parse_interactive()
    state = parser.parser_state
    scanners: dict[tuple[int, bool], Scanner] = {}
    tokens: list[Token] = []
    openers: list[Token] = []
    position, in_brackets = 0, False
    while True:
        context = (state.position, in_brackets)
        if context not in scanners:
            scanners[context] = _scanner(frozenset(parser.choices()), in_brackets)
        match = scanners[context](text, position)
        if match is None:
            break
        terminal = match.lastgroup or _END
        start, end = match.span(match.lastindex or 0)
        token = Token(start, end, terminal, text[start:end])
        try:
            statements: tuple[Statement, ...] = state.feed_token(token, terminal == _END)
        except UnexpectedToken:
            break
        if terminal == _END:
            return statements
        if terminal in _STRUCTURE:
            if terminal in _CLOSERS:
                openers.pop()
            elif len(openers) == MOST_NESTING:
                raise MisplacedError(token, TOO_DEEP)
            else:
                openers.append(token)
            in_brackets = bool(openers) and openers[-1].type != "OPEN_BRACE"
        tokens.append(token)
        position = end
    raise SourceError(explain(Stop(document, tokens, openers)))


@cache
def _lark() -> Lark:
    grammar = bundled("grammar", "wdsl.lark").read_text(encoding="utf-8")
    options = {"start": "body", "parser": "lalr", "lexer": "basic", "maybe_placeholders": False}
    return Lark(grammar, transformer=Builder(), **options)


def _scanner(symbols: Iterable[str], in_brackets: bool) -> Scanner:
    """Matches blanks and then one of these terminals, in a group of its name, or the end of the text."""
    patterns = {terminal.name: terminal.pattern.to_regexp() for terminal in _lark().terminals}
    blank = patterns["BLANK"] + (r"|\n" if in_brackets else "")
    choices = [f"(?P<{name}>{patterns[name]})" for name in sorted(symbols) if name in patterns]
    return re.compile(rf"(?:{blank})*+(?:{'|'.join(choices)}|\Z)", re.ASCII).match
