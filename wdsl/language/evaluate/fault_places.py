"""Finds the place in a file to which a bad value is laid."""

from wdsl.base.diagnostics import Problems, clip
from wdsl.language import vocabulary
from wdsl.language.evaluate.bindings import Binding, ungrouped
from wdsl.language.evaluate.columns import Fault
from wdsl.language.evaluate.scopes import OVERRIDE_LEVEL, Scope
from wdsl.language.syntax import tree
from wdsl.model.values import BadValueError, Call, show

_MOST_SEARCHES = 50
_MOST_FAULTS = 10_000


class FaultReporter:
    """Reports the faults of one innermost case, at a cost that does not grow with its sweep."""

    def __init__(self, scope: Scope, problems: Problems) -> None:
        self._scope, self._problems = scope, problems
        self._reported: dict[tuple[Binding, object], int] = {}
        self._faults = 0

    @property
    def has_seen_enough(self) -> bool:
        """The rest of a long sweep would only repeat its errors."""
        return self._faults > _MOST_FAULTS

    def report(self, fault: Fault, *, is_joint: bool = False) -> None:
        """`is_joint`: other fields have a part in it, so that the case is worth naming."""
        binding, error = fault.binding, fault.error
        self._faults += 1
        if not binding or not error:
            return
        times = self._reported[binding, fault.node] = self._reported.get((binding, fault.node), 0) + 1
        if times > _MOST_SEARCHES:
            return
        span = binding.span(fault.node or _narrow(binding, binding.expression, error))
        is_inherited = binding.level != self._scope.level and self._scope.level > 1
        depends_on_case = is_joint or (binding.level != OVERRIDE_LEVEL and fault.node and binding.reads)
        case = f" (in {clip(self._scope.name)})" if is_inherited and depends_on_case else ""
        self._problems.add(span, error.message + case, error.fix)


def _narrow(binding: Binding, node: tree.Expression, error: BadValueError) -> tree.Expression:
    """The item of a list or the option of a call that is at fault, where the text shows which."""
    found = _search(binding, node, error, in_option=error.option is None)
    return found or node


def _search(
    binding: Binding, node: tree.Expression, error: BadValueError, in_option: bool
) -> tree.Expression | None:
    node = ungrouped(node)
    if in_option and _spells(binding, node, error):
        return node
    if isinstance(node, tree.Items):
        return next(filter(None, (_search(binding, item, error, in_option) for item in node.operands)), None)
    if not isinstance(node, tree.Call):
        return None
    if node.function.text.lower() not in (error.function, vocabulary.PARAMS):
        return None
    for option, operand in zip(node.options, node.operands, strict=True):
        if option is None:
            if found := _search(binding, operand, error, True):
                return found
        elif option.text.lower() == error.option:
            if error.culprit is None or isinstance(error.culprit, Call):
                return tree.Name(option.start, option.end, option.text)
            if found := _search(binding, operand, error, True):
                return found
    return None


def _spells(binding: Binding, node: tree.Expression, error: BadValueError) -> bool:
    if error.culprit is None or node.end - node.start > 200:
        return False
    written = "".join(binding.span(node).text.lower().split())
    return vocabulary.words().get(written, written).lower() == "".join(show(error.culprit).lower().split())
