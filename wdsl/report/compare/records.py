"""Compares two records: it gives a verdict for each case, the overall change, and what else differs."""

import math
import statistics
from collections.abc import Sequence

from msgspec import Struct

from wdsl.base.errors import InputError
from wdsl.model import Record, Result
from wdsl.report.compare.differences import Difference, differences, host_differs
from wdsl.report.compare.pairing import pair
from wdsl.report.compare.verdict import Change, Judge, unmeasured
from wdsl.report.text.expectations import claims_status
from wdsl.report.text.remarks import same_kernel
from wdsl.report.text.results import labels
from wdsl.report.text.totals import totals, weighted_speedup

UNTESTABLE = 125


class TotalChange(Struct, frozen=True):
    """Holds a block's total time, weighted by `calls`, over the cases that have a time in both records."""

    block: str
    axes: str
    backend: str
    old_seconds: float
    new_seconds: float
    speedup: float
    left_out: int
    """So many cases were left out because one of the records has no time for them."""
    partial: bool = False
    """A partial total holds fewer calls than the file gives the block."""


class Build(Struct, frozen=True):
    """Names one side of an `ab` run, with the start of its results' `build_sha256`."""

    side: str
    backend: str
    sha256: str | None


class Comparison(Struct, frozen=True, kw_only=True):
    results: tuple[Change, ...]
    environment: tuple[Difference, ...]
    tolerance: float
    geometric_mean: float | None
    """The mean is over the cases' speedups, and leaves out baselines."""
    totals: tuple[TotalChange, ...]
    hardware_differs: bool
    warnings: tuple[str, ...]
    incomplete: tuple[str, ...] = ()
    """This names the records, `old` or `new`, that come from a run that stopped early."""
    builds: tuple[Build, ...] = ()
    sides: "Comparison | None" = None
    """Where `reproduce` reran a record of `ab`, this sets the new run's own two sides against each other."""

    def exit_status(self, strict: bool = False, reproducing: bool = False) -> int:
        """Return 1 for a slowdown or a fault, 3 if there was too little to judge, and otherwise 0.

        `strict` adds inconclusive and removed cases; a baseline that moved is not held against a run.
        When `reproducing`, the `expect`s count as in a run, and on other hardware no change of speed does.
        """
        verdicts = {
            change.verdict
            for change in self.results
            if not change.is_unjudged_baseline and (change.verdict != "skipped" or change.old_seconds)
        }
        if reproducing and self.hardware_differs:
            verdicts &= {"failed"}
        claims = claims_status(claim for change in self.results for claim in change.expects if reproducing)
        if claims == 1 or verdicts & {"failed", "slower"}:
            return 1
        too_little = self.geometric_mean is None or "new" in self.incomplete or (strict and self.incomplete)
        if claims or too_little:
            return 3
        return 1 if strict and verdicts & {"inconclusive", "removed", "skipped"} else 0

    def bisect_status(self, strict: bool = False) -> int:
        """Return what `git bisect run` takes for a good commit, a bad one, or one that cannot be tested.

        A case that neither side can run says nothing of the commit, so only `strict` counts it.
        """
        verdicts = {change.verdict for change in self.results}
        if "slower" in verdicts or any(change.is_wrong for change in self.results):
            return 1
        lost = [change for change in self.results if change.verdict == "skipped" and change.old_seconds]
        if lost or self.incomplete or self.geometric_mean is None or verdicts & {"inconclusive", "failed"}:
            return 1 if strict else UNTESTABLE
        return 1 if strict and "skipped" in verdicts else 0


def compare(old: Record, new: Record, tolerance: float = 0.05, reproducing: bool = False) -> Comparison:
    """Judge every case. Two times are the same if neither exceeds the other by the share `tolerance`.

    When `reproducing`, a skip is called one, and cases that the new run was told to leave out are dropped.
    """
    require_tolerance(tolerance)
    is_narrowed = reproducing and _choices(old) != _choices(new)
    pairs = [
        (None if before is None else old.results[before], None if after is None else new.results[after])
        for before, after in pair(old.results, new.results)
        if after is not None or not is_narrowed
    ]
    timed = [(before, after) for before, after in pairs if before and after and is_timed(before, after)]
    judge = Judge(old, new, tolerance, len(timed))
    changes = tuple(
        judge.change(before, after)
        if before and after and is_timed(before, after)
        else unmeasured(before, after, skips_apart=reproducing)
        for before, after in pairs
    )
    planned = [(before, after) for before, after in pairs if before and after and before.plan and after.plan]
    found = differences(old, new, planned)
    return Comparison(
        results=changes,
        environment=tuple(found),
        tolerance=tolerance,
        geometric_mean=geometric_mean(changes),
        totals=tuple(total_changes(new, timed)),
        hardware_differs=host_differs(old.environment, new.environment)
        or any(difference.what == "device" for difference in found),
        warnings=(*_warnings("old", old), *_warnings("new", new)),
        incomplete=tuple(side for side, record in (("old", old), ("new", new)) if not record.complete),
    )


def require_tolerance(tolerance: float) -> None:
    if not 0 <= tolerance < math.inf:
        raise InputError(f"the tolerance must be 0% or more, not {tolerance:.0%}")


def geometric_mean(changes: Sequence[Change]) -> float | None:
    ratios = [change.speedup for change in changes if change.speedup and not change.is_baseline]
    return statistics.geometric_mean(ratios) if ratios else None


def _choices(record: Record) -> list[tuple[tuple[str, ...], ...]]:
    return [(source.only, source.overrides) for source in record.source.workloads]


def is_timed(*results: Result) -> bool:
    return all(result.status == "ok" and (result.seconds or 0) > 0 for result in results)


def total_changes(
    new: Record, timed: Sequence[tuple[Result, Result]], by_turns: bool = False
) -> list[TotalChange]:
    """Both sides are weighted by the new record's `calls`, so that only speed moves a total.

    With `by_turns`, a total's speedup follows from those of its cases beside their baselines.
    """
    seconds = {id(after): (before.seconds or 0, after.seconds or 0) for before, after in timed}
    changes = []
    for total in totals(new.results):
        if counted := [result for result in total.results if id(result) in seconds]:
            before, after = (
                sum(result.case.calls * seconds[id(result)][side] for result in counted) for side in (0, 1)
            )
            speedup = weighted_speedup(counted) if by_turns else before / after
            left_out = total.cases - len(counted)
            partial = total.is_partial or left_out > 0
            names = total.block, total.axes, total.backend
            changes.append(TotalChange(*names, before, after, speedup, left_out, partial))
    return changes


def _warnings(side: str, record: Record) -> list[str]:
    twins = same_kernel(record.results, labels(record.results))
    warnings = [f"in the {side} record, {cases} {warning}" for cases, warning in twins]
    if not record.complete:
        warnings.append(f"the {side} record is incomplete")
    if any(result.status == "ok" and result.case.verify == "off" for result in record.results):
        warnings.append(f"the {side} record has cases with verify = off")
    return warnings
