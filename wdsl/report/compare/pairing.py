"""Matches each result of one record with the result of the same case in another."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from operator import attrgetter

from wdsl.model import Backend, Result
from wdsl.model.case import Settings

Pair = tuple[int | None, int | None]
"""A pair indexes the old and the new results. It has None for a record that lacks the case."""

CHANGEABLE_FIELDS = ("mul", "acc", "a_data", "b_data")
"""These fields may change between two runs of what is still the same product."""


def _field(name: str) -> Callable[[Result], Hashable]:
    return lambda result: getattr(result.case, name, None)


_KEYS: tuple[Callable[[Result], Hashable], ...] = (
    attrgetter("is_baseline"),
    *(attrgetter(f"case.backend.{option}") for option in Backend.__struct_fields__ if option != "params"),
    lambda result: tuple(sorted(result.case.backend.params.items())),
    *map(_field, CHANGEABLE_FIELDS),
    *(_field(name) for name in Settings.__struct_fields__ if name != "backend"),
)
"""Each key reads one thing that may tell cases of one problem apart. The most important come first."""


def pair(old: Sequence[Result], new: Sequence[Result]) -> list[Pair]:
    """Return the pairs in the new record's order, followed by the cases that only the old one has."""
    pairs = [
        found
        for olds, news in _partition(_problem, list(enumerate(old)), list(enumerate(new)))
        for found in _pair_rivals(olds, news, _KEYS)
    ]
    return sorted(pairs, key=lambda found: (len(new) if found[1] is None else found[1], found[0] or 0))


def _problem(result: Result) -> Hashable:
    fields = (value for field, value in result.case.problem().items() if field not in CHANGEABLE_FIELDS)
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


def _pair_rivals(old: _Placed, new: _Placed, keys: Sequence[Callable[[Result], Hashable]]) -> Iterator[Pair]:
    """Split the results by the first field that varies within a record, until one old faces one new.

    A field that only differs between the records, such as the backend under `--backend`, splits nothing.
    """
    if old and new and len(old) + len(new) > 2:
        for place, key in enumerate(keys):
            if any(len({key(result) for _, result in side}) > 1 for side in (old, new)):
                for olds, news in _partition(key, old, new):
                    yield from _pair_rivals(olds, news, keys[place + 1 :])
                return
    for place in range(max(len(old), len(new))):
        yield old[place][0] if place < len(old) else None, new[place][0] if place < len(new) else None
