"""Assembles the page of a history: where each case changed, and a chart of its times."""

from collections.abc import Callable

from wdsl.report.history import text
from wdsl.report.history.series import History, Point, Series
from wdsl.report.html import markup
from wdsl.report.html.frame import framed
from wdsl.report.html.vega import ALARM, PALETTE, Chart, colouring, quantity, specification, tooltip
from wdsl.report.text import units
from wdsl.report.text.document import Bullets, Lines, at_most

_MOST_LISTED, _MOST_DRAWN, _MOST_MARKED = 8, 60, 100
_COLOURS = {"slower": ALARM, "failed": ALARM, "faster": PALETTE[2]}
_MARKS = {"failed": "faults", "slower": "losses", "faster": "gains"}


def history_page(history: History) -> str:
    (headline, *lines), labelled = (
        text.outcome(history).lines,
        list(zip(text.labels(history), history.cases, strict=True)),
    )
    place_of = text.namer(history)
    found = [
        f"{label}: {change.verdict}{f' ({units.ratio(change.speedup)})' if change.speedup else ''} "
        f"at {place_of(series.points[change.point])}"
        + (f", or at {place_of(series.points[change.other_point])}" if change.other_point else "")
        + (", judged by its speedup" if change.basis == "baseline" else "")
        for label, series in labelled
        for change in series.changes
    ]
    listed = at_most(found, _MOST_LISTED)
    changed_first = sorted(labelled, key=lambda pair: not pair[1].changes)[:_MOST_DRAWN]
    marks = [_MARKS[series.changes[-1].verdict] if series.changes else "" for series in history.cases]
    caption = "Lower is faster. A dashed line marks a change, and a gap a record without a time."
    caption += (
        f" These are the first {_MOST_DRAWN} series; --only chooses others." if labelled[_MOST_DRAWN:] else ""
    )
    return framed(
        "History",
        [
            markup.answer(
                [Lines([headline]), Lines(lines), *([Bullets("Changes", listed)] if listed else [])]
            ),
            *markup.charts("Times", caption, [_chart(*pair, place_of) for pair in changed_first]),
            "<h2>Cases</h2>",
            markup.cases(text.overview(history), ("case", "last"), marks) if labelled else "",
            *map(markup.part, text.changes(history)),
        ],
    )


def _chart(label: str, series: Series, place_of: Callable[[Point], str]) -> Chart:
    longest = max(point.seconds or 0 for point in series.points)
    size, unit = (1e-6, "us") if longest < 1e-3 else (1e-3, "ms") if longest < 1 else (1.0, "s")
    verdicts = {change.point: change.verdict for change in series.changes}
    values = [
        {
            "at": place + 1,
            "value": point.seconds and float(f"{point.seconds / size:.4g}"),
            "commit": place_of(point),
            "date": units.date(point.date),
            "time": units.duration(point.seconds) if point.seconds else point.status,
            "change": verdicts.get(place, ""),
        }
        for place, point in enumerate(series.points)
    ]
    x = quantity(
        "at",
        "record",
        scale={"zero": False, "nice": False, "padding": 10},
        axis={"format": "d", "tickMinStep": 1},
    )
    axes, hover = {"x": x, "y": quantity("value", unit)}, {"tooltip": tooltip("commit", "date", "time")}
    changed = {"transform": [{"filter": "datum.change"}]}
    colour = colouring("change", _COLOURS)
    dots = {"type": "circle", "size": 50, "color": PALETTE[0], "opacity": int(len(values) <= _MOST_MARKED)}
    layers = [
        changed
        | {
            "mark": {"type": "rule", "strokeDash": [5, 3], "strokeWidth": 2},
            "encoding": {"x": x, "color": colour} | hover,
        },
        {"mark": {"type": "line", "color": PALETTE[0], "strokeWidth": 1.5}, "encoding": axes},
        {"mark": dots, "encoding": axes | hover},
    ]
    note = "; ".join(f"{verdict} at {place_of(series.points[place])}" for place, verdict in verdicts.items())
    return Chart(label, specification(values, layers, 180), note=note)
