"""Says, in the user's terms, why the parser stopped."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

import lark

from wdsl.base.diagnostics import (
    Diagnostic,
    Document,
    Edit,
    Fix,
    Span,
    clip,
    did_you_mean,
    respelling,
    series,
)
from wdsl.language.syntax.tree import RESERVED_WORDS, Node, Token
from wdsl.model import KINDS
from wdsl.model.kinds import FIELD_NAMES
from wdsl.model.values import UNITS

STRAY_BRACE = "this `}` closes nothing"
UNCLOSED_BRACE = "this `{` is never closed"

_BLANKS = re.compile(r"(?:[^\S\n]+|#[^\n]*)*+")
_BLANKS_AND_NEWLINES = re.compile(r"(?:\s+|#[^\n]*)*+")
_LEXEME = re.compile(r'\w+|"[^"\n]*"|&&|\|\||[=!<>+*/-]=|=[<>]|<[<>]|>>|.|\Z', re.DOTALL)
_BRACKET = re.compile(r'"[^"\n]*"|#[^\n]*|([][(){}])')
_CLOSER_OF = {"{": "}", "[": "]", "(": ")"}
_OPERAND_ENDS = ("NUMBER", "UNIT", "STRING", "BOOLEAN", "NAME", "CLOSE_PAREN", "CLOSE_BRACKET")
_STATEMENT_FORMS = "a statement is `FIELD = VALUE`, a block, or starts with let, use, where or expect"
_FOREIGN: dict[str, Fix] = {
    "&&": Edit("write `and`", ("and",)),
    "&": Edit("write `and`", ("and",)),
    "||": Edit("write `or`", ("or",)),
    "|": Edit("write `or`", ("or",)),
    "!": Edit("write `not`", ("not ",)),
    "^": Edit("a power is written `**`", ("**",)),
    "<<": "a power of two is written as in `2**20`",
    "%": Edit("a remainder is written `mod`", ("mod",)),
    "=>": Edit("write `>=`", (">=",)),
    "=<": Edit("write `<=`", ("<=",)),
    "\N{GREATER-THAN OR EQUAL TO}": Edit("write `>=`", (">=",)),
    "\N{LESS-THAN OR EQUAL TO}": Edit("write `<=`", ("<=",)),
    "\N{MINUS SIGN}": Edit("write a plain `-`", ("-",)),
    "\N{EN DASH}": Edit("write a plain `-`, or `..` for a range", ("-", "..")),
    "\\": "a statement can go on to the next line only inside `()` or `[]`",
    "$": Edit("a `let` is named without `$`", ("",)),
    "to": Edit("a range is written as in `1..8`", ("..",)),
    "by": "a range is written as in `256..4096 step 256`",
    **dict.fromkeys(("if", "when"), Edit("a condition starts with `where`", ("where",))),
    "is": Edit("write `==`", ("==",)),
    **dict.fromkeys("'`\u2018\u2019\u201c\u201d\u201e", 'text goes in plain double quotes: "..."'),
}


class Stop:
    """Describes where the parser stopped, and what it found there."""

    def __init__(
        self, document: Document, text: str, statement: list[Token], openers: list[Token], resume: int
    ) -> None:
        """The parser took `text` up to `resume`, last of all `statement`, and left `openers` open.

        The text is the document's, perhaps with spaces in place of what has been dealt with.
        """
        self.document, self.text = document, text
        self.statement, self.openers = statement, openers
        self.depth = sum(opener.text == "{" for opener in openers)
        """This many blocks are open."""
        self.bracket = openers[-1] if openers and openers[-1].text != "{" else None
        self.previous = statement[-1] if statement else None
        blanks = (_BLANKS_AND_NEWLINES if self.bracket else _BLANKS).match(self.text, resume)
        lexeme = blanks and _LEXEME.match(self.text, blanks.end())
        assert lexeme
        self.found = lexeme[0]
        self.span = Span(document, *lexeme.span())
        self.touches = self.span.start == resume
        self.start = statement[0].start if statement else self.span.start
        """The broken statement starts at this offset."""

    @property
    def described(self) -> str:
        if self.found in ("", "\n"):
            return "the end of the line"
        if self.found == "`":
            return "a backtick"
        if len(self.found) == 1 and not self.found.isascii():
            return f"`{self.found}` ({unicodedata.name(self.found, 'an unknown character').lower()})"
        return f"`{clip(self.found)}`"

    def here(self, message: str, fix: Fix | None = None) -> Diagnostic:
        return Diagnostic(self.span, message, fix or _FOREIGN.get(self.found.lower()))

    def at(self, node: Node, message: str, fix: Fix | None = None) -> Diagnostic:
        return Diagnostic(Span(self.document, node.start, node.end), message, fix)


def explain(stop: Stop) -> Diagnostic:
    """Names the likeliest mistake, with its fix where one is known."""
    if stop.found == '"':
        return stop.here('this text has no closing `"`', "text ends on the line where it starts")
    slash = stop.span.start - (stop.touches and stop.previous is not None and stop.previous.text == "/")
    if stop.text.startswith(("//", "/*"), slash):
        return stop.at(Node(slash, slash + 2), "a comment starts with `#`")
    if stop.found.isalpha() and not stop.found.isascii():
        fix = "a name holds only a to z, digits and `_`; a comment starts with `#`"
        return stop.here(f"{stop.described} can stand only in text, a comment or a block's name", fix)
    if unclosed := _unclosed_bracket(stop):
        return unclosed
    words = [token.text.lower() for token in stop.statement[:2]]
    is_size = stop.found == "," or stop.found.isdigit()
    if words in (["shape", "="], ["tile", "="]) and is_size and _is_bare_size(stop):
        return stop.here("the sizes of a shape are joined by `x`", "write 4096x488x4096, or hidden x 1 x ffn")
    if stop.previous and not any(token.type in ("_EQUALS", "WHERE", "EXPECT") for token in stop.statement):
        return _in_header(stop, stop.statement[0], stop.previous)
    may_end = not stop.previous or stop.previous.type in _OPERAND_ENDS
    if may_end and not stop.found:
        return _unclosed_brace(stop)
    if may_end and stop.found in _CLOSER_OF.values():
        return stop.here(f"this {stop.described} closes nothing")
    if not stop.previous:
        return _at_statement_start(stop)
    if may_end:
        return _after_number(stop, stop.previous) or _after_value(stop, stop.previous)
    if stop.found.lower() in RESERVED_WORDS:
        return stop.here(f"{stop.described} is a reserved word, so it cannot be a value")
    return _before_value(stop, stop.previous)


def is_header(statement: Sequence[Token | lark.Token]) -> bool:
    """Tells whether a `{` could follow these tokens, on their line or on a later one."""
    return (
        0 < len(statement) <= 2 and statement[0].type in ("NAME", "CASE") and statement[-1].type != "_EQUALS"
    )


def _is_bare_size(stop: Stop) -> bool:
    """Tells whether all that follows the `=` is one number or name, perhaps after a `(`."""
    value = [token.type for token in stop.statement[2:] if token.type != "OPEN_PAREN"]
    return value in (["NUMBER"], ["NAME"])


def _brackets(text: str, start: int) -> Iterator[re.Match[str]]:
    return (match for match in _BRACKET.finditer(text, start) if match[1])


def _unclosed_bracket(stop: Stop) -> Diagnostic | None:
    if not stop.bracket:
        return None
    closer, depth = _CLOSER_OF[stop.bracket.text], 0
    for bracket in _brackets(stop.text, stop.span.start):
        if depth == 0 and bracket[0] == closer:
            return None
        depth += 1 if bracket[0] in "[(" else -1
        if depth < 0 or bracket[0] in "{}":
            break
    return stop.at(stop.bracket, f"this `{stop.bracket.text}` is never closed", f"add the `{closer}`")


def _unclosed_brace(stop: Stop) -> Diagnostic:
    """Finds the block that lacks its `}` by the indentation, since an inner block takes the outer one's."""
    open_braces: list[tuple[int, int]] = []
    suspect = stop.openers[-1].start
    offset = stop.text.rfind("\n", 0, suspect) + 1
    for line in stop.text[offset:].split("\n"):
        indent = len(line) - len(line.lstrip())
        for bracket in _brackets(line, 0):
            is_outdented = bool(open_braces) and indent < open_braces[-1][1] + (bracket[0] == "{")
            if is_outdented and bracket[0] in "{}" and open_braces[-1][0] < offset:
                return _never_closed(stop, open_braces[-1][0])
            if bracket[0] == "{":
                open_braces.append((offset + bracket.start(), indent))
            elif bracket[0] == "}" and open_braces:
                open_braces.pop()
        offset += len(line) + 1
    return _never_closed(stop, suspect)


