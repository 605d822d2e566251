"""Shows how a case's rate is spread over its groups of MPI ranks, and says which rates are outliers."""

import statistics
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import astuple

from wdsl.model import Result
from wdsl.model.record import Group
from wdsl.report.text import units
from wdsl.report.text.document import Grid, Part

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
    for result, label in zip(results, labels, strict=True):
        if rates := group_rates(result):
            spread = [units.rate(at, result.case) for at in astuple(quartiles(rates))]
            operands = units.memory(result.case.input_bytes + result.case.output_bytes)
            rows.append([label, f"{len(rates):,}", *spread, operands])
    header = ("case", "groups", "min", "Q1", "median", "Q3", "max", "a rank holds")
    return [Grid(header, rows, "Rates of the groups of ranks")] if rows else []
