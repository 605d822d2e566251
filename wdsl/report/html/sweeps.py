"""Decides which results belong in one chart, and what goes along its axis."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from wdsl.model import Case, Result
from wdsl.report.text import columns
from wdsl.report.text.results import split

_AXES = ("n", "m", "k", "batch", "lanes", "steps", "ranks", "group", "lda", "ldb", "ldc")
_LEAST_POINTS = 3
_IN_A_TITLE = ("shape", *columns.SIZES, "a", "batch", "experts", "used", "tile", "variant")


class Sweep(Struct, frozen=True):
    """Holds results that differ only along `axis` and in their backend."""

    title: str
    axis: str
    points: list[tuple[int, str, Result]]
    """Each point has its place on the axis, the name of its line, and its result."""


def sweeps(results: Sequence[Result]) -> list[Sweep]:
    """Split results of one name into a sweep for each mix of the other fields, if a number is swept."""
    numbers = [_numbers(result.case) for result in results]
    distinct = {axis: len({each.get(axis) for each in numbers}) for axis in numbers[0]}
    everywhere = [axis for axis in distinct if all(axis in each for each in numbers)]
    axis = max(everywhere, key=distinct.__getitem__)
    if distinct[axis] < _LEAST_POINTS:
        return []
    places = [each[axis] for each in numbers]
    # A size that does not keep its proportion to the axis makes another problem, and no step of a sweep.
    tied = [
        other
        for other in everywhere
        if distinct[other] > 1
        and len({(each[axis], each[other]) for each in numbers}) == distinct[axis]
        and (other.startswith("ld") or len({each[other] / (each[axis] or 1) for each in numbers}) == 1)
    ]
    equal = [other for other in tied if all(each[other] == each[axis] for each in numbers)]
    sizes = [size for size in ("m", "n", "k") if size in equal]
    cases = [_without(result.case, tied) for result in results]
    problems = [replace(case, backend=cases[0].backend, baseline=None, calls=1) for case in cases]
    shared = _shared(problems, tied)
    titles = [f"{label}{shared}" for label in columns.labels([result.name for result in results], problems)]
    points: dict[str, list[tuple[int, str, Result]]] = {}
    for title, place, case, result in zip(titles, places, cases, results, strict=True):
        points.setdefault(title, []).append((place, series(replace(result, case=case)), result))
    found = [Sweep(title, " = ".join(sizes) or axis, own) for title, own in points.items()]
    return [sweep for sweep in found if len({place for place, _, _ in sweep.points}) >= _LEAST_POINTS]


def families(results: Sequence[Result]) -> list[tuple[str, list[Sweep], list[Result]]]:
    """Return each block's title, sweeps and other results. Blocks of one result are put together."""
    found, lone = [], []
    for block in split(results, lambda result: (result.kind, result.block)):
        if len(block) == 1:
            lone += block
            continue
        lines, others = [], []
        for named in split(block, lambda result: result.name):
            lines += (own := sweeps(named))
            drawn = {id(result) for sweep in own for _, _, result in sweep.points}
            others += [result for result in named if id(result) not in drawn]
        found.append((block[0].block, lines, others))
    return found + [(rows[0].kind, [], rows) for rows in split(lone, lambda result: result.kind)]


def shared_text(results: Sequence[Result]) -> str:
    return _shared([result.case for result in results], ())


def _shared(cases: Sequence[Case], swept: Sequence[str]) -> str:
    """Give the sizes and the format that the cases have in common, to follow a chart's title."""
    common = columns.constant(cases)
    if "shape" in common and any(size in swept for size in columns.SIZES):
        common = dict(zip(columns.SIZES, common.pop("shape").split("x"), strict=True)) | common
    shown = {field: text for field, text in common.items() if field in _IN_A_TITLE and field not in swept}
    return f" ({columns.stated(shown)})" if shown else ""


def brief_labels(results: Sequence[Result]) -> list[str]:
    return columns.labels([each.name for each in results], columns.brief([each.case for each in results]))


def series(result: Result) -> str:
    return str(result.case.backend).replace(" = ", "=") + software_mark(result)


def software_mark(result: Result) -> str:
    return " (software)" if result.plan and result.plan.software else ""


def _numbers(case: Case) -> dict[str, int]:
    numbers = {axis: getattr(case, axis) for axis in _AXES if axis in case.__struct_fields__}
    threads = {"threads": case.backend.threads} if case.backend.threads else {}
    return case.backend.params | threads | numbers


def _without(case: Case, axes: list[str]) -> Case:
    """Erase these fields of a case, so that cases which differ only in them become equal."""
    backend = replace(
        case.backend,
        threads=None if "threads" in axes else case.backend.threads,
        params={name: value for name, value in case.backend.params.items() if name not in axes},
    )
    return replace(case, backend=backend, **{axis: 1 for axis in axes if axis in case.__struct_fields__})
