"""Finds the devices that a job may use.

Vulkan's drivers ignore the variables by which schedulers deal out GPUs.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress

from wdsl.base.errors import UnavailableError
from wdsl.hardware.cuda import visible as cuda
from wdsl.model import Target
from wdsl.model.target import one_for_each_card

LOADER_NUMBERS = "GGML_VK_VISIBLE_DEVICES"
_CUDA = "CUDA_VISIBLE_DEVICES"
_VENDORS = {
    _CUDA: "nvidia",
    "ROCR_VISIBLE_DEVICES": "amd",
    "HIP_VISIBLE_DEVICES": "amd",
    "ZE_AFFINITY_MASK": "intel",
}


def visible(targets: Sequence[Target]) -> list[Target]:
    """Keep the devices that every variable allows. The targets' indexes must be the loader's numbers."""
    allowed = list(targets)
    for name in (LOADER_NUMBERS, *_VENDORS):
        # An empty CUDA_VISIBLE_DEVICES hides every GPU; the others count as unset.
        if (value := os.environ.get(name)) or (name == _CUDA and value is not None):
            allowed = _allowed_by(name, value, allowed)
            if not allowed:
                raise UnavailableError(f"{name}={value} leaves no Vulkan device")
    return allowed


def _allowed_by(name: str, value: str, targets: list[Target]) -> list[Target]:
    entries = re.findall(r"[^,\s]+", value)
    if name == LOADER_NUMBERS:
        return [target for target in targets if str(target.index) in entries]
    concerned = [target for target in targets if target.type == "gpu" and target.vendor == _VENDORS[name]]
    others = [target for target in targets if target not in concerned]
    # `0.1` is a tile of card 0, and `-1` the usual way to name none.
    cards = {entry.partition(".")[0] for entry in entries if entry != "-1"}
    if not concerned or not cards:
        return others
    if name == _CUDA:
        with suppress(UnavailableError):
            uuids = cuda.visible_uuids()
            return [target for target in targets if target in others or target.uuid in uuids]
    present = sum(not card.integrated for card in one_for_each_card(concerned))
    if len(cards) < present:
        raise UnavailableError(
            f"{name}={value} allows {len(cards)} of {present} GPUs, and Vulkan cannot tell which; "
            f"set {LOADER_NUMBERS} to their numbers in `vulkaninfo --summary`"
        )
    return targets
