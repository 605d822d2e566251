"""Binds CUDA's driver API for devices, memory and events. cuBLASLt brings its own runtime, so none is needed.

Everything goes to the default stream, which keeps copies, kernels and events in order.
"""

import sys
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from ctypes import (
    byref,
    c_byte,
    c_char_p,
    c_float,
    c_int,
    c_size_t,
    c_uint,
    c_void_p,
    create_string_buffer,
)
from functools import cache
from typing import Any

import numpy as np

from wdsl.base.arrays import Array
from wdsl.base.errors import UnavailableError
from wdsl.devices.shared_library import SharedLibrary, Signatures
from wdsl.model import Target, Timing
from wdsl.model.target import uuid_text

_SIGNATURES: Signatures = {
    "cuInit": (c_int, c_uint),
    "cuGetErrorString": (c_int, c_int, c_void_p),
    "cuDriverGetVersion": (c_int, c_void_p),
    "cuDeviceGetCount": (c_int, c_void_p),
    "cuDeviceGet": (c_int, c_void_p, c_int),
    "cuDeviceGetName": (c_int, c_void_p, c_int, c_int),
    "cuDeviceGetUuid_v2": (c_int, c_void_p, c_int),
    "cuDeviceGetAttribute": (c_int, c_void_p, c_int, c_int),
    "cuDeviceTotalMem_v2": (c_int, c_void_p, c_int),
    "cuDevicePrimaryCtxRetain": (c_int, c_void_p, c_int),
    "cuCtxSetCurrent": (c_int, c_void_p),
    "cuCtxSynchronize": (c_int,),
    "cuMemAlloc_v2": (c_int, c_void_p, c_size_t),
    "cuMemFree_v2": (c_int, c_void_p),
    "cuMemAllocHost_v2": (c_int, c_void_p, c_size_t),
    "cuMemFreeHost": (c_int, c_void_p),
    "cuMemcpyHtoD_v2": (c_int, c_void_p, c_void_p, c_size_t),
    "cuMemcpyDtoH_v2": (c_int, c_void_p, c_void_p, c_size_t),
    "cuEventCreate": (c_int, c_void_p, c_uint),
    "cuEventDestroy_v2": (c_int, c_void_p),
    "cuEventRecord": (c_int, c_void_p, c_void_p),
    "cuEventSynchronize": (c_int, c_void_p),
    "cuEventElapsedTime": (c_int, c_void_p, c_void_p, c_void_p),
}
_OUT_OF_MEMORY, _NO_DEVICE = 2, 100
_L2_CACHE_SIZE, _CAPABILITY_MAJOR, _CAPABILITY_MINOR = 38, 75, 76


def cuda_version() -> tuple[int, int]:
    """Return the newest version of CUDA that the driver supports."""
    number = _query(c_int, "cuDriverGetVersion")
    return number // 1000, number % 1000 // 10


def targets() -> list[Target]:
    version = ".".join(map(str, cuda_version()))
    found = []
    for index in range(_query(c_int, "cuDeviceGetCount")):
        device = _query(c_int, "cuDeviceGet", index)
        name = create_string_buffer(256)
        _call("cuDeviceGetName", name, len(name), device)
        cache_bytes, major, minor = (
            _query(c_int, "cuDeviceGetAttribute", attribute, device)
            for attribute in (_L2_CACHE_SIZE, _CAPABILITY_MAJOR, _CAPABILITY_MINOR)
        )
        found.append(
            Target(
                backend="cublas",
                index=index,
                name=name.value.decode(),
                type="gpu",
                vendor="nvidia",
                driver=f"CUDA {version}",
                uuid=_uuid(index),
                limits={"compute_capability": 10 * major + minor},
                memory_bytes=_query(c_size_t, "cuDeviceTotalMem_v2", device),
                cache_bytes=cache_bytes,
                device_clock=True,
            )
        )
    return found


def visible_uuids() -> list[str]:
    """List the UUIDs of the GPUs that CUDA_VISIBLE_DEVICES leaves, in CUDA's order."""
    if _library().cuInit(0) == _NO_DEVICE:
        return []
    return [_uuid(index) for index in range(_query(c_int, "cuDeviceGetCount"))]


def make_current(index: int) -> None:
    _call("cuCtxSetCurrent", _primary_context(index))


