"""Draws charts of results, as Vega-Lite specifications."""

import statistics
from collections import Counter
from collections.abc import Mapping, Sequence

from wdsl.model import Result
from wdsl.report.html.sweeps import Sweep, brief_labels, families, series, shared_text, software_mark
from wdsl.report.html.vega import (
    ALARM,
    INK,
    PALETTE,
    Chart,
    Colours,
    Spec,
    colouring,
    labelled_rows,
    legend_of,
    quantity,
    specification,
    tooltip,
)
from wdsl.report.text import units
from wdsl.report.text.groups import group_rates, quartiles, usual_rates
from wdsl.report.text.results import labels, split

MOST_SPREADS = 24
_BARS_IN_A_CHART = 24
_MOST_MARKED_POINTS = 40
_BINS = 40
_GROUP_COLOURS = {"usual": PALETTE[0], "outlier": ALARM}


def rate_charts(results: Sequence[Result], colours: Colours) -> list[Chart]:
    """Draw the rates as lines where a number is swept, and as bars elsewhere."""
    charts = []
    for title, sweeps, others in families([result for result in results if result.status != "skipped"]):
        charts += [_lines(sweep, colours) for sweep in sweeps if any(point[2].rate for point in sweep.points)]
        rows = [row for row in zip(_within(title, labels(others)), others, strict=True) if row[1].rate]
        for start in range(0, len(rows), _BARS_IN_A_CHART):
            continued = ", continued" if start else ""
            charts.append(
                Chart(
                    title + shared_text(others) + continued,
                    _bars(rows[start : start + _BARS_IN_A_CHART], colours),
                )
            )
    return charts


def spread_charts(results: Sequence[Result], colours: Colours) -> list[Chart]:
    """Draw a box plot of the samples of each of the noisiest results, in percent of its own median."""
    rows = [
        row for row in zip(brief_labels(results), results, strict=True) if row[1].rate and any(row[1].samples)
    ]
    if len(rows) > MOST_SPREADS:
        rows = sorted(rows, key=lambda row: -(row[1].spread or 0))[:MOST_SPREADS]
    half = MOST_SPREADS // 2
    return [Chart("", _boxes(rows[start : start + half], colours)) for start in range(0, len(rows), half)]


def rooflines(
    results: Sequence[Result], ceilings: Mapping[str, Mapping[str, float]], colours: Colours
) -> list[Chart]:
    """Draw a roofline for each device. Under MPI the rate is one rank's, as the ceilings are."""
    products = [result for result in results if result.rate and result.plan and result.case.is_product]
    charts = []
    for rows in split(products, lambda result: result.plan and result.plan.device):
        device = rows[0].plan.device if rows[0].plan else ""
        charts.append(_roofline(device, rows, ceilings.get(device, {}), colours))
    return charts


def group_charts(results: Sequence[Result]) -> list[Chart]:
    """Draw a histogram of the rates of the MPI groups, for each result that has several."""
    rows = zip(labels(results), results, strict=True)
    legend = list(_GROUP_COLOURS.items())
    return [
        Chart(label, _histogram(result), legend) for label, result in rows if len(group_rates(result)) > 1
    ]


def _within(block: str, names: Sequence[str]) -> list[str]:
    return [name[len(block) + 1 :] if name.startswith((f"{block}/", f"{block} ")) else name for name in names]


def _scale(results: Sequence[Result]) -> tuple[float, str]:
    """Return the number to divide these results' rates by, and the name of the unit that gives."""
    tera = max(result.rate or 0 for result in results) >= 2e12 and results[0].case.is_product
    names = " or ".join(dict.fromkeys(("T" if tera else "G") + result.case.rate_unit for result in results))
    return 1e12 if tera else 1e9, names


def _point(result: Result, size: float, backend: str) -> Spec:
    """Return a result's row of chart data. `low` and `high` are the rates at its samples' quartiles."""
    rate, seconds = result.rate or 0, result.seconds or 0
    if not rate:  # Without a value, a line breaks off.
        return {"backend": backend, "rate": result.status, "time": "none", "fault": True}
    spread = quartiles([sample for samples in result.samples for sample in samples] or [seconds])
    return {
        "backend": backend,
        "value": _short(rate / size),
        "low": _short(rate * seconds / spread.q3 / size),
        "high": _short(rate * seconds / spread.q1 / size),
        "rate": units.rate(rate, result.case),
        "time": units.duration(seconds),
    }


