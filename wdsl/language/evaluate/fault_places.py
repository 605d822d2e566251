"""Finds the place in a file that an error about a bad value should point at."""

from collections import Counter

from wdsl.base.diagnostics import Problems, clip
from wdsl.language.evaluate.bindings import Binding, ungrouped
from wdsl.language.evaluate.columns import Fault
from wdsl.language.evaluate.scopes import OVERRIDE_LEVEL, Scope
from wdsl.language.syntax import tree
from wdsl.language.vocabulary import PARAMS, words
from wdsl.model.values import BadValueError, Call, show

_MOST_SEARCHES = 50
_MOST_FAULTS = 10_000


class FaultReporter:
    """Reports the faults of one innermost case, at a cost that does not grow with its sweep."""

    def __init__(self, scope: Scope, problems: Problems) -> None:
        self._scope, self._problems = scope, problems
        self._reported: Counter[tuple[Binding, object]] = Counter()
        self._faults = 0

    @property
    def has_seen_enough(self) -> bool:
        """Say whether to stop, because the rest of a long sweep would only repeat its errors."""
        return self._faults > _MOST_FAULTS

    def report(self, fault: Fault, *, is_joint: bool = False) -> None:
        """Add the fault's error. `is_joint` says that other fields share in it, so its case is named."""
        binding, error = fault.binding, fault.error
        self._faults += 1
        if not binding or not error:
            return
        self._reported[binding, fault.node] += 1
        if self._reported[binding, fault.node] > _MOST_SEARCHES:
            return
        span = binding.span(fault.node or _search(binding, binding.expression, error, error.option is None))
        is_inherited = binding.level != self._scope.level and self._scope.level > 1
        depends_on_case = is_joint or (binding.level != OVERRIDE_LEVEL and fault.node and binding.reads)
        case = f" (in {clip(self._scope.name)})" if is_inherited and depends_on_case else ""
        self._problems.add(span, error.message + case, error.fix)


def _search(
    binding: Binding, node: tree.Expression, error: BadValueError, in_option: bool
) -> tree.Expression | None:
    """Find the item of a list or the option of a call that is at fault, if the text shows which."""
    node = ungrouped(node)
    if in_option and _spells(binding, node, error):
        return node
    if isinstance(node, tree.Items):
        return next(filter(None, (_search(binding, item, error, in_option) for item in node.operands)), None)
    if not isinstance(node, tree.Call) or node.function.text.lower() not in (error.function, PARAMS):
        return None
    for option, operand in zip(node.options, node.operands, strict=True):
        if option is not None:
            if option.text.lower() != error.option:
                continue
            if error.culprit is None or isinstance(error.culprit, Call):
                return tree.Name(option.start, option.end, option.text)
        if found := _search(binding, operand, error, True):
            return found
    return None


def _spells(binding: Binding, node: tree.Expression, error: BadValueError) -> bool:
    if error.culprit is None or node.end - node.start > 200:
        return False
    written = "".join(binding.span(node).text.lower().split())
    return words().get(written, written).lower() == "".join(show(error.culprit).lower().split())
