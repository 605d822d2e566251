"""Finds which fields tell a list of cases apart and which they share, and writes them as wdsl text."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple, fields, replace

from wdsl.model import KINDS, Backend, Case, Dot4, Matmul
from wdsl.model.case import Best, Duration, Settings, Until
from wdsl.model.data import INTEGER_TYPES, File, Normal
from wdsl.model.fields import Derived
from wdsl.model.routing import Counts
from wdsl.report.text.units import duration

_PROBLEM_FIELDS = [
    name for kind in KINDS.values() for name in kind.fields if name not in Settings.__struct_fields__
]
FIELDS = (*dict.fromkeys(_PROBLEM_FIELDS), *Settings.__struct_fields__)
"""This lists the fields of every kind: first what is computed, then how it is measured."""
LATER_FIELDS = ("a_batch", "bias", "activation", "experts", "used", "b_per", "routing", "scale_type")
"""A column of a CSV never moves, so those of later fields come last."""
FIRST_FIELDS = tuple(field for field in FIELDS if field not in LATER_FIELDS)

SIZES = ("m", "n", "k")
_ALWAYS_STATED = ("a", "b", "c", "lanes", "steps", "backend")
_ABSENT = ...
_NORMAL = Normal()
_IMPLIED: dict[str, tuple[tuple[str, ...], Callable[..., object]]] = {
    **{
        name: (field.default.needs, field.default.compute)
        for name, field in KINDS["matmul"].fields.items()
        if isinstance(field.default, Derived)
    },
    **{f"{side}_data": ((side,), lambda name: INTEGER_TYPES.get(name, _NORMAL)) for side in "ab"},
}
"""These defaults follow other fields. As long as they only follow, they tell no cases apart."""


def varying(names: Sequence[str], cases: Sequence[Case], join_sizes: bool = True) -> dict[str, list[str]]:
    """Make a column of text for each field that differs among the cases.

    `name` comes first, if the names differ or nothing else does. Two or more sizes make one `shape`.
    """
    return _varying(names, cases, _values(cases), join_sizes)


def constant(cases: Sequence[Case]) -> dict[str, str]:
    """Give what all the cases share: sizes, types, backend, and any other field not at its default."""
    return _constant(cases, _values(cases))


def varying_and_constant(
    names: Sequence[str], cases: Sequence[Case]
) -> tuple[dict[str, list[str]], dict[str, str]]:
    """Give the results of `varying` and `constant`, reading the cases only once."""
    by_field = _values(cases)
    return _varying(names, cases, by_field, join_sizes=True), _constant(cases, by_field)


def _varying(
    names: Sequence[str], cases: Sequence[Case], by_field: dict[str, list[Any]], join_sizes: bool
) -> dict[str, list[str]]:
    columns = {field: _texts(field, values) for field, values in by_field.items() if _varies(values)}
    if join_sizes and sum(size in columns for size in SIZES) > 1:
        shapes = ["" if isinstance(case, Dot4) else f"{case.m}x{case.n}x{case.k}" for case in cases]
        columns = {"shape" if field in SIZES else field: column for field, column in columns.items()}
        columns["shape"] = shapes
    if len(set(names)) > 1 or not columns:
        return {"name": list(names)} | columns
    return columns


def _constant(cases: Sequence[Case], by_field: dict[str, list[Any]]) -> dict[str, str]:
    shared = {}
    for field, values in by_field.items():
        if not _varies(values):
            case, value = next(pair for pair in zip(cases, values, strict=True) if pair[1] is not _ABSENT)
            if field in _ALWAYS_STATED + SIZES or value != _defaults(type(case)).get(field, _ABSENT):
                shared[field] = field_text(field, value)
    if all(size in shared for size in SIZES):
        return {"shape": "x".join(shared.pop(size) for size in SIZES)} | shared
    return shared


def stated(texts: Mapping[str, object]) -> str:
    return ", ".join(f"{field} = {text}" for field, text in texts.items())


def labels(names: Sequence[str], cases: Sequence[Case]) -> list[str]:
    """Label each case with its name, and with what tells it from the others of that name."""
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(name, []).append(place)
    texts = list(names)
    for name, group in places.items():
        if len(group) > 1:
            columns = varying([name], [cases[place] for place in group])
            columns.pop("name", None)
            for place, text in zip(group, joined(columns), strict=False):
                texts[place] = f"{name} {text}"
    return texts


def brief(cases: Sequence[Case]) -> list[Case]:
    """For short labels, drop the baseline, and the options of a backend that has the same throughout."""
    uses = Counter(backend.name for backend in {case.backend for case in cases})
    return [
        replace(
            case,
            baseline=None,
            backend=Backend(name) if uses[name := case.backend.name] == 1 else case.backend,
        )
        for case in cases
    ]


def compact(columns: dict[str, list[str]]) -> dict[str, list[str]]:
    """Remove the spaces around each option's `=`."""
    return {
        field: cells if field == "name" else [cell.replace(" = ", "=") for cell in cells]
        for field, cells in columns.items()
    }


