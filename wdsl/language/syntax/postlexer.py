"""Stands between lark's lexer and its parser, and does the counting that a grammar cannot."""

import threading
from collections.abc import Iterator

import lark
from lark.lark import PostLex

from wdsl.base.diagnostics import Document
from wdsl.language.syntax.builder import as_token
from wdsl.language.syntax.syntax_errors import Stop, is_header
from wdsl.language.syntax.tree import MOST_NESTING, TOO_DEEP, FatalError, Token

MOST_TERMS = 10_000
_TOO_LONG = f"an expression of more than {MOST_TERMS:,} terms is refused"


class Postlexer(PostLex, threading.local):
    """Drops the newlines inside `[]` and `()`, enforces the limits, and remembers how far the parser came.

    All texts go through one instance, so each thread has its own attributes.
    """

    always_accept = ("_NEWLINE",)

    def process(self, stream: Iterator[lark.Token]) -> Iterator[lark.Token]:
        """Hands over each token, and takes note of it only once the parser has accepted it."""
        statement: list[lark.Token] = []
        openers: list[lark.Token] = []
        operators = [0]  # How many the expression at each depth has had so far.
        self._statement, self._openers, self._last = statement, openers, None
        for token in stream:
            terminal = token.type
            if terminal == "_NEWLINE" and openers and openers[-1].type != "OPEN_BRACE":
                continue
            yield token
            self._last = token

            if terminal in ("NAME", "NUMBER", "_EQUALS"):  # Most tokens are these, and count for nothing.
                statement.append(token)
                continue
            if terminal in ("OPERATOR", "PREFIX"):
                operators[-1] += 1
                if operators[-1] >= MOST_TERMS:
                    raise FatalError(as_token(token), _TOO_LONG)
            elif terminal in ("_COMMA", "_NEWLINE", "_SEMICOLON"):
                operators[-1] = 0
            elif terminal in ("OPEN_BRACE", "OPEN_BRACKET", "OPEN_PAREN"):
                if len(openers) == MOST_NESTING:
                    raise FatalError(as_token(token), TOO_DEEP)
                openers.append(token)
                operators.append(0)
            elif terminal in ("CLOSE_BRACE", "CLOSE_BRACKET", "CLOSE_PAREN"):
                del openers[-1], operators[-1]

            if terminal not in ("_NEWLINE", "_SEMICOLON", "OPEN_BRACE", "CLOSE_BRACE"):
                statement.append(token)
            elif terminal != "_NEWLINE" or not is_header(statement):
                statement.clear()

    def stop(self, document: Document, text: str) -> Stop:
        """Describes the place where this thread's last parse, which was of `text`, failed."""
        last = self._statement[-1] if self._statement else self._last
        statement, openers = list(map(_trimmed, self._statement)), list(map(as_token, self._openers))
        return Stop(document, text, statement, openers, _trimmed(last).end if last else 0)


def _trimmed(token: lark.Token) -> Token:
    """Leaves out the spaces that the grammar lets a sign such as `=` take with it."""
    text = token.strip(" ")
    start = as_token(token).start + token.index(text)
    return Token(start, start + len(text), token.type, text)
