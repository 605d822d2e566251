"""Reads a table of sizes: CSV, TSV, Markdown, or columns apart by spaces."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from wdsl.base.diagnostics import series
from wdsl.base.errors import InputError
from wdsl.formats import BLOCK_FORMATS
from wdsl.importers import cells
from wdsl.importers.problem import LeftOutError, product, type_named
from wdsl.importers.source import TextSource
from wdsl.importers.tally import Options, Tally
from wdsl.importers.text import NumberedLines, plain

_DELIMITERS = ("\t", ";", ",", "|", " ")
_SIZES = ("m", "n", "k")
_COUNTS = (*_SIZES, "batch", "calls", "lda", "ldb", "ldc")
_READERS = {
    **dict.fromkeys(("alpha", "beta"), cells.real_number),
    **dict.fromkeys(("transa", "transb"), cells.transpose),
    "layout": cells.layout,
}
_BLANKS = ("", "-", "na", "n/a", "nan", "none", "null")
_NOT_A_ROW = re.compile(r"[\s,;|:+=~\"'-]*$|\s*#(?![A-Z/0]{2,6}[!?]|N/A|#+[,;\t])|\s*sep=.\s*$")
"""This matches empty rows, rules and comments. A spreadsheet's `#REF!` is none of these."""
_COMMENT = re.compile(r"\s*#(?![,;\t])")
_SUMMARY = re.compile(r"(?:grand |sub)?totals?:?|sum|average|mean", re.IGNORECASE)
_NUMBER = re.compile(r"[0-9][0-9.,' _]*(?:e[-+]?[0-9]+)?", re.IGNORECASE)
_SIZE_NAME = re.compile(r"(?<![a-z])(?:size|dim)?([mnk])(?:size|dim)?(?![a-z])")
_OPEN_QUOTE = re.compile(r'(?:^|[,;\t])"[^"]*$')
_LONGEST_LINE = 1 << 14
_MOST_TITLES = 10


class _Header:
    def __init__(self, names: list[str], delimiter: str) -> None:
        self.names, self.delimiter = names, delimiter
        self.roles = [cells.role(name) for name in names]
        if "a" not in self.roles:
            # As in B, M, N, K.
            pairs = zip(names, self.roles, strict=True)
            self.roles = ["batch" if name.lower() == "b" else role for name, role in pairs]

    def check(self, number: int, tally: Tally) -> None:
        columns: dict[str | None, list[str]] = {}
        for name, role in zip(self.names, self.roles, strict=True):
            columns.setdefault(role, []).append(plain(name, 30))
        if unread := ", ".join(filter(None, columns.pop(None, []))):
            tally.remark(f"columns not read: {plain(unread, 200)}")
        for role, names in columns.items():
            if len(names) > 1 and role != "name":
                alike = series([f"`{name}`" for name in names[:4]], "and")
                raise InputError(f"line {number}: the columns {alike} each give {role}; rename all but one")


def read(lines: NumberedLines, tally: Tally, options: Options) -> None:
    header, is_named, above = None, False, (0, "")
    for number, line in _records(lines):
        if not (tally.found and _COMMENT.match(line)) and (named := _named_header(line)):
            if header and not is_named:
                raise InputError(f"line {number} is a header, but there are rows of numbers above it")
            header, is_named = named, True
            header.check(number, tally)
            continue
        if _NOT_A_ROW.match(line):
            continue
        if not header and (header := _bare_header(line)):
            _check_title(*above, header, tally)
            tally.remark("there is no header, so the columns are taken as m, n, k")
        if not header:
            if _is_data(line):
                tally.leave_out("numbers above the table", f"line {number}")
            above = number, line
            continue
        try:
            _add(_row(line, number, header, tally), tally, options.row_major)
        except LeftOutError as error:
            tally.leave_out(str(error), f"line {number}")


