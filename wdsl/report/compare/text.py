"""Writes a comparison as text."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from wdsl.base.errors import InputError
from wdsl.model import Case
from wdsl.report.compare.records import Comparison
from wdsl.report.compare.verdict import Change
from wdsl.report.text import columns, units
from wdsl.report.text.document import Bullets, Grid, Lines, Part, as_json, by_column, grouped, write
from wdsl.report.text.expectations import expectations_table
from wdsl.report.text.fitting import Table, fit
from wdsl.report.text.grid import render_grid

_LOUD = ("slower", "failed")
_RATIOS = {
    "ratio": "ratio: the old time over the new",
    "vs base": "vs base: the new speedup over the old; the row's interval and verdict are on this",
}
_RATIO_OF_TURNS = "ratio: before over after, taken from neighbouring turns"
_CSV_FIGURES = ("verdict", "speedup", "basis", "old_seconds", "new_seconds", "drift", "rounds_needed", "note")


def render_comparison(comparison: Comparison, format: str = "table", titles: Sequence[str] = ()) -> str:
    """Write the comparison as `table`, `md`, `csv`, `json` or `html`, with no final newline."""
    if format == "json":
        return as_json(comparison)
    if format == "csv":
        return _csv(comparison.results)
    if format == "table":
        return write([*details(comparison), outcome(comparison)], format)
    if format == "md":  # A pull request's reader wants the outcome first.
        return write([outcome(comparison), *details(comparison)], format)
    if format == "html":
        from wdsl.report.html.comparison import comparison_page

        return comparison_page(comparison, titles)
    raise InputError(f"there is no {format} format here; use table, md, csv, json or html")


def outcome(comparison: Comparison) -> Lines:
    changes = comparison.results
    cases = units.count(len(changes), "case")
    lines = [f"{cases}, {comparison.tolerance * 100:g}% tolerance: {_tally(changes)}"]
    has_baseline = any(change.basis == "baseline" for change in changes)
    if comparison.geometric_mean:
        of = ', of "vs base" where a case has it' if has_baseline else ""
        lines.append(f"Geometric mean: {units.ratio(comparison.geometric_mean)} (above 1 is faster){of}")
    else:
        aside = ", baselines aside" if any(change.speedup for change in changes) else ""
        where = "on both sides" if comparison.builds else "in both records"
        lines.append(f"No case has a time {where}{aside}, so nothing was judged")
    if "new" in comparison.incomplete:
        lines.append("INCOMPLETE: the new run stopped early, so cases or rounds are missing")
    if missed := sum(claim.outcome == "missed" for change in changes for claim in change.expects):
        lines.append(f"The new run missed {units.count(missed, 'expectation')}")
    if any(change.speedup and change.verdict == "same" and not change.interval for change in changes):
        lines.append("A ratio has no interval if each side has one round, or if both have the same samples")
    if comparison.hardware_differs:
        lines.append("The hardware differs, so the ratios compare machines as well as code")
    lines += [f"{each.side}: {each.backend}, build {each.sha256 or 'unknown'}" for each in comparison.builds]
    return Lines(lines)


def _tally(changes: Sequence[Change]) -> str:
    verdicts = Counter(change.verdict for change in changes if not change.is_unjudged_baseline)
    counts = [f"{number:,} {verdict}" for verdict, number in verdicts.most_common()]
    if baselines := len(changes) - verdicts.total():
        counts.append(f"{units.count(baselines, 'baseline')} not judged")
    return ", ".join(counts) or "none"


def details(comparison: Comparison) -> list[Part]:
    if not comparison.results:
        return []
    names, cases, figures = table_of(comparison)
    legend, grid = fit(names, cases, figures)
    return [Lines([*heading(comparison), *legend]), grid, *findings(comparison)]


def table_of(comparison: Comparison) -> tuple[list[str], list[Case], Table]:
    """Give each row's name and case, and the columns of figures."""
    changes = comparison.results
    figures = by_column([_row(change, comparison) for change in changes])
    return [change.name for change in changes], [replace(c.case, baseline=None) for c in changes], figures


