"""Which result of one record is which result of another."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from operator import attrgetter

from wdsl.model.backend import Backend
from wdsl.model.case import Settings
from wdsl.model.record import Result

Pair = tuple[int | None, int | None]
"""Places in the old and the new results; None where a case is in only one."""

_NOT_THE_PROBLEM = ("mul", "acc", "a_data", "b_data")
"""Fields that may change between two runs of what is still the same product."""


def _field(name: str) -> Callable[[Result], Hashable]:
    return lambda result: getattr(result.case, name, None)


_TELLERS: tuple[Callable[[Result], Hashable], ...] = (
    attrgetter("is_baseline"),
    *(attrgetter(f"case.backend.{option}") for option in Backend.__struct_fields__ if option != "params"),
    lambda result: tuple(sorted(result.case.backend.params.items())),
    *map(_field, _NOT_THE_PROBLEM),
    *(_field(name) for name in Settings.__struct_fields__ if name != "backend"),
)
"""What may tell cases of one problem apart, the weightiest first."""


def pair(old: Sequence[Result], new: Sequence[Result]) -> list[Pair]:
    """In the new record's order, and then those that it lacks."""
    pairs = [
        found
        for olds, news in _partition(_problem, list(enumerate(old)), list(enumerate(new)))
        for found in _pair_rivals(olds, news, _TELLERS)
    ]
    return sorted(pairs, key=lambda found: (len(new) if found[1] is None else found[1], found[0] or 0))


def _problem(result: Result) -> Hashable:
    fields = (value for field, value in result.case.problem().items() if field not in _NOT_THE_PROBLEM)
    return (result.name, result.kind, *fields)


_Placed = list[tuple[int, Result]]


def _partition(
    key: Callable[[Result], Hashable], old: _Placed, new: _Placed
) -> list[tuple[_Placed, _Placed]]:
    parts: dict[Hashable, tuple[_Placed, _Placed]] = {}
    for side, placed in enumerate((old, new)):
        for place, result in placed:
            parts.setdefault(key(result), ([], []))[side].append((place, result))
    return list(parts.values())


def _pair_rivals(
    old: _Placed, new: _Placed, tellers: Sequence[Callable[[Result], Hashable]]
) -> Iterator[Pair]:
    """Split by the first field that varies within a record, until one stands against one.

    A field that only differs between the records, such as the backend under `--backend`, splits nothing.
    """
    if old and new and len(old) + len(new) > 2:
        for place, teller in enumerate(tellers):
            if any(len({teller(result) for _, result in side}) > 1 for side in (old, new)):
                for olds, news in _partition(teller, old, new):
                    yield from _pair_rivals(olds, news, tellers[place + 1 :])
                return
    for place in range(max(len(old), len(new))):
        yield old[place][0] if place < len(old) else None, new[place][0] if place < len(new) else None