def _short(value: float) -> float:
    return float(f"{value:.5g}")


def _lines(sweep: Sweep, colours: Colours) -> Chart:
    size, unit = _scale([result for _, _, result in sweep.points])
    values = [_point(result, size, backend) | {"at": place} for place, backend, result in sweep.points]
    places = sorted({place for place, _, _ in sweep.points})
    # Doubling puts the middle value far below the middle of the range.
    geometric = places[0] > 0 and statistics.median(places) < 0.6 * (places[0] + places[-1]) / 2
    x = quantity(
        "at",
        sweep.axis,
        scale={"nice": False, "padding": 8} | ({"type": "log"} if geometric else {"zero": False}),
        axis={"format": "d", "labelOverlap": "greedy"} | ({"values": places} if len(places) <= 16 else {}),
    )
    colour = colours.encoding(backend for _, backend, _ in sweep.points)
    shared = {"x": x, "color": colour}
    band = {"y": quantity("low", unit), "y2": {"field": "high"}}
    y = {"y": quantity("value", unit)}
    hover = {"tooltip": [{"field": "at", "title": "at"}, *tooltip("backend", "rate", "time")]}
    marked = len(places) <= _MOST_MARKED_POINTS
    layers: list[Spec] = [
        {"mark": {"type": "area", "opacity": 0.2}, "encoding": shared | band},
        {"mark": {"type": "line", "strokeWidth": 2 if marked else 1.2}, "encoding": shared | y},
        {
            "mark": {"type": "circle", "size": 45, "opacity": 1 if marked else 0},
            "encoding": shared | y | hover,
        },
        {
            "transform": [{"filter": "datum.fault"}],
            "mark": {
                "type": "point",
                "shape": "cross",
                "angle": 45,
                "filled": True,
                "size": 140,
                "opacity": 1,
            },
            "encoding": shared | {"y": {"datum": 0, "type": "quantitative"}} | hover,
        },
    ]
    return Chart(sweep.title, specification(values, layers), legend_of(colour))


def _bars(rows: Sequence[tuple[str, Result]], colours: Colours) -> Spec:
    size, unit = _scale([result for _, result in rows])
    values: list[Spec] = [
        _point(result, size, series(result)) | {"case": label + software_mark(result)}
        for label, result in rows
    ]
    for value in values:
        value |= {"figure": units.digits(value["value"]), "end": max(value["high"], value["value"])}
    top = 1.15 * max(value["end"] for value in values)
    x = quantity("value", unit, scale={"domain": [0, top], "nice": False}, axis={"tickCount": 5}, stack=None)
    colour = colours.encoding(value["backend"] for value in values)
    return labelled_rows(
        values,
        [
            {
                "mark": {"type": "bar", "size": 13},
                "encoding": {"x": x, "color": colour, "tooltip": tooltip("case", "backend", "rate", "time")},
            },
            {
                "mark": {"type": "rule", "color": INK},
                "encoding": {"x": quantity("low", unit), "x2": {"field": "high"}},
            },
            {
                "mark": {"type": "text", "align": "left", "dx": 5},
                "encoding": {"x": quantity("end", unit), "text": {"field": "figure"}},
            },
        ],
    )


def _boxes(rows: Sequence[tuple[str, Result]], colours: Colours) -> Spec:
    values: list[Spec] = []
    for label, result in rows:
        samples = [sample for samples in result.samples for sample in samples]
        spread = quartiles(samples)
        rounds = [statistics.median(samples) / spread.median for samples in result.samples if samples]
        values.append(
            {"case": label, "backend": series(result), "samples": len(samples)}
            | {"rounds": [_short(100 * (each - 1)) for each in rounds]}
            | {
                end: _short(100 * (getattr(spread, end) / spread.median - 1))
                for end in ("min", "q1", "q3", "max")
            }
            | {end.title(): units.duration(getattr(spread, end)) for end in ("min", "median", "max")}
        )
    title = "time, % from the median"
    # One stray sample would flatten every box on a linear axis.
    ticks = [-50, -20, -5, 0, 5, 20, 50, 100, 300, 1000]
    reach = max(max(-value["min"], value["max"]) for value in values)
    scale = {"scale": {"type": "symlog", "constant": 5}, "axis": {"values": ticks}} if reach > 25 else {}
    box = {
        "x": quantity("q1", title),
        "x2": {"field": "q3"},
        "color": colours.encoding(value["backend"] for value in values),
        "tooltip": tooltip("case", "samples", "Min", "Median", "Max"),
    }
    return labelled_rows(
        values,
        [
            {
                "mark": {"type": "rule", "color": INK, "opacity": 0.5},
                "encoding": {"x": quantity("min", title, **scale), "x2": {"field": "max"}},
            },
            {"mark": {"type": "bar", "size": 13}, "encoding": box},
            {
                "transform": [{"flatten": ["rounds"]}],
                "mark": {"type": "circle", "color": INK, "size": 20, "opacity": 0.9},
                "encoding": {"x": quantity("rounds", title)},
            },
        ],
    )


