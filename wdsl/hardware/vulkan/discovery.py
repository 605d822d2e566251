"""Describes each physical device as a target, and keeps what opening it will need."""

import dataclasses
from functools import cache
from typing import Any, NamedTuple

from msgspec.structs import replace

from wdsl.hardware.device_order import best_first
from wdsl.hardware.vulkan import extensions
from wdsl.hardware.vulkan.loader import checked, instance, no_driver, vk
from wdsl.hardware.vulkan.visibility import visible
from wdsl.model import Target
from wdsl.model.target import uuid_text

_VENDORS = {
    0x1002: "amd",
    0x106B: "apple",
    0x10DE: "nvidia",
    0x13B5: "arm",
    0x5143: "qualcomm",
    0x8086: "intel",
    0x10005: "mesa",
}
_ASSUMED_COMPUTE_UNITS = 16
"""Only NVIDIA and AMD report their compute units.

The number sways how k is split, never whether a kernel runs.
"""

# A feature's name in a target, and the members of Vulkan's structures that it stands for.
_CORE_FEATURES = {"fp64": "shaderFloat64", "int16": "shaderInt16", "int64": "shaderInt64"}
_FEATURES_1_1 = {
    "storage_16bit": "storageBuffer16BitAccess",
    "uniform_16bit": "uniformAndStorageBuffer16BitAccess",
}
_FEATURES_1_2 = {
    "storage_8bit": "storageBuffer8BitAccess",
    "uniform_8bit": "uniformAndStorageBuffer8BitAccess",
    "fp16": "shaderFloat16",
    "int8": "shaderInt8",
    "memory_model": "vulkanMemoryModel",
    "memory_model_device_scope": "vulkanMemoryModelDeviceScope",
    "subgroup_extended_types": "shaderSubgroupExtendedTypes",
    "scalar_block_layout": "scalarBlockLayout",
}
_SUBGROUP_OPERATIONS = (
    "basic",
    "vote",
    "arithmetic",
    "ballot",
    "shuffle",
    "shuffle_relative",
    "clustered",
    "quad",
)
"""They are in the order of their bits."""


class MemoryType(NamedTuple):
    flags: int
    heap_bytes: int


@dataclasses.dataclass(frozen=True)
class Adapter:
    handle: Any
    loader_index: int
    target: Target
    listed_extensions: frozenset[str]
    extensions: frozenset[str]
    """These include the extensions that have become part of the device's version of Vulkan."""
    most_groups: tuple[int, ...]
    most_group_size: tuple[int, ...]
    """Both limits are given along x, y and z."""
    queue_family: int
    timestamp_bits: int
    nanoseconds_per_tick: float
    memory_types: tuple[MemoryType, ...]
    pins_subgroup_size: bool
    """Its driver picks among subgroup sizes, unless a pipeline names one."""


class FeatureChain:
    """Links every feature that we know of, for a query or for creating a device.

    `head` is valid only while this object lives.
    """

    def __init__(self, offered: frozenset[str], enabled: tuple[str, ...] = ()) -> None:
        self._extended = extensions.chain(extensions.FEATURE_LAYOUTS, offered)
        newer = vk.VkPhysicalDeviceVulkan12Features(pNext=extensions.head(self._extended))
        older = vk.VkPhysicalDeviceVulkan11Features(pNext=newer)
        self.head = vk.VkPhysicalDeviceFeatures2(pNext=older)
        tables = [(self.head.features, _CORE_FEATURES), (older, _FEATURES_1_1), (newer, _FEATURES_1_2)]
        tables += [(part, {name: name for name in extensions.members(part)}) for part in self._extended]
        self._places = {name: (part, member) for part, table in tables for name, member in table.items()}
        for name in self._places.keys() & enabled:
            setattr(*self._places[name], 1)

    def names(self) -> list[str]:
        return [name for name, place in self._places.items() if getattr(*place) and name[0] != "_"]


@cache
def adapters() -> tuple[Adapter, ...]:
    """List the devices that this job may use, best first. A target's `index` is its place here."""
    try:
        handles = list(vk.vkEnumeratePhysicalDevices(instance()))
    except vk.VkErrorInitializationFailed:
        handles = []
    if not handles:
        raise no_driver()
    with checked():
        found = [_describe(index, handle) for index, handle in enumerate(handles)]
    return tuple(
        dataclasses.replace(found[target.index], target=replace(target, index=place))
        for place, target in enumerate(best_first(visible([adapter.target for adapter in found])))
    )


