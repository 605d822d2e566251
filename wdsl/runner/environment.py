"""The record's account of the machine."""

import os
import platform
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import psutil

from wdsl import host
from wdsl.record import Environment
from wdsl.version import __version__

_VARIABLES = (
    *("OMP_NUM_THREADS", "OMP_PROC_BIND", "OMP_PLACES", "OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "KMP_AFFINITY"),
    *("OPENBLAS_NUM_THREADS", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "NPY_DISABLE_CPU_FEATURES"),
    *(
        "MKL_NUM_THREADS",
        "MKL_ENABLE_INSTRUCTIONS",
        "MKL_CBWR",
        "MKL_THREADING_LAYER",
        "MKL_BLAS_COMPUTE_MODE",
    ),
    *("CUDA_VISIBLE_DEVICES", "CUDA_LAUNCH_BLOCKING", "NVIDIA_TF32_OVERRIDE"),
    *("ZE_AFFINITY_MASK", "ZE_FLAT_DEVICE_HIERARCHY", "ONEAPI_DEVICE_SELECTOR"),
    *(
        "VK_INSTANCE_LAYERS",
        "WDSL_VULKAN_VALIDATE",
        "RADV_PERFTEST",
        "LP_NUM_THREADS",
        "LP_NATIVE_VECTOR_WIDTH",
    ),
    *("GGML_VK_DISABLE_COOPMAT", "GGML_VK_DISABLE_COOPMAT2", "GGML_VK_DISABLE_INTEGER_DOT_PRODUCT"),
    *("GGML_VK_DISABLE_F16", "GGML_VK_DISABLE_BFLOAT16", "GGML_VK_DISABLE_MMVQ", "GGML_VK_FORCE_MMVQ"),
    "GGML_VK_VISIBLE_DEVICES",
)
"""No other variable is ever recorded."""


def describe() -> Environment:
    """As a run starts; the devices that ran are added at its end."""
    versions = {"wdsl": __version__, "python": platform.python_version()}
    for package in ("numpy", "ml_dtypes"):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return Environment(
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        system=f"{platform.system()} {platform.release()} {platform.machine()}",
        cpu={
            "name": host.cpu_name(),
            "model": host.cpu_model(),
            "cores": host.usable_cores(),
            "governor": host.read_text(Path("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor")) or None,
            "load": round(psutil.getloadavg()[0], 2),
        },
        versions=versions,
        variables={name: os.environ[name] for name in _VARIABLES if name in os.environ},
    )
