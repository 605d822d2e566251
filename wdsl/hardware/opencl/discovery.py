"""Finds the OpenCL devices and describes each as a target."""

import ctypes
import os
import site
import sys
from functools import cache
from pathlib import Path

import pyopencl as cl

from wdsl.base import host
from wdsl.base.errors import UnavailableError
from wdsl.hardware.device_order import best_first
from wdsl.hardware.host_target import host_target
from wdsl.hardware.opencl.loader import loader
from wdsl.model import Target
from wdsl.model.target import uuid_text

DOT_EXTENSION = "cl_khr_integer_dot_product"
_INTEL_RUNTIMES = ("lib/libintelocl.so", "Library/bin/intelocl64.dll")
_FEATURE_EXTENSIONS = {"fp64": "cl_khr_fp64", "fp16": "cl_khr_fp16", "int_dot": DOT_EXTENSION}
_PACKED_DOT_ACCELERATION = 0x1075
_DEVICE_UUID = 0x106A
_FIRST_WITH_DP4A = 61
_TOO_OLD = ("OpenCL 1.0 ", "OpenCL 1.1 ")
"""Drivers this old, such as Mesa's Clover, would be listed beside a GPU's working one and might be chosen."""


@cache
def devices() -> list[cl.Device]:
    """List every device that can run the kernels, best first. A target's `index` is its place here."""
    register_intel_runtime()
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        platforms = []
    found = [device for platform in dict.fromkeys(platforms) for device in _usable_devices(platform)]
    if not found:
        raise UnavailableError(
            "no OpenCL device: install your GPU's driver for OpenCL 1.2 or later, or to run on the CPU "
            "wdsl's `opencl-cpu` extra (x86-64) or PoCL (Debian's pocl-opencl-icd)"
        )
    described = [_describe("opencl", index, device) for index, device in enumerate(found)]
    return [found[target.index] for target in best_first(described)]


def targets(backend: str = "opencl") -> list[Target]:
    """Describe the devices as their drivers do, for this backend or for a library on top of OpenCL."""
    return [_describe(backend, index, device) for index, device in enumerate(devices())]


def register_intel_runtime() -> None:
    """The `intel-opencl-rt` wheel's .icd file names a path that does not exist, so name the library itself.

    The loader adds OCL_ICD_FILENAMES to the system's drivers, where OCL_ICD_VENDORS would replace them.
    """
    listed = [name for name in os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep) if name]
    libraries = (
        Path(prefix, name) for prefix in (sys.prefix, site.getuserbase()) for name in _INTEL_RUNTIMES
    )
    library = next((library for library in libraries if library.is_file()), None)
    if library and not any(Path(name).name == library.name for name in listed):
        os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join([*listed, str(library)])


def _usable_devices(platform: cl.Platform) -> list[cl.Device]:
    try:
        return [
            device
            for device in platform.get_devices()
            if device.available and device.compiler_available and not device.version.startswith(_TOO_OLD)
        ]
    except cl.Error:
        return []


def _is_software(device: cl.Device) -> bool:
    return not device.type & cl.device_type.GPU


def _compute_capability(device: cl.Device) -> int:
    """Return 90 for an H100, for example, or 0 unless the driver is NVIDIA's own, which alone takes PTX."""
    if "cl_nv_compiler_options" not in device.extensions.split():
        return 0
    return 10 * device.compute_capability_major_nv + device.compute_capability_minor_nv


def _features(device: cl.Device) -> tuple[str, ...]:
    extensions = device.extensions.split()
    features = {feature for feature, extension in _FEATURE_EXTENSIONS.items() if extension in extensions}
    if _compute_capability(device) >= _FIRST_WITH_DP4A:
        features |= {"ptx", "int_dot"}
    elif "int_dot" in features and _emulates_dot(device):
        features.add("emulated_int_dot")
    return (*sorted(features), *sorted(extensions))


def _emulates_dot(device: cl.Device) -> bool:
    """Of the six flags, the first is for signed bytes. The extension's first version refuses to tell."""
    accelerated = _info(device, _PACKED_DOT_ACCELERATION, 6 * 4)
    return accelerated is not None and not any(accelerated[:4])


def _uuid(device: cl.Device) -> str:
    has_one = "cl_khr_device_uuid" in device.extensions.split()
    return uuid_text(_info(device, _DEVICE_UUID, 16) or b"") if has_one else ""


def _info(device: cl.Device, name: int, size_bytes: int) -> bytes | None:
    """Query a property that pyopencl has no attribute for. Return None if the driver refuses."""
    value = ctypes.create_string_buffer(size_bytes)
    handle = ctypes.c_void_p(device.int_ptr)
    refused = loader().clGetDeviceInfo(handle, name, ctypes.c_size_t(size_bytes), value, None)
    return None if refused else value.raw


def _describe(backend: str, index: int, device: cl.Device) -> Target:
    software = _is_software(device)
    platform = " ".join(device.platform.name.split())
    name = " ".join(device.name.split())
    return Target(
        backend=backend,
        index=index,
        name=f"{name} ({platform})" if software else name,
        type="software" if software else "gpu",
        vendor=host.vendor_word(device.vendor),
        driver=device.driver_version.strip(),
        integrated=not software and bool(device.host_unified_memory),
        uuid=_uuid(device),
        features=_features(device),
        limits={
            "shared_bytes": device.local_mem_size,
            "invocations": min(device.max_work_group_size, device.max_work_item_sizes[0]),
            "compute_units": device.max_compute_units,
            "buffer_bytes": device.max_mem_alloc_size,
            "compute_capability": _compute_capability(device),
        },
        memory_bytes=device.global_mem_size,
        # What a GPU's driver calls its cache is often the first level, so it counts as unknown.
        cache_bytes=host_target(backend).cache_bytes if software else 0,
        # Apple's driver counts in the system's ticks, of 41.67 ns on its own chips, and at times not at all.
        device_clock=platform != "Apple",
        versions={"opencl": " ".join(device.version.split()), "pyopencl": cl.VERSION_TEXT},
    )
