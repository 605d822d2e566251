"""Reads a table's column of times or rates, as the seconds that one call took."""

import math
import re
from typing import NamedTuple

from wdsl.importers.problem import SECONDS, Problem
from wdsl.importers.tally import Tally
from wdsl.importers.text import plain

_TIME_UNITS = SECONDS | {
    f"{prefix}{word}": SECONDS[unit]
    for unit, prefixes in {
        "s": ("",),
        "ms": ("m", "milli"),
        "us": ("u", "micro"),
        "ns": ("n", "nano"),
    }.items()
    for prefix in prefixes
    for word in ("sec", "secs", "seconds")
}
_RATE_UNITS = {
    f"{prefix}{word}{per}": size
    for prefix, size in {"m": 1e6, "g": 1e9, "t": 1e12, "p": 1e15}.items()
    for word in ("flop", "op")
    for per in ("s", "/s", "s/s", "/sec")
}
_UNITS = _TIME_UNITS | _RATE_UNITS
_NAMES = {"time", "latency", "duration", "runtime", "elapsed", "rate", "throughput", "perf", "performance"}
_OTHER_FIGURES = {
    *("total", "sum", "std", "stdev", "stddev", "var", "err", "error", "diff", "max", "peak", "theoretical"),
    *("compile", "tuning", "warmup", "start", "end", "timestamp", "tokens", "gb", "bytes", "w", "watt"),
}
"""A column with one of these words in its name is not what one call took."""
_WORD = re.compile(r"[a-z]+(?:/s(?:ec)?\b)?")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_CELL = re.compile(r"([0-9.,][0-9.,' _]{0,30}?(?:e[-+]?[0-9]{1,2})?) ?([a-z/]*)")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[.,][0-9]+)?")


class Column(NamedTuple):
    place: int
    name: str
    unit: str | None
    """Where the name has no unit, each cell needs its own."""

    def seconds(self, cell: str | None, delimiter: str, problem: Problem, tally: Tally) -> float | None:
        """Returns None, and says why, for a cell that gives no time. Its row is still a case."""
        if cell is None:
            return None
        parts = _CELL.fullmatch(cell.lower())
        value, unit = (_number(parts[1], delimiter), parts[2] or self.unit) if parts else (None, None)
        if not value:
            reason = "that is not a positive number, or could mean two"
        elif unit not in _UNITS:
            reason = "with no unit; name the column as in `time (us)` or `TFLOPS`"
        elif unit in _TIME_UNITS:
            return value * _TIME_UNITS[unit]
        elif "/" not in unit and math.isclose(value * _UNITS[unit], problem.operations, rel_tol=0.02):
            reason = "that is the count of its row's operations, and so no rate"
        else:
            return problem.operations / (value * _UNITS[unit])
        tally.remark(f"no time is taken from a cell of `{self.name}` {reason}")
        return None


def best_column(names: list[str]) -> Column | None:
    """Returns the first column of times, else the first of rates, else the first that names no unit."""
    columns = []
    for place, name in enumerate(names):
        words = _WORD.findall(_CAMEL_HUMP.sub(" ", name[:80]).lower())
        is_named = bool(_NAMES.intersection(words))
        # Alone, `s` is more likely a sequence's length.
        unit = next((word for word in words if word in _UNITS and (word != "s" or is_named)), None)
        if (unit or is_named) and not _OTHER_FIGURES.intersection(words):
            columns.append(Column(place, plain(name, 30), unit))
    return min(columns, key=lambda each: (each.unit is None, each.unit in _RATE_UNITS), default=None)


def _number(text: str, delimiter: str) -> float | None:
    """Reads a decimal. The delimiter tells the locale: beside semicolons, the decimal mark is a comma."""
    text = re.sub("[' _]", "", text)
    if grouped := _THOUSANDS.fullmatch(text):
        mark = grouped[1]
        if len(re.findall("[.,]", text)) > 1 or mark == delimiter:
            text = text.replace(mark, "")
        elif (mark == ",") != (delimiter == ";"):
            return None
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None
