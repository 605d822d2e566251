"""Sets each case against its baseline until it has a verdict."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from wdsl.api.running import run
from wdsl.base.errors import InputError
from wdsl.model import Record, Workload
from wdsl.model.record import Settling
from wdsl.report.compare.records import Comparison, require_tolerance
from wdsl.report.compare.sides import compare_sides


class Outcome(NamedTuple):
    record: Record
    comparison: Comparison


def ab(
    workload: Workload | Sequence[Workload],
    *,
    tolerance: float = 0.05,
    budget_seconds: float | None = None,
    **options: Any,
) -> Outcome:
    """A case's `baseline` is the old side, and its `backend` the new. `options` are those of `run`.

    The workloads' `expect`s are left out, since they are about other backends.
    """
    require_tolerance(tolerance)
    workloads = [workload] if isinstance(workload, Workload) else workload
    if lacking := [entry.name for each in workloads for entry in each.entries if entry.case.baseline is None]:
        raise InputError(f"the case {lacking[0]} has no baseline to be the old side")
    plain = [
        replace(each, entries=tuple(replace(entry, expects=()) for entry in each.entries))
        for each in workloads
    ]
    record = run(plain, settling=(settling := Settling(tolerance, budget_seconds)), **options)
    comparison = compare_sides(record, tolerance)
    is_open = any(change.speedup and change.verdict == "inconclusive" for change in comparison.results)
    if is_open and record.source.ab != settling:  # `resume` found a whole record, and ran nothing.
        raise InputError(
            "cannot resume: a case needs more rounds, and the earlier run has ended and left no journal. "
            "Run without --resume to start again."
        )
    return Outcome(record, comparison)
