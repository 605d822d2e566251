"""Decides how much text to pass over after a syntax error, so that one mistake gives one message."""

import re

from wdsl.language.syntax.syntax_errors import Stop, is_header

_REST_OF_HEADER = re.compile(r'(?:"[^"\n]*"|[^\n;{}#])*+(?:#[^\n]*)?\s*(?=\{)')
_SIGN = re.compile(r'"[^"\n]*"|#[^\n]*|[][(){};]|\n(?:[^\S\n]*(?:#[^\n]*)?\n)*+')
_STATEMENT_LINE = re.compile(
    r"([^\S\n]*+)(?:\w+[^\S\n]*[=:](?!=)|(?:use|let|case|where|expect)\b|\w[^\n#={]*\{)", re.IGNORECASE
)
_OPTION_LINE = re.compile(r"[^\n#]*,[^\S\n]*(?:#|\n)")


def broken_part(stop: Stop) -> tuple[int, int]:
    """Returns the start and the end of the text to blank out.

    That is the whole statement, except that a block with a damaged header keeps its keyword and its body.
    """
    if is_header(stop.statement) and (rest := _REST_OF_HEADER.match(stop.text, stop.statement[-1].end)):
        return rest.span()
    return stop.start, _end_of_statement(stop)


def _end_of_statement(stop: Stop) -> int:
    """Finds the `;`, the `}` or the line break after which a new statement seems to start."""
    text, brackets, braces = stop.text, 0, 0
    before = text[text.rfind("\n", 0, stop.start) + 1 : stop.start]
    indent = len(before) - len(before.lstrip())
    for sign in _SIGN.finditer(text, stop.start):
        if sign[0] in ("[", "("):
            brackets += 1
        elif sign[0] in ("]", ")"):
            brackets = max(0, brackets - 1)
        elif sign[0] == "{":
            braces += 1
        elif sign[0] == "}" and braces:
            braces -= 1
        elif sign[0] == "}":
            return sign.start() if stop.depth else sign.end()
        elif sign[0] == ";" and not brackets and not braces:
            return sign.start()
        elif sign[0][0] == "\n" and (line := _STATEMENT_LINE.match(text, sign.end())):
            # Inside brackets, `name = value` is an option, unless its layout says that they were left open.
            is_option = len(line[1]) > indent or _OPTION_LINE.match(text, sign.end())
            if not is_option or not (brackets or braces):
                return sign.start()
    return len(text)
