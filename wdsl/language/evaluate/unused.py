"""Checks the statements that no case reached, such as an unused `let` or an `expect` that never applies."""

from collections.abc import Collection, Iterable

from wdsl.base.diagnostics import Edit, Problems, clip
from wdsl.language.evaluate.bindings import Claim
from wdsl.language.evaluate.columns import Fault
from wdsl.language.evaluate.fault_places import FaultReporter
from wdsl.language.evaluate.resolve import Context, Resolver
from wdsl.language.evaluate.scopes import Scope
from wdsl.model.kinds import FIELD_NAMES


def warn_of_unused_lets(context: Context) -> None:
    """A `let` is in use if its file names it, or if a case reached it through a used file."""
    scopes = context.outline.scopes
    if len(scopes) == 1 or not any(scope.lets for scope in scopes):
        return
    named = {name for scope in scopes for binding in scope.bindings() for name, _ in binding.reads}
    for let in (let for scope in scopes for let in scope.lets.values()):
        if let.name not in named and let not in context.found_lets:
            edit = Edit(f"to set the field `{let.name}`, leave out `let`", ("",), r"\blet\s+")
            fix = edit if let.name in FIELD_NAMES else None
            context.problems.warn(let.place, f"`let {clip(let.place.text)}` is never used", fix)


def warn_of_unused_expects(leaves: Iterable[Scope], applied: Collection[Claim], problems: Problems) -> int:
    """Warn of each `expect` in or around these innermost cases that never applied, and count them."""
    scopes = {scope: None for leaf in leaves for scope in leaf.outwards()}
    unused = [claim for scope in scopes for claim in scope.claims if claim not in applied]
    for claim in unused:
        if where := claim.clauses.get("where"):
            problems.warn(where.span(), "no case meets this `where`, so the `expect` is never tested")
        else:
            problems.warn(claim.limit.place, "this `expect` applies to no case, so it is never tested")
    return len(unused)


def check_unreached(context: Context) -> None:
    """Report what would be wrong with an unreached statement in any case: a typo, a cycle, a huge number."""
    used = context.outline.used_scopes
    # A used file's `let`s may name what only its user defines.
    exempt = {let for scope in used if not scope.parent for let in scope.lets.values()}
    for scope in (*context.outline.scopes, *used):
        unreached = [each for each in scope.bindings() if each not in context.reached and each not in exempt]
        if unreached:
            resolver = Resolver(context, scope, {}, is_case=False)
            reporter = FaultReporter(scope, context.problems)
            for binding in unreached:
                column = resolver.column((binding, False))
                if not column.axes and not binding.reads and isinstance(column.values[0], Fault):
                    reporter.report(column.values[0])
