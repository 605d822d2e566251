"""Proves on the device the element-to-lane mapping that `include/fragments.glsl` counts on."""

from contextlib import closing

import numpy as np
from msgspec.structs import replace

from wdsl.base.arrays import Array
from wdsl.base.errors import UnavailableError
from wdsl.hardware.vulkan.device import Device
from wdsl.hardware.vulkan.loader import VulkanError
from wdsl.hardware.vulkan.spirv import Module, bundled_module
from wdsl.model import Launch, Target
from wdsl.model.target import CoopConfiguration

FEATURE = "known_fragments"
_LANES = 32
_PROBE_FEATURES = {"storage_16bit", "fp16", "memory_model"}


def with_proved_fragments(target: Target) -> Target:
    """Add `FEATURE` to the target if the mapping holds. Only a device on which it could hold is opened."""
    if (
        CoopConfiguration(16, 8, 16, "f16", "f16", "f32", "f32") not in target.coop
        or target.limits["subgroup_size"] != _LANES
        or not _PROBE_FEATURES.issubset(target.features)
    ):
        return target
    try:
        holds = mapping_holds(target, bundled_module("probe_fragments"))
    except (UnavailableError, VulkanError):
        # A device that is full or busy now is still listed; a case on it will tell what is wrong.
        return target
    return replace(target, features=(*target.features, FEATURE)) if holds else target


def mapping_holds(target: Target, probe: Module) -> bool:
    """Multiplies random integers, whose product is exact and changes if any element is out of place."""
    a, b = np.split(np.random.default_rng(0).integers(-500, 500, (16 + 8, 16)), [16])
    arrays: dict[str, Array] = {
        "a": a.astype(np.float16),
        "b": b.astype(np.float16),
        "c": np.zeros((8, 16), np.float32),
    }
    with closing(Device(target)) as device:
        spans = {name: device.allocate("the probe", array.nbytes)[0] for name, array in arrays.items()}
        for name, array in arrays.items():
            device.write([spans[name]], array)
        step = device.build(probe, {"threads": _LANES}), Launch("probe", tuple(spans), (1,))
        device.timer([step], [spans])(1)
        return np.array_equal(device.read(spans["c"], arrays["c"].nbytes).view(np.float32), (b @ a.T).ravel())
