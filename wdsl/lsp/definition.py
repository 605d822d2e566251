"""Finds the `let` that a name means, or the file that a `use` names."""

from lsprotocol import types

from wdsl.language.evaluate.bindings import Binding
from wdsl.language.syntax import tree
from wdsl.lsp.buffer import Buffer
from wdsl.lsp.cursor import Cursor, cursor_at
from wdsl.model.workload import locate


def definition(buffer: Buffer, offset: int) -> types.Location | None:
    for statement in tree.walk(buffer.analysis.statements):
        if isinstance(statement, tree.Use) and statement.start <= offset <= statement.end:
            path = locate(statement.path.text.replace("\\", "/"), str(buffer.path.parent), {})
            return types.Location(path.resolve().as_uri(), buffer.range(0, 0)) if path.is_file() else None
    cursor = cursor_at(buffer.text, offset)
    let = cursor and let_at(buffer, cursor)
    return types.Location(*buffer.locate(let.place)) if let else None


def let_at(buffer: Buffer, cursor: Cursor) -> Binding | None:
    """Gives the `let` that the word means. A field, an option or a function of that name is not one."""
    following = buffer.text[cursor.end : cursor.end + 80].lstrip(" \t")
    is_set = following.startswith("=") and not following.startswith("==") and cursor.before != ["let"]
    if is_set or following.startswith("(") or cursor.previous == "." or not cursor.before:
        return None
    return buffer.analysis.lets_at(cursor.start).get(cursor.word)
