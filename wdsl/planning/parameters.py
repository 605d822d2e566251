"""Gives a kernel's parameters their values for one case on one target."""

from collections.abc import Iterator
from typing import Any

from wdsl.base.errors import UnavailableError
from wdsl.catalog import Kernel, Tuned
from wdsl.catalog.expression import evaluate, integer, names_in
from wdsl.model import Case, Matmul, Target
from wdsl.model.target import holds_words
from wdsl.planning import families
from wdsl.planning.families.family import Choice


def choose(
    kernel: Kernel, tuned: tuple[Tuned, ...], case: Case, target: Target, names: dict[str, Any]
) -> dict[str, int]:
    """Give the preferred values if they fit, else the nearest that do. Stated ones are never changed."""
    stated = case.backend.params
    for name, value in stated.items():
        if name not in kernel.params:
            known = ", ".join(kernel.params) or "none"
            raise UnavailableError(f"kernel {kernel.name} has no parameter {name} (it has {known})")
        if value not in kernel.params[name]:
            allowed = ", ".join(map(str, sorted(kernel.params[name])))
            raise UnavailableError(f"kernel {kernel.name} takes {name} = {allowed}, not {value}")

    preferred = _preferred(kernel, tuned, case, target, names)
    broken = first_broken(kernel.constraints, names | preferred)
    if broken is None:
        return preferred
    if stated:  # Tuned values that cannot stand beside these were measured with others.
        untuned = _preferred(kernel, (), case, target, names)
        if first_broken(kernel.constraints, names | untuned) is None:
            return untuned
    choices = {
        name: [preferred[name]] if name in stated else _nearest_first(values, preferred[name])
        for name, values in kernel.params.items()
    }
    nearest = next(fitting(kernel, choices, names), None)
    if nearest is None:
        raise UnavailableError(f"kernel {kernel.name} needs {broken}")
    return nearest


def first_broken(conditions: tuple[str, ...], names: dict[str, Any]) -> str | None:
    """Describe the first condition that does not hold, with the values that it names."""
    for condition in conditions:
        if not evaluate(condition, names):
            values = [
                f"{n} = {names[n]}" for n in names_in(condition) if n in names and not callable(names[n])
            ]
            return f"{condition} (here {', '.join(values)})" if values else condition
    return None


def fitting(kernel: Kernel, choices: dict[str, list[int]], names: dict[str, Any]) -> Iterator[dict[str, int]]:
    """Yield every combination that meets the constraints, those nearest the heads of the lists first."""
    order = list(choices)
    # A constraint is tested as soon as the last parameter that it names has a value.
    due: list[list[str]] = [[] for _ in range(len(order) + 1)]
    for constraint in kernel.constraints:
        depth = max((order.index(name) + 1 for name in names_in(constraint) if name in choices), default=0)
        due[depth].append(constraint)
    scope = dict(names)

    def search(depth: int, distance: int) -> Iterator[dict[str, int]]:
        if not all(evaluate(constraint, scope) for constraint in due[depth]):
            return
        if depth == len(order):
            if distance == 0:
                yield {name: scope[name] for name in order}
            return
        for place, value in enumerate(choices[order[depth]][: distance + 1]):
            scope[order[depth]] = value
            yield from search(depth + 1, distance - place)

    for distance in range(sum(len(values) - 1 for values in choices.values()) + 1):
        yield from search(0, distance)


def _preferred(
    kernel: Kernel, tuned: tuple[Tuned, ...], case: Case, target: Target, names: dict[str, Any]
) -> dict[str, int]:
    fixed: dict[str, int] = {}
    for row in sorted(tuned, key=lambda row: (row.device is not None, row.vendor is not None)):
        if (
            row.kernel == kernel.name
            and row.vendor in (None, target.vendor)
            and holds_words(target.name, row.device or "")
            and (not names["loads"] or any("experts" in names_in(condition) for condition in row.when))
            and first_broken(row.when, names) is None
        ):
            fixed |= row.params
    fixed |= case.backend.params
    values = {name: listed[0] for name, listed in kernel.params.items()} | fixed

    def prefer(name: str, wanted: int) -> int:
        if name not in fixed:
            values[name] = _nearest_first(kernel.params[name], wanted)[0]
        return values[name]

    def allows(name: str, value: int) -> bool:
        its_own = (constraint for constraint in kernel.constraints if name in names_in(constraint))
        return first_broken(tuple(its_own), names | values | {name: value}) is None

    if kernel.planner and isinstance(case, Matmul):
        choice = Choice(
            case,
            target,
            kernel.path,
            names["mul"],
            names["acc"],
            names["threads"],
            values,
            prefer,
            allows,
            names["loads"],
        )
        families.named(kernel.planner).choose(choice, case)
    for name, expression in kernel.defaults.items():
        if name not in fixed:
            prefer(name, integer(expression, names | values))
    return values


def _nearest_first(values: tuple[int, ...], wanted: int) -> list[int]:
    return sorted(values, key=lambda value: (abs(value - wanted), value))
