"""Holds the parts of Vega-Lite specifications that the charts share."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct

Spec = dict[str, Any]

INK = "currentColor"
"""This colour follows the page into dark mode, with no redrawing."""
ALARM = "#e4572e"
PALETTE = ("#3d85d8", "#e8912d", "#2fa37c", "#cf5f9a", "#8d74d4", "#b3a22c", "#35adc4", "#a9744f", "#8a939e")
"""These colours are of middling lightness, so that they show on light and dark backgrounds."""

_LABEL_WIDTH, _LINE_HEIGHT, _MOST_LABEL_LINES = 52, 14, 4
"""So many letters fit across a phone."""

CONFIG: Spec = {
    "background": "transparent",
    "font": "system-ui, Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "axis": {
        **dict.fromkeys(("labelColor", "titleColor", "gridColor", "domainColor", "tickColor"), INK),
        "gridOpacity": 0.12,
        "domainOpacity": 0.4,
        "tickOpacity": 0.4,
        "labelFontSize": 11,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "labelSeparation": 6,
    },
    "legend": {"labelColor": INK, "labelFontSize": 12, "labelLimit": 0, "orient": "bottom", "title": None},
    "text": {"color": INK, "fontSize": 12},
}


class Chart(Struct, frozen=True):
    """A chart keeps users' names in its data and never in its expressions. The viewer sets its width."""

    title: str
    spec: Spec
    legend: Sequence[tuple[str, str]] = ()
    """This gives each series with its colour."""
    note: str = ""


class Colours:
    """Gives each backend one colour throughout a page."""

    def __init__(self) -> None:
        self._places: dict[str, int] = {}

    def encoding(self, series: Iterable[str]) -> Spec:
        names = list(dict.fromkeys(series))
        places = [self._places.setdefault(name, len(self._places)) % len(PALETTE) for name in names]
        if len(set(places)) < len(places):
            places = [place % len(PALETTE) for place in range(len(names))]
        return colouring("backend", dict(zip(names, (PALETTE[place] for place in places), strict=True)))


def colouring(field: str, colours: Mapping[str, str]) -> Spec:
    """The page writes the legends itself, where they can wrap."""
    return {
        "field": field,
        "scale": {"domain": list(colours), "range": list(colours.values())},
        "legend": None,
    }


def legend_of(colour: Spec) -> list[tuple[str, str]]:
    return list(zip(colour["scale"]["domain"], colour["scale"]["range"], strict=True))


def specification(values: Sequence[Spec], layers: Sequence[Spec], height: int | Spec = 220) -> Spec:
    return {
        "data": {"values": values},
        "layer": layers,
        "height": height,
        "autosize": {"type": "fit-x", "contains": "padding"},
    }


def quantity(field: str, title: str | None = None, **settings: object) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, **settings}


def tooltip(*fields: str) -> list[Spec]:
    return [{"field": field, "type": "nominal"} for field in fields]


def labelled_rows(values: Sequence[Spec], layers: Sequence[Spec]) -> Spec:
    """Give each value a row, with its `case` above the marks, where a narrow page has room for it."""
    row = {"y": {"field": "row", "type": "ordinal", "axis": None}}
    lines = [textwrap.wrap(value["case"], _LABEL_WIDTH) for value in values]
    count = min(max(map(len, lines)), _MOST_LABEL_LINES)
    height = _LINE_HEIGHT * count
    text = {"type": "text", "align": "left", "baseline": "top", "dy": -10 - height / 2, "x": 2}
    label = {"mark": text | {"limit": {"expr": "width"}}, "encoding": {"text": {"field": "lines"}}}
    lowered = [layer | {"mark": layer["mark"] | {"yOffset": height / 2}} for layer in layers]
    numbered = [
        value | {"row": place, "lines": [" "] * (count - len(own)) + own[:count]}
        for place, (value, own) in enumerate(zip(values, lines, strict=True))
    ]
    return specification(numbered, [*lowered, label], {"step": 22 + height}) | {"encoding": row}