def joined(columns: dict[str, list[str]]) -> list[str]:
    """Join several columns into one, naming a field wherever its value would not give it away."""
    bare = ("name", "shape", "a", "backend", "variant", "layout")
    prefixes = ["" if field in bare else f"{field}=" for field in columns]
    return [
        " ".join(prefix + cell for prefix, cell in zip(prefixes, row, strict=True) if cell)
        for row in zip(*compact(columns).values(), strict=True)
    ]


def field_text(field: str, value: Any) -> str:
    """Write a field's value as a file would state it."""
    match value:
        case None:
            return "auto" if field in ("inner", "clock") else ""
        case bool():
            return str(value).lower()
        case float():
            return _duration(value) if field == "timeout" else f"{value:.12g}"
        case tuple():
            return "x".join(map(str, value))
        case Duration():
            return _duration(value.seconds)
        case Until():
            return f"until(noise = {value.noise * 100:g}%, min = {value.min}, time = {_duration(value.time)})"
        case Best():
            return f"best(patience = {value.patience}, max = {value.max})"
        case File():
            return "file(" + ", ".join(f'"{part}"' for part in (value.path, value.tensor) if part) + ")"
        case Counts():
            return f"counts({', '.join(map(str, value.slots))})"
        case Struct() if not isinstance(value, Backend):
            arguments = ", ".join(f"{argument:.12g}" for argument in astuple(value))
            return f"{value.__struct_config__.tag}" + (f"({arguments})" if arguments else "")
    return "" if value is _ABSENT else str(value)


def data_text(value: object) -> str:
    """Write a value for programs to read: a number in full and without a unit, and None as nothing."""
    if value is None:
        return ""
    return str(value) if type(value) in (int, float, str) else field_text("", value)


def data_texts(case: Case, names: Sequence[str]) -> list[str]:
    """Write these fields of a case for programs to read. One that its kind lacks is empty."""
    return [data_text(getattr(case, name, None)) for name in names]


def _duration(seconds: float) -> str:
    number, unit = duration(seconds).split()
    return f"{float(number):g}{unit}"


def _values(cases: Sequence[Case]) -> dict[str, list[Any]]:
    columns, matmuls = _transposed(cases), [case for case in cases if isinstance(case, Matmul)]
    of_matmuls = columns if len(matmuls) == len(cases) else _transposed(matmuls)
    return {
        field: column
        for field, column in columns.items()
        if not _follows(field, of_matmuls) or (field in _ALWAYS_STATED and not _varies(column))
    }


def _transposed(cases: Sequence[Case]) -> dict[str, list[Any]]:
    """Give the values of each field that any of the cases has."""
    kinds = {case.__class__ for case in cases}
    present = [field for field in FIELDS if any(field in kind.__struct_fields__ for kind in kinds)]
    if len(kinds) != 1:
        return {field: [getattr(case, field, _ABSENT) for case in cases] for field in present}
    order = kinds.pop().__struct_fields__
    flat = list(chain.from_iterable(map(astuple, cases)))
    return {field: flat[order.index(field) :: len(order)] for field in present}


def _follows(field: str, of_matmuls: dict[str, list[Any]]) -> bool:
    if field not in _IMPLIED:
        return False
    leaders, default = _IMPLIED[field]
    return not of_matmuls or of_matmuls[field] == list(map(default, *(of_matmuls[name] for name in leaders)))


def _varies(values: list[Any]) -> bool:
    same = values.count(next(value for value in values if value is not _ABSENT))
    return same < len(values) and same + values.count(_ABSENT) < len(values)


def _texts(field: str, values: list[Any]) -> list[str]:
    texts = {value: field_text(field, value) for value in set(values)}
    return [texts[value] for value in values]


@cache
def _defaults(kind: type[Struct]) -> dict[str, object]:
    """A setting is shown wherever it differs from the usual one, even if it is this kind's default."""
    return {field.name: field.default for field in (*fields(kind), *fields(Settings))}
