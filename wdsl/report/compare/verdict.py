"""Gives the verdict on one case, from its results in two records."""

import math
import statistics
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from wdsl.model import Case, Record, Result
from wdsl.model.measurement import headline
from wdsl.model.record import Group
from wdsl.report.compare import inference
from wdsl.report.compare.differences import host_differs
from wdsl.report.compare.drift import MOST_DRIFT, host_drifts, is_beyond_drift
from wdsl.report.compare.inference import Estimate
from wdsl.report.compare.stragglers import Straggler, find_straggler
from wdsl.report.text import units
from wdsl.report.text.document import some
from wdsl.report.text.expectations import Claim, claims_of
from wdsl.report.text.groups import group_name

Verdict = Literal["same", "faster", "slower", "inconclusive", "failed", "added", "removed", "skipped"]


class Change(Struct, frozen=True, kw_only=True):
    """Says how one case fared."""

    name: str
    case: Case
    verdict: Verdict
    speedup: float | None = None
    """By `basis`, this is the old time over the new or the new speedup over the old. Above 1 is faster."""
    interval: tuple[float, float] | None = None
    """The interval is around `speedup`. All those of a comparison hold together with 95% confidence."""
    basis: Literal["time", "baseline", "rounds"] | None = None
    old_seconds: float | None = None
    new_seconds: float | None = None
    drift: float | None = None
    """This is the calibration loop's old time over its new one, where that bears on the verdict."""
    rounds_needed: int | None = None
    """So many rounds in each record would likely settle an inconclusive case."""
    rounds: int | None = None
    """`ab` ran the case so many times."""
    is_baseline: bool = False
    is_wrong: bool = False
    """The new result was wrong, which tells a `failed` case from one that crashed or did not build."""
    inputs_differ: bool = False
    note: str | None = None
    """The note says why there is no ratio, or what would settle the verdict."""
    expects: tuple[Claim, ...] = ()
    """These say how the case's `expect`s fared in the new record."""

    @property
    def is_unjudged_baseline(self) -> bool:
        """A baseline's change is put down to the machine, so no verdict on it is missing."""
        return self.is_baseline and self.verdict == "inconclusive"


def unmeasured(old: Result | None, new: Result | None, skips_apart: bool = False) -> Change:
    """Give the verdict on a case that lacks a time in one record or both.

    With `skips_apart`, a case that was skipped this time is `skipped`, and not `removed` or `same`.
    """
    known = new or old
    assert known is not None
    verdict: Verdict
    note = None
    if new is None:
        verdict = "removed"
    elif new.status in ("wrong", "failed"):
        verdict, note = "failed", f"{new.status}: {new.reason}"
    elif skips_apart and new.status == "skipped":
        verdict, note = "skipped", new.reason
    elif old is None:
        verdict = "added"
    elif new.status == "ok":
        verdict, note = "added", f"no time before ({old.status}: {old.reason})"
    elif old.status == "skipped":
        verdict, note = "same", "skipped both times"
    else:
        verdict, note = "removed", f"skipped: {new.reason}"
    return replace(_start(known, old, new), verdict=verdict, note=note)


