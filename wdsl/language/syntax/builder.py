"""Makes the tree's nodes as the parser reduces, with one method for each rule of the grammar."""

from typing import Any

import lark

from wdsl.base.diagnostics import clip
from wdsl.language.syntax import tree
from wdsl.language.syntax.precedence import by_precedence, height_above
from wdsl.language.syntax.tree import Expression, FatalError, MisplacedError, Token

LANGUAGE_VERSION = 1

Children = list[Any]


def as_token(token: lark.Token) -> Token:
    """Copies lark's token into a node, so that the tree holds nothing of lark's."""
    assert token.start_pos is not None and token.end_pos is not None
    return Token(token.start_pos, token.end_pos, token.type, token.value)


class Builder(lark.Transformer[lark.Token, tuple[tree.Statement, ...]]):
    """Lark calls the method that is named after a rule or a terminal, and puts the result in its place."""

    _token = staticmethod(as_token)
    WDSL = USE = LET = CASE = WHERE = EXPECT = CLAUSE = _token
    BOOLEAN = PREFIX = OPERATOR = NAME = LABEL = NUMBER = UNIT = STRING = _token
    OPEN_BRACE = CLOSE_BRACE = OPEN_BRACKET = CLOSE_BRACKET = OPEN_PAREN = CLOSE_PAREN = _token

    body = tuple
    chain = staticmethod(by_precedence)

    def block(self, children: Children) -> tree.Block:
        keyword, *label, opener, body, closer = children
        return tree.Block(keyword.start, closer.end, keyword, label[0] if label else None, opener.start, body)

    def version(self, children: Children) -> tree.Version:
        """Checks the version at once, since the rest of a newer file may not parse."""
        keyword, number = children
        if float(number.text) > LANGUAGE_VERSION:
            message = f"this file is in version {clip(number.text)} of the language"
            raise FatalError(number, f"{message}; upgrade wdsl, which reads version {LANGUAGE_VERSION}")
        if number.text != str(LANGUAGE_VERSION):
            message = f"the language has no version {clip(number.text)}"
            raise MisplacedError(number, message, f"write `wdsl {LANGUAGE_VERSION}`")
        return tree.Version(keyword.start, number.end)

    def use(self, children: Children) -> tree.Use:
        return tree.Use(children[0].start, children[1].end, self.string(children[1:]))

    def assignment(self, children: Children) -> tree.Assignment:
        *let, name, value = children
        return tree.Assignment(children[0].start, value.end, name, value, is_let=bool(let))

    def where(self, children: Children) -> tree.Where:
        keyword, condition = children
        return tree.Where(keyword.start, condition.end, condition)

    def expect(self, children: Children) -> tree.Expect:
        clauses: dict[str, Expression] = {}
        for keyword, value in zip(children[2::2], children[3::2], strict=True):
            if clauses.setdefault(keyword.text.lower(), value) is not value:
                raise MisplacedError(keyword, f"this `expect` already has a `{keyword.text.lower()}`")
        return tree.Expect(children[0].start, children[-1].end, children[1], clauses)

    def number(self, tokens: Children) -> tree.Number:
        digits, last = tokens[0], tokens[-1]
        return tree.Number(digits.start, last.end, digits.text, None if last is digits else last.text)

    def string(self, tokens: Children) -> tree.String:
        return tree.String(tokens[0].start, tokens[0].end, tokens[0].text[1:-1])

    def boolean(self, tokens: Children) -> tree.Boolean:
        return tree.Boolean(tokens[0].start, tokens[0].end, tokens[0].text.lower() == "true")

    def name(self, tokens: Children) -> tree.Name:
        return tree.Name(tokens[0].start, tokens[-1].end, tokens[0].text, tuple(tokens[1:]))

    def call(self, children: Children) -> tree.Call:
        function, _, *arguments, closer = children
        operands = tuple(value for _, value in arguments)
        options = tuple(option for option, _ in arguments)
        return tree.Call(function.start, closer.end, operands, height_above(operands), function, options)

    def argument(self, children: Children) -> tuple[Token | None, Expression]:
        return children[0] if children[1:] else None, children[-1]

    def items(self, children: Children) -> tree.Items:
        opener, *operands, closer = children
        return tree.Items(opener.start, closer.end, tuple(operands), height_above(operands))

    def group(self, children: Children) -> tree.Group:
        opener, operand, closer = children
        return tree.Group(opener.start, closer.end, (operand,), height_above((operand,)))
