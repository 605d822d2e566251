"""The `cpu` backend: C kernels, compiled at run time."""

import ctypes
from functools import cache

from wdsl.backends import prepare_by_kind
from wdsl.base.errors import InputError, UnavailableError
from wdsl.base.resources import bundled
from wdsl.devices.cpu import features, toolchain
from wdsl.model.backend import Backend
from wdsl.model.operands import Runnable
from wdsl.model.plan import Job
from wdsl.model.target import Target, host_target


def probe(backend: Backend) -> list[Target]:
    """The features are the architecture's name and the paths that this CPU can run."""
    architecture = features.host_architecture()
    found = features.features_among(architecture, _extensions(architecture))
    return [host_target("cpu", (architecture, *found), {"compiler": toolchain.compiler().version})]


def prepare(job: Job) -> Runnable:
    return prepare_by_kind(__name__, job)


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
