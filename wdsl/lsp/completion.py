"""Offers the statements, fields, options and values that fit at the cursor."""

from collections.abc import Iterable, Iterator

from lsprotocol import types
from lsprotocol.types import CompletionItemKind as Sort

from wdsl.language import vocabulary
from wdsl.language.evaluate.convert import describe
from wdsl.language.syntax.precedence import COMPARISONS
from wdsl.lsp.buffer import Buffer
from wdsl.lsp.cursor import Cursor, cursor_at
from wdsl.lsp.hover import about_field, about_type
from wdsl.model import KINDS
from wdsl.model.fields import PERCENTAGE, SUBJECTS, Domain
from wdsl.model.values import UNITS

_Offer = tuple[str, Sort, str | None]
"""An offer is the text to write, what sort of thing that is, and a line about it."""

_CONNECTIVES = ("where", "and", "or", "not")


def completion(buffer: Buffer, offset: int) -> list[types.CompletionItem]:
    cursor = cursor_at(buffer.text, offset)
    if cursor is None or cursor.word[:1].isdigit():
        return []
    items: dict[str, types.CompletionItem] = {}
    for place, (text, sort, detail) in enumerate(_offers(buffer, cursor)):
        items.setdefault(text, types.CompletionItem(text, kind=sort, detail=detail, sort_text=f"{place:04}"))
    return list(items.values())


def _offers(buffer: Buffer, cursor: Cursor) -> Iterator[_Offer]:
    before, previous = cursor.before, cursor.previous
    if not before:
        yield from _fields(cursor)
        yield from _keywords([*(["case"] if cursor.kind else KINDS), "let", "use", "where", "expect"])
    elif before == ["expect"]:
        yield from ((name, Sort.Property, describe(domain)) for name, domain in SUBJECTS.items())
    elif "=" not in before and before[0] not in ("where", "expect"):
        return  # The user is choosing a name.
    elif previous == "." and not before[-2].isdigit():
        yield from ((option, Sort.Property, None) for option in vocabulary.options())
    elif _ends_a_value(previous):
        dimensions = {domain.dimension for domain in _wanted(cursor)} if previous[0].isdigit() else set()
        yield from ((unit, Sort.Unit, None) for unit, its in UNITS.items() if its.dimension in dimensions)
        yield from _keywords(("within", "on", "where") if before[0] == "expect" else ())
        yield from _keywords(("and", "or", "in") if "where" in before else ())
    elif previous in ("(", ",") and not cursor.in_list and cursor.options():
        for name, domain in cursor.options().items():
            yield name, Sort.Property, None if name == vocabulary.PARAMS else describe(domain)
    else:
        yield from _values(buffer, cursor)


def _values(buffer: Buffer, cursor: Cursor) -> Iterator[_Offer]:
    domains = _wanted(cursor)
    listed = [word for domain in domains for word in vocabulary.domain_words(domain)]
    yield from ((word, Sort.EnumMember, about_type(word)) for word in listed)
    yield from _keywords(("true", "false") if any(domain.boolean for domain in domains) else ())
    for let in buffer.analysis.lets_at(cursor.start).values():
        yield let.place.text, Sort.Variable, " ".join(let.span().text.split())
    if not listed and not any(domain.boolean or domain.text for domain in domains):
        yield from (offer for offer in _fields(cursor) if offer[0] != cursor.field)
    if cursor.before[0] == "let" and not domains:
        yield from ((word, Sort.EnumMember, about_type(word)) for word in vocabulary.words().values())


def _wanted(cursor: Cursor) -> list[Domain]:
    """Finds what the value is for, by the nearest `=`, comparison or clause before it."""
    before, depth = cursor.before, 0
    for at in range(len(before) - 1, 0, -1):
        token, name = before[at], before[at - 1]
        depth = max(0, depth + (token == ")") - (token == "("))
        if depth:
            continue
        if token == "within":
            return [PERCENTAGE]
        if token in _CONNECTIVES or token == "on":
            return []
        if token == "=" and cursor.call in vocabulary.functions():
            return [cursor.options()[name]] if name in cursor.options() else []
        if token == "=" or token in COMPARISONS:
            if name == "not":
                at -= 1
            if before[at - 2 : at - 1] == ["."]:
                return [Domain(words=vocabulary.option_words(before[at - 1]))]
            return [] if before[0] == "let" and token == "=" else cursor.domains(before[at - 1])
    return []


def _ends_a_value(token: str) -> bool:
    is_operator = token in (*_CONNECTIVES, *COMPARISONS, "within", "on", "x", "mod", "step", "times")
    return not is_operator and (token[-1].isalnum() or token[-1] in '_)]"%')


def _fields(cursor: Cursor) -> Iterator[_Offer]:
    for kind in cursor.kinds:
        yield from ((name, Sort.Field, about_field(kind, name)) for name in (*kind.shorthands, *kind.fields))


def _keywords(words: Iterable[str]) -> Iterator[_Offer]:
    return ((word, Sort.Keyword, None) for word in words)
