"""Turns a row's rounds into its result, with the headline time, the speedup and the expectations."""

import operator
import statistics
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from wdsl.model import Check, Measurement, Plan, Result, Row
from wdsl.model.measurement import headline
from wdsl.model.record import Group, Outcome
from wdsl.model.target import holds_words
from wdsl.model.workload import Expectation
from wdsl.runner.sampling import spread

NOISY_SPREAD = 0.10
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def results(
    rows: Sequence[Row], rounds: Mapping[int, Sequence[Measurement]], hostnames: bool
) -> list[Result]:
    plain = [_result(row, rounds.get(index, ()), hostnames) for index, row in enumerate(rows)]
    judged = []
    for row, result in zip(rows, plain, strict=True):
        baseline_seconds = None if row.baseline_index is None else plain[row.baseline_index].seconds
        if baseline_seconds and result.seconds:
            result = replace(result, speedup=baseline_seconds / result.seconds)
        outcomes = tuple(_outcome(expect, result, baseline_seconds) for expect in row.entry.expects)
        judged.append(replace(result, expects=outcomes, plan=result.plan and _as_recorded(result.plan)))
    return judged


def meets(expect: Expectation, measured: float) -> bool:
    margin = expect.within * abs(expect.limit)
    if expect.operator == "==":
        return abs(measured - expect.limit) <= margin
    eased = expect.limit + margin if expect.operator.startswith("<") else expect.limit - margin
    return bool(_COMPARISONS[expect.operator](measured, eased))


def _result(row: Row, rounds: Sequence[Measurement], hostnames: bool) -> Result:
    case = row.entry.case
    result = Result(
        name=row.entry.name,
        kind=case.kind,
        case=case,
        plan=row.job.plan if row.job else None,
        status="skipped",
        reason=row.reason or "the run was interrupted before this case",
        is_baseline=row.is_baseline,
        baseline_index=row.baseline_index,
        total=row.entry.total,
        total_calls=row.entry.total_calls,
    )
    if not rounds:
        return result
    first, last = rounds[0], rounds[-1]
    bounded = _weakest([each.bounded for each in rounds if each.bounded])
    result = replace(
        result,
        plan=first.plan or result.plan,
        status=last.status,
        reason=last.reason,
        exact=first.exact,
        bounded=bounded,
        fresh=_weakest([each.fresh for each in rounds if each.fresh]),
        error=bounded.error if bounded else None,
        quantization_loss=first.quantization_loss,
        groups=_groups(result, rounds if last.status == "ok" else [last], hostnames),
        inputs_sha256=first.inputs_sha256,
        dump=last.dump or first.dump,
    )
    return _with_speed(result, rounds) if last.status == "ok" else result


def _with_speed(result: Result, rounds: Sequence[Measurement]) -> Result:
    case = result.case
    pooled = [sample for each in rounds for sample in each.samples]
    seconds = headline(case.stat, pooled)
    if result.groups:
        seconds = 1 / statistics.median(1 / group.seconds for group in result.groups if group.seconds)
    warnings = list(dict.fromkeys(warning for each in rounds for warning in each.warnings))
    if ((scatter := spread(pooled)) or 0) > NOISY_SPREAD:
        warnings.append(f"noisy: the samples spread by more than {NOISY_SPREAD:.0%}")
    if len(rounds) < case.rounds:
        warnings.append(f"only {len(rounds)} of {case.rounds} rounds ran")
    return replace(
        result,
        seconds=seconds,
        rate=_figure("rate", result, seconds),
        bandwidth=_figure("bandwidth", result, seconds),
        spread=scatter,
        samples=tuple(each.samples for each in rounds),
        inner=tuple(each.inner for each in rounds),
        stopped=tuple(each.stopped or "" for each in rounds),
        calibration_seconds=tuple(each.calibration_seconds for each in rounds if each.calibration_seconds),
        warnings=tuple(warnings),
    )


def _as_recorded(plan: Plan) -> Plan:
    """Drop the launches' constants, which follow from the rest and would be most of a record's lines."""
    return replace(plan, launches=tuple(replace(launch, constants={}) for launch in plan.launches))


def _weakest(checks: list[Check]) -> Check | None:
    return max(checks, key=lambda check: (check.fault is not None, check.error or 0), default=None)


def _groups(result: Result, rounds: Sequence[Measurement], hostnames: bool) -> tuple[Group, ...] | None:
    if not rounds[0].groups:
        return None
    groups = []
    for measured in zip(*(each.groups or () for each in rounds), strict=False):
        times = [each.seconds for each in measured if each.seconds]
        seconds, last = headline(result.case.stat, times) if times else None, measured[-1]
        rate = _figure("rate", result, seconds) if seconds else None
        host, round_seconds = last.host if hostnames else None, tuple(times) if len(times) > 1 else ()
        groups.append(Group(last.ranks, last.device, seconds, rate, last.status, host, round_seconds))
    return tuple(groups)


def _figure(subject: str, result: Result, seconds: float, baseline_seconds: float = 0.0) -> float:
    """A group's rate and bandwidth count all its ranks."""
    case, work = result.case, result.work
    if subject == "rate":
        return case.group * work.operations / seconds
    if subject == "bandwidth":
        return case.group * (work.input_bytes + case.output_bytes) / seconds
    return baseline_seconds / seconds if subject == "speedup" else seconds


def _outcome(expect: Expectation, result: Result, baseline_seconds: float | None) -> Outcome:
    # dot4 has no norm of an error: its output is right to the bit, or wrong.
    error = 0.0 if not result.case.is_product and result.bounded else result.error
    accuracy = {"error": error, "loss": result.quantization_loss}
    needs = {**accuracy, "speedup": baseline_seconds}
    if not (result.seconds and result.plan) or needs.get(expect.subject, result.seconds) is None:
        return Outcome(expect, binds=False, met=None, measured=None)

    def figure(seconds: float) -> float:
        if (share := accuracy.get(expect.subject)) is not None:
            return share
        return _figure(expect.subject, result, seconds, baseline_seconds or 0.0)

    timed = [(group.device, group.seconds) for group in result.groups or () if group.seconds]
    timed = timed or [(result.plan.device, result.seconds)]
    bound = {device for device in dict(timed) if holds_words(device, expect.on or "")}
    if not bound:
        return Outcome(expect, binds=False, met=None, measured=figure(result.seconds))
    figures = [figure(seconds) for device, seconds in timed if device in bound]
    missed = [each for each in figures if not meets(expect, each)]
    worst = max(missed, key=lambda each: abs(each - expect.limit), default=figure(result.seconds))
    return Outcome(expect, binds=True, met=not missed, measured=worst)
