"""Writes results as tidy CSV, with the same columns for every record and plain numbers in base units."""

from collections.abc import Iterator, Sequence

from wdsl.model import Record, Result
from wdsl.report.text.columns import FIRST_FIELDS, LATER_FIELDS, data_text
from wdsl.report.text.escape import for_csv
from wdsl.report.text.results import check_text

_OPTIONS = tuple(field for field in FIRST_FIELDS if field != "backend")
_PLAN = ("device", "software", "path", "kernel", "coop", "threads", "regime")
_PLAN_OF_FIELD = ("mul", "acc", "clock")
_FIGURES = ("seconds", "rate", "bandwidth", "spread", "speedup", "ceiling_share", "quantization_loss")
_GROUP = ("ranks", "device", "host", "status", "seconds", "rate")
_HEADER = (
    *("record", "complete", "name", "kind", "backend", "backend_with_options"),
    *_OPTIONS,
    *_PLAN,
    *(f"plan_{name}" for name in _PLAN_OF_FIELD),
    *("status", "check", "is_baseline"),
    *_FIGURES,
    *("expects_met", "expects_missed", "reason", "warnings", "inputs_sha256"),
    *(f"group_{name}" for name in _GROUP),
    *("error", *LATER_FIELDS, "experts_touched", "busiest_expert_slots"),
    *("speedup_low", "speedup_high", "commit", "date"),
)


def tidy_csv(records: Sequence[Record], titles: Sequence[str]) -> str:
    """Write a row for each result or, under MPI, for each of its groups."""
    lines = [",".join(_HEADER)]
    for title, record in zip(titles, records, strict=True):
        for result in record.results:
            start = ",".join(map(_cell, (title, record.complete, *_values(result))))
            origin = record.source.git_commit, record.environment.started
            end = ",".join(map(_cell, (*_last_values(result), *origin)))
            lines += (f"{start},{group},{end}" for group in _group_cells(result))
    return "\n".join(lines)


def _values(result: Result) -> Iterator[object]:
    case, plan = result.case, result.plan
    yield from (result.name, result.kind, case.backend.name, case.backend)
    yield from (getattr(case, field, None) for field in _OPTIONS)
    yield from (getattr(plan, name, None) for name in _PLAN + _PLAN_OF_FIELD)
    yield from (result.status, check_text(result), result.is_baseline)
    yield from (getattr(result, name) for name in _FIGURES)
    met = [bool(outcome.met) for outcome in result.expects if outcome.binds]
    yield from (met.count(True), met.count(False), result.reason, "; ".join(result.warnings))
    yield result.inputs_sha256


def _last_values(result: Result) -> Iterator[object]:
    yield result.error
    yield from (getattr(result.case, field, None) for field in LATER_FIELDS)
    loads = result.plan.loads if result.plan else ()
    yield from (len(loads) - loads.count(0), max(loads)) if loads else (None, None)
    yield from result.speedup_interval or (None, None)


def _group_cells(result: Result) -> Iterator[str]:
    if not result.groups:
        yield "," * (len(_GROUP) - 1)
    for group in result.groups or ():
        ranks = " ".join(map(str, group.ranks))
        yield ",".join(map(_cell, (ranks, *(getattr(group, name) for name in _GROUP[1:]))))


def _cell(value: object) -> str:
    return for_csv(data_text(value))
