"""Explains the word under the cursor, or lists the cases of the block whose header it is in."""

from lsprotocol import types

from wdsl.base.diagnostics import series
from wdsl.formats import PLAIN_TYPES, QUANTIZED, storage_bytes
from wdsl.language import vocabulary
from wdsl.language.evaluate.convert import describe
from wdsl.language.syntax import tree
from wdsl.lsp.buffer import Buffer
from wdsl.lsp.cursor import Cursor, cursor_at
from wdsl.lsp.definition import let_at
from wdsl.model import Entry
from wdsl.model.backend import backends
from wdsl.model.fields import SUBJECTS, Derived, Field, Kind
from wdsl.model.values import show
from wdsl.report.text.columns import varying_and_constant
from wdsl.report.text.grid import render_grid

_MOST_CASES = 20
_LARGE_SIZE = 4096


def hover(buffer: Buffer, offset: int) -> types.Hover | None:
    for block in tree.walk(buffer.analysis.statements):
        if isinstance(block, tree.Block) and block.start <= offset <= block.brace:
            return _shown(buffer, block.start, block.brace + 1, _about_cases(buffer.analysis.cases_of(block)))
    cursor = cursor_at(buffer.text, offset)
    text = cursor and _about_word(buffer, cursor)
    return _shown(buffer, cursor.start, cursor.end, text) if cursor and text else None


def about_field(kind: Kind, name: str) -> str:
    if name in kind.shorthands:
        return f"Sets {series(kind.shorthands[name], 'and')} together."
    return kind.fields[name].description


def about_type(word: str) -> str | None:
    """Says how many bits a value takes in a plain type or a block format."""
    if plain := PLAIN_TYPES.get(word):
        return f"{8 * plain.bytes}-bit {'integer' if plain.integer else 'float'}"
    block = QUANTIZED.get(word)
    if not block:
        return None
    bits = f"{8 * storage_bytes(word, _LARGE_SIZE) / _LARGE_SIZE:g} bits a weight"
    if not block.scales:
        return f"{bits}, in blocks of {block.block_values} weights and {block.block_bytes} bytes"
    rows, columns = block.scales.rows, block.scales.columns
    group = "row" if not columns else f"{columns} weights" if rows == 1 else f"{rows} by {columns} weights"
    zero = " and a zero point" if block.scales.zeros else ""
    return f"{bits}, and apart from them an {block.scales.type} scale{zero} for each {group}"


def _shown(buffer: Buffer, start: int, end: int, text: str) -> types.Hover:
    return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text), buffer.range(start, end))


def _about_word(buffer: Buffer, cursor: Cursor) -> str | None:
    word, options = cursor.word, cursor.options()
    if let := let_at(buffer, cursor):
        return f"```wl\nlet {let.place.text} = {let.span().text}\n```"
    if word in options and word != vocabulary.PARAMS and cursor.previous in ("(", ","):
        return f"`{word}` is an option of `{cursor.call}`. It takes {describe(options[word])}."
    if cursor.before == ["expect"] and word in SUBJECTS:
        return f"`{word}` is a figure of the result. Compare it with {describe(SUBJECTS[word])}."
    if kind := next((kind for kind in cursor.kinds if kind.has(word)), None):
        details = f"\n\n{_values(kind.fields[word])}" if word in kind.fields else ""
        return f"`{word}`: {about_field(kind, word)}{details}"
    word = vocabulary.words().get(word, word)
    if info := backends().get(word):
        whose = "another project's library" if info.peer else "a backend"
        paths = f" Its paths are {series(info.paths, 'and')}." if info.paths else ""
        return f"`{word}` is {whose}. It takes {series(info.options, 'and') or 'no options'}.{paths}"
    return f"`{word}`: {about}." if (about := about_type(word)) else None


def _values(field: Field) -> str:
    match field.default:
        case None:
            default = "It has no default."
        case Derived(needs):
            default = f"Its default follows from {series([f'`{name}`' for name in needs], 'and')}."
        case tuple(values):
            default = f"The default is `[{', '.join(map(show, values))}]`."
        case value:
            default = f"The default is `{show(value)}`."
    return f"It takes {describe(field.domain)}. {default}"


def _about_cases(entries: list[Entry] | None) -> str:
    if entries is None:
        return "The cases show once the file has no errors."
    if not entries:
        return "No case is left after `where`."
    names = [entry.name for entry in entries]
    varying, shared = varying_and_constant(names, [entry.case for entry in entries])
    count = "1 case" if len(entries) == 1 else f"{len(entries):,} cases"
    parts = [f"**{count}**" + "".join(f"; `{field} = {value}`" for field, value in shared.items())]
    if len(entries) > 1:
        rows = zip(*(column[:_MOST_CASES] for column in varying.values()), strict=True)
        parts.append(render_grid(list(varying), rows, "md"))
    if len(entries) > _MOST_CASES:
        parts.append(f"`wdsl check` lists the other {len(entries) - _MOST_CASES:,}.")
    return "\n\n".join(parts)
