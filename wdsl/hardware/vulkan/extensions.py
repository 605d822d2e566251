"""Reads what extensions tell of a device.

Their structures are built here, as the binding lacks newer ones.
"""

import ctypes
from functools import cache
from typing import Any, NamedTuple

from wdsl.hardware.vulkan.loader import instance_function, vk
from wdsl.model.target import CoopConfiguration, FlexibleCoopConfiguration


class Layout(NamedTuple):
    """Describes an extension's structure whose members, after sType and pNext, all take 32 bits."""

    extension: str
    structure_type: int
    members: tuple[str, ...]


# The members have the names that a target lists as features; those with a leading underscore stay off.
FEATURE_LAYOUTS = (
    Layout("VK_KHR_shader_integer_dot_product", 1000280000, ("int_dot",)),
    Layout("VK_EXT_subgroup_size_control", 1000225002, ("subgroup_size_control", "full_subgroups")),
    Layout("VK_KHR_maintenance4", 1000413000, ("maintenance4",)),
    Layout("VK_KHR_cooperative_matrix", 1000506000, ("coopmat", "_robust_access")),
    Layout("VK_KHR_shader_bfloat16", 1000141000, ("bf16", "bf16_dot", "coopmat_bf16")),
    Layout("VK_EXT_shader_float8", 1000567000, ("f8", "coopmat_f8")),
    Layout(
        "VK_NV_cooperative_matrix2",
        1000593000,
        (
            *("coopmat2", "coopmat2_flexible", "coopmat2_reductions", "coopmat2_conversions"),
            *("coopmat2_per_element", "coopmat2_tensor_addressing", "coopmat2_block_loads"),
        ),
    ),
)

CALIBRATED_TIMESTAMPS = frozenset({"VK_KHR_calibrated_timestamps", "VK_EXT_calibrated_timestamps"})
"""Only with one of these turned on can timestamps from different submissions be compared."""

CORE_IN_1_3 = frozenset(
    {"VK_KHR_shader_integer_dot_product", "VK_EXT_subgroup_size_control", "VK_KHR_maintenance4"}
)
"""A device of that version has these structures, whether or not it lists the extensions."""

SUBGROUP_RANGE = ("least", "most", "subgroups", "stages")
_PROPERTY_LAYOUTS = (
    Layout("VK_NV_shader_sm_builtins", 1000154001, ("compute_units", "warps")),
    Layout("VK_AMD_shader_core_properties2", 1000227000, ("flags", "compute_units")),
    Layout("VK_EXT_subgroup_size_control", 1000225000, SUBGROUP_RANGE),
    Layout("VK_KHR_maintenance4", 1000413001, ("buffer_size_low", "buffer_size_high")),
    Layout(
        "VK_KHR_shader_integer_dot_product",
        1000280001,
        # Of 30 kinds of dot product, the fifth is that of four packed signed bytes.
        tuple("accelerates_signed_dot" if place == 4 else f"_{place}" for place in range(30)),
    ),
)

REQUIRED_SUBGROUP_SIZE = Layout("VK_EXT_subgroup_size_control", 1000225001, ("size",))

_PRODUCT = ("m", "n", "k", "a", "b", "c", "result", "saturating", "scope")
_COOP = Layout("VK_KHR_cooperative_matrix", 1000506001, _PRODUCT)
_FLEXIBLE_COOP = Layout("VK_NV_cooperative_matrix2", 1000593001, (*_PRODUCT, "invocations"))

_CORE_TYPES = ("f16", "f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64")
_COMPONENT_TYPES = dict(enumerate(_CORE_TYPES)) | {
    1000141000: "bf16",
    1000491002: "f8_e4m3",
    1000491003: "f8_e5m2",
    1000672000: "f6_e2m3",
    1000672001: "f6_e3m2",
    1000672002: "f4_e2m1",
    1000672003: "e8m0",
    1000672004: "mxint8",
}
_SCOPES = {1: "device", 2: "workgroup", 3: "subgroup", 5: "queue_family"}


def chain(layouts: tuple[Layout, ...], extensions: frozenset[str]) -> list[Any]:
    """Make a structure for each layout whose extension is there, each linked to the next."""
    structures: list[Any] = []
    for layout in reversed(layouts):
        if layout.extension in extensions:
            following = ctypes.addressof(structures[0]) if structures else None
            structures.insert(0, _structure(layout)(layout.structure_type, following))
    return structures


def head(structures: list[Any]) -> Any:
    """Return a chain's address, for the binding's pNext."""
    return vk.ffi.cast("void*", ctypes.addressof(structures[0]) if structures else 0)


def properties(handle: Any, extensions: frozenset[str]) -> dict[str, int]:
    """Read the members of every structure of properties that the device has."""
    structures = chain(_PROPERTY_LAYOUTS, extensions)
    request = vk.VkPhysicalDeviceProperties2(pNext=head(structures))
    vk.lib.vkGetPhysicalDeviceProperties2(handle, vk.ffi.addressof(request))
    return {name: value for structure in structures for name, value in members(structure).items()}


def members(structure: Any) -> dict[str, int]:
    return {name: getattr(structure, name) for name, _ in structure._fields_[2:]}


def coop_configurations(handle: Any) -> tuple[CoopConfiguration, ...]:
    listed = _enumerate(handle, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR", _COOP)
    return tuple(CoopConfiguration(**named(row)) for row in listed)


def flexible_coop_configurations(handle: Any) -> tuple[FlexibleCoopConfiguration, ...]:
    function = "vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV"
    return tuple(
        FlexibleCoopConfiguration(**named(row)) for row in _enumerate(handle, function, _FLEXIBLE_COOP)
    )


def named(row: dict[str, int]) -> dict[str, Any]:
    """Put words in place of Vulkan's numbers in a configuration."""
    types = {key: _COMPONENT_TYPES.get(row[key], f"OTHER({row[key]})") for key in ("a", "b", "c", "result")}
    scope = _SCOPES.get(row["scope"], f"OTHER({row['scope']})")
    return {**row, **types, "scope": scope, "saturating": bool(row["saturating"])}


def _enumerate(handle: Any, function_name: str, layout: Layout) -> list[dict[str, int]]:
    function = instance_function(function_name, "int(*)(VkPhysicalDevice, uint32_t*, void*)")
    count = vk.ffi.new("uint32_t*")
    function(handle, count, vk.ffi.NULL)
    rows = (_structure(layout) * count[0])(*[(layout.structure_type,)] * count[0])
    function(handle, count, vk.ffi.cast("void*", ctypes.addressof(rows)))
    return [members(row) for row in rows[: count[0]]]


@cache
def _structure(layout: Layout) -> Any:
    fields = [("sType", ctypes.c_uint32), ("pNext", ctypes.c_void_p)]
    fields += [(name, ctypes.c_uint32) for name in layout.members]
    return type("Structure", (ctypes.Structure,), {"_fields_": fields})