def _records(lines: NumberedLines) -> Iterator[tuple[int, str]]:
    """Yields the lines, joined where a quoted cell holds a line break."""
    first, pending = 0, ""
    for number, line in lines:
        first, pending = (first, f"{pending} {line}") if pending else (number, line)
        is_open = pending.count('"') % 2 and _OPEN_QUOTE.search(pending.replace('""', ""))
        if len(pending) > _LONGEST_LINE:
            raise InputError(f"line {first} is too long for a row, or opens a quote that is never closed")
        if not is_open:
            yield first, pending
            pending = ""
    if pending:
        raise InputError(f"line {first} opens a quote that is never closed")


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        line = " ".join(line.split())
    elif delimiter == "|":
        line = line.strip().removeprefix("|")
    row = next(csv.reader([line[:_LONGEST_LINE]], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip().removeprefix("=").strip("*\"' ") for cell in row]


def _named_header(line: str) -> _Header | None:
    if len(set(_SIZE_NAME.findall(line.lower()))) < len(_SIZES):
        return None
    for delimiter in _DELIMITERS:
        header = _Header(_split(line.lstrip("# "), delimiter), delimiter)
        # A sentence or a comment may well mention m, n and k, but seldom starts with a column's name.
        may_be_prose = delimiter == " " or _COMMENT.match(line)
        if set(_SIZES) <= set(header.roles) and (header.roles[0] or not may_be_prose):
            return header
    return None


def _bare_header(line: str) -> _Header | None:
    for delimiter in _DELIMITERS:
        row = list(filter(None, _split(line, delimiter)))
        if len(row) == 3 and all(map(_NUMBER.fullmatch, row)):
            names = iter(_SIZES)
            return _Header([cell and next(names) for cell in _split(line, delimiter)], delimiter)
    return None


def _check_title(number: int, line: str, header: _Header, tally: Tally) -> None:
    """Refuses a line above bare columns that is a damaged row, or a header of other names."""
    names = list(filter(None, _split(line, header.delimiter)))
    if sum(map(bool, map(_NUMBER.fullmatch, names))) == 2 and header.delimiter != " ":
        with suppress(LeftOutError):
            _row(line, number, header, tally)
    if len(names) == 3 and (header.delimiter != " " or any(map(cells.role, names))):
        raise InputError(f"line {number} names the columns `{plain(line)}`; name them m, n and k")


def _is_data(line: str) -> bool:
    return len(re.findall(r"(?<![^\s,;|])[0-9]+(?![^\s,;|])", line)) >= 3


def _row(line: str, number: int, header: _Header, tally: Tally) -> dict[str, Any]:
    row = _split(line, header.delimiter)
    texts = {role: cell for role, cell in zip(header.roles, row, strict=False) if role}
    has_sizes = any(_NUMBER.fullmatch(texts.get(size, "")) for size in _SIZES)
    is_prose = header.delimiter == " " and len(row) != len(header.names)
    is_total = _SUMMARY.fullmatch(next(filter(None, row), ""))
    if is_total or ((is_prose or not has_sizes) and not _is_data(line)):
        raise LeftOutError("a note or a total")
    if any(row[len(header.names) :]) or is_prose or not texts.keys() >= set(_SIZES):
        raise InputError(
            f"line {number} has {len(row)} cells and the table {len(header.names)} columns: `{plain(line)}`"
        )
    values: dict[str, Any] = {}
    for role, cell in texts.items():
        if cell.lower() in _BLANKS and role not in _SIZES:
            if role not in ("name", "bias"):
                tally.remark(f"where `{role}` has no value, it takes its default")
            continue
        try:
            is_count = role in _COUNTS
            values[role] = (
                cells.whole_number(cell, header.delimiter) if is_count else _READERS.get(role, str)(cell)
            )
        except InputError as error:
            raise InputError(f"line {number}: {role} is `{plain(cell, 40)}`, {error}") from None
    return values


def _add(row: dict[str, Any], tally: Tally, row_major: bool) -> None:
    m, n, lda, ldb = row["m"], row["n"], row.get("lda"), row.get("ldb")
    a, b = row.get("a", row.get("type")), row.get("b", row.get("type"))
    layout = row.get("layout")
    if "transa" in row or "transb" in row:
        layout = row.get("transa", "n") + row.get("transb", "n")
    if row_major:
        m, n, a, b, lda, ldb, layout = n, m, b, a, ldb, lda, layout and layout[::-1]
    a, b = row.get("weights", a), row.get("activations", b)
    if type_named(a or "") in BLOCK_FORMATS:
        b = None if b == a else b
    elif row_major:
        layout = layout or "nn"
    dropped = ["bias"] if row.get("bias", "0").lower() not in ("0", "0.0", "false", "no", "n") else []
    stated = {"a": a, "b": b, "c": row.get("output", row.get("c")), "layout": layout, "lda": lda, "ldb": ldb}
    stated |= {field: row.get(field) for field in ("ldc", "alpha", "beta", "acc")}
    found = product(m, n, row["k"], row.get("batch", 1), dropped, **stated)
    tally.add(found, row.get("calls", 1), name=row.get("name", ""))


def _recognizes(text: str) -> bool:
    """A header may stand below any amount of prose. Bare columns must start near the top."""
    lines = text.split("\n")
    top = [line for line in lines[:100] if not _NOT_A_ROW.match(line)][:_MOST_TITLES]
    return any(map(_bare_header, top)) or any(map(_named_header, lines))


SOURCE = TextSource(
    name="csv",
    title="a table of sizes",
    block="shapes",
    read=read,
    recognizes=_recognizes,
    advice="rows need a header that names the columns m, n and k, unless there are just those three",
)
