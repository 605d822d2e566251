"""Expands a sweep's columns into entries, and checks each case as a whole."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from wdsl.base.diagnostics import Problems
from wdsl.language.evaluate.bindings import Claim
from wdsl.language.evaluate.columns import Fault, constant, count, spread
from wdsl.language.evaluate.convert import convert
from wdsl.language.evaluate.data_files import SIZES, Tensors
from wdsl.language.evaluate.fault_places import FaultReporter
from wdsl.language.evaluate.sweep import Sweep
from wdsl.model import Backend, Entry
from wdsl.model.data import INTEGER_TYPES, Normal
from wdsl.model.fields import Derived, Kind, Rule
from wdsl.model.values import BadValueError
from wdsl.model.workload import Expectation

Values = dict[str, Any]
"""This holds a case's values by field. A field whose value is at fault is left out."""


class Tally:
    """Collects what the expansion of a workload's sweeps finds out besides their entries."""

    def __init__(self) -> None:
        self.applied_claims: set[Claim] = set()
        """These `expect`s apply to at least one case."""
        self.weighted_blocks: set[str] = set()
        """These blocks state `calls`."""
        self.dropped_calls: Counter[tuple[str, str, Backend]] = Counter()
        """This counts the calls of the cases that `where` dropped, by block, total and backend."""


def entries_of(sweep: Sweep, tensors: Tensors, problems: Problems, tally: Tally) -> Iterator[Entry]:
    """Yield a sweep's entries in order, even duplicates. A case with a fault is reported and left out."""
    axes, kind, reporter = sweep.axes, sweep.scope.kind, FaultReporter(sweep.scope, problems)
    assert kind
    sweep.program.run()
    defaults, derived, rules = _plan(kind, frozenset(sweep.fields))
    fixed, varying, doubtful = defaults.copy(), [], []
    for name, column in sweep.fields.items():
        if column.axes:
            varying.append((name, spread(column, axes)))
        else:
            fixed[name] = column.values[0]
        if Fault in map(type, column.values):
            doubtful.append(name)
    derived = _derive_once(derived, fixed, doubtful)
    claims = [(claim, spread(when, axes), spread(what, axes)) for claim, when, what in sweep.claims]
    totals = spread(sweep.totals, axes)
    kept = _kept(sweep, reporter) if sweep.wheres else range(len(totals))
    if "calls" in sweep.fields:
        tally.weighted_blocks.add(sweep.scope.block)
    if len(kept) < len(totals):
        _count_dropped(sweep, defaults, totals, set(kept), tally)
    for index in kept:
        if reporter.has_seen_enough:
            return
        values, is_whole = fixed.copy(), True
        for name, spread_out in varying:
            values[name] = spread_out[index]
        for name in doubtful:
            if type(values[name]) is Fault:
                reporter.report(values.pop(name))
                is_whole = False
        for name, default in derived:
            if is_whole or all(map(values.__contains__, default.needs)):
                values[name] = default.compute(*map(values.__getitem__, default.needs))
        for rule in rules:
            if is_whole or all(map(values.__contains__, rule.fields)):
                _check_rule(rule, sweep, values, reporter)
        if sweep.may_read_files:
            _check_tensors(tensors, sweep, values, reporter)
        expects: tuple[Expectation, ...] = ()
        if claims:
            needs_baseline = values.get("baseline", True) is None and not sweep.is_baseline_overridden
            expects = tuple(_expects(claims, index, needs_baseline, reporter, tally))
        if type(totals[index]) is Fault:
            reporter.report(totals[index])
        elif is_whole:
            _fill_integer_data(values)
            yield Entry(sweep.scope.name, kind.case(**values), expects, totals[index])


