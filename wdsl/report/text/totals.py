"""Adds up a block's time in the application: `calls` times the time of one call, over all its cases."""

import re
import statistics
from collections.abc import Sequence

from msgspec import Struct

from wdsl.model import Result
from wdsl.report.text import units
from wdsl.report.text.document import Grid, Part, by_column
from wdsl.report.text.results import split

_BACKEND_AXIS = re.compile(r"""(?:^|, )backend = \w+(?:\((?:"[^"]*"|\([^()]*\)|[^()"])*\))?""")


class Total(Struct, frozen=True):
    """Holds one backend's results for one combination of a block's axes."""

    block: str
    axes: str
    backend: str
    results: list[Result]
    cases: int
    """The combination has so many cases, on any backend."""
    calls: int
    """The file gives it so many calls, counting the cases that `where` or `--only` left out."""

    @property
    def timed(self) -> list[Result]:
        return [result for result in self.results if result.seconds]

    @property
    def is_partial(self) -> bool:
        return len(self.timed) < self.cases or _calls(self.timed) < self.calls


def totals(results: Sequence[Result]) -> list[Total]:
    """Give the totals of each block that states `calls`."""
    found = []
    for block in split(results, lambda result: result.block):
        if not any(result.total_calls or result.case.calls != 1 for result in block):
            continue
        for axes, rows in _by_axes(block).items():
            by_backend = split(rows, lambda result: (result.case.backend, _baseline_clock(result)))
            problems = {(result.name, *result.case.problem().values()) for result in rows}
            cases = max(len(problems), *map(len, by_backend))
            stated = list(map(_stated_calls, by_backend))
            for own, calls in zip(by_backend, stated, strict=True):
                # The file does not list a baseline's rows, so their total is as large as its rivals'.
                whole = max(calls or max(stated), _calls(own))
                found.append(Total(own[0].block, axes, str(own[0].case.backend), own, cases, whole))
    return found


def weighted_speedup(timed: Sequence[Result]) -> float:
    """Each case's speedup over its baseline counts by the case's share of the total."""
    times = [result.case.calls * (result.seconds or 0) for result in timed]
    return statistics.fmean([result.speedup or 0 for result in timed], times)


def totals_table(results: Sequence[Result]) -> list[Part]:
    table = by_column([_row(total) for total in totals(results)])
    return [Grid.of(table, "Totals, weighted by calls")] if any(table.get("total", ())) else []


def _row(total: Total) -> dict[str, str]:
    timed = total.timed
    times = [result.case.calls * (result.seconds or 0) for result in timed]
    speedup = ""
    if not total.is_partial and all(result.speedup for result in timed):
        speedup = units.ratio(weighted_speedup(timed))
    missing = total.cases - len(timed)
    calls = _calls(timed)
    note = f"partial: {calls:,} of {total.calls:,} calls" if calls < total.calls else "partial"
    return {
        "block": total.block,
        "for": total.axes,
        "backend": total.backend,
        "calls": f"{calls:,}",
        "total": units.duration(sum(times)) if timed else "",
        "speedup": "base" if total.results[0].is_baseline else speedup,
        "missing": f"{missing} of {units.count(total.cases, 'case')}" if missing else "",
        "note": note if timed and total.is_partial else "",
    }


def _calls(results: Sequence[Result]) -> int:
    return sum(result.case.calls for result in results)


def _stated_calls(results: Sequence[Result]) -> int:
    return sum({result.total: result.total_calls for result in results if result.total_calls}.values())


def _by_axes(block: Sequence[Result]) -> dict[str, list[Result]]:
    """A case that fixes one of the block's axes, as an output layer may its format, counts at each value."""
    rows = {_axes(own[0]): own for own in split(block, _axes)}
    values = {axes: set(axes.split(", ")) - {""} for axes in rows}
    most = max(map(len, values.values()))
    for narrow in [axes for axes in rows if len(values[axes]) < most]:
        if wider := [axes for axes in rows if values[narrow] < values[axes] and len(values[axes]) == most]:
            shared = rows.pop(narrow)
            for axes in wider:
                rows[axes] += shared
    return rows


def _axes(result: Result) -> str:
    """Give a result's axes without the backend, so that backends stand beside the baseline they share."""
    return _BACKEND_AXIS.sub("", result.total).removeprefix(", ")


def _baseline_clock(result: Result) -> str | None:
    """A baseline has a row for each kind of clock that its rivals use, and each is a total of its own."""
    return result.plan.clock if result.is_baseline and result.plan else None