def _never_closed(stop: Stop, brace: int) -> Diagnostic:
    return stop.at(Node(brace, brace + 1), UNCLOSED_BRACE, "add the `}`")


def _at_statement_start(stop: Stop) -> Diagnostic:
    if stop.found == "{":
        return stop.here("a block needs a header before its `{`", "write `matmul NAME {` or `case {`")
    fix: Fix = _STATEMENT_FORMS
    if stop.text.startswith("```", stop.span.start):
        fix = "remove the Markdown fence"
    elif stop.found in ("+", "-", "*", "/"):
        fix = _FOREIGN["\\"]
    return stop.here(f"a statement cannot start with {stop.described}", fix)


def _in_header(stop: Stop, first: Token, previous: Token) -> Diagnostic:
    """Explains a statement that has not yet come to an expression."""
    word = first.text.lower()
    fix: Fix | None
    if stop.found == "=" and first is previous and word in RESERVED_WORDS:
        return stop.at(first, f"`{word}` is a reserved word, not a field")
    if word == "wdsl":
        return stop.here("`wdsl` takes the language's version and nothing else", "write `wdsl 1`")
    if word == "use":
        return stop.here("`use` takes one path, in double quotes", 'as in: use "models/llama.wl"')
    if word == "let":
        if first is not previous:
            fix = "a name holds only a to z, digits and `_`" if stop.touches and stop.found != ":" else None
            return stop.here(f"expected `=` after `let {clip(previous.text)}`, found {stop.described}", fix)
        if stop.found.lower() in RESERVED_WORDS:
            return stop.here(f"{stop.described} is a reserved word, so it cannot name a `let`")
        return stop.here(
            f"expected a name after `let`, found {stop.described}", "a name starts with a letter"
        )
    if word in FIELD_NAMES:
        return stop.at(first, f"`{word}` needs `=` and a value", f"write `{word} = ...`")
    if word == "case" or word in KINDS:
        if stop.found == "/" and stop.touches:
            return stop.here("a name cannot hold `/`, which joins the names of nested blocks")
        fix = None
        if first is not previous and (stop.touches or stop.found.isalnum()) and stop.found.strip(":\n"):
            fix = "a name with spaces or signs goes in double quotes"
        return stop.here(f"expected `{{` to open this block, found {stop.described}", fix)
    if word in ("and", "or", "on", "within"):
        return stop.at(first, f"a statement cannot start with `{word}`", _FOREIGN["\\"])
    if word in ("import", "include"):
        return stop.at(first, f"`{word}` starts no statement", respelling(word, "use"))
    fix = did_you_mean(word, (*RESERVED_WORDS[:6], *KINDS, *FIELD_NAMES))
    return stop.at(first, f"`{clip(first.text)}` starts no statement", fix or _STATEMENT_FORMS)


