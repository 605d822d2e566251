"""Combines the reports of MPI ranks into one measurement."""

from collections import defaultdict
from typing import NamedTuple

from msgspec.structs import replace

from wdsl.model import Case, Measurement
from wdsl.model.measurement import GroupMeasurement, Status, headline
from wdsl.runner.other_load import BUSY

_WORST_FIRST: tuple[Status, ...] = ("wrong", "failed", "skipped", "ok")
_MOST_NAMED = 10


class RankReport(NamedTuple):
    rank: int
    leader: int
    """This is the first rank of the group that the rank belongs to."""
    device: str
    host: str
    status: Status
    reason: str
    """The reason is empty for a rank that was only stopped because another could not go on."""
    seconds: float | None
    code: dict[str, str]
    """These are the user's files that this rank read, less those that rank 0 read too."""
    is_busy: bool


def report(
    case: Case, measurement: Measurement, rank: int, leader: int, device: str, host: str
) -> RankReport:
    seconds = headline(case.stat, measurement.samples) if measurement.samples else None
    reason, is_busy = measurement.reason or "", BUSY in measurement.warnings
    return RankReport(
        rank, leader, device, host, measurement.status, reason, seconds, measurement.code, is_busy
    )


def combine(first: Measurement, reports: list[RankReport]) -> Measurement:
    """Add every group's time, every rank's files and the worst status of any to rank 0's measurement."""
    code: dict[str, str] = {}
    for each in reports:
        for path, text in each.code.items():
            if code.setdefault(path, text) != text:
                return Measurement(
                    status="failed", reason=f"rank {each.rank} read another {path} than the rest"
                )
    if BUSY not in first.warnings and any(each.is_busy for each in reports):
        first = replace(first, warnings=(*first.warnings, BUSY))
    return replace(_with_groups(first, reports), code=code)


def _with_groups(first: Measurement, reports: list[RankReport]) -> Measurement:
    members = defaultdict(list)
    for each in reports:
        members[each.leader].append(each)
    groups = tuple(_group(ranks) for ranks in members.values())
    status = _worst(reports)
    if status == "ok":
        return replace(first, groups=groups)
    culprits = [each for each in reports if each.status == status and each.reason]
    if status == "skipped" and len(culprits) == len(reports):
        return Measurement(status=status, reason=culprits[0].reason)
    names = ", ".join(str(each.rank) for each in culprits[:_MOST_NAMED])
    if len(culprits) > _MOST_NAMED:
        names += f" and {len(culprits) - _MOST_NAMED:,} more"
    noun = "ranks" if len(culprits) > 1 else "rank"
    reason = f"{noun} {names} on {culprits[0].device}: {culprits[0].reason}"
    # Where only some ranks lack what the case needs, the machine is at fault, and that is no skip.
    status = "failed" if status == "skipped" else status
    return replace(first, status=status, reason=reason, samples=(), groups=groups)


def _group(ranks: list[RankReport]) -> GroupMeasurement:
    status = _worst(ranks)
    return GroupMeasurement(
        ranks=tuple(each.rank for each in ranks),
        device=" + ".join(dict.fromkeys(each.device for each in ranks)),
        host=ranks[0].host,
        status=status,
        seconds=ranks[0].seconds if status == "ok" else None,
    )


def _worst(reports: list[RankReport]) -> Status:
    return min((each.status for each in reports), key=_WORST_FIRST.index)
