"""Turns a row's rounds into its result, with the headline time, the speedup and the expectations."""

import hashlib
import statistics
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from wdsl.model import Check, Measurement, Plan, Result, Row, Target
from wdsl.model.measurement import headline
from wdsl.model.record import Group
from wdsl.runner.expectations import outcome
from wdsl.runner.sampling import spread
from wdsl.runner.speedups import with_speedup

NOISY_SPREAD = 0.10


def results(
    rows: Sequence[Row], rounds: Mapping[int, Sequence[Measurement]], hostnames: bool
) -> list[Result]:
    plain = [_result(row, rounds.get(index, ()), hostnames) for index, row in enumerate(rows)]
    judged = []
    for index, (row, result) in enumerate(zip(rows, plain, strict=True)):
        if row.baseline_index is not None:
            result = with_speedup(result, plain[row.baseline_index], rounds.get(index, ()))
        outcomes = tuple(outcome(expect, result) for expect in row.entry.expects)
        judged.append(replace(result, expects=outcomes, plan=result.plan and _as_recorded(result.plan)))
    return judged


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
        build_sha256=_build_sha256(row.job.target, first.plan) if row.job and first.plan else None,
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
        rate=_rate(result, seconds),
        bandwidth=case.group * (result.work.input_bytes + case.output_bytes) / seconds,
        spread=scatter,
        samples=tuple(each.samples for each in rounds),
        inner=tuple(each.inner for each in rounds),
        stopped=tuple(each.stopped or "" for each in rounds),
        calibration_seconds=tuple(each.calibration_seconds for each in rounds if each.calibration_seconds),
        warnings=tuple(warnings),
    )


def _build_sha256(target: Target, plan: Plan) -> str:
    return hashlib.sha256(repr((plan.kernel_sha256, sorted(target.versions.items()))).encode()).hexdigest()


def _as_recorded(plan: Plan) -> Plan:
    """Drop the launches' constants, which follow from the rest and would be most of a record's lines."""
    return replace(plan, launches=tuple(replace(launch, constants={}) for launch in plan.launches))


def _weakest(checks: list[Check]) -> Check | None:
    return max(checks, key=lambda check: (check.fault is not None, check.error or 0), default=None)


def _groups(result: Result, rounds: Sequence[Measurement], hostnames: bool) -> tuple[Group, ...] | None:
    if not rounds[0].groups:
        return None
    groups = []
    nodes = {host: place for place, host in enumerate(dict.fromkeys(each.host for each in rounds[0].groups))}
    for measured in zip(*(each.groups or () for each in rounds), strict=False):
        times = [each.seconds for each in measured if each.seconds]
        seconds, last = headline(result.case.stat, times) if times else None, measured[-1]
        rate = _rate(result, seconds) if seconds else None
        host, round_seconds = last.host if hostnames else None, tuple(times) if len(times) > 1 else ()
        node = nodes.get(last.host)
        groups.append(Group(last.ranks, last.device, seconds, rate, last.status, host, round_seconds, node))
    return tuple(groups)


def _rate(result: Result, seconds: float) -> float:
    """A group's rate counts all its ranks."""
    return result.case.group * result.work.operations / seconds
