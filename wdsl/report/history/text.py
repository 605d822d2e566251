"""Writes a history as text."""

import math
import statistics
from collections import Counter
from collections.abc import Callable
from itertools import pairwise

from wdsl.base.errors import InputError
from wdsl.report.history.series import History, Point, Series
from wdsl.report.history.steps import FEWEST_TO_TELL_NOISE
from wdsl.report.text import columns, units
from wdsl.report.text.document import Bullets, Grid, Lines, Part, as_json, by_column, some, write
from wdsl.report.text.grid import render_grid

_BARS = "▁▂▃▄▅▆▇█"
_MOST_BARS = 24
_LEAST_RANGE = 1.25
"""The bars span at least this factor, so that noise looks flat."""
_JUDGED_BY = {"time": "time", "baseline": "speedup", None: ""}
_RATIOS = {
    "time": "the time before over the time since",
    "baseline": "the speedup since over the speedup before",
}


def render_history(history: History, format: str = "table") -> str:
    """Write the history as `table`, `md`, `csv`, `json` or `html`, with no final newline."""
    if format == "json":
        return as_json(history)
    if format == "csv":
        return _csv(history)
    if format in ("table", "md"):
        cases = [Grid.of(overview(history), "Cases")] if history.cases else []
        return write([outcome(history), *changes(history), *cases], format)
    if format == "html":
        from wdsl.report.html.history import history_page

        return history_page(history)
    raise InputError(f"there is no {format} format here; use table, md, csv, json or html")


def labels(history: History) -> list[str]:
    """Label each series so that it can be told from the others, with its hardware if there are several."""
    cases = columns.brief([each.case for each in history.cases])
    named = columns.labels([each.name for each in history.cases], cases)
    if len({each.hardware for each in history.cases}) == 1:
        return [label.strip() for label in named]
    return [f"{label.strip()} on {each.hardware}" for label, each in zip(named, history.cases, strict=True)]


def namer(history: History) -> Callable[[Point], str]:
    """Name a point by its commit, and by its record too where several records share the commit."""
    records = {(point.commit, point.record) for each in history.cases for point in each.points}
    uses = Counter(commit for commit, _ in records)

    def place_of(point: Point) -> str:
        if not point.commit:
            return point.record
        commit = point.commit[:10] + ("-dirty" if point.dirty else "")
        return f"{commit} ({point.record})" if uses[point.commit] > 1 else commit

    return place_of


def outcome(history: History) -> Lines:
    found = [change.verdict for each in history.cases for change in each.changes]
    counts = [f"{found.count(verdict):,} {verdict}" for verdict in dict.fromkeys(found)]
    unjudged = [label for label, each in zip(labels(history), history.cases, strict=True) if each.too_few]
    if unjudged:
        counts.append(f"{len(unjudged):,} with too few rounds or records to judge")
    series = f"{len(history.cases):,} series in {units.count(history.records, 'record')}"
    lines = [f"{series}, {history.tolerance * 100:g}% tolerance: {', '.join(counts) or 'no change found'}"]
    if len(machines := {each.hardware for each in history.cases}) == 1:
        lines.append(f"All ran on {machines.pop()}")
    if unjudged:
        lines.append(
            f"To judge {some(unjudged)}, add records or rounds. A series needs at least "
            f"{FEWEST_TO_TELL_NOISE} records, or 2 with several rounds each, and more if it is noisy."
        )
    return Lines(lines)


def changes(history: History) -> list[Part]:
    place_of = namer(history)
    bases = {change.basis for each in history.cases for change in each.changes}
    rows = [
        {
            "case": label,
            "verdict": change.verdict if change.verdict == "faster" else change.verdict.upper(),
            "ratio": units.ratio(change.speedup) if change.speedup else "",
            "commit": place_of(each.points[change.point]),
            "or": place_of(each.points[change.other_point]) if change.other_point else "",
            "date": units.date(each.points[change.point].date),
            "previous": place_of(each.points[change.point - 1]) if change.point else "",
            "judged by": _JUDGED_BY[change.basis] if "baseline" in bases else "",
        }
        for label, each in zip(labels(history), history.cases, strict=True)
        for change in each.changes
    ]
    meaning = ", or ".join(words for basis, words in _RATIOS.items() if basis in bases)
    title = f"Changes (ratio: {meaning})" if meaning else "Changes"
    parts: list[Part] = [Grid.of(by_column(rows), title)] if rows else []
    return [*parts, Bullets("Warnings", history.warnings)] if history.warnings else parts


def overview(history: History) -> dict[str, list[str]]:
    place_of = namer(history)
    ends = [(each.points[0], each.points[-1]) for each in history.cases]
    return {
        "case": labels(history),
        "records": [f"{len(each.points):,}" for each in history.cases],
        "first": [_time(first) for first, _ in ends],
        "last": [_time(last) for _, last in ends],
        "last commit": [place_of(last) for _, last in ends],
        "date": [last.date[:10] for _, last in ends],
        "time, oldest first": [_bars(each) for each in history.cases],
    }


def _time(point: Point) -> str:
    return units.duration(point.seconds) if point.seconds else point.status.upper()


def _bars(series: Series) -> str:
    """Draw a bar for each record, or for the median of each few."""
    times = [point.seconds for point in series.points if point.seconds]
    count = min(len(times), _MOST_BARS)
    edges = [len(times) * bar // max(count, 1) for bar in range(count + 1)]
    heights = [math.log(statistics.median(times[start:end])) for start, end in pairwise(edges)]
    least = min(heights, default=0)
    span = max(max(heights, default=0) - least, math.log(_LEAST_RANGE))
    return "".join(_BARS[round((height - least) / span * (len(_BARS) - 1))] for height in heights)


def _csv(history: History) -> str:
    facts = ("commit", "dirty", "date", "record", "status", "seconds", "speedup")
    rows = []
    for each in history.cases:
        fields = columns.data_texts(each.case, columns.FIELDS)
        at = {change.point: (change.verdict, change.speedup, change.basis) for change in each.changes}
        rows += [
            (
                each.name,
                *fields,
                each.hardware,
                *(columns.data_text(getattr(point, fact)) for fact in facts),
                *at.get(place, (None, None, None)),
            )
            for place, point in enumerate(each.points)
        ]
    return render_grid(
        ("name", *columns.FIELDS, "hardware", *facts, "change", "change_ratio", "change_basis"), rows, "csv"
    )
