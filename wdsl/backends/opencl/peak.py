"""Measures an OpenCL device's ceilings."""

from wdsl.backends.gpu_c import peak as kernels
from wdsl.hardware.opencl.device import Device
from wdsl.model import Target


def peak(target: Target) -> dict[str, float]:
    return kernels.peak(Device(target))
