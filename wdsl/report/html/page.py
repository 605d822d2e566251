"""Assembles one HTML page that loads nothing: its styles, Vega-Lite and the data are all inside it."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from html import escape
from importlib import resources

import vl_convert
from msgspec import json

from wdsl.model import Record
from wdsl.model.record import Environment, Provenance
from wdsl.report.compare.differences import environment_facts, fact_text
from wdsl.report.html import charts
from wdsl.report.html.vega import CONFIG, Chart, Colours
from wdsl.report.text import units
from wdsl.report.text.document import Bullets, Grid, Heading, Lines, Part
from wdsl.report.text.escape import for_terminal
from wdsl.report.text.grid import holds_quantities
from wdsl.report.text.results import tables
from wdsl.report.text.summary import findings, tally

_CHARTS_SHOWN = 6
_ALARMS = ("WRONG", "FAILED", "MISSED", "off")


def page(records: Sequence[Record], titles: Sequence[str]) -> str:
    own = resources.files(__package__)
    # Given no snippet, vl-convert starts V8, which reserves 32 GiB of addresses and dies under `ulimit -v`.
    libraries = vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")
    script = libraries + "\n" + (own / "page.js").read_text("utf-8")
    # Only this script may run, and nothing may be fetched, whatever a record holds.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    colours = Colours()
    body = (line for pair in zip(titles, records, strict=True) for line in _record(*pair, colours))
    return "\n".join(
        (
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{_text(', '.join(titles))} - wdsl</title>",
            f"<style>\n{(own / 'page.css').read_text('utf-8')}</style>\n</head>\n<body>",
            *body,
            "<footer>Made by wdsl, with charts by Vega and Vega-Lite (BSD 3-Clause).</footer>",
            _data(CONFIG, ' id="config"'),
            f"<script>{script}</script>\n</body>\n</html>",
        )
    )


def _record(title: str, record: Record, colours: Colours) -> Iterator[str]:
    results, environment = record.results, record.environment
    yield f"<article>\n<h1>{_text(title)}</h1>"
    devices = ", ".join(dict.fromkeys(target.name for target in environment.devices))
    yield _part(Lines([*tally(record).lines, *filter(None, (devices, environment.started))]))
    yield from _charts(
        "Rates",
        "Higher is faster. Bands and whiskers span the middle half of the samples.",
        charts.rate_charts(results, colours),
    )
    yield "<h2>Results</h2>"
    yield from map(_part, [*tables(results, width=150), *findings(record)])
    many = sum(result.status == "ok" for result in results) > charts.MOST_SPREADS
    yield from _charts(
        "Spread of samples",
        (f"The {charts.MOST_SPREADS} noisiest cases. " if many else "")
        + "A box spans the middle half of the samples and a line all of them; a dot is a round's median.",
        charts.spread_charts(results, colours),
    )
    yield from _charts(
        "Roofline",
        "Lines are the measured ceilings of memory and arithmetic; operands in cache can beat the first."
        if environment.ceilings
        else "This record has no ceilings to draw: run `wdsl devices --peak` once before `wdsl run`.",
        charts.rooflines(results, environment.ceilings, colours),
    )
    yield from _charts("Groups of ranks", "How many groups ran at each rate.", charts.group_charts(results))
    yield "<h2>Environment</h2>"
    yield _part(_environment(environment))
    yield from _source(record.source)
    yield "</article>"


def _charts(heading: str, caption: str, drawn: Sequence[Chart]) -> Iterator[str]:
    figures = [
        f'<figure><figcaption>{_text(chart.title)}</figcaption><div class="chart"></div>{_data(chart.spec)}'
        "</figure>"
        for chart in drawn
    ]
    if figures:
        yield f'<h2>{heading}</h2>\n<p class="caption">{_text(caption)}</p>'
        yield '<div class="charts">' + "\n".join(figures[:_CHARTS_SHOWN]) + "</div>"
    if rest := figures[_CHARTS_SHOWN:]:
        yield f"<details><summary>{units.count(len(rest), 'more chart')}</summary>"
        yield '<div class="charts">' + "\n".join(rest) + "</div></details>"


def _environment(environment: Environment) -> Grid:
    facts = list(environment_facts(environment).items())
    for target in environment.devices:
        described = (f"{target.name} ({target.type})", target.driver, target.versions)
        facts.append((f"device of {target.backend}", list(filter(None, described))))
    facts += [(f"state of {name}", state) for name, state in environment.gpu_state.items()]
    for name, ceilings in environment.ceilings.items():
        peaks = [
            units.bandwidth(peak) if what == "bandwidth" else f"{what} {units.digits(peak / 1e9)} GOPS"
            for what, peak in ceilings.items()
        ]
        facts.append((f"ceilings of {name}", peaks))
    return Grid(("what", "value"), [(what, fact_text(value)) for what, value in facts])


def _source(source: Provenance) -> Iterator[str]:
    yield "<h2>Source</h2>"
    lines = [f"{path}: SHA-256 {digest}" for path, digest in source.data.items()]
    if source.git_commit:
        lines.append(f"git commit {source.git_commit}" + (", with changes" if source.git_dirty else ""))
    files = []
    for workload in source.workloads:
        options = [f"--set {each}" for each in workload.overrides] + [
            f"--only {each}" for each in workload.only
        ]
        options += [f"--device {workload.device}"] if workload.device else []
        lines.append(" ".join(("wdsl run", workload.main, *options)))
        files += [(path, text, path == workload.main) for path, text in workload.files.items()]
    yield _part(Lines(lines))
    for path, text, is_open in files + [(path, text, False) for path, text in source.code.items()]:
        code = "\n".join(_text(line.expandtabs(4)) for line in text.splitlines())
        tag = "<details open>" if is_open else "<details>"
        yield f"{tag}<summary>{_text(path)}</summary><pre>{code}</pre></details>"


def _part(part: Part) -> str:
    match part:
        case Heading():
            return f"<h2>{_text(part.text)}</h2>"
        case Lines():
            return "<p>" + "<br>".join(map(_text, part.lines)) + "</p>"
        case Bullets():
            items = "".join("<li>" + "<br>".join(map(_text, item.split("\n"))) for item in part.items)
            return f"<h3>{_text(part.title)}</h3>\n<ul>{items}</ul>"
        case Grid():
            return (f"<h3>{_text(part.title)}</h3>\n" if part.title else "") + _table(part)


def _table(grid: Grid) -> str:
    numeric = [holds_quantities(column) for column in zip(*grid.rows, strict=True)]

    def row(tag: str, cells: Sequence[str]) -> str:
        columns = zip(cells, numeric, strict=False)
        return "<tr>" + "".join(
            f"<{tag}{_style(cell, is_number)}>{_text(cell)}" for cell, is_number in columns
        )

    body = "\n".join(row("td", cells) for cells in grid.rows)
    return (
        f'<div class="table" tabindex="0"><table><thead>{row("th", grid.header)}<tbody>\n{body}</table></div>'
    )


def _style(cell: str, is_number: bool) -> str:
    if cell in _ALARMS:
        return " class=alarm"
    if is_number:
        return " class=number"
    return " class=long" if len(cell) > 44 else ""


def _text(text: str) -> str:
    return escape(for_terminal(text))


def _data(value: object, attributes: str = "") -> str:
    text = json.encode(value).decode().replace("<", "\\u003c")
    return f'<script type="application/json"{attributes}>{text}</script>'
