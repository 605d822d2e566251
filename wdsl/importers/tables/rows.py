"""Splits the lines of a table into cells."""

import csv
import re
from collections.abc import Iterator

from wdsl.base.errors import InputError
from wdsl.importers.text import NumberedLines

DELIMITERS = ("\t", ";", ",", "|", " ")
_OPEN_QUOTE = re.compile(r'(?:^|[,;\t])"[^"]*$')
_SPACED_TIMES = re.compile(r"(?:(?<=[0-9])|(?<=\b[bmnk])) x (?=[0-9]|[mnk]\b)", re.IGNORECASE)
_LONGEST_LINE = 1 << 14


def records(lines: NumberedLines) -> Iterator[tuple[int, str]]:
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


def split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        line = _SPACED_TIMES.sub("x", " ".join(line.split()))
    elif delimiter == "|":
        line = line.strip().removeprefix("|")
    row = next(csv.reader([line[:_LONGEST_LINE]], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip().removeprefix("=").strip("*\"' ") for cell in row]
