"""Gathers what one innermost case states and inherits, as columns."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from msgspec import Struct

from wdsl.base.diagnostics import series
from wdsl.language.evaluate import expectations, operators
from wdsl.language.evaluate.bindings import Binding, Claim, Setting
from wdsl.language.evaluate.columns import (
    REPORTED,
    Axis,
    Column,
    Fault,
    Program,
    axes_of,
    constant,
    count,
    in_order,
)
from wdsl.language.evaluate.convert import convert
from wdsl.language.evaluate.data_files import SIZES, Tensors
from wdsl.language.evaluate.overrides import Overrides
from wdsl.language.evaluate.resolve import Context, Resolver
from wdsl.language.evaluate.scopes import OVERRIDE_LEVEL, Scope
from wdsl.language.syntax.tree import Expression, Name, Number
from wdsl.model.fields import COUNT, Domain, Kind
from wdsl.model.values import Call, show

_TRUE = constant(True)
_NO_TOTAL = constant("")


class Sweep(Struct, frozen=True):
    """Holds an innermost case's columns. Their sizes are known, but `program` has yet to compute them."""

    scope: Scope
    settings: dict[str, Setting]
    program: Program
    axes: tuple[Axis, ...]
    fields: dict[str, Column]
    """These are the fields that the file or a tensor gives, and the defaults that are axes."""
    wheres: list[Column]
    claims: list[tuple[Claim, Column, Column]]
    """Each claim comes with a column that says where it applies, and one of what it expects there."""
    totals: Column
    may_read_files: bool
    is_baseline_overridden: bool
    """`--set` may take the baseline away from an `expect speedup`, which the file itself may not."""


