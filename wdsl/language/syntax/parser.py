"""Text to statements, by the grammar's LALR table."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from wdsl.base.diagnostics import Diagnostic, Document, SourceError, Span
from wdsl.language.syntax.grammar import END, State, first_state
from wdsl.language.syntax.precedence import TOO_DEEP
from wdsl.language.syntax.syntax_errors import Stop, explain
from wdsl.language.syntax.tree import MOST_NESTING, MisplacedError, Statement, Token

MOST_TERMS = 10_000

_OPERATORS = frozenset(("OPERATOR", "PREFIX"))
_SEPARATORS = frozenset(("_COMMA", "_NEWLINE", "_SEMICOLON"))
_OPENERS = frozenset(("OPEN_BRACE", "OPEN_BRACKET", "OPEN_PAREN"))
_CLOSERS = frozenset(("CLOSE_BRACE", "CLOSE_BRACKET", "CLOSE_PAREN"))
_PUNCTUATION = _OPERATORS | _SEPARATORS | _OPENERS | _CLOSERS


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
    """Does what lark's contextual lexer and parser would, in a fraction of their time."""
    text, position, state, trail = document.text, 0, first_state(), _Trail()
    values: list[Any] = []
    symbols: list[tuple[State, int]] = []
    """For each that is not yet reduced: the state before it, and where its values start."""
    while True:  # With a condition here, Python 3.11 would not specialize a function that runs only once.
        match = (state.scan_in_brackets if trail.in_brackets else state.scan)(text, position)
        if match is None:
            break
        terminal = match.lastgroup or END
        while type(action := state.actions.get(terminal)) is tuple:
            size, rule, build = action
            if size > 1:
                del symbols[1 - size :]
            elif size == 0:
                symbols.append((state, len(values)))
            before, first = symbols[-1]
            if build:
                values[first:] = [build(values[first:])]
            state = before.after[rule]
        if type(action) is not State:
            break
        if terminal == END:
            return tuple(values[0])
        start, position = match.span(terminal)
        token = Token(start, position, terminal, match[terminal])
        symbols.append((state, len(values)))
        state = action
        if terminal[0] != "_":
            values.append(token)
        if terminal in _PUNCTUATION:
            trail.punctuate(token)
        trail.tokens.append(token)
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

    def punctuate(self, token: Token) -> None:
        terminal = token.type
        if terminal in _SEPARATORS:
            self._operators[-1] = 0
        elif terminal in _OPERATORS:
            self._operators[-1] += 1
            if self._operators[-1] >= MOST_TERMS:
                raise MisplacedError(token, f"an expression of more than {MOST_TERMS:,} terms is refused")
        else:
            if terminal in _CLOSERS:
                del self.openers[-1], self._operators[-1]
            elif len(self.openers) == MOST_NESTING:
                raise MisplacedError(token, TOO_DEEP)
            else:
                self.openers.append(token)
                self._operators.append(0)
            self.in_brackets = bool(self.openers) and self.openers[-1].text != "{"
            if token.text in "{}":
                self.tokens.clear()