@cache
def _plan(kind: Kind, given: frozenset[str]) -> tuple[Values, list[tuple[str, Derived]], list[Rule]]:
    """Give the plain defaults, the derived defaults and the rules for a case that is given these fields."""
    left = [field for name, field in kind.fields.items() if name not in given]
    derived = [(field.name, field.default) for field in left if isinstance(field.default, Derived)]
    plain = (field for field in left if not isinstance(field.default, Derived))
    fixed = {field.name: convert(field.name, field.domain, field.default) for field in plain}
    return fixed, derived, [rule for rule in kind.rules if rule.fields[0] in given]


def _derive_once(
    derived: list[tuple[str, Derived]], fixed: Values, doubtful: list[str]
) -> list[tuple[str, Derived]]:
    """Add to `fixed` the defaults that follow from it alone, and return the others."""
    varying = []
    for name, default in derived:
        if not doubtful and all(map(fixed.__contains__, default.needs)):
            fixed[name] = default.compute(*map(fixed.__getitem__, default.needs))
        else:
            varying.append((name, default))
    return varying


def _fill_integer_data(values: Values) -> None:
    """Replace `normal` by the type's full range wherever an operand has an integer type."""
    for operand, data in (("a", "a_data"), ("b", "b_data")):
        if values.get(operand) in INTEGER_TYPES and isinstance(values.get(data), Normal):
            values[data] = INTEGER_TYPES[values[operand]]


def _kept(sweep: Sweep, reporter: FaultReporter) -> Sequence[int]:
    """Find the cases that every `where` keeps. A fault in one counts only if no other drops the case."""
    kept: Sequence[int] = range(count(sweep.axes))
    conditions = [spread(where, sweep.axes) for where in sweep.wheres]
    for condition in conditions:
        kept = [index for index in kept if condition[index] is not False]
    for condition in conditions:
        for fault in dict.fromkeys(condition[index] for index in kept if condition[index] is not True):
            reporter.report(fault)
            for column in sweep.fields.values():
                if not column.axes and isinstance(column.values[0], Fault):
                    reporter.report(column.values[0])
    for condition in conditions:
        kept = [index for index in kept if condition[index] is True]
    return kept


def _count_dropped(
    sweep: Sweep, defaults: Values, totals: Sequence[Any], kept: set[int], tally: Tally
) -> None:
    backends, calls = (
        spread(sweep.fields.get(name) or constant(defaults[name]), sweep.axes)
        for name in ("backend", "calls")
    )
    block = sweep.scope.block
    for index, total in enumerate(totals):
        if index not in kept and type(calls[index]) is int:
            tally.dropped_calls[block, total, backends[index]] += calls[index]


def _check_rule(rule: Rule, sweep: Sweep, values: Values, reporter: FaultReporter) -> None:
    try:
        rule.check(*rule.take(values))
    except BadValueError as error:
        name = next((name for name in (*rule.fields, *SIZES) if name in sweep.settings), "")
        error.culprit = values[name] if isinstance(values.get(name), int | str) else None
        reporter.report(Fault(sweep.settings[name].binding, None, error), is_joint=True)


def _check_tensors(tensors: Tensors, sweep: Sweep, values: Values, reporter: FaultReporter) -> None:
    for name in filter(values.__contains__, SIZES):
        try:
            tensors.check(name, values)
        except BadValueError as error:
            reporter.report(Fault(sweep.settings[name].binding, None, error))


def _expects(
    claims: list[tuple[Claim, Sequence[Any], Sequence[Any]]],
    index: int,
    needs_baseline: bool,
    reporter: FaultReporter,
    tally: Tally,
) -> Iterator[Expectation]:
    for claim, conditions, expected in claims:
        outcome = conditions[index] and (expected if conditions[index] is True else conditions)[index]
        if isinstance(outcome, Fault):
            reporter.report(outcome)
        elif outcome and outcome.subject == "speedup" and needs_baseline:
            error = BadValueError("`speedup` needs a `baseline`", "add one, as in `baseline = numpy`")
            reporter.report(Fault(claim.limit, claim.subject, error))
        elif outcome:
            tally.applied_claims.add(claim)
            yield outcome