def _describe(index: int, handle: Any) -> Adapter:
    listed = frozenset(item.extensionName for item in vk.vkEnumerateDeviceExtensionProperties(handle, None))
    basic = vk.vkGetPhysicalDeviceProperties(handle)
    version = (vk.VK_VERSION_MAJOR(basic.apiVersion), vk.VK_VERSION_MINOR(basic.apiVersion))
    offered = listed | extensions.CORE_IN_1_3 if version >= (1, 3) else listed
    driver = vk.VkPhysicalDeviceVulkan12Properties()
    general = vk.VkPhysicalDeviceVulkan11Properties(pNext=driver)
    names: list[str] = []
    extended: dict[str, int] = {}
    if version >= (1, 2):
        request = vk.VkPhysicalDeviceProperties2(pNext=general)
        vk.lib.vkGetPhysicalDeviceProperties2(handle, vk.ffi.addressof(request))
        extended = extensions.properties(handle, offered)
        names = _feature_names(handle, version, offered, general.subgroupSupportedOperations)
        if "int_dot" in names and not extended["accelerates_signed_dot"]:
            names.append("emulated_int_dot")

    families = vk.vkGetPhysicalDeviceQueueFamilyProperties(handle)
    family = next(i for i, queues in enumerate(families) if queues.queueFlags & vk.VK_QUEUE_COMPUTE_BIT)
    limits, memory_types = basic.limits, _memory_types(handle)
    buffer_limits = (limits.maxStorageBufferRange, general.maxMemoryAllocationSize, _buffer_size(extended))
    target = Target(
        backend="vulkan",
        index=index,
        name=basic.deviceName,
        type="software" if basic.deviceType == vk.VK_PHYSICAL_DEVICE_TYPE_CPU else "gpu",
        vendor=_VENDORS.get(basic.vendorID, ""),
        driver=f"{_text(driver.driverName)} {_text(driver.driverInfo)}".strip(),
        integrated=basic.deviceType == vk.VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
        uuid=uuid_text(bytes(general.deviceUUID)),
        features=tuple(names),
        limits={
            "shared_bytes": limits.maxComputeSharedMemorySize,
            "invocations": min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
            "subgroup_size": general.subgroupSize or 1,
            "compute_units": extended.get("compute_units") or _ASSUMED_COMPUTE_UNITS,
            "groups": min(limits.maxComputeWorkGroupCount),
            "buffer_bytes": min(filter(None, buffer_limits)),
        },
        memory_bytes=max(
            kind.heap_bytes for kind in memory_types if kind.flags & vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
        ),
        device_clock=families[family].timestampValidBits > 0,
        coop=extensions.coop_configurations(handle) if "coopmat" in names else (),
        flexible_coop=extensions.flexible_coop_configurations(handle) if "coopmat2_flexible" in names else (),
        versions={"vulkan": f"{version[0]}.{version[1]}.{vk.VK_VERSION_PATCH(basic.apiVersion)}"},
    )
    return Adapter(
        handle=handle,
        loader_index=index,
        target=target,
        listed_extensions=listed,
        extensions=offered,
        most_groups=tuple(limits.maxComputeWorkGroupCount),
        most_group_size=tuple(limits.maxComputeWorkGroupSize),
        queue_family=family,
        timestamp_bits=families[family].timestampValidBits,
        nanoseconds_per_tick=limits.timestampPeriod,
        memory_types=memory_types,
        pins_subgroup_size=needs_pinning(
            target, *(extended.get(name, 0) for name in extensions.SUBGROUP_RANGE)
        ),
    )


def _feature_names(
    handle: Any, version: tuple[int, int], offered: frozenset[str], operations: int
) -> list[str]:
    features = FeatureChain(offered)
    vk.lib.vkGetPhysicalDeviceFeatures2(handle, vk.ffi.addressof(features.head))
    return [
        *(f"vulkan_1_{minor}" for minor in (2, 3) if version >= (1, minor)),
        *features.names(),
        *(f"subgroup_{name}" for bit, name in enumerate(_SUBGROUP_OPERATIONS) if operations >> bit & 1),
    ]


def _memory_types(handle: Any) -> tuple[MemoryType, ...]:
    memory = vk.vkGetPhysicalDeviceMemoryProperties(handle)
    kinds = [memory.memoryTypes[index] for index in range(memory.memoryTypeCount)]
    return tuple(MemoryType(kind.propertyFlags, memory.memoryHeaps[kind.heapIndex].size) for kind in kinds)


def _buffer_size(extended: dict[str, int]) -> int:
    """Return maxBufferSize, or 0 where the device does not tell."""
    return extended.get("buffer_size_high", 0) << 32 | extended.get("buffer_size_low", 0)


def needs_pinning(target: Target, least: int, most: int, subgroups: int, stages: int) -> bool:
    """Say whether subgroups vary in size, and any compute pipeline may ask for the target's size."""
    return (
        least < most
        and "subgroup_size_control" in target.features
        and bool(stages & vk.VK_SHADER_STAGE_COMPUTE_BIT)
        and subgroups * target.limits["subgroup_size"] >= target.limits["invocations"]
    )


def _text(characters: Any) -> str:
    return str(vk.ffi.string(characters).decode(errors="replace"))