class SweepMaker:
    def __init__(self, context: Context, scope: Scope, overrides: Overrides, tensors: Tensors) -> None:
        assert scope.kind
        self._context, self._scope, self._kind, self._tensors = context, scope, scope.kind, tensors
        self._resolver = Resolver(context, scope, overrides.lets)
        self._settings, self._wheres, self._claims = self._inherit(overrides)
        self._resolver.settings = self._settings

    def sweep(self) -> Sweep:
        """Make the sweep, and count it against the workload's budget."""
        resolver, settings, budget = self._resolver, self._settings, self._context.budget
        roots = [setting.binding for setting in settings.values()] + self._wheres
        for claim in self._claims:
            roots += claim.bindings
        resolver.activate(roots)
        fields = self._field_columns()
        wheres, claims = list(map(self._condition, self._wheres)), list(map(self._claimed, self._claims))
        columns = [*fields.values(), *wheres]
        for _, condition, expectation in claims:
            columns += condition, expectation
        axes = in_order(axes_of(columns))
        size = count(axes)
        budget.add_cases(size, self._scope.header)
        for where in self._wheres:
            budget.spend(size, where)
        for claim in self._claims:
            budget.spend(size, claim.limit)
        totals = self._totals(axes, fields)
        program, may_read_files = resolver.program, bool(resolver.defaults)
        overridden = "baseline" in settings and resolver.is_overridden(settings["baseline"].binding)
        return Sweep(
            self._scope, settings, program, axes, fields, wheres, claims, totals, may_read_files, overridden
        )

    def _inherit(self, overrides: Overrides) -> tuple[dict[str, Setting], list[Binding], list[Claim]]:
        top, *scopes = reversed([*self._scope.outwards()])
        settings = {name: setting for name, setting in top.fields.items() if self._takes(setting)}
        wheres = [where for where in top.wheres if self._knows([where])]
        claims = [claim for claim in top.claims if self._knows(claim.bindings)]
        for scope in scopes:
            settings |= scope.fields
            wheres += scope.wheres
            claims += scope.claims
        return settings | overrides.settings(self._resolver.let, self._takes), wheres, claims

    def _takes(self, setting: Setting) -> bool:
        return self._kind.has(setting.written) and self._knows([setting.binding])

    def _knows(self, bindings: Sequence[Binding]) -> bool:
        """Say whether this kind has every field that the bindings name. If not, they do not apply to it."""
        return all(map(self._kind.has, self._resolver.fields_named(bindings)))

    def _field_columns(self) -> dict[str, Column]:
        resolver, fields = self._resolver, self._kind.fields
        if data := [name for name in SIZES if name in self._settings and self._may_be_file(name)]:
            resolver.defaults = self._tensors.defaults(data)
        columns = {name: self._stated(name, setting) for name, setting in self._settings.items()}
        for name, default in resolver.defaults.items():
            if name not in columns:
                check = partial(convert, name, fields[name].domain)
                binding = self._settings[default.needs[0]].binding
                columns[name] = resolver.program.apply(check, [resolver.column(name)], binding)
        required, swept = _unusual_defaults(self._kind)
        columns |= {name: resolver.column(name) for name in swept if name not in columns}
        if missing := [name for name in required if name not in columns]:
            self._report_missing(missing)
            columns |= dict.fromkeys(missing, REPORTED)
        return columns

    def _stated(self, name: str, setting: Setting) -> Column:
        """Give a stated field's column.

        A long file is mostly plain counts, words and inherited settings, so those take short cuts.
        """
        binding, domain, context = setting.binding, self._kind.fields[name].domain, self._context
        if setting.part is None and (plain := self._plain(binding.expression, domain)):
            context.reached.add(binding)
            return constant(plain)
        faults_are_errors = not self._wheres
        if shared := context.converted.get(key := (setting, self._kind, faults_are_errors)):
            return shared
        check = partial(convert, name, domain)
        given = [self._resolver.column(name)]
        column = self._resolver.program.apply(check, given, binding, faults_are_errors=faults_are_errors)
        if binding in context.constants:
            context.converted[key] = column
        return column

    def _plain(self, node: Expression, domain: Domain) -> int | str | None:
        """Read a count in bare digits, or one of the domain's words in its usual spelling. Else give None."""
        if type(node) is Number and domain is COUNT:
            is_bare = not node.unit and len(node.digits) < 19 and node.digits.isdigit()
            return int(node.digits) if is_bare else None
        if type(node) is Name and node.text in domain.words and not (node.options or domain.backend):
            return None if self._resolver.let(node.text.lower()) else node.text
        return None

    def _may_be_file(self, name: str) -> bool:
        """Data that follows other fields is taken to be no file, since those would have to follow it."""
        binding = self._settings[name].binding
        if any(self._resolver.fields_named([binding])):
            return False
        column = self._resolver.column(name)
        value = None if column.axes else column.values[0]
        return value is None or isinstance(value, Fault) or (isinstance(value, Call) and value.name == "file")

    def _report_missing(self, missing: list[str]) -> None:
        missing = [name for name in missing if name not in self._scope.misspelt]
        if not missing:
            return
        fix = "write `shape = MxNxK`" if len(missing) == 3 else f"write `{missing[0]} = ...`"
        if hidden := next((name for name in missing if self._resolver.let(name)), None):
            fix = f"`let {hidden}` only names a value; to set the field, leave out `let`"
        names = series([f"`{name}`" for name in missing], "and")
        what = "block" if self._scope.level == 1 else "case"
        self._context.problems.add(self._scope.header, f"this {what} needs {names}", fix)

    def _condition(self, binding: Binding | None) -> Column:
        if binding is None:
            return _TRUE
        given = self._resolver.column((binding, False))
        return self._resolver.program.apply(operators.truth, [given], binding)

    def _claimed(self, claim: Claim) -> tuple[Claim, Column, Column]:
        return claim, self._condition(claim.clauses.get("where")), self._expectation(claim)

    def _expectation(self, claim: Claim) -> Column:
        resolver, context = self._resolver, self._context
        if shared := context.converted.get(claim):
            return shared
        keywords = [word for word in ("within", "on") if word in claim.clauses]
        bindings = [claim.limit, *(claim.clauses[word] for word in keywords)]
        build = partial(expectations.expectation, claim.limit.name, claim.operator, keywords)
        column = resolver.program.apply(build, list(map(self._checked, bindings)), claim.limit)
        if all(binding in context.constants for binding in bindings):
            context.converted[claim] = column
        return column

    def _checked(self, binding: Binding) -> Column:
        """Give the checked column of a claim's limit or clause."""
        check, given = partial(expectations.checked, binding.name), self._resolver.column((binding, False))
        return self._resolver.program.apply(check, [given], binding)

    def _totals(self, axes: tuple[Axis, ...], fields: dict[str, Column]) -> Column:
        """Name each case's total by the values of the statements that hold the block's axes."""
        resolver, context = self._resolver, self._context
        named: dict[str, Column] = {}
        for axis in axes:
            if axis.owner is None:
                named |= {name: column for name, column in fields.items() if axis in column.axes}
            elif resolver.level_of(axis.owner) in (0, 1, OVERRIDE_LEVEL):
                named[axis.owner.name] = resolver.column((axis.owner, False))
        if not named:
            return _NO_TOTAL
        if shared := context.totals.get(key := tuple(named.items())):
            return shared
        column = resolver.program.apply(partial(_label, tuple(named)), [*named.values()], resolver.header)
        if all(axis.owner in context.constants for axis in column.axes):
            context.totals[key] = column
        return column


def _label(names: tuple[str, ...], *values: Any) -> str:
    return ", ".join([f"{name} = {show(value)}" for name, value in zip(names, values, strict=True)])


@cache
def _unusual_defaults(kind: Kind) -> tuple[list[str], list[str]]:
    """List the fields that have no default, and those whose default is an axis."""
    required = [name for name, field in kind.fields.items() if field.default is None]
    return required, [name for name, field in kind.fields.items() if isinstance(field.default, tuple)]
