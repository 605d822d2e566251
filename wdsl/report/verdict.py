"""The verdict on one case, from its results in two records."""

import math
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from wdsl.case import Case
from wdsl.measurement import headline
from wdsl.record import Record, Result
from wdsl.report import inference, units
from wdsl.report.inference import Estimate

Verdict = Literal["same", "faster", "slower", "inconclusive", "failed", "added", "removed"]


class Change(Struct, frozen=True, kw_only=True):
    """How one case fared."""

    name: str
    case: Case
    verdict: Verdict
    speedup: float | None = None
    """What was judged: the old time over the new, or the new speedup over the old. Above 1 is faster."""
    interval: tuple[float, float] | None = None
    """Around `speedup`. All the intervals of a comparison hold together with 95% confidence."""
    basis: Literal["time", "baseline"] | None = None
    old_seconds: float | None = None
    new_seconds: float | None = None
    drift: float | None = None
    """The calibration loop's old time over its new, where it bears on the verdict."""
    rounds_needed: int | None = None
    """For each record, where more rounds would settle an inconclusive case."""
    is_baseline: bool = False
    inputs_differ: bool = False
    note: str | None = None
    """Why there is no ratio, or what would settle the verdict."""


def unmeasured(old: Result | None, new: Result | None) -> Change:
    """For a case that lacks a time in one record or both."""
    known = new or old
    assert known is not None
    verdict: Verdict
    note = None
    if new is None:
        verdict = "removed"
    elif new.status in ("wrong", "failed"):
        verdict, note = "failed", f"{new.status}: {new.reason}"
    elif old is None:
        verdict = "added"
    elif new.status == "ok":
        verdict, note = "added", f"no time before ({old.status}: {old.reason})"
    elif old.status == "skipped":
        verdict, note = "same", "skipped both times"
    else:
        verdict, note = "removed", f"skipped: {new.reason}"
    return replace(_start(known, old, new), verdict=verdict, note=note)


def measured(
    records: tuple[Record, Record],
    old: Result,
    new: Result,
    tolerance: float,
    cases: int,
    drift: float | None,
) -> Change:
    """For a case with a time in both. `cases` is how many such there are; `drift` is from `host_drifts`."""
    times = _round_logs(old, new.case.stat), _round_logs(new, new.case.stat)
    relative = _against_baselines(records, old, new, times)
    found = inference.estimate(*(relative or times))
    margin = found.margin(cases)
    if relative or _on_gpu(records[0], old) or _on_gpu(records[1], new):
        drift = None
    change = replace(
        _start(new, old, new),
        speedup=_ratio(found.gain),
        interval=(_ratio(found.gain - margin), _ratio(found.gain + margin)) if found.freedom else None,
        basis="baseline" if relative else "time",
        drift=None if drift is None else _ratio(drift),
        inputs_differ=len({old.inputs_sha256, new.inputs_sha256} - {None}) > 1,
    )
    if old.samples == new.samples and found.gain == 0:  # One measurement, read twice.
        return replace(change, verdict="same", interval=None)
    verdict = inference.judge(found, tolerance, cases)
    if old.is_baseline and new.is_baseline and verdict != "same":
        note = "a baseline, so its own change is put down to the machine; if it changed, so did the yardstick"
        return replace(change, note=note)
    steady = replace(found, gain=found.gain - (drift or 0))
    if verdict == inference.judge(steady, tolerance, cases) != "inconclusive":
        return replace(change, verdict=verdict)
    return _unsettled(change, found, steady, tolerance, cases)


def host_drifts(old: Record, new: Record) -> dict[str, float]:
    """The calibration loop's gain, by block.

    One reading is as noisy as a case is, and a block's cases take turns, so its readings are pooled.
    """
    before, after = map(_calibrations, (old, new))
    return {block: before[block] - after[block] for block in before.keys() & after.keys()}


def _calibrations(record: Record) -> dict[str, float]:
    readings: dict[str, list[float]] = {}
    for result in record.results:
        readings.setdefault(result.block, []).extend(result.calibration_seconds)
    return {block: inference.trimmed_mean(_logs(seconds)) for block, seconds in readings.items() if seconds}


def _round_logs(result: Result, stat: str) -> list[float]:
    """The logarithm of each round's time."""
    rounds = [headline(stat, samples) for samples in result.samples if samples] or [result.seconds or 0]
    return _logs(rounds)


def _logs(seconds: Sequence[float]) -> list[float]:
    return [math.log(min(max(each, 1e-15), 1e15)) for each in seconds]


def _ratio(logarithm: float) -> float:
    return math.exp(min(max(logarithm, -100), 100))


def _start(known: Result, old: Result | None, new: Result | None) -> Change:
    return Change(
        name=known.name,
        case=known.case,
        verdict="inconclusive",
        old_seconds=old.seconds if old else None,
        new_seconds=new.seconds if new else None,
        is_baseline=known.is_baseline,
    )


def _against_baselines(
    records: tuple[Record, Record], old: Result, new: Result, times: tuple[list[float], list[float]]
) -> list[list[float]] | None:
    """Each round's time over the baseline's in that round, if both results have the same baseline."""
    relative, backends = [], set()
    for record, result, own in zip(records, (old, new), times, strict=True):
        if result.baseline_index not in range(len(record.results)) or result.is_baseline:
            return None
        baseline = record.results[result.baseline_index or 0]
        theirs = _round_logs(baseline, new.case.stat)
        if baseline.status != "ok":
            return None
        relative.append([mine - other for mine, other in zip(own, theirs, strict=False)])
        backends.add(replace(baseline.case.backend, device=None, gpu=None))
    return relative if len(backends) == 1 else None


def _on_gpu(record: Record, result: Result) -> bool:
    gpus = (target.name for target in record.environment.devices if target.type == "gpu")
    return result.plan is not None and result.plan.device in gpus


def _unsettled(change: Change, found: Estimate, steady: Estimate, tolerance: float, cases: int) -> Change:
    """Say what would settle it. `steady` is `found` with the host's drift taken out."""
    if not found.freedom:
        note = "one round shows no spread between processes; run both with --set rounds=3"
        return replace(change, rounds_needed=3, note=note)
    drift, limit = found.gain - steady.gain, math.log1p(tolerance)
    sides = {(each.gain > limit) - (each.gain < -limit) for each in (found, steady)}
    if abs(drift) > limit and len(sides) > 1:
        note = (
            f"the machine itself ran {'faster' if drift > 0 else 'slower'} (see drift); "
            "give the file a baseline, or run both again back to back"
        )
        return replace(change, note=note)
    needs = [inference.rounds_to_settle(each, tolerance, cases) for each in (found, steady)]
    if None in needs:
        note = (
            f"too near the {units.percent(tolerance)} tolerance for its noise; "
            "change --tolerance, add rounds, or use a quieter machine"
        )
        return replace(change, note=note)
    rounds = max(filter(None, needs))
    return replace(change, rounds_needed=rounds, note=f"run both with --set rounds={rounds}")
