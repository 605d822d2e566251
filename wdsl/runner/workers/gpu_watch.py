"""Reads a GPU's clocks and throttle reasons, which only NVIDIA's driver gives."""

from contextlib import suppress
from functools import cache
from typing import Any

from wdsl.model import Target

_THROTTLE_REASONS = {
    0x4: "power cap",
    0x8: "hardware slowdown",
    0x20: "heat",
    0x40: "heat",
    0x80: "power brake",
}


class GpuWatch:
    """A watch starts slowly, so make it before warm-up."""

    def __init__(self, target: Target) -> None:
        nvidia = target.type == "gpu" and target.vendor == "nvidia"
        self._handle = _nvidia_handle(target.uuid) if nvidia else None

    def state(self) -> dict[str, Any] | None:
        if (handle := self._handle) is None:
            return None
        import pynvml

        try:
            throttled = pynvml.nvmlDeviceGetCurrentClocksEventReasons(handle)
            return {
                "clock_mhz": pynvml.nvmlDeviceGetClockInfo(handle, pynvml.NVML_CLOCK_SM),
                "max_clock_mhz": pynvml.nvmlDeviceGetMaxClockInfo(handle, pynvml.NVML_CLOCK_SM),
                "memory_clock_mhz": pynvml.nvmlDeviceGetClockInfo(handle, pynvml.NVML_CLOCK_MEM),
                "throttle": sorted({name for bit, name in _THROTTLE_REASONS.items() if throttled & bit}),
            }
        except pynvml.NVMLError:
            return None


@cache
def _nvidia_handle(uuid: str) -> Any:
    with suppress(ImportError):
        import pynvml

        with suppress(pynvml.NVMLError):
            pynvml.nvmlInit()
            return pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{uuid}")
    return None
