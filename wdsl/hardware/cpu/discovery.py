"""Describes this machine's CPU as a target."""

import ctypes
from functools import cache

from wdsl.base.errors import InputError, UnavailableError
from wdsl.base.resources import bundled
from wdsl.hardware.cpu import features, toolchain
from wdsl.hardware.host_target import host_target
from wdsl.model import Target


def cpu_target() -> Target:
    """The features are the architecture's name and the paths that this CPU can run."""
    architecture = features.host_architecture()
    found = features.features_among(architecture, _extensions(architecture))
    return host_target("cpu", (architecture, *found), {"compiler": toolchain.compiler().version})


@cache
def _extensions(architecture: str) -> set[str]:
    if architecture == "aarch64":
        return features.arm_extensions()
    if architecture != "x86_64":
        return set()
    try:
        library = toolchain.load_library(bundled("kernels", "cpu", "cpuid.c"))
    except (InputError, OSError) as error:
        raise UnavailableError(f"{toolchain.compiler().version} builds no usable library: {error}") from None
    registers = (ctypes.c_uint32 * 5)()
    library.wdsl_cpuid(registers)
    return features.x86_extensions(*registers)
