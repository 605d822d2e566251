"""Lists the cards that CUDA may use. Vulkan and OpenCL follow it, so this needs the driver and no package."""

import sys
from ctypes import byref, c_int, c_uint, c_void_p, create_string_buffer
from functools import cache

from wdsl.base.errors import UnavailableError
from wdsl.hardware.shared_library import SharedLibrary, Signatures
from wdsl.model.target import uuid_text

_SIGNATURES: Signatures = {
    "cuInit": (c_int, c_uint),
    "cuDeviceGetCount": (c_int, c_void_p),
    "cuDeviceGet": (c_int, c_void_p, c_int),
    "cuDeviceGetUuid_v2": (c_int, c_void_p, c_int),
}
_NO_DEVICE = 100


def visible_uuids() -> list[str]:
    """List the UUIDs of the GPUs that CUDA_VISIBLE_DEVICES leaves, in CUDA's order."""
    driver, count, uuids = _library(), c_int(), []
    status = driver.cuInit(0)
    if status == _NO_DEVICE:
        return []
    _check(status)
    _check(driver.cuDeviceGetCount(byref(count)))
    for index in range(count.value):
        device, uuid = c_int(), create_string_buffer(16)
        _check(driver.cuDeviceGet(byref(device), index))
        _check(driver.cuDeviceGetUuid_v2(uuid, device.value))
        uuids.append(uuid_text(uuid.raw))
    return uuids


@cache
def _library() -> SharedLibrary:
    try:
        return SharedLibrary("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1", _SIGNATURES)
    except UnavailableError:
        raise UnavailableError("there is no CUDA driver: this needs an NVIDIA GPU and its driver") from None


def _check(status: int) -> None:
    if status:
        raise UnavailableError(f"CUDA did not start (error {status}); `nvidia-smi` may say why")
