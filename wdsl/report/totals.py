"""A block's time in the application: the sum over its cases of `calls` times the time of one call."""

import re
from collections.abc import Sequence

from msgspec import Struct

from wdsl.record import Result
from wdsl.report import units
from wdsl.report.document import Grid, Part
from wdsl.report.results import split

_BACKEND_AXIS = re.compile(r"""(?:^|, )backend = \w+(?:\((?:"[^"]*"|\([^()]*\)|[^()"])*\))?""")


class Total(Struct, frozen=True):
    """One backend's results for one combination of a block's axes."""

    block: str
    axes: str
    backend: str
    results: list[Result]
    cases: int
    """How many cases the combination has, on any backend."""


def totals(results: Sequence[Result]) -> list[Total]:
    """Those of each block that states `calls`, or gives every backend the same several matmuls."""
    found = []
    for block in split(results, lambda result: result.block):
        of_block = []
        for rows in split(block, _axes):
            by_backend = split(rows, lambda result: (result.case.backend, _baseline_clock(result)))
            problems = {(result.name, *result.case.problem().values()) for result in rows}
            cases = max(len(problems), *map(len, by_backend))
            of_block += [
                Total(own[0].block, _axes(own[0]), str(own[0].case.backend), own, cases) for own in by_backend
            ]
        weighted = any(result.case.calls != 1 for result in block)
        alike = all(len(total.results) == total.cases > 1 for total in of_block)
        if weighted or (alike and block[0].kind == "matmul"):
            found += of_block
    return found


def totals_table(results: Sequence[Result]) -> list[Part]:
    rows = [_row(total) for total in totals(results)]
    table = {column: [row[column] for row in rows] for column in (rows[0] if rows else ())}
    return [Grid.of(table, "Totals, weighted by calls")] if any(table.get("total", ())) else []


def _row(total: Total) -> dict[str, str]:
    timed = [(result, result.seconds) for result in total.results if result.seconds]
    seconds = sum(result.case.calls * seconds for result, seconds in timed)
    baseline_seconds = [
        result.case.calls * seconds * result.speedup for result, seconds in timed if result.speedup
    ]
    has_speedup = timed and len(baseline_seconds) == len(timed)
    speedup = units.ratio(sum(baseline_seconds) / seconds) if has_speedup else ""
    missing = total.cases - len(timed)
    return {
        "block": total.block,
        "for": total.axes,
        "backend": total.backend,
        "calls": f"{sum(result.case.calls for result, _ in timed):,}",
        "total": units.duration(seconds) if timed else "",
        "speedup": "base" if total.results[0].is_baseline else speedup,
        "missing": f"{missing} of {units.count(total.cases, 'case')}" if missing else "",
    }


def _axes(result: Result) -> str:
    """Without the backend, so that backends stand side by side with the baseline that they share."""
    return _BACKEND_AXIS.sub("", result.total).removeprefix(", ")


def _baseline_clock(result: Result) -> str | None:
    """A baseline has a row for each kind of clock that its rivals use, and each is a total of its own."""
    return result.plan.clock if result.is_baseline and result.plan else None
