"""Tests each `expect` against a result."""

import operator
import statistics

from wdsl.model import Result
from wdsl.model.record import Outcome
from wdsl.model.workload import Expectation

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def meets(expect: Expectation, measured: float) -> bool:
    margin = expect.within * abs(expect.limit)
    if expect.operator == "==":
        return abs(measured - expect.limit) <= margin
    eased = expect.limit + margin if expect.operator.startswith("<") else expect.limit - margin
    return bool(_COMPARISONS[expect.operator](measured, eased))


def outcome(expect: Expectation, result: Result) -> Outcome:
    """Under MPI a limit binds each group of ranks whose device it is for, and the worst miss is reported."""
    if not (result.seconds and result.plan):
        return Outcome(expect, binds=False, met=None, measured=None)
    groups = [(group.device, group.seconds) for group in result.groups or () if group.seconds]
    timed = groups or [(result.plan.device, result.seconds)]
    devices = {device for device in dict(timed) if expect.is_for(device, result.plan.path)}
    bound = [seconds for device, seconds in timed if device in devices]
    if expect.subject == "balance":
        rates = [1 / seconds for seconds in bound or (seconds for _, seconds in timed)]
        whole = min(rates) / statistics.median(rates) if len(rates) > 1 else None
        figures = [whole]
    else:
        whole = _figure(expect.subject, result, result.seconds)
        figures = [_figure(expect.subject, result, seconds) for seconds in bound]
    if whole is None or not bound:
        return Outcome(expect, binds=False, met=None, measured=whole)
    missed = [each for each in figures if each is not None and not meets(expect, each)]
    worst = max(missed, key=lambda each: abs(each - expect.limit), default=whole)
    return Outcome(expect, binds=True, met=not missed, measured=worst)


def _figure(subject: str, result: Result, seconds: float) -> float | None:
    """Give what the figure would be if a call took so long."""
    if subject == "time":
        return seconds
    if subject == "loss":
        return result.quantization_loss
    if subject == "error":  # dot4 has no norm of an error: its output is right to the bit, or wrong.
        return 0.0 if not result.case.is_product and result.bounded else result.error
    whole: float | None = getattr(result, subject)
    return None if whole is None else whole * ((result.seconds or 0) / seconds)
