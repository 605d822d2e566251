"""Writes the canonical layout of a `.wl` file.

Spacing, indentation, alignment and letter case are fixed. As in gofmt, the author keeps three choices while
they fit the width: blank lines, which statements and items share a line, and which lists are spread out.
"""

from collections.abc import Iterator, Sequence
from functools import cache

from wdsl.language import vocabulary
from wdsl.language.syntax import tree
from wdsl.language.syntax.builder import LANGUAGE_VERSION
from wdsl.language.syntax.page import WIDTH, Page
from wdsl.language.syntax.parser import parse
from wdsl.language.syntax.text import document
from wdsl.model.fields import SUBJECTS
from wdsl.model.kinds import FIELD_NAMES
from wdsl.model.values import UNIT_SPELLINGS, unit_suffix

Piece = str | tree.Expression
Simple = tree.Version | tree.Use | tree.Assignment | tree.Where | tree.Expect


def format_text(text: str, name: str = "workload.wl") -> str:
    """Returns the text in canonical layout. It need only parse; `name` is for the errors if it does not."""
    source = document(text, name)
    statements, page = parse(source), Page(source.text)
    assignments = (each for each in tree.walk(statements) if isinstance(each, tree.Assignment))
    lets = {each.name.text.lower() for each in assignments if each.is_let}
    _Formatter(page, lets).body(statements, 0, may_share_lines=True)
    page.write_comments(len(source.text), 0)
    return document(page.text(), f"{name}, once formatted").text


@cache
def _spellings() -> dict[str, str]:
    """Maps built-in words to their usual letter case. `half` may be a `let`, so it cannot become `f16`."""
    words = vocabulary.words()
    return {name: name for name in (*words, *FIELD_NAMES, *SUBJECTS)} | {w.lower(): w for w in words.values()}


