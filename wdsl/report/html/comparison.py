"""Assembles the page of a comparison: the verdicts first, then a row and a mark for each case."""

import math
from collections.abc import Iterator, Sequence

from wdsl.model import Case
from wdsl.report.compare import text
from wdsl.report.compare.records import Comparison
from wdsl.report.compare.verdict import Change
from wdsl.report.html import markup
from wdsl.report.html.frame import framed
from wdsl.report.html.vega import ALARM, INK, PALETTE, Chart, colouring, labelled_rows, quantity, tooltip
from wdsl.report.text import columns, units
from wdsl.report.text.document import Bullets, Lines, Part, at_most

_MOST_LISTED, _MOST_DRAWN, _ROWS_IN_A_CHART = 5, 24, 12
_FIRST_COLUMNS = ("case", "verdict", "vs base", "ratio", "95% interval")
_MARKS = {"slower": "losses", "failed": "faults", "faster": "gains", "inconclusive": "inconclusive"}
_COLOURS = {"slower": ALARM, "faster": PALETTE[2], "same": PALETTE[0], "inconclusive": PALETTE[-1]}
_MEANINGS = {
    "same": "The change is within the tolerance.",
    "faster": "The case gained more than the tolerance.",
    "slower": "The case lost more than the tolerance.",
    "inconclusive": "The noise is too large to tell. A note below says what would settle it.",
    "failed": "The new result was wrong, or the run failed.",
}


def comparison_page(comparison: Comparison, titles: Sequence[str]) -> str:
    return framed("From {} to {}".format(*titles or ("old", "new")), body(comparison))


def body(comparison: Comparison) -> Iterator[str]:
    changes, (headline, *lines) = comparison.results, text.outcome(comparison).lines
    if not changes:
        yield markup.answer([Lines([headline, *lines])])
        return
    names, cases, figures = text.table_of(comparison)
    labelled = list(zip(columns.labels(names, cases), changes, strict=True))
    yield markup.answer([Lines([headline]), Lines(lines), *_lists(labelled)])
    yield markup.part(Lines(text.heading(comparison)))
    table = {"case": [label for label, _ in labelled]} | figures | unlabelled_fields(names, cases)
    marks = ["" if change.is_baseline else _MARKS.get(change.verdict, "") for change in changes]
    yield markup.cases(table, _FIRST_COLUMNS, marks)
    verdicts = {change.verdict for change in changes if not change.is_unjudged_baseline}
    yield markup.glossary({word: meaning for word, meaning in _MEANINGS.items() if word in verdicts})
    yield from map(markup.part, text.findings(comparison))
    caption = (
        "The largest changes, with their intervals. Right of 1 is faster, and the band is the tolerance."
    )
    yield from markup.charts("Ratios", caption, _charts(labelled, comparison.tolerance))


def unlabelled_fields(names: Sequence[str], cases: Sequence[Case]) -> dict[str, list[str]]:
    """Give the fields that vary among cases of several names. Under one name, the labels tell them all."""
    fields = columns.compact(columns.varying(names, cases))
    return fields if fields.pop("name", None) else {}


def _lists(labelled: Sequence[tuple[str, Change]]) -> Iterator[Part]:
    for verdict in ("failed", "slower", "faster"):
        found = sorted(
            (pair for pair in labelled if pair[1].verdict == verdict), key=lambda pair: -_size(pair[1])
        )
        items = [
            f"{label}: {units.ratio(change.speedup) if change.speedup else change.note}"
            for label, change in found
        ]
        if found:
            yield Bullets(verdict.capitalize(), at_most(items, _MOST_LISTED))


def _size(change: Change) -> float:
    return abs(math.log(change.speedup or 1))


def _charts(labelled: Sequence[tuple[str, Change]], tolerance: float) -> list[Chart]:
    timed = sorted((pair for pair in labelled if pair[1].speedup), key=lambda pair: -_size(pair[1]))[
        :_MOST_DRAWN
    ]
    reach = math.exp(1.5 * max([math.log1p(tolerance), 0.01, *(_size(change) for _, change in timed)]))
    values = [
        {
            "case": label,
            "verdict": change.verdict,
            "ratio": units.ratio(change.speedup or 1),
            "interval": units.interval(change.interval),
            "at": change.speedup,
            "low": max(change.interval[0], 1 / reach) if change.interval else change.speedup,
            "high": min(change.interval[1], reach) if change.interval else change.speedup,
            "from": 1 / (1 + tolerance),
            "to": 1 + tolerance,
        }
        for label, change in timed
    ]
    scale = {
        "scale": {"type": "log", "domain": [1 / reach, reach], "nice": False},
        "axis": {"format": "~r", "tickCount": 6},
    }
    colour = colouring("verdict", _COLOURS)
    layers = [
        {
            "mark": {"type": "bar", "size": 13, "color": INK, "opacity": 0.12},
            "encoding": {"x": quantity("from", "ratio", **scale), "x2": {"field": "to"}},
        },
        {
            "mark": {"type": "rule", "strokeWidth": 2},
            "encoding": {"x": quantity("low", "ratio"), "x2": {"field": "high"}, "color": colour},
        },
        {
            "mark": {"type": "circle", "size": 110, "opacity": 1},
            "encoding": {
                "x": quantity("at", "ratio"),
                "color": colour,
                "tooltip": tooltip("case", "ratio", "interval", "verdict"),
            },
        },
    ]
    parts = [values[start : start + _ROWS_IN_A_CHART] for start in range(0, len(values), _ROWS_IN_A_CHART)]
    return [
        Chart("", labelled_rows(rows, layers), _legend({row["verdict"] for row in rows})) for rows in parts
    ]


def _legend(verdicts: set[object]) -> list[tuple[str, str]]:
    return [(verdict, colour) for verdict, colour in _COLOURS.items() if verdict in verdicts]