def allocate(size_bytes: int, cleanup: ExitStack) -> int:
    address = _query(c_void_p, "cuMemAlloc_v2", size_bytes)
    cleanup.callback(_driver().cuMemFree_v2, address)
    return address


def pinned_bytes(size_bytes: int) -> Array:
    """Allocate host memory that the GPU writes directly. It is freed with the last view of it."""
    address = _query(c_void_p, "cuMemAllocHost_v2", size_bytes)
    memory = (c_byte * size_bytes).from_address(address)
    weakref.finalize(memory, _driver().cuMemFreeHost, address).atexit = False
    return np.frombuffer(memoryview(memory), np.uint8)


def upload(address: int, data: Array) -> None:
    _call("cuMemcpyHtoD_v2", address, data.ctypes.data, data.nbytes)
    # A copy from pageable memory may return before it has reached the device.
    _call("cuCtxSynchronize")


def download(data: Array, address: int) -> None:
    _call("cuMemcpyDtoH_v2", data.ctypes.data, address, data.nbytes)


class CudaMemory:
    """This is the current GPU's `Memory`. A buffer is an address."""

    def __init__(self) -> None:
        self.cleanup = ExitStack()
        self._pinned = cache(lambda address, size_bytes: pinned_bytes(size_bytes))

    def allocate(self, what: str, size_bytes: int, copies: int = 1) -> list[int]:
        return [allocate(size_bytes, self.cleanup) for _ in range(copies)]

    def after(self, buffer: int, skipped_bytes: int) -> int:
        return buffer + skipped_bytes

    def write(self, buffers: Sequence[int], data: Array) -> None:
        for address in buffers:
            upload(address, data)

    def read(self, buffer: int, size_bytes: int) -> Array:
        download(data := self._pinned(buffer, size_bytes), buffer)
        return data

    def close(self) -> None:
        self._pinned.cache_clear()
        self.cleanup.close()


class Stopwatch:
    def __init__(self, cleanup: ExitStack) -> None:
        self._start, self._end = events = [_query(c_void_p, "cuEventCreate", 0) for _ in range(2)]
        for event in events:
            cleanup.callback(_driver().cuEventDestroy_v2, event)

    def time(self, enqueue: Callable[[], None]) -> Timing:
        start = time.perf_counter()
        _call("cuEventRecord", self._start, None)
        enqueue()
        _call("cuEventRecord", self._end, None)
        _call("cuEventSynchronize", self._end)
        host_seconds = time.perf_counter() - start
        milliseconds = c_float()
        _call("cuEventElapsedTime", byref(milliseconds), self._start, self._end)
        return Timing(host_seconds, milliseconds.value / 1000)


def _uuid(index: int) -> str:
    uuid = create_string_buffer(16)
    _call("cuDeviceGetUuid_v2", uuid, _query(c_int, "cuDeviceGet", index))
    return uuid_text(uuid.raw)


@cache
def _library() -> SharedLibrary:
    try:
        return SharedLibrary("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1", _SIGNATURES)
    except UnavailableError:
        raise UnavailableError("there is no CUDA driver; cublas needs an NVIDIA GPU and its driver") from None


@cache
def _driver() -> SharedLibrary:
    driver = _library()
    if status := driver.cuInit(0):
        raise UnavailableError(f"CUDA did not start: {_describe(driver, status)}")
    return driver


@cache
def _primary_context(index: int) -> int:
    """Return the context that cuBLASLt's runtime uses."""
    return _query(c_void_p, "cuDevicePrimaryCtxRetain", _query(c_int, "cuDeviceGet", index))


def _call(function: str, *arguments: Any) -> None:
    if status := getattr(_driver(), function)(*arguments):
        kind = UnavailableError if status == _OUT_OF_MEMORY else RuntimeError
        raise kind(f"{function}: {_describe(_driver(), status)}")


def _query(result_type: Any, function: str, *arguments: Any) -> int:
    """Call a function whose first argument receives its result."""
    result = result_type()
    _call(function, byref(result), *arguments)
    return int(result.value)


def _describe(driver: SharedLibrary, status: int) -> str:
    text = c_char_p()
    driver.cuGetErrorString(status, byref(text))
    return text.value.decode() if text.value else f"error {status}"
