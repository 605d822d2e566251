"""Knows one graphics card in the device lists of two backends."""

from collections.abc import Callable, Sequence

from wdsl.model import Target
from wdsl.model.target import one_for_each_card

_LIKENESSES: tuple[Callable[[Target], object], ...] = (
    lambda target: target.name,
    lambda target: (target.vendor, target.integrated),
    lambda target: target.vendor,
)


def gpus(targets: Sequence[Target]) -> list[Target]:
    return [target for target in one_for_each_card(targets) if target.type == "gpu"]


def same_card(gpu: Target, its_list: Sequence[Target], others: Sequence[Target]) -> Target | None:
    """Find this GPU among another backend's devices, if it is surely there.

    Not every driver gives a UUID, or the one that other drivers give. A likeness then serves, if only one
    card on each side has it.
    """
    if gpu in others:
        return gpu
    if by_uuid := [other for other in others if gpu.uuid and other.uuid == gpu.uuid]:
        return min(by_uuid, key=lambda other: other.driver != gpu.driver)
    for likeness in _LIKENESSES:
        ours, theirs = (
            [card for card in gpus(side) if likeness(card) == likeness(gpu)] for side in (its_list, others)
        )
        if len(ours) == len(theirs) == 1:
            return theirs[0]
    return None
