"""Sets the order in which a GPU interface's devices are numbered. The first is the default."""

from collections.abc import Sequence
from contextlib import suppress

from wdsl.base.errors import UnavailableError
from wdsl.hardware.cuda import visible as cuda
from wdsl.model import Target
from wdsl.model.target import one_for_each_card


def best_first(targets: Sequence[Target]) -> list[Target]:
    """Put discrete GPUs first, then integrated ones, a card's further drivers, and software devices.

    NVIDIA's cards come first and in CUDA's order, so that a number means one card on every backend.
    """
    fullest_first = sorted(targets, key=lambda target: -len(target.features))
    cards = one_for_each_card(fullest_first)
    cuda_order = []
    if sum(card.vendor == "nvidia" for card in cards) > 1:
        with suppress(UnavailableError):
            cuda_order = cuda.visible_uuids()

    def rank(target: Target) -> tuple[bool, bool, bool, int]:
        place = cuda_order.index(target.uuid) if target.uuid in cuda_order else len(cuda_order)
        return target not in cards, target.integrated, target.vendor != "nvidia", place

    gpus = sorted((target for target in targets if target.type == "gpu"), key=rank)
    return gpus + [target for target in fullest_first if target.type != "gpu"]
