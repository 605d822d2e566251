"""Text to statements, by lark's LALR parser."""

import gc
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from lark import Lark

from wdsl.diagnostics import Diagnostic, Document, SourceError, Span
from wdsl.resources import bundled
from wdsl.syntax.automaton import END, Automaton, Table, table_of
from wdsl.syntax.builder import Builder
from wdsl.syntax.mistakes import Stop, explain
from wdsl.syntax.precedence import TOO_DEEP
from wdsl.syntax.tree import MOST_NESTING, MisplacedError, Statement, Token

Scanner = Callable[[str, int], re.Match[str] | None]

MOST_TERMS = 10_000

_OPERATORS = frozenset(("OPERATOR", "PREFIX"))
_SEPARATORS = frozenset(("_COMMA", "_NEWLINE", "_SEMICOLON"))
_BRACKETS = frozenset(
    f"{side}_{kind}" for side in ("OPEN", "CLOSE") for kind in ("BRACE", "BRACKET", "PAREN")
)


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
    """Lexes as lark's contextual lexer would, but with one match a token, blanks included."""
    text = document.text
    automaton = Automaton(_table())
    trail = _Trail()
    position = 0
    while True:
        match = _scanner(automaton.states[-1], trail.in_brackets)(text, position)
        if match is None:
            break
        terminal = match.lastgroup or END
        start, end = match.span(match.lastindex or 0)
        token = Token(start, end, terminal, text[start:end])
        if not automaton.feed(token):
            break
        if terminal == END:
            return tuple(automaton.values[-1])
        trail.add(token)
        position = end
    raise SourceError(explain(Stop(document, trail.tokens, trail.openers)))


class _Trail:
    """What lies behind the parser. It refuses too much nesting or too many terms before more is read."""

    def __init__(self) -> None:
        self.tokens: list[Token] = []
        """Since the last brace."""
        self.openers: list[Token] = []
        self.in_brackets = False
        self._operators = [0]
        """So far in the expression at each depth."""

    def add(self, token: Token) -> None:
        terminal = token.type
        if terminal in _OPERATORS:
            self._operators[-1] += 1
            if self._operators[-1] >= MOST_TERMS:
                raise MisplacedError(token, f"an expression of more than {MOST_TERMS:,} terms is refused")
        elif terminal in _SEPARATORS:
            self._operators[-1] = 0
        elif terminal in _BRACKETS:
            if terminal.startswith("CLOSE"):
                del self.openers[-1], self._operators[-1]
            elif len(self.openers) == MOST_NESTING:
                raise MisplacedError(token, TOO_DEEP)
            else:
                self.openers.append(token)
                self._operators.append(0)
            self.in_brackets = bool(self.openers) and self.openers[-1].text != "{"
            if terminal.endswith("BRACE"):
                self.tokens.clear()
        self.tokens.append(token)


@cache
def _lark() -> Lark:
    grammar = bundled("grammar", "wdsl.lark").read_text(encoding="utf-8")
    options = {"start": "body", "parser": "lalr", "lexer": "basic", "maybe_placeholders": False}
    return Lark(grammar, transformer=Builder(), **options)


@cache
def _table() -> Table:
    return table_of(_lark())


@cache
def _scanner(state: int, in_brackets: bool) -> Scanner:
    """Matches blanks and then a terminal that the state takes, in a group of its name, or the text's end."""
    symbols = _table().actions[state]
    patterns = {terminal.name: terminal.pattern.to_regexp() for terminal in _lark().terminals}
    blank = patterns["BLANK"] + (r"|\n" if in_brackets else "")
    choices = [f"(?P<{name}>{patterns[name]})" for name in sorted(symbols) if name in patterns]
    return re.compile(rf"(?:{blank})*+(?:{'|'.join(choices)}|\Z)", re.ASCII).match
