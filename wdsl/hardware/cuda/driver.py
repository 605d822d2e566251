"""Calls CUDA's driver, and turns its statuses into exceptions."""

from contextlib import ExitStack
from functools import cache
from importlib import import_module
from typing import Any

from wdsl.base.errors import UnavailableError
from wdsl.hardware.cuda.visible import visible_uuids


class DriverError(RuntimeError):
    """The driver refused a call, or a kernel has faulted."""


def bindings(name: str) -> Any:
    """Import `driver` or `nvrtc`. Their functions return a status, followed by any results."""
    try:
        return import_module(f"cuda.bindings.{name}")
    except ImportError:
        raise UnavailableError(
            "NVIDIA's cuda-bindings is not installed; install wdsl's extra `cuda`"
        ) from None


@cache
def api() -> Any:
    """Start the driver, and give its functions and types."""
    if not visible_uuids():
        raise UnavailableError("CUDA sees no GPU; check `nvidia-smi` and CUDA_VISIBLE_DEVICES")
    driver = bindings("driver")
    driver.cuInit(0)
    return driver


def call(function: str, *arguments: Any) -> Any:
    """Call the driver, and return its first result. A lack of memory is a skip."""
    status, *results = getattr(api(), function)(*arguments)
    if status:
        kind = UnavailableError if status == api().CUresult.CUDA_ERROR_OUT_OF_MEMORY else DriverError
        raise kind(f"{function}: {api().cuGetErrorString(status)[1].decode()}")
    return results[0] if results else None


def create(function: str, *arguments: Any, destroy: str, cleanup: ExitStack) -> Any:
    """Make one of the driver's objects. Its release may fail, as everything does after a kernel's fault."""
    created = call(function, *arguments)
    cleanup.callback(getattr(api(), destroy), created)
    return created


def version() -> tuple[int, int]:
    """Return the newest version of CUDA that the driver supports."""
    number = call("cuDriverGetVersion")
    return number // 1000, number % 1000 // 10


def make_current(index: int) -> None:
    call("cuCtxSetCurrent", _primary_context(index))


def synchronize() -> None:
    """Wait for every stream of the current GPU."""
    call("cuCtxSynchronize")


@cache
def _primary_context(index: int) -> Any:
    """Return the context that cuBLAS, PyTorch and CuPy use too."""
    return call("cuDevicePrimaryCtxRetain", call("cuDeviceGet", index))