class Judge:
    """Gives the verdicts on the cases that have a time in both of two records."""

    def __init__(self, old: Record, new: Record, tolerance: float, cases: int) -> None:
        """`cases` is the number of cases that will be judged, which the intervals must allow for."""
        self._records, self._tolerance, self._cases = (old, new), tolerance, cases
        self._same_host = not host_differs(old.environment, new.environment)
        self._drifts = host_drifts(old, new) if self._same_host else {}
        self._in_use = {id(_baseline(new, result)) for result in new.results}

    def change(self, old: Result, new: Result) -> Change:
        change = self._of_whole_case(old, new)
        straggler = find_straggler(old, new, self._tolerance, self._cases)
        return self._with_straggler(change, straggler) if straggler and not change.is_baseline else change

    def _of_whole_case(self, old: Result, new: Result) -> Change:
        tolerance, cases, stat = self._tolerance, self._cases, new.case.stat
        change = replace(
            _start(new, old, new),
            # A baseline that nothing is measured against is a case like any other.
            is_baseline=id(new) in self._in_use,
            inputs_differ=len({old.inputs_sha256, new.inputs_sha256} - {None}) > 1,
        )
        rounds, ratio = [round_logs(old, stat), round_logs(new, stat)], _time_ratio(old, new)
        drift, baselines = self._drift(old, new), self._baselines(old, new)
        if baselines and self._too_far_apart(old, new):
            baselines = None
        if baselines and self._too_far_apart(*baselines):
            note = (
                f"its baseline changed by a factor of {MOST_DRIFT} or more, so the verdict is on its own time"
            )
            change, baselines = replace(change, note=note), None
        if baselines:
            rounds = [
                _against(result, own, round_logs(peer, stat))
                for result, own, peer in zip((old, new), rounds, baselines, strict=True)
            ]
            ratio = (
                new.speedup / old.speedup if old.speedup and new.speedup else ratio / _time_ratio(*baselines)
            )
            drift = None
        found = inference.estimate(*rounds)
        change = replace(
            change,
            speedup=ratio,
            interval=found.interval(ratio, found.margin(cases)),
            basis="baseline" if baselines else "time",
            drift=None if drift is None else inference.as_ratio(drift),
        )
        if old.samples == new.samples and found.gain == 0:  # One measurement, read twice.
            return replace(change, verdict="same", interval=None)
        if not baselines and is_beyond_drift(old, new, drift, tolerance):
            note = f"the time changed by a factor of {MOST_DRIFT} or more, which drift does not explain"
            return replace(change, verdict="faster" if ratio > 1 else "slower", note=change.note or note)
        verdict = inference.judge(found, tolerance, cases)
        if old.is_baseline and change.is_baseline and verdict != "same":
            note = "this is a baseline, so its change is taken to be the machine's drift and gets no verdict"
            return replace(change, note=note)
        steady = replace(found, gain=found.gain - (drift or 0))
        if verdict != "inconclusive" and verdict == inference.judge(steady, tolerance, cases):
            return replace(change, verdict=verdict)
        return _unsettled(change, found, steady, tolerance, cases)

    def _with_straggler(self, change: Change, straggler: Straggler) -> Change:
        """Report the straggler's times in place of the case's, unless the case's own verdict says more."""
        names = some([group_name(group) for group in (straggler.new, *straggler.others)])
        if not straggler.is_slower and change.verdict in ("slower", "inconclusive"):
            return replace(change, note="; ".join(filter(None, (change.note, f"{names} lost the most"))))
        ratio = _time_ratio(straggler.old, straggler.new)
        note = f"{names} fell behind the other ranks; the row has the times of the group that lost the most"
        return replace(
            change,
            verdict="slower" if straggler.is_slower else "inconclusive",
            speedup=ratio,
            interval=straggler.estimate.interval(ratio, straggler.estimate.margin(self._cases)),
            basis="time",
            old_seconds=straggler.old.seconds,
            new_seconds=straggler.new.seconds,
            rounds_needed=None,
            note=note if straggler.is_slower else f"{note}, and more rounds would tell whether that is noise",
        )

    def _drift(self, old: Result, new: Result) -> float | None:
        """Return the calibration loop's gain, or None where it says nothing of the case, as on a GPU."""
        return None if any(map(on_gpu, self._records, (old, new))) else self._drifts.get(new.block)

    def _baselines(self, old: Result, new: Result) -> tuple[Result, Result] | None:
        """Return the two results' baselines, if both have a time and ran on the same backend."""
        before, after = map(_baseline, self._records, (old, new))
        if not (before and after and before.status == after.status == "ok"):
            return None
        backends = {replace(each.case.backend, device=None, gpu=None) for each in (before, after)}
        return (before, after) if len(backends) == 1 else None

    def _too_far_apart(self, old: Result, new: Result) -> bool:
        """Say whether two times on the same hardware differ too much for a baseline to excuse it."""
        old_device, new_device = (each.plan and each.plan.device for each in (old, new))
        same_hardware = self._same_host and old_device == new_device
        return same_hardware and is_beyond_drift(old, new, self._drift(old, new), self._tolerance)


def _baseline(record: Record, result: Result) -> Result | None:
    index = result.baseline_index
    return None if index is None or result.is_baseline else record.results[index]


def round_logs(result: Result, stat: str) -> list[float]:
    """Return the logarithm of each round's time. Under MPI that is the time of the median group."""
    rounds = [headline(stat, samples) for samples in result.samples if samples] or [result.seconds or 0]
    if not result.groups:
        return inference.logarithms(rounds)
    medians = list(
        map(statistics.median, zip(*(group.round_seconds for group in result.groups), strict=False))
    )
    return inference.centered(medians or rounds, result.seconds or 0)


def _against(result: Result, own: Sequence[float], baseline: Sequence[float]) -> list[float]:
    """Return the logarithm of each round's time over the baseline's."""
    if result.paired and result.round_speedups:
        return [-gain for gain in inference.logarithms(result.round_speedups)]
    return [mine - theirs for mine, theirs in zip(own, baseline, strict=False)]


def _time_ratio(old: Result | Group, new: Result | Group) -> float:
    before, after = inference.logarithms([old.seconds or 0, new.seconds or 0])
    return inference.as_ratio(before - after)


def _start(known: Result, old: Result | None, new: Result | None) -> Change:
    return Change(
        name=known.name,
        case=known.case,
        verdict="inconclusive",
        old_seconds=old.seconds if old else None,
        new_seconds=new.seconds if new else None,
        is_baseline=known.is_baseline,
        is_wrong=new is not None and new.status == "wrong",
        expects=claims_of(new, published=old) if new else (),
    )


def on_gpu(record: Record, result: Result) -> bool:
    gpus = (target.name for target in record.environment.devices if target.type == "gpu")
    return result.plan is not None and result.plan.device in gpus


def _unsettled(change: Change, found: Estimate, steady: Estimate, tolerance: float, cases: int) -> Change:
    """Note what would settle an inconclusive case. `steady` is `found` without the host's drift."""
    if not found.freedom:
        note = "one round is too few to measure the noise; run both with --set rounds=3"
        return replace(change, rounds_needed=3, note=note)
    drift, limit = found.gain - steady.gain, math.log1p(tolerance)
    low, high = sorted((found.gain, steady.gain))
    crosses_tolerance = low < -limit <= high or low <= limit < high
    if abs(drift) > limit and crosses_tolerance:
        note = (
            f"the machine itself ran {'faster' if drift > 0 else 'slower'} (see drift); "
            "give the file a baseline, or run both again back to back"
        )
        return replace(change, note=note)
    needs = [inference.rounds_to_settle(each, tolerance, cases) for each in (found, steady)]
    if None in needs:
        note = (
            f"the change is too near the {units.percent(tolerance)} tolerance to tell at this noise; "
            "change --tolerance, add rounds, or use a quieter machine"
        )
        return replace(change, note=note)
    rounds = max(filter(None, needs))
    return replace(change, rounds_needed=rounds, note=f"run both with --set rounds={rounds}")