def _after_number(stop: Stop, previous: Token) -> Diagnostic | None:
    if previous.text == "%" and stop.found[:1].isalnum():
        return stop.at(previous, "`%` makes a percentage", _FOREIGN["%"])
    if previous.type != "NUMBER":
        return None
    fix: Fix
    following = stop.text[stop.span.end : stop.span.end + 4]
    if stop.found == "," and stop.touches and not stop.bracket and following[:1].isdigit():
        fix = "write [1, 8]; a number holds no comma: 4096, 4_096, 0.5"
        return stop.here("a list needs brackets", fix)
    if stop.found == "." and stop.touches:
        return stop.here("a decimal point needs digits on both sides", "write 1 or 1.0, and 1..8 for a range")
    if stop.found[:1] in ("x", "X") and stop.touches:
        return stop.here("`x` may touch digits, but not names", "put spaces around it: 4096 x hidden")
    if stop.found[:1].isalpha() and stop.found.lower() not in (*_FOREIGN, *RESERVED_WORDS):
        is_next_setting = following.lstrip().startswith("=") and not stop.touches
        if not is_next_setting and stop.span.line == Span(stop.document, previous.start, 0).line:
            fix = did_you_mean(stop.found, UNITS) or f"the units are {series(list(UNITS), 'and')}"
            if stop.found.lower() in ("k", "ki", "m", "mi") and stop.touches:
                fix = "write a size in full, or as in 4 * 1024; minutes are `min`"
            return stop.here(f"{stop.described} is not a unit", fix)
    return None


