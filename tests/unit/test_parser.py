"""The parser runs lark's undocumented table by itself, so lark's own parser is its reference."""

import re
from pathlib import Path

import pytest
from lark import Lark, Transformer, UnexpectedInput
from lark.exceptions import VisitError

from wdsl.base.diagnostics import SourceError
from wdsl.base.resources import bundled
from wdsl.language.sources import examples
from wdsl.language.syntax.builder import Builder
from wdsl.language.syntax.parser import parse
from wdsl.language.syntax.text import document
from wdsl.language.syntax.tree import MisplacedError, Token

FILES = sorted([*examples().values(), *Path(__file__).parents[1].glob("*/**/*.wl")])


class Nodes(Builder, Transformer):
    def __default_token__(self, token):
        return Token(token.start_pos, token.end_pos, token.type, str(token))


@pytest.fixture(scope="module")
def lark():
    grammar = bundled("grammar", "wdsl.lark").read_text(encoding="utf-8")
    return Lark(grammar, start="body", parser="lalr", maybe_placeholders=False, g_regex_flags=re.ASCII)


def on_one_line_in_brackets(text):
    """Lark's lexer knows nothing of brackets, so their comments and newlines become blanks."""
    characters, depth, in_text, in_comment = [], 0, False, False
    for character in text:
        in_text = character != "\n" and in_text != (character == '"' and not in_comment)
        in_comment = character != "\n" and (in_comment or (character == "#" and not in_text))
        if not in_text and not in_comment:
            depth += (character in "[(") - (character in "])")
        characters.append(" " if depth > 0 and (in_comment or character == "\n") else character)
    return "".join(characters)


def test_trees_and_refusals_are_those_of_larks_own_parser(lark):
    outcomes = set()
    for path in FILES:
        source = document(path.read_text(encoding="utf-8"), path.name)
        try:
            expected = Nodes().transform(lark.parse(on_one_line_in_brackets(source.text)))
        except (UnexpectedInput, VisitError) as error:
            assert isinstance(getattr(error, "orig_exc", error), UnexpectedInput | MisplacedError)
            with pytest.raises(SourceError):
                parse(source)
            outcomes.add("refused")
        else:
            assert repr(parse(source)) == repr(expected), path
            outcomes.add("parsed")
    assert outcomes == {"parsed", "refused"}


@pytest.mark.parametrize("value", ["64", "007", "64x1x256", "64x1", "q4_K", "true", "x", "1e3", "1_0", "5s"])
def test_a_plain_assignment_has_the_tree_of_any_other(value):
    """A no-break space is a blank, but not one that the grammar's short cut takes."""
    text = f"M = {value}\nmatmul t {{ n={value} ; k = {value} }}"
    assert repr(parse(document(text, ""))) == repr(parse(document(text.replace(" ", "\xa0"), "")))
