"""Reads the statement that the cursor is in. It is often unfinished, so the parser cannot be asked."""

import re

from msgspec import Struct

from wdsl.language.evaluate.convert import option_domains
from wdsl.model import KINDS
from wdsl.model.backend import backends
from wdsl.model.fields import SHAPE, SUBJECTS, Domain, Kind

_TOKEN = re.compile(r'#[^\n]*|"[^"\n]*"?|[0-9]+x(?=[0-9])|\w+|[=!<>]=|\.\.|[^ \t]')
_WORD = re.compile(r"\w*")


class Cursor(Struct, frozen=True):
    start: int
    end: int
    word: str
    """This is the whole word that the cursor touches, in lower case. It may be empty."""
    before: list[str]
    """These are the tokens of the statement before that word, in lower case."""
    call: str | None
    """The word stands inside the parentheses of this backend or function."""
    in_list: bool
    """The innermost open bracket is a `[`."""
    kind: Kind | None
    """This is the kind of the block around the cursor."""

    @property
    def previous(self) -> str:
        return self.before[-1] if self.before else ""

    @property
    def field(self) -> str | None:
        """The statement sets this field."""
        return self.before[0] if self.before[1:2] == ["="] else None

    @property
    def kinds(self) -> list[Kind]:
        """A statement here applies to these kinds of block."""
        return [self.kind] if self.kind else list(KINDS.values())

    def domains(self, name: str) -> list[Domain]:
        """Gives the values that a field, a shorthand or the subject of an `expect` takes here."""
        if name == "shape" or name in SUBJECTS:
            return [SUBJECTS.get(name, SHAPE)]
        fields = ((kind, field) for kind in self.kinds for field in kind.shorthands.get(name, (name,)))
        return [kind.fields[field].domain for kind, field in fields if field in kind.fields]

    def options(self) -> dict[str, Domain]:
        """Gives the options of `call`, and the values that they take."""
        if self.call in backends():
            return option_domains(self.call)
        domains = (field.domain for kind in self.kinds for field in kind.fields.values())
        functions = (function for domain in domains for function in domain.functions)
        return next((each.parameters for each in functions if each.name == self.call), {})


def cursor_at(text: str, offset: int) -> Cursor | None:
    """Returns None inside a comment or quotes."""
    blocks: list[str] = []
    statement: list[str] = []
    brackets: list[str] = []  # The function's name stands for the `(` of a call.
    start = offset
    for match in _TOKEN.finditer(text, 0, offset):
        token = match[0].lower()
        is_open_text = token[0] == '"' and token.count('"') == 1
        if match.end() == offset and (token[0] == "#" or is_open_text):
            return None
        if match.end() == offset and _WORD.fullmatch(token):
            start = match.start()
        elif token in ("{", "}", ";"):  # These end even a statement whose bracket was left open.
            if token == "{":
                blocks.append("".join(statement[:1]))
            elif token == "}":
                del blocks[-1:]
            statement, brackets = [], []
        elif token == "\n":
            is_header = statement[:1] and statement[0] in KINDS and len(blocks) == 0
            statement = statement if brackets or is_header else []
        elif token[0] != "#":
            if token in ("(", "["):
                is_call = token == "(" and statement[-1:] and statement[-1].isidentifier()
                brackets.append(statement[-1] if is_call else token)
            elif token in (")", "]"):
                brackets = brackets[:-1]
            statement.append(token)
    rest = _WORD.match(text, offset)
    end = rest.end() if rest else offset
    call = next(filter(str.isidentifier, reversed(brackets)), None)
    kind = KINDS.get("".join(blocks[:1]))
    return Cursor(start, end, text[start:end].lower(), statement, call, brackets[-1:] == ["["], kind)