def _after_value(stop: Stop, previous: Token) -> Diagnostic:
    found, rest = stop.found, stop.text[stop.span.end : stop.span.end + 80]
    if found == "," and not stop.bracket and re.match(r"\s*\w+\s*=(?!=)|[^\S\n]*(\n|#|}|$)", rest):
        edit = Edit("end one with `;` or a new line", (";",))
        return stop.here("statements are not separated by commas", edit)
    if found == ",":
        return stop.here("a list needs brackets", "write its values as in [f16, f32]")
    if found == "=" and stop.statement[0].type in ("WHERE", "EXPECT") and rest[:1] not in "<>":
        return stop.here("`=` sets a value", Edit("compare with `==`", ("==",)))
    if found == ":" and stop.bracket and previous.type == "NAME":
        return stop.here("an option is set with `=`", Edit(f"write `{clip(previous.text)} = ...`", (" =",)))
    if found == ":" and previous.type == "NUMBER":
        return stop.here("`:` cannot follow a value", _FOREIGN["by"])
    if found in UNITS and previous.type != "UNIT" and found != "%":
        return stop.here(f"the unit {stop.described} can only follow a number", f"write `... * 1 {found}`")
    if found.lower() in ("on", "within"):
        return stop.here(f"{stop.described} belongs to an `expect`")
    if found == "{" and previous.type == "NAME":
        return stop.here("`{` cannot follow a value", "options go in parentheses, as in cpu(threads = 4)")
    fix = _FOREIGN.get(found.lower())
    if not fix and (found[:1].isalnum() or found[:1] == '"'):
        if stop.bracket:
            fix = Edit("is a comma missing?", (", {}",))
        elif stop.statement[0].type in ("WHERE", "EXPECT") and found.lower() not in RESERVED_WORDS:
            fix = "is a comparison or an `and` missing?"
        elif found.lower() in RESERVED_WORDS or re.match(r"\s*=(?!=)", rest):
            fix = Edit("end a statement with `;` or a new line", ("; {}",))
        elif re.search(r"\dx|x$", previous.text) or found[0] == "x":
            fix = "`x` needs spaces beside a name, as in hidden x 1 x ffn"
        else:
            fix = "is an operator missing? A list is written as in [f16, f32]"
    return stop.here(f"{stop.described} cannot follow `{clip(previous.text)}`", fix)


def _before_value(stop: Stop, previous: Token) -> Diagnostic:
    fix: Fix | None = None
    if stop.found == "." and previous.text == "..":
        fix = "a range has two dots, as in 1..8"
    elif stop.found == ".":
        fix = "a decimal point needs digits on both sides, as in 0.5"
    elif stop.found == "{":
        fix = "a list needs square brackets, as in [f16, f32]"
    elif previous.text == "x" and stop.statement[0].type == "EXPECT":
        fix = "a speedup is a plain number, with no `x`"
    elif stop.found == "\n" and previous.type == "OPERATOR":
        fix = _FOREIGN["\\"]
    return stop.here(f"expected a value after `{previous.text}`, found {stop.described}", fix)
