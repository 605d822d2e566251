"""Reads a table of sizes: CSV, TSV, Markdown, or columns apart by spaces."""

import re
from collections import Counter
from contextlib import suppress
from typing import Any

from wdsl.base.diagnostics import series
from wdsl.base.errors import InputError
from wdsl.formats import BLOCK_FORMATS
from wdsl.importers.problem import LeftOutError, Problem, Product, product, type_named
from wdsl.importers.source import TextSource
from wdsl.importers.tables import cells, figures, rows
from wdsl.importers.tally import Options, Tally
from wdsl.importers.text import NumberedLines, plain

_SIZES = ("m", "n", "k")
_COUNTS = (*_SIZES, "batch", "calls", "lda", "ldb", "ldc", "a_batch", "experts", "used")
_READERS = {
    **dict.fromkeys(("alpha", "beta"), cells.real_number),
    **dict.fromkeys(("transa", "transb"), cells.transpose),
    "layout": cells.layout,
    "activation": cells.activation,
}
_PARTS_OF_DEVICE = ("device", "architecture", "compute_units")
_BLANKS = ("", "-", "na", "n/a", "nan", "none", "null")
_NOT_A_ROW = re.compile(r"[\s,;|:+=~\"'-]*$|\s*#(?![A-Z/0]{2,6}[!?]|N/A|#+[,;\t])|\s*sep=.\s*$")
"""This matches empty rows, rules and comments. A spreadsheet's `#REF!` is none of these."""
_COMMENT = re.compile(r"\s*#(?![,;\t])")
_SUMMARY = re.compile(r"(?:grand |sub)?totals?:?|sum|average|mean", re.IGNORECASE)
_NUMBER = re.compile(r"[0-9][0-9.,' _]*(?:e[-+]?[0-9]+)?", re.IGNORECASE)
_SIZE_NAME = re.compile(r"(?<![a-z])(?:size|dim)?([mnk])(?:size|dim)?(?![a-z])")
_SHAPE_NAME = re.compile(r"(?:[mnk] ?[x*]? ?){3}|shape")
_MOST_TITLES = 10


class _Header:
    def __init__(self, names: list[str], delimiter: str) -> None:
        self.names, self.delimiter = names, delimiter
        self.roles = [cells.role(name) for name in names]
        if "a" not in self.roles:
            # As in B, M, N, K.
            pairs = zip(names, self.roles, strict=True)
            self.roles = ["batch" if name.lower() == "b" else role for name, role in pairs]
        self.shape: tuple[str, ...] = ()
        """These sizes share one column, in this order."""
        shapes = [(place, sizes) for place, name in enumerate(names) if (sizes := cells.shape_order(name))]
        if shapes and not set(_SIZES) & set(self.roles):
            place, self.shape = shapes[0]
            self.roles[place] = "shape"
        self.figure = figures.best_column(names)
        if self.figure:
            self.roles[self.figure.place] = "figure"
        # A table that has no times may well call something else a device.
        self.roles = [None if role in _PARTS_OF_DEVICE and not self.figure else role for role in self.roles]

    def check(self, number: int, tally: Tally) -> None:
        columns: dict[str | None, list[str]] = {}
        for name, role in zip(self.names, self.roles, strict=True):
            columns.setdefault(role, []).append(plain(name, 30))
        if unread := ", ".join(filter(None, columns.pop(None, []))):
            tally.remark(f"columns not read: {plain(unread, 200)}")
        if self.shape:
            tally.remark(f"the column `{columns['shape'][0]}` is read as {' x '.join(self.shape)}")
        for role, names in columns.items():
            if len(names) > 1 and role not in ("name", *_PARTS_OF_DEVICE):
                alike = series([f"`{name}`" for name in names[:4]], "and")
                raise InputError(f"line {number}: the columns {alike} each give {role}; rename all but one")


