"""Gathers each case's times from many records, with a series for each machine that ran it."""

from collections import defaultdict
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
from wdsl.report.history.matching import Matcher
from wdsl.report.history.steps import Baselined, Basis, Level


class Point(Struct, frozen=True):
    commit: str | None
    date: str
    seconds: float | None
    status: Status
    speedup: float | None
    """This is over the case's baseline in the same record."""
    record: str
    dirty: bool = False
    """The run was made with changes that `commit` does not have."""


class Change(Struct, frozen=True):
    commit: str | None
    verdict: Literal["faster", "slower", "failed"]
    speedup: float | None
    """This is the level before over the level from here on, so above 1 is faster."""
    point: int
    """The change first shows at this place in the series' points."""
    other_point: int | None = None
    """The noise leaves open whether it is at this neighbour instead."""
    basis: Basis | None = None
    """This is the series' basis, or `time` where the case or its baseline moved by a factor of 3."""


class Series(Struct, frozen=True):
    name: str
    case: Case
    hardware: str
    is_baseline: bool
    basis: Basis
    points: tuple[Point, ...]
    changes: tuple[Change, ...]
    too_few: bool = False
    """There are too few rounds or records to say whether it changed, beyond the changes listed."""


class History(Struct, frozen=True):
    cases: tuple[Series, ...]
    tolerance: float
    records: int
    warnings: tuple[str, ...] = ()


class _Reading(NamedTuple):
    """Keeps what a history needs of a result, as a thousand whole records may not fit in memory."""

    key: Hashable
    """Readings of one record that share a key are rivals, which a `Matcher` tells apart."""
    result: Result
    """This says which case it is, and holds no measurement."""
    device: str | None
    """A case that did not run has no device. It is kept so that it is not mistaken for a rival that ran."""
    hardware: str
    is_baseline: bool
    point: Point
    own: Level
    against_baseline: Level | None
    baseline: Level | None


Run = list[_Reading]


def run_of(record: Record, title: str, commit: str | None = None, date: str = "") -> Run:
    """`commit` takes the place of the record's own, and `date` stands in where the record has none."""
    dirty = not commit and bool(record.source.git_dirty)
    commit, date = commit or record.source.git_commit, record.environment.started or date
    drifts, in_use = calibrations(record), {result.baseline_index for result in record.results}
    machine = tuple(str(record.environment.cpu.get(fact)) for fact in ("name", "model", "cores"))
    levels = [
        Level(
            round_logs(result, result.case.stat) if result.seconds else [],
            None if on_gpu(record, result) else drifts.get(result.block),
        )
        for result in record.results
    ]
    run = []
    for index, (result, own) in enumerate(zip(record.results, levels, strict=True)):
        device = result.plan.device if result.plan and result.status != "skipped" else None
        bare = Result(
            name=result.name, kind=result.kind, case=result.case, status="ok", is_baseline=result.is_baseline
        )
        point = Point(commit, date, result.seconds, result.status, result.speedup, title, dirty)
        key, hardware = (_identity(result), machine), _hardware(record, device or "")
        baseline = None if result.baseline_index is None else levels[result.baseline_index]
        against = _against_baseline(result, own, baseline)
        run.append(_Reading(key, bare, device, hardware, index in in_use, point, own, against, baseline))
    return run


def history(runs: Iterable[Run], tolerance: float = 0.05) -> History:
    """The runs must be in order, the oldest first."""
    readings: dict[Hashable, list[_Reading]] = {}
    matchers: defaultdict[Hashable, Matcher] = defaultdict(Matcher)
    records = 0
    for run in runs:
        records += 1
        by_key: dict[Hashable, list[_Reading]] = {}
        for reading in run:
            by_key.setdefault(reading.key, []).append(reading)
        numbers = {
            key: iter(matchers[key].numbers([each.result for each in rivals]))
            for key, rivals in by_key.items()
        }
        for reading in run:
            number = next(numbers[reading.key])
            if reading.device is not None:
                readings.setdefault((reading.key, number, reading.device), []).append(reading)
    return History(
        tuple(_series(own, tolerance, len(readings)) for own in readings.values()), tolerance, records
    )


def _series(readings: Sequence[_Reading], tolerance: float, cases: int) -> Series:
    last, points = readings[-1], tuple(reading.point for reading in readings)
    timed = [place for place, point in enumerate(points) if point.seconds]
    own, baselined = [readings[place].own for place in timed], _baselined(readings)
    # A baseline is the yardstick, so its small changes are put down to the machine.
    least = max(tolerance, MOST_DRIFT - 1) if last.is_baseline else tolerance
    found = steps.find(own, baselined, least, cases)
    changes = [
        Change(
            points[timed[step.place]].commit,
            "faster" if step.ratio > 1 else "slower",
            step.ratio,
            timed[step.place],
            step.other_place and timed[step.other_place],
            step.basis,
        )
        for step in found.steps
    ]
    changes = sorted([*changes, *_failures(points)], key=lambda change: change.point)
    basis: Basis = "baseline" if baselined else "time"
    return Series(
        last.result.name,
        last.result.case,
        last.hardware,
        last.is_baseline,
        basis,
        points,
        tuple(changes),
        found.too_few,
    )


def _baselined(readings: Sequence[_Reading]) -> Baselined | None:
    """A series is judged by its speedup only if every time in it has one, over the same baseline."""
    timed = [each for each in readings if each.point.seconds]
    against = [each.against_baseline for each in timed if each.against_baseline]
    if not 0 < len(against) == len(timed) or len({each.result.case.baseline for each in readings}) > 1:
        return None
    return Baselined(against, [each.baseline for each in timed if each.baseline])


def _failures(points: Sequence[Point]) -> Iterator[Change]:
    for place, (before, point) in enumerate(pairwise([None, *points])):
        if point and point.status != "ok" and (before is None or before.status == "ok"):
            yield Change(point.commit, "failed", None, place)


def _identity(result: Result) -> Hashable:
    """A library's directory and a kernel's parameters may change, and so may the number of samples."""
    case = result.case
    backend = replace(case.backend, lib=None, params={})
    return (result.name, *case.problem().values(), backend, case.cache, case.stat, case.ranks, case.group)


def _against_baseline(result: Result, own: Level, baseline: Level | None) -> Level | None:
    if not (result.speedup and baseline and baseline.rounds):
        return None
    if result.round_speedups:
        return Level([-gain for gain in inference.logarithms(result.round_speedups)], None)
    return Level([mine - theirs for mine, theirs in zip(own.rounds, baseline.rounds, strict=False)], None)


def _hardware(record: Record, device: str) -> str:
    cpu = record.environment.cpu
    host = ", ".join(filter(None, (str(cpu.get("name") or ""), str(cpu.get("model") or ""))))
    host += f", {cpu['cores']} cores" if cpu.get("cores") else ""
    return host if device == cpu.get("name") else " beside ".join(filter(None, (device, host)))
