"""Assembles the page of one record, or of several with a comparison of them first."""

from collections.abc import Iterator, Sequence

from wdsl.model import Record, Result
from wdsl.model.record import Environment
from wdsl.report.compare.differences import environment_facts, fact_text
from wdsl.report.compare.records import compare
from wdsl.report.html import charts, comparison, markup
from wdsl.report.html.answer import answer
from wdsl.report.html.frame import framed
from wdsl.report.html.vega import Colours
from wdsl.report.text import columns, source, units
from wdsl.report.text.document import Grid, Lines
from wdsl.report.text.results import check_text, figures_of, heading_of, split
from wdsl.report.text.summary import findings, origin

_FIRST_COLUMNS = ("case", "speedup", "time", "rate", "95% interval", "check")
_MEANINGS = {
    "speedup": "The baseline's time over this one, so above 1 is faster. The baseline's own row says base.",
    "95% interval": "The true speedup lies in this range, with 95% confidence.",
    "ok full": "Every check of the output held, at full strength.",
    "ok partial": "The checks held, but one could not run or could not cover all of k.",
    "ok weak": "The checks held, but the error allowed is near the size of the result, so they prove little.",
    "off": "The output was not checked.",
    "spread": "How far apart the middle half of the samples lie, as a share of their median.",
    "GB/s": "The bytes of A, B and C over the time.",
    "peak": "The share that this reached of the device's measured ceiling, in arithmetic or in bandwidth.",
    "loss": "How far quantizing moved the weights. It is the format's error, not the kernel's.",
    "error": "How far the kernel's output is from the true product of the quantized weights.",
    "touched": "So many experts got a token.",
    "busiest": "The busiest expert got so many tokens.",
}


def page(records: Sequence[Record], titles: Sequence[str], are_paths: bool = False) -> str:
    """If the titles `are_paths` of the records, the page gives the command that reproduces each."""
    colours = Colours()
    own = [
        list(_record(record, title if are_paths else None, colours))
        for record, title in zip(records, titles, strict=True)
    ]
    if len(records) == 1:
        return framed(titles[0], own[0])
    body = []
    for record, title in zip(records[1:], titles[1:], strict=True):
        body += [f"<h2>{markup.text(f'From {titles[0]} to {title}')}</h2>"] if len(records) > 2 else []
        body += comparison.body(compare(records[0], record))
    body.append("<h2>Each record</h2>")
    for title, lines in zip(titles, own, strict=True):
        body += [f"<details><summary>{markup.text(title)}</summary>", *lines, "</details>"]
    return framed(f"From {titles[0]} to {', '.join(titles[1:])}", body)


def _record(record: Record, path: str | None, colours: Colours) -> Iterator[str]:
    results, environment = record.results, record.environment
    devices = list(dict.fromkeys(target.name for target in environment.devices))
    yield f'<p class="caption">{markup.text("; ".join([*devices, *origin(record)]))}</p>'
    yield markup.answer(answer(record))
    yield "<h2>Results</h2>"
    yield from _results(results)
    yield from map(markup.part, findings(record))
    yield from markup.charts(
        "Rates",
        "Higher is faster. Bands and whiskers span the middle half of the samples, and a cross has no time.",
        charts.rate_charts(results, colours),
    )
    many = sum(result.status == "ok" for result in results) > charts.MOST_SPREADS
    yield from markup.charts(
        "Spread of samples",
        (f"The {charts.MOST_SPREADS} noisiest cases. " if many else "")
        + "A box spans the middle half of the samples and a line all of them; a dot is a round's median.",
        charts.spread_charts(results, colours),
    )
    yield from markup.charts(
        "Roofline",
        "Lines are the measured ceilings of memory and arithmetic; operands in cache can beat the first."
        if environment.ceilings
        else "This record has no ceilings to draw: run `wdsl devices --peak` once before `wdsl run`.",
        charts.rooflines(results, environment.ceilings, colours),
    )
    yield from markup.charts(
        "Groups of ranks", "How many groups ran at each rate.", charts.group_charts(results)
    )
    yield "<h2>Environment</h2>"
    yield markup.part(_environment(environment))
    yield from _source(record, path)


def _results(results: Sequence[Result]) -> Iterator[str]:
    words: set[str] = set()
    for rows in split(results, lambda result: result.kind):
        names, cases = [each.name for each in rows], columns.brief([each.case for each in rows])
        table = (
            {"case": columns.labels(names, cases)}
            | figures_of(rows)
            | comparison.unlabelled_fields(names, cases)
        )
        in_full = {case.backend: row.case.backend for case, row in zip(cases, rows, strict=True)}
        aliases = [f"{name} is {backend}" for name, backend in in_full.items() if name != backend]
        words |= {name for name, cells in table.items() if any(cells)} | set(table["check"])
        yield markup.part(Lines([*heading_of(rows), *(aliases if len(in_full) > 1 else ())]))
        yield markup.cases(table, _FIRST_COLUMNS, list(map(_mark, rows)))
    yield markup.glossary({word: meaning for word, meaning in _MEANINGS.items() if word in words})


def _mark(result: Result) -> str:
    if check_text(result) in ("WRONG", "FAILED") or any(outcome.is_missed for outcome in result.expects):
        return "faults"
    return "losses" if result.speedup and result.speedup < 1 else ""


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


def _source(record: Record, path: str | None) -> Iterator[str]:
    workloads = record.source.workloads
    yield "<h2>Source</h2>"
    if path and workloads:
        yield markup.part(Lines(["This runs the cases again from the record alone, and compares:"]))
        yield f'<pre class="command">{markup.text(source.reproduce_command(record, path))}</pre>'
    for workload in workloads:
        starts = filter(None, (workload.overrides_directory, *workload.stand_in_directories.values()))
        start = " and ".join(dict.fromkeys(starts))
        paths = f" (paths in --set start at {start}, so change them first)" if start else ""
        yield markup.part(Lines([f"This runs them in a directory that holds the files below{paths}:"]))
        yield f'<pre class="command">{markup.text(source.run_command(record, workload))}</pre>'
    if record.source.data:
        yield markup.part(Lines([f"{file}: SHA-256 {digest}" for file, digest in record.source.data.items()]))
    for file, text in source.files(record):
        code = "\n".join(markup.text(line.expandtabs(4)) for line in text.splitlines())
        tag = "<details open>" if any(file == workload.main for workload in workloads) else "<details>"
        yield f"{tag}<summary>{markup.text(file)}</summary><pre>{code}</pre></details>"