def _roofline(
    device: str, results: Sequence[Result], ceilings: Mapping[str, float], colours: Colours
) -> Chart:
    size, unit = _scale(results)
    values: list[Spec] = [
        {
            "case": label,
            "backend": series(result),
            "rate": units.rate(result.rate or 0, result.case),
            "value": _short((result.rate or 0) / result.case.group / size),
            "intensity": _short(
                result.work.operations / (result.work.input_bytes + result.case.output_bytes)
            ),
        }
        for label, result in zip(labels(results), results, strict=True)
    ]
    log = {"scale": {"type": "log"}, "axis": {"tickCount": 4, "format": "~r"}}
    axes = {"x": quantity("intensity", "operations a byte", **log), "y": quantity("value", unit, **log)}
    colour, note = colours.encoding(value["backend"] for value in values), ""
    points = axes | {
        "color": colour,
        "tooltip": tooltip("case", "backend", "rate", "intensity"),
    }
    mark = {"type": "circle", "size": 60 if len(values) < 100 else 16, "opacity": 0.8}
    layers: list[Spec] = [{"mark": mark, "encoding": points}]
    used = {result.plan.mul for result in results if result.plan}
    peaks = {name: peak for name, peak in ceilings.items() if name in used and peak > 0}
    if peaks and (bandwidth := ceilings.get("bandwidth", 0)) > 0:
        reach = [value["intensity"] for value in values] + [peak / bandwidth for peak in peaks.values()]
        left, right = min(reach) / 2, max(reach) * 2
        roofs = [
            {
                "roof": name,
                "intensity": x,
                "value": min(peak, x * bandwidth) / size,
            }
            for name, peak in peaks.items()
            for x in (left, peak / bandwidth, right)
        ]
        line = {"type": "line", "color": INK, "strokeWidth": 1, "opacity": 0.7}
        layers.append(
            {"data": {"values": roofs}, "mark": line, "encoding": axes | {"detail": {"field": "roof"}}}
        )
        flat = (
            f"{name} at {units.digits(peaks[name] / size)}"
            for name in sorted(peaks, key=lambda name: -peaks[name])
        )
        note = f"The slope is {units.bandwidth(bandwidth)}. "
        note += f"The flat lines, from the top: {', '.join(flat)} {unit}."
    return Chart(device, specification(values, layers, 260), legend_of(colour), note)


def _histogram(result: Result) -> Spec:
    rates = group_rates(result)
    size, unit = _scale([result])
    (low, high), least = usual_rates(rates), min(rates)
    step = (max(rates) - least) / (_BINS - 1) or least / 1000
    counts = Counter((round((rate - least) / step), low <= rate <= high) for rate in rates)
    values = [
        {
            "from": (least + (place - 0.5) * step) / size,
            "to": (least + (place + 0.5) * step) / size,
            "rate": units.rate(least + place * step, result.case),
            "groups": groups,
            "class": "usual" if usual else "outlier",
        }
        for (place, usual), groups in sorted(counts.items(), key=lambda item: -item[1])
    ]
    tallest = max(counts.values())
    # On a linear axis one group among thousands would have no height.
    powers = [10**power for power in range(len(str(tallest)))]
    ticks = [0, *powers] if tallest > 10 else list(range(tallest + 1))
    encoding = {
        "x": quantity("from", unit, scale={"zero": False, "padding": 8}, axis={"tickCount": 6}),
        "x2": {"field": "to"},
        "y": quantity("groups", "groups", scale={"type": "symlog"}, axis={"values": ticks, "format": ",d"}),
        "y2": {"datum": 0},
        "color": colouring("class", _GROUP_COLOURS),
        "tooltip": tooltip("rate", "groups"),
    }
    return specification(values, [{"mark": {"type": "rect"}, "encoding": encoding}])
