"""Says which environment variables bear on speed, which are recorded, and which reach ranks and workers."""

import os
import re
import sys

from wdsl.model.backend import backends

_TUNING = (
    *("OMP_NUM_THREADS", "OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "OPENBLAS_NUM_THREADS"),
    *("MKL_NUM_THREADS", "MKL_THREADING_LAYER", "MKL_BLAS_COMPUTE_MODE"),
    *("CUBLAS_EMULATE_SINGLE_PRECISION", "CUBLAS_EMULATE_DOUBLE_PRECISION", "CUBLAS_EMULATION_STRATEGY"),
    *("ZE_FLAT_DEVICE_HIERARCHY", "RADV_PERFTEST", "LP_NUM_THREADS", "LP_NATIVE_VECTOR_WIDTH"),
    *(name for info in backends().values() for name in info.slowed_by),
)
_PLACING = (
    *("OMP_PROC_BIND", "OMP_PLACES", "KMP_AFFINITY"),
    *("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "ZE_AFFINITY_MASK", "ONEAPI_DEVICE_SELECTOR"),
    *("HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"),
    *("GGML_VK_VISIBLE_DEVICES", "MESA_VK_DEVICE_SELECT", "DRI_PRIME"),
)
"""These say where one process runs, which is a launcher's business."""
_GGML_SWITCH = re.compile(r"GGML_(VK|CUDA|METAL|SYCL)_(?!VISIBLE_DEVICES$)")
"""ggml's switches are matched by a pattern, since each release brings new ones."""
_MACOS_LIBRARIES = ("/usr/local/lib", "/opt/homebrew/lib", "/usr/lib")
_LINK_TO_LAUNCHER = re.compile(r"PMI_(FD|PORT)$|PMIX_(?!RANK$|MCA_)|OMPI_MCA_(ess|orte_|pmix)")


def recorded() -> dict[str, str]:
    """Return the variables that go into the record. No other is ever recorded."""
    return _tuning() | _those_set(*_PLACING)


def for_ranks() -> list[str]:
    """List as NAME=VALUE the variables that must hold on every node.

    Open MPI, for one, sends none to other nodes.
    """
    passed_on = _tuning() | _those_set("WDSL_CACHE", "WDSL_GGML_LIB")
    return [f"{name}={value}" for name, value in passed_on.items()]


def outside_mpi() -> dict[str, str]:
    """Return a worker's environment.

    If a library there starts MPI, it must not pass for the rank that started the worker.
    """
    return {name: value for name, value in os.environ.items() if not _LINK_TO_LAUNCHER.match(name)}


def library_search() -> dict[str, str]:
    """Return a worker's library path.

    The Vulkan binding loads a bare name, which macOS seeks in no installer's directory.
    """
    if sys.platform != "darwin":
        return {}
    name, sdk = "DYLD_FALLBACK_LIBRARY_PATH", os.environ.get("VULKAN_SDK")
    return {name: ":".join(filter(None, (os.environ.get(name), sdk and f"{sdk}/lib", *_MACOS_LIBRARIES)))}


def _tuning() -> dict[str, str]:
    return _those_set(*_TUNING, *sorted(filter(_GGML_SWITCH.match, os.environ)))


def _those_set(*names: str) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}
