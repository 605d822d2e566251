"""Describes the machine for the record."""

import platform
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import psutil

from wdsl.base import host
from wdsl.base.version import __version__
from wdsl.model.record import Environment
from wdsl.runner import variables


def describe() -> Environment:
    """Describe the machine as a run starts. The devices that ran are added at its end."""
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
        variables=variables.recorded(),
    )