def heading(comparison: Comparison) -> list[str]:
    _, cases, figures = table_of(comparison)
    shared = columns.constant(cases)
    if comparison.builds:
        shared.pop("backend", None)
    meanings = {"ratio": _RATIO_OF_TURNS} if comparison.builds else _RATIOS
    return [
        f"In common: {columns.stated(shared) or 'nothing'}",
        *(meaning for column, meaning in meanings.items() if any(figures[column])),
    ]


def findings(comparison: Comparison) -> list[Part]:
    """Give the parts that go below the table."""
    names, cases, _ = table_of(comparison)
    labelled = list(zip(columns.labels(names, cases), comparison.results, strict=True))
    inputs = ((label, "the operands are not the same") for label, change in labelled if change.inputs_differ)
    parts = [
        *_sides(comparison.sides),
        *_totals(comparison),
        *grouped("Notes", ((label, change.note) for label, change in labelled if change.note)),
        *grouped("The inputs differ", inputs),
        *expectations_table((label, change.case, change.expects) for label, change in labelled),
    ]
    if comparison.warnings:
        parts.append(Bullets("Warnings", comparison.warnings))
    return parts + _environment(comparison)


def _row(change: Change, comparison: Comparison) -> dict[str, str]:
    old, new, tolerance = change.old_seconds, change.new_seconds, comparison.tolerance
    before, after = ("before", "after") if comparison.builds else ("old", "new")
    ratio = change.speedup if change.basis == "rounds" else old and new and change.speedup and old / new
    drifted = change.drift and max(change.drift, 1 / change.drift) > 1 + tolerance
    return {
        before: units.duration(old) if old else "",
        after: units.duration(new) if new else "",
        "ratio": units.ratio(ratio) if ratio else "",
        "vs base": units.ratio(change.speedup) if change.speedup and change.basis == "baseline" else "",
        "95% interval": units.interval(change.interval),
        "drift": units.ratio(change.drift) if change.drift and drifted else "",
        "rounds": str(change.rounds or ""),
        "verdict": _verdict(change),
    }


def _verdict(change: Change) -> str:
    if change.is_unjudged_baseline:
        return "not judged (base)"
    word = change.verdict.upper() if change.verdict in _LOUD else change.verdict
    return f"{word} (base)" if change.is_baseline else word


def _sides(sides: Comparison | None) -> list[Part]:
    if not (sides and sides.results):
        return []
    names, cases, figures = table_of(sides)
    title = f"Before and after in this run ({_tally(sides.results)})"
    return [Grid.of({"case": columns.labels(names, cases)} | figures, title)]


def _totals(comparison: Comparison) -> list[Part]:
    totals = comparison.totals
    table = {
        "block": [total.block for total in totals],
        "for": [total.axes for total in totals],
        "backend": [total.backend for total in totals],
        "old": [units.duration(total.old_seconds) for total in totals],
        "new": [units.duration(total.new_seconds) for total in totals],
        "ratio": [units.ratio(total.speedup) for total in totals],
        "left out": [units.count(total.left_out, "case") if total.left_out else "" for total in totals],
        "note": ["partial" if total.partial else "" for total in totals],
    }
    return [Grid.of(table, "Totals, weighted by calls")] if totals else []


def _environment(comparison: Comparison) -> list[Part]:
    found = comparison.environment
    table = {
        "what": [difference.what for difference in found],
        "old": [difference.old for difference in found],
        "new": [difference.new for difference in found],
        "cases": [f"{difference.cases:,}" if difference.cases else "" for difference in found],
    }
    if not found:
        return [] if comparison.builds else [Lines(["The environments do not differ"])]
    return [Grid.of(table, "What differs, likely causes first")]


def _csv(changes: tuple[Change, ...]) -> str:
    header = ("name", *columns.FIRST_FIELDS, *_CSV_FIGURES, "interval_low", "interval_high", "inputs_differ")
    header += ("expects_missed", "rounds_run", *columns.LATER_FIELDS)
    rows = (
        (
            change.name,
            *columns.data_texts(change.case, columns.FIRST_FIELDS),
            *(getattr(change, figure) for figure in _CSV_FIGURES),
            *(change.interval or (None, None)),
            columns.data_text(change.inputs_differ),
            sum(claim.outcome == "missed" for claim in change.expects),
            change.rounds,
            *columns.data_texts(change.case, columns.LATER_FIELDS),
        )
        for change in changes
    )
    return render_grid(header, rows, "csv")