class _Measurements:
    """Counts the calls in a table of times, where a row that comes again is the same call timed again."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._by_device: dict[tuple[Problem, str], Counter[str]] = {}

    def add(self, found: Product, row: dict[str, Any], seconds: float | None) -> None:
        units = f"{row['compute_units']} CUs" if "compute_units" in row else ""
        self._tally.name_device(f"{row.get('device') or row.get('architecture', '')} {units}")
        name = row.get("name", "")
        counts = self._by_device.setdefault((found.problem, name), Counter())
        before = max(counts.values(), default=0)
        device = self._tally.device
        counts[device] = counts[device] + row["calls"] if "calls" in row else max(counts[device], 1)
        further = max(counts.values()) - before
        if further or not before:
            self._tally.add(found, further, seconds, name)
        else:
            self._tally.measure(found, seconds)
            self._tally.remark("rows that time a problem again are not counted as further calls")


def read(lines: NumberedLines, tally: Tally, options: Options) -> None:
    header, is_named, above = None, False, (0, "")
    measurements = _Measurements(tally)
    for number, line in rows.records(lines):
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
            row = _row(line, number, header, tally)
            found = _product(row, options.row_major)
            if header.figure:
                seconds = header.figure.seconds(row.get("figure"), header.delimiter, found.problem, tally)
                measurements.add(found, row, seconds)
            else:
                tally.add(found, row.get("calls", 1), name=row.get("name", ""))
        except LeftOutError as error:
            tally.leave_out(str(error), f"line {number}")


def _named_header(line: str) -> _Header | None:
    if len(set(_SIZE_NAME.findall(line.lower()))) < len(_SIZES) and not _SHAPE_NAME.search(line.lower()):
        return None
    for delimiter in rows.DELIMITERS:
        header = _Header(rows.split(line.lstrip("# "), delimiter), delimiter)
        # A sentence or a comment may well mention m, n and k, but seldom starts with a column's name.
        is_aligned = header.shape and "  " in line.strip()
        may_be_prose = (delimiter == " " and not is_aligned) or _COMMENT.match(line)
        # Where the delimiter is wrong, the whole line is one name, which may still mention a shape.
        has_shape = header.shape and (len(header.names) > 1 or delimiter == " ")
        if (has_shape or set(_SIZES) <= set(header.roles)) and (header.roles[0] or not may_be_prose):
            return header
    return None


def _bare_header(line: str) -> _Header | None:
    for delimiter in rows.DELIMITERS:
        row = list(filter(None, rows.split(line, delimiter)))
        if len(row) == 3 and all(map(_NUMBER.fullmatch, row)):
            names = iter(_SIZES)
            return _Header([cell and next(names) for cell in rows.split(line, delimiter)], delimiter)
    return None


def _check_title(number: int, line: str, header: _Header, tally: Tally) -> None:
    """Refuses a line above bare columns that is a damaged row, or a header of other names."""
    names = list(filter(None, rows.split(line, header.delimiter)))
    if sum(map(bool, map(_NUMBER.fullmatch, names))) == 2 and header.delimiter != " ":
        with suppress(LeftOutError):
            _row(line, number, header, tally)
    if len(names) == 3 and (header.delimiter != " " or any(map(cells.role, names))):
        raise InputError(f"line {number} names the columns `{plain(line)}`; name them m, n and k")


def _is_data(line: str) -> bool:
    return len(re.findall(r"(?<![^\s,;|])[0-9]+(?![^\s,;|])", line)) >= 3


def _row(line: str, number: int, header: _Header, tally: Tally) -> dict[str, Any]:
    row = rows.split(line, header.delimiter)
    texts = {role: cell for role, cell in zip(header.roles, row, strict=False) if role}
    if "shape" in texts:
        shape = texts.pop("shape")
        sizes = cells.shape(shape)
        if len(sizes) == len(header.shape):
            texts.update(zip(header.shape, sizes, strict=True))
        elif _NUMBER.match(sizes[0]) and (len(sizes) > 1 or len(row) == len(header.names)):
            raise InputError(f"line {number}: `{plain(shape, 40)}` is not {' x '.join(header.shape)}")
    has_sizes = any(_NUMBER.fullmatch(texts.get(size, "")) for size in _SIZES)
    is_prose = header.delimiter == " " and len(row) != len(header.names)
    # A total has sums under m, n and k, but nobody adds up shapes.
    is_total = not (header.shape and has_sizes) and _SUMMARY.fullmatch(next(filter(None, row), ""))
    if is_total or ((is_prose or not has_sizes) and not _is_data(line)):
        raise LeftOutError("a note or a total")
    if any(row[len(header.names) :]) or is_prose or not texts.keys() >= set(_SIZES):
        raise InputError(
            f"line {number} has {len(row)} cells and the table {len(header.names)} columns: `{plain(line)}`"
        )
    values: dict[str, Any] = {}
    for role, cell in texts.items():
        if cell.lower() in _BLANKS and role not in _SIZES:
            if role not in ("name", "bias", "activation", "experts", "used", "figure", *_PARTS_OF_DEVICE):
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


def _product(row: dict[str, Any], row_major: bool) -> Product:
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
    stated = {"a": a, "b": b, "c": row.get("output", row.get("c")), "layout": layout, "lda": lda, "ldb": ldb}
    stated |= {field: row.get(field) for field in ("ldc", "alpha", "beta", "acc", "activation", "a_batch")}
    stated["bias"] = row.get("bias", "0").lower() not in ("0", "0.0", "false", "no", "n")
    dropped = []
    if row.get("experts") and row.get("used"):
        stated |= {field: row.get(field) for field in ("experts", "used", "b_per")}
    elif row.get("experts") or row.get("used"):
        dropped.append("expert routing")
    return product(m, n, row["k"], row.get("batch", 1), dropped, **stated)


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
    advice="rows need a header that names the columns m, n and k or `m x n x k`, unless there are just those",
)
