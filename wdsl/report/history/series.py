"""Gathers each case's times from many records, with a series for each machine that ran it."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from wdsl.model import Case, Record, Result
from wdsl.model.measurement import Status
from wdsl.report.compare import inference
from wdsl.report.compare.drift import MOST_DRIFT, calibrations
from wdsl.report.compare.verdict import on_gpu, round_logs
from wdsl.report.history import steps
from wdsl.report.history.steps import Level


class Point(Struct, frozen=True):
    commit: str | None
    date: str
    seconds: float | None
    status: Status
    speedup: float | None
    """This is over the case's baseline in the same record."""
    record: str


class Change(Struct, frozen=True):
    commit: str | None
    verdict: Literal["faster", "slower", "failed"]
    speedup: float | None
    """This is the level before over the level from here on, so above 1 is faster."""
    point: int
    """The change first shows at this place in the series' points."""
    other_point: int | None = None
    """The noise leaves open whether it is at this neighbour instead."""


class Series(Struct, frozen=True):
    name: str
    case: Case
    hardware: str
    is_baseline: bool
    basis: Literal["time", "baseline"]
    points: tuple[Point, ...]
    changes: tuple[Change, ...]


class History(Struct, frozen=True):
    cases: tuple[Series, ...]
    tolerance: float
    records: int
    warnings: tuple[str, ...] = ()


class _Reading(NamedTuple):
    """Keeps what a history needs of a result, as a thousand whole records may not fit in memory."""

    key: Hashable
    name: str
    case: Case
    hardware: str
    is_baseline: bool
    point: Point
    own: Level
    against_baseline: Level | None


Run = list[_Reading]


def run_of(record: Record, title: str, commit: str | None = None, date: str = "") -> Run:
    """`commit` takes the place of the record's own, and `date` stands in where the record has none."""
    commit, date = commit or record.source.git_commit, record.environment.started or date
    drifts, in_use = calibrations(record), {result.baseline_index for result in record.results}
    machine = tuple(str(record.environment.cpu.get(fact)) for fact in ("name", "model", "cores"))
    seen: Counter[Hashable] = Counter()
    run = []
    for index, result in enumerate(record.results):
        if result.status == "skipped" or not result.plan:
            continue
        key = (_identity(result), machine, result.plan.device)
        seen[key] += 1
        point = Point(commit, date, result.seconds, result.status, result.speedup, title)
        rounds = round_logs(result, result.case.stat) if result.seconds else []
        own = Level(rounds, None if on_gpu(record, result) else drifts.get(result.block))
        hardware = _hardware(record, result.plan.device)
        against = _against_baseline(record, result, rounds)
        run.append(
            _Reading(
                (key, seen[key]), result.name, result.case, hardware, index in in_use, point, own, against
            )
        )
    return run


def history(runs: Iterable[Run], tolerance: float = 0.05) -> History:
    """The runs must be in order, the oldest first."""
    readings: dict[Hashable, list[_Reading]] = {}
    records = 0
    for run in runs:
        records += 1
        for reading in run:
            readings.setdefault(reading.key, []).append(reading)
    return History(
        tuple(_series(own, tolerance, len(readings)) for own in readings.values()), tolerance, records
    )


def _series(readings: Sequence[_Reading], tolerance: float, cases: int) -> Series:
    last, points = readings[-1], tuple(reading.point for reading in readings)
    timed = [place for place, point in enumerate(points) if point.seconds]
    against = [level for place in timed if (level := readings[place].against_baseline)]
    has_baseline = 0 < len(against) == len(timed) and len({str(each.case.baseline) for each in readings}) == 1
    levels = against if has_baseline else [readings[place].own for place in timed]
    # A baseline is the yardstick, so its small changes are put down to the machine.
    found = steps.find(levels, max(tolerance, MOST_DRIFT - 1) if last.is_baseline else tolerance, cases)
    changes = [
        Change(
            points[timed[place]].commit,
            "faster" if ratio > 1 else "slower",
            ratio,
            timed[place],
            other and timed[other],
        )
        for place, ratio, other in found
    ]
    changes = sorted([*changes, *_failures(points)], key=lambda change: change.point)
    basis: Literal["time", "baseline"] = "baseline" if has_baseline else "time"
    return Series(last.name, last.case, last.hardware, last.is_baseline, basis, points, tuple(changes))


def _failures(points: Sequence[Point]) -> Iterator[Change]:
    for place, (before, point) in enumerate(pairwise([None, *points])):
        if point and point.status != "ok" and (before is None or before.status == "ok"):
            yield Change(point.commit, "failed", None, place)


def _identity(result: Result) -> Hashable:
    """A library's directory and a kernel's parameters may change, and so may the number of samples."""
    case = result.case
    backend = str(replace(case.backend, lib=None, params={}))
    return (result.name, *case.problem().values(), backend, case.cache, case.stat, case.ranks, case.group)


def _against_baseline(record: Record, result: Result, rounds: Sequence[float]) -> Level | None:
    if result.baseline_index is None or not (
        result.speedup and record.results[result.baseline_index].seconds
    ):
        return None
    if result.round_speedups:
        return Level([-gain for gain in inference.logarithms(result.round_speedups)], None)
    theirs = round_logs(record.results[result.baseline_index], result.case.stat)
    return Level([own - other for own, other in zip(rounds, theirs, strict=False)], None)


def _hardware(record: Record, device: str) -> str:
    cpu = record.environment.cpu
    host = ", ".join(filter(None, (str(cpu.get("name") or ""), str(cpu.get("model") or ""))))
    host += f", {cpu['cores']} cores" if cpu.get("cores") else ""
    return host if device == cpu.get("name") else " beside ".join(filter(None, (device, host)))
