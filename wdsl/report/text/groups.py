"""Shows how a case's rate is spread over its groups of MPI ranks, and which groups stand out."""

import statistics
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import astuple

from wdsl.model import Result
from wdsl.model.record import Group
from wdsl.report.text import units
from wdsl.report.text.document import Bullets, Grid, Part

_SLOWEST_NAMED = 3
_MOST_NAMED = 100
_FENCE_RANGES = 3.0
"""Tukey's outer fence lies so many interquartile ranges out.

The inner fence would name 350 of 50,000 healthy groups.
"""
_LEAST_DEVIATION = 0.05
_ALWAYS_SLOW = 0.8
"""A rate below this share of the upper median is always an outlier.

With only a handful of groups, a slow one drags the fence along with it.
"""


class Quartiles(Struct, frozen=True):
    min: float
    q1: float
    median: float
    q3: float
    max: float


def quartiles(values: Sequence[float]) -> Quartiles:
    """Find the quartiles by linear interpolation."""
    inner = statistics.quantiles(values, method="inclusive") if len(values) > 1 else [values[0]] * 3
    return Quartiles(min(values), inner[0], inner[1], inner[2], max(values))


def usual_rates(rates: Sequence[float]) -> tuple[float, float]:
    """Give the lowest and the highest rate that is no outlier."""
    spread = quartiles(rates)
    fence = _FENCE_RANGES * (spread.q3 - spread.q1)
    low = min(spread.q1 - fence, (1 - _LEAST_DEVIATION) * spread.median)
    high = max(spread.q3 + fence, (1 + _LEAST_DEVIATION) * spread.median)
    return max(low, _ALWAYS_SLOW * statistics.median_high(rates)), high


def group_rates(result: Result) -> list[float]:
    return [group.rate for group in result.groups or () if group.rate]


def group_name(group: Group) -> str:
    ranks = group.ranks
    if len(ranks) > 2 and ranks == tuple(range(ranks[0], ranks[0] + len(ranks))):
        listed = f"{ranks[0]}-{ranks[-1]}"
    else:
        listed = ", ".join(map(str, ranks))
    host = f" on {group.host}" if group.host else ""
    return f"rank{'s' if len(ranks) > 1 else ''} {listed} ({group.device}{host})"


def group_parts(results: Sequence[Result], labels: Sequence[str]) -> list[Part]:
    rows = []
    lists: list[Part] = []
    for result, label in zip(results, labels, strict=True):
        if not result.groups:
            continue
        wrong_first = sorted(result.groups, key=lambda group: group.status != "wrong")
        items = _cut([f"{each.status}: {group_name(each)}" for each in wrong_first if each.status != "ok"])
        if rates := group_rates(result):
            spread = quartiles(rates)
            rows.append([label, f"{len(rates):,}", *(units.rate(at, result.case) for at in astuple(spread))])
            items += _standing_out(result, rates, spread.median)
        operands = units.memory(result.case.input_bytes + result.case.output_bytes)
        ranks = f"{units.count(result.case.ranks, 'rank')} in groups of {result.case.group}"
        lists.append(Bullets(f"{label}, {ranks}", [*items, f"operands: {operands} a rank"]))
    header = ("case", "groups", "min", "Q1", "median", "Q3", "max")
    return [Grid(header, rows, "Rates of the groups of ranks"), *lists] if rows else lists


def _standing_out(result: Result, rates: list[float], median: float) -> list[str]:
    """List every outlier, and the slowest groups whether or not they are outliers."""
    low, high = usual_rates(rates)
    timed = [(group.rate, group) for group in result.groups or () if group.rate]
    ranked = sorted(timed, key=lambda pair: pair[0])
    slowest = min(_SLOWEST_NAMED, len(ranked) - 1)
    items = []
    for place, (rate, group) in enumerate(ranked):
        if rate < low:
            title = "slow outlier"
        elif rate > high:
            title = "fast outlier"
        elif place < slowest:
            title = "next slowest" if place else "slowest"
        else:
            continue
        speed = f"{units.rate(rate, result.case)}, {rate / median:.0%} of the median"
        items.append(f"{title}: {group_name(group)}: {speed}")
    return _cut(items)


def _cut(items: list[str]) -> list[str]:
    if len(items) <= _MOST_NAMED:
        return items
    return [*items[:_MOST_NAMED], f"and {len(items) - _MOST_NAMED:,} more; --format csv lists every group"]
