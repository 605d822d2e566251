"""Finds the groups of MPI ranks that slowed down while the others did not, which a median hides."""

import math
import statistics

from msgspec import Struct
from msgspec.structs import replace

from wdsl.model import Result
from wdsl.model.record import Group
from wdsl.report.compare import inference

_CLEAR_LAG = 1.5
"""Groups run at the same moment, so no drift explains one that falls behind the rest by this factor."""


class Straggler(Struct, frozen=True):
    """Describes the group of ranks that slowed down the most."""

    old: Group
    new: Group
    estimate: inference.Estimate
    """This estimates the change in the group's own time."""
    is_slower: bool
    """This is False where the rounds cannot tell the group's loss from noise."""
    others: list[Group]
    """These other groups fell at least half as far behind."""


def find_straggler(old: Result, new: Result, tolerance: float, cases: int) -> Straggler | None:
    """Find a group that lost more than the tolerance, both in time and against the other groups."""
    earlier = {group.ranks: group for group in old.groups or () if group.seconds}
    pairs = [
        (earlier[each.ranks], each) for each in new.groups or () if each.seconds and each.ranks in earlier
    ]
    if len(pairs) < 2:
        return None
    before, after = (inference.logarithms([pair[side].seconds or 0 for pair in pairs]) for side in (0, 1))
    losses = [now - then for then, now in zip(before, after, strict=True)]
    worst, shared = max(losses), max(statistics.median_low(losses), 0)
    # Ranks that only swapped a fast device for a slow one leave the sorted times as they were.
    in_order = max(now - then for then, now in zip(sorted(before), sorted(after), strict=True))
    lag = min(worst - shared, in_order)
    if lag <= math.log1p(tolerance):
        return None
    old_group, new_group = pairs[losses.index(worst)]
    old_rounds, new_rounds = _round_logs(old_group), _round_logs(new_group)
    found = inference.estimate(old_rounds, new_rounds)
    is_clear = lag >= math.log(_CLEAR_LAG) and min(new_rounds) > max(old_rounds)
    is_proved = inference.judge(replace(found, gain=-lag), tolerance, cases * len(pairs)) == "slower"
    others = [
        group
        for (_, group), loss in zip(pairs, losses, strict=True)
        if group is not new_group and loss > (worst + shared) / 2
    ]
    return Straggler(old_group, new_group, found, is_clear or is_proved, others)


def _round_logs(group: Group) -> list[float]:
    seconds = group.seconds or 0
    return inference.centered(group.round_seconds or [seconds], seconds)
