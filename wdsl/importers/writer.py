"""Writes problems as `.wl` text, the way a person would: what most cases share is said once."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import asdict

from wdsl.base.errors import InputError
from wdsl.importers.problem import SECONDS, Problem, default
from wdsl.importers.source import Source
from wdsl.importers.tally import Found
from wdsl.language.syntax.format import format_text
from wdsl.language.syntax.page import WIDTH
from wdsl.language.syntax.text import MOST_BYTES
from wdsl.model.routing import Counts

_TOKENS = "[1, 512]"
_STATED_FIELDS = (*Problem.__struct_fields__[3:], "calls")
_FIELDS_OF_ONE_CASE = ("batch", "lda", "ldb", "ldc", "calls")
"""A reader would misjudge a case that inherited one of these from a mere majority."""
_NEVER_SHARED = ("a_batch", "experts", "used", "b_per", "routing")
_MOST_JOINED_NAMES = 3


def workload_text(cases: Sequence[Found], source: Source, comments: Sequence[str]) -> str:
    rows = [asdict(found.problem) | {"calls": found.calls} for found in cases]
    shared = {field: value for field in _STATED_FIELDS if (value := _shared(field, rows)) is not None}
    if source.is_model:
        shared = {"n": "tokens"} | shared
    elif len(rows) > 2 and len({row["n"] for row in rows}) == 1:
        shared = {"n": rows[0]["n"]} | shared
    device, *other_devices = {tuple(found.times) for found in cases}
    shares_expect = len(device) == 1 and not other_devices

    lines = [*(f"# {comment}" for comment in comments), "wdsl 1", ""]
    lines += [f"let tokens = {_TOKENS}", ""] if source.is_model else []
    lines.append(f"matmul {source.block} {{")
    lines += [f"backend = {source.backend}"] if source.backend else []
    lines += [_assignment(field, value) for field, value in shared.items()]
    lines += [_expect("logged", device[0]), ""] if shares_expect else [""]
    for found, row, label in zip(cases, rows, _labels(cases), strict=True):
        times = {name: _duration(times.median()) for name, times in found.times.items()}
        timing = [
            f"let logged = {time}" if shares_expect else _expect(time, on) for on, time in times.items()
        ]
        lines.append(_case(label, list(_statements(row, shared)), timing, found.dropped))
    text = "\n".join([*lines, "}", ""])
    try:
        return format_text(text)
    except InputError:
        if len(text) < MOST_BYTES // 2:
            raise
        raise InputError(f"{len(cases):,} cases are too many for one file; keep fewer with --top") from None


def joined(names: Sequence[str]) -> str:
    """Names a case that stands for several layers."""
    return "+".join(names if len(names) <= _MOST_JOINED_NAMES else [names[0], "more"])


def _shared(field: str, rows: Sequence[dict[str, Any]]) -> Any:
    """Returns the value to state for the whole block, if that saves words."""
    if field in _NEVER_SHARED:
        return None
    value, count = Counter(row[field] for row in rows).most_common(1)[0]
    stated = sum(row[field] != default(field, row) for row in rows)
    if count == len(rows):
        return value if stated > (field in _FIELDS_OF_ONE_CASE) else None
    is_worth_it = 2 * count > len(rows) and 1 + len(rows) - count < stated
    return value if is_worth_it and field not in _FIELDS_OF_ONE_CASE else None


def _statements(row: dict[str, Any], shared: dict[str, Any]) -> Iterator[str]:
    yield ("m = {m}; k = {k}" if "n" in shared else "shape = {m}x{n}x{k}").format_map(row)
    if shared.get("n") == "tokens" and row["n"] == 1:
        yield "n = 1"
    for field in _STATED_FIELDS:
        if row[field] != shared.get(field, default(field, row)):
            yield _assignment(field, row[field])


def _assignment(field: str, value: object) -> str:
    if isinstance(value, float):
        value = int(value) if value.is_integer() and abs(value) < 2**53 else f"{value!r}".replace("+", "")
    elif isinstance(value, bool):
        value = str(value).lower()
    elif isinstance(value, Counts):
        value = f"counts({', '.join(map(str, value.slots))})"
    return f"{field} = {value}"


def _case(label: str, fields: list[str], timing: list[str], dropped: list[str]) -> str:
    comment = f"  # dropped: {', '.join(dropped)}" if dropped else ""
    line = f"case {label}{{ {'; '.join(fields + timing)} }}"
    if len(f"  {line}") <= WIDTH:
        return line + comment
    return "\n".join([f"case {label}{{{comment}", "; ".join(fields), *timing, "}"])


def _labels(cases: Sequence[Found]) -> Iterator[str]:
    """Yields each case's name and a space. A name is unique among its siblings, and holds no `/`."""
    repeats: Counter[str] = Counter()
    for found in cases:
        name = stem = joined(found.names).replace("/", "-")
        while name and repeats[name.casefold()]:
            repeats[stem.casefold()] += 1
            name = f"{stem}-{repeats[stem.casefold()]}"
        repeats[name.casefold()] += 1
        yield name and (f"{name} " if re.fullmatch(r"\w[\w.-]*", name, re.ASCII) else f'"{name}" ')


def _expect(time: str, device: str) -> str:
    return f'expect time <= {time} within 10% on "{device}"'


def _duration(seconds: float) -> str:
    unit = next((unit for unit, size in SECONDS.items() if seconds >= size), "ns")
    return f"{seconds / SECONDS[unit]:.4g}{unit}".replace("+", "")