class _Formatter:
    def __init__(self, page: Page, lets: set[str]) -> None:
        self._page, self._lets = page, lets
        self._flat: dict[tree.Expression, str] = {}

    def body(self, statements: Sequence[tree.Statement], depth: int, may_share_lines: bool) -> None:
        page, is_open = self._page, False
        for statement in statements:
            page.write_comments(statement.start, depth)
            if isinstance(statement, tree.Block):
                self._block(statement, depth)
                is_open = False
            else:
                pieces = self._statement(statement)
                if not (is_open and self._join(statement, "; ", pieces)):
                    is_open = self._start(statement, depth, pieces) and may_share_lines
            page.position = statement.end

    def _start(self, statement: Simple, depth: int, pieces: list[Piece]) -> bool:
        """Writes the statement on a new line, and says whether one was enough."""
        if isinstance(statement, tree.Assignment):
            table = ("let" if statement.is_let else "field",)
            self._page.start_line(statement.start, depth, [str(pieces[0]), "= "], table)
            pieces = pieces[2:]
        else:
            self._page.start_line(statement.start, depth, [""])
        line = self._page.line
        self._write(pieces)
        return self._page.line is line

    def _join(self, node: tree.Node, separator: str, pieces: list[Piece]) -> bool:
        """Adds the pieces to the current line, if they stood on it and still fit."""
        page = self._page
        if page.line.comment or not page.is_one_line(page.position, node.start) or self._is_spread(pieces):
            return False
        text = separator + self._text(pieces)
        if page.line.width + len(text) >= WIDTH:
            return False
        page.line.cells[-1] += text
        page.line.table = None
        return True

    def _block(self, block: tree.Block, depth: int) -> None:
        page = self._page
        header = block.keyword.text.lower() + (f" {block.label.text}" if block.label else "")
        simple = [statement for statement in block.body if not isinstance(statement, tree.Block)]
        is_one_line = page.is_one_line(block.brace, block.end) and not page.has_comment(
            block.start, block.end
        )
        if is_one_line and len(simple) == len(block.body):
            texts = [self._text(self._statement(statement)) for statement in simple]
            cells = [header, "{", *(f"{text};" for text in texts[:-1]), " ".join([*texts[-1:], "}"])]
            if 2 * depth + len(" ".join(cells)) <= WIDTH:
                table = ("block", "{", *(text.partition(" ")[0] for text in texts))
                page.start_line(block.start, depth, cells, table)
                return
        page.start_line(block.start, depth, [f"{header} {{"])
        page.position = block.brace
        self.body(block.body, depth + 1, may_share_lines=not is_one_line)
        page.write_comments(block.end, depth + 1)
        page.start_line(page.position, depth, ["}"])

    def _statement(self, statement: Simple) -> list[Piece]:
        match statement:
            case tree.Version():
                return [f"wdsl {LANGUAGE_VERSION}"]
            case tree.Use():
                return ["use ", statement.path]
            case tree.Assignment(name=name):
                return [f"let {name.text}" if statement.is_let else name.text.lower(), " = ", statement.value]
            case tree.Where():
                return ["where ", statement.condition]
            case tree.Expect(clauses=clauses):
                ordered = (keyword for keyword in ("within", "on", "where") if keyword in clauses)
                return [
                    "expect ",
                    statement.claim,
                    *(p for word in ordered for p in (f" {word} ", clauses[word])),
                ]

    def _write(self, pieces: Sequence[Piece]) -> None:
        page = self._page
        for piece in pieces:
            text = self._text([piece])
            fits = page.line.width + len(text) <= WIDTH
            if not isinstance(piece, tree.Compound) or (fits and not self._is_spread([piece])):
                page.line.cells[-1] += text
            elif isinstance(piece, tree.Items | tree.Call) and piece.operands:
                self._spread(piece)
            else:
                self._write(self._pieces(piece))

    def _spread(self, node: tree.Items | tree.Call) -> None:
        """Writes the items on lines of their own, between the brackets."""
        page, depth = self._page, self._page.line.depth
        opener, closer = self._brackets(node)
        page.line.cells[-1] += opener
        page.position, is_open = node.start, False
        for first, pieces in _items(node):
            page.write_comments(first.start, depth + 1)
            if not (is_open and self._join(first, " ", pieces)):
                page.start_line(first.start, depth + 1, [""])
                line = page.line
                self._write(pieces)
                is_open = page.line is line
            page.line.cells[-1] += ","
            page.position = max(piece.end for piece in pieces if not isinstance(piece, str))
        page.write_comments(node.end, depth + 1)
        page.start_line(page.position, depth, [closer])

    def _is_spread(self, pieces: Sequence[Piece]) -> bool:
        """Tells whether the author spread a list or call, by a comment or a new line after its bracket."""
        page = self._page
        pending = [piece for piece in pieces if isinstance(piece, tree.Compound)]
        while pending:
            node = pending.pop()
            if not node.operands or page.is_one_line(node.start, node.end):
                continue
            if isinstance(node, tree.Items | tree.Call):
                first, _ = next(_items(node))
                if page.has_comment(node.start, node.end) or not page.is_one_line(node.start, first.start):
                    return True
            pending += [operand for operand in node.operands if isinstance(operand, tree.Compound)]
        return False

    def _text(self, pieces: Sequence[Piece]) -> str:
        """Returns the pieces as one line of text."""
        parts = []
        for piece in pieces:
            if not isinstance(piece, str) and piece not in self._flat:
                self._flat[piece] = self._text(self._pieces(piece))
            parts.append(piece if isinstance(piece, str) else self._flat[piece])
        return "".join(parts)

    def _pieces(self, node: tree.Expression) -> list[Piece]:
        match node:
            case tree.Number(digits=digits, unit=unit):
                return [digits.lower() + (unit_suffix(UNIT_SPELLINGS[unit.lower()]) if unit else "")]
            case tree.String():
                return [f'"{node.text}"']
            case tree.Boolean():
                return [str(node.value).lower()]
            case tree.Name(text=text):
                spelling = text if text.lower() in self._lets else _spellings().get(text.lower(), text)
                return [".".join([spelling, *(option.text.lower() for option in node.options)])]
            case tree.Group():
                return ["(", node.operands[0], ")"]
            case tree.Prefix():
                return ["not " if node.operator == "not" else "-", node.operands[0]]
            case tree.Range():
                is_tight = all(_is_tight(bound) for bound in node.operands[:2])
                stride: list[Piece] = [f" {node.stride} ", node.operands[2]] if node.stride else []
                return [node.operands[0], ".." if is_tight else " .. ", node.operands[1], *stride]
            case tree.Chain():
                is_digits = all(isinstance(size, tree.Number) and not size.unit for size in node.operands)
                gap = "" if _is_tight(node) or (node.operators[0] == "x" and is_digits) else " "
                rest = zip(node.operators, node.operands[1:], strict=True)
                return [node.operands[0], *(p for sign, operand in rest for p in (gap + sign + gap, operand))]
            case _:
                opener, closer = self._brackets(node)
                items = [piece for _, pieces in _items(node) for piece in (", ", *pieces)]
                return [opener, *items[1:], closer]

    @staticmethod
    def _brackets(node: tree.Items | tree.Call) -> tuple[str, str]:
        return (f"{node.function.text.lower()}(", ")") if isinstance(node, tree.Call) else ("[", "]")


def _is_tight(node: tree.Expression) -> bool:
    return not isinstance(node, tree.Chain) or node.operators[0] == "**"


def _items(node: tree.Items | tree.Call) -> Iterator[tuple[tree.Node, list[Piece]]]:
    """Yields each item's first node, and its pieces."""
    for place, operand in enumerate(node.operands):
        option = node.options[place] if isinstance(node, tree.Call) else None
        yield option or operand, [f"{option.text.lower()} = ", operand] if option else [operand]
