"""Finds facts about the machine that this process runs on, with a fallback for each on every system."""

import os
import platform
import re
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import psutil

THREADS = Path("/proc/self/task")
_CPUS = Path("/sys/devices/system/cpu")
_CGROUP_MOUNT = re.compile(r"^\S+ \S+ \S+ (\S+) (\S+) .* - (cgroup2?) \S+ (\S+)$", re.MULTILINE)
_VENDORS = ("nvidia", "amd", "intel", "apple", "qualcomm", "arm", "mesa")


def vendor_word(text: str) -> str:
    """Find a target's `vendor` in the name of a device or of its maker."""
    lowered = text.lower().replace("advanced micro devices", "amd")
    return next((vendor for vendor in _VENDORS if vendor in lowered), "")


@cache
def cpu_name() -> str:
    named = _cpu_info().get("model name") or _sysctl("machdep.cpu.brand_string")
    return named or platform.processor() or platform.machine()


def cpu_model() -> str:
    """Return the model numbers, which tell generations apart where a virtual machine names all alike."""
    keys = ("cpu family", "model", "stepping", "CPU implementer", "CPU part")
    return ", ".join(f"{key} {_cpu_info()[key]}" for key in keys if key in _cpu_info())


@cache
def _cpu_info() -> dict[str, str]:
    first = read_text(Path("/proc/cpuinfo")).partition("\n\n")[0]
    pairs = (line.partition(":") for line in first.splitlines())
    return {key.strip(): " ".join(value.split()) for key, _, value in pairs}


def allowed_cores() -> list[set[int]]:
    """Group the logical CPUs that this thread may use by physical core. The list is empty if unknown."""
    cores: dict[str, set[int]] = {}
    for cpu in sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else ():
        cores.setdefault(_core_of(cpu), set()).add(cpu)
    return list(cores.values())


@cache
def _core_of(cpu: int) -> str:
    return read_text(_CPUS / f"cpu{cpu}/topology/thread_siblings_list") or str(cpu)


def thread_ids() -> list[int]:
    """List this process's threads. The list is empty where the system does not tell."""
    try:
        return [int(thread.name) for thread in THREADS.iterdir()]
    except OSError:
        return []


def usable_cores() -> int:
    """Count the physical cores that this process may use, within its container's or its job's quota."""
    cores = len(allowed_cores()) or psutil.cpu_count(logical=False) or os.cpu_count() or 1
    for group in _cgroups("cpu"):
        version_1 = (read_text(group / f"cpu.cfs_{name}_us") for name in ("quota", "period"))
        quota, period = read_text(group / "cpu.max").split() or version_1
        if quota.isdigit():
            cores = min(cores, int(quota) // int(period))
    return max(1, cores)


def memory_bytes() -> int:
    """Return the machine's memory, or the container's or the job's limit if that is less."""
    names = ("memory.max", "memory.limit_in_bytes")
    limits = (read_text(group / name) for group in _cgroups("memory") for name in names)
    return min([int(psutil.virtual_memory().total), *map(int, filter(str.isdigit, limits))])


def _cgroups(controller: str) -> Iterator[Path]:
    """Yield this process's control groups of either version, and their parents, which limit it too."""
    own = {}
    for line in read_text(Path("/proc/self/cgroup")).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = Path(path)
    for root, mount, kind, options in _CGROUP_MOUNT.findall(read_text(Path("/proc/self/mountinfo"))):
        if kind in own and (kind == "cgroup2" or controller in options.split(",")):
            # A container may have only its own part of the tree mounted.
            below = own[kind].relative_to(root) if own[kind].is_relative_to(root) else Path()
            yield from (mount / group for group in (below, *below.parents))


def read_text(path: Path) -> str:
    """Read a system file. The text is empty where this system has no such file."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


@cache
def cache_bytes() -> dict[int, int]:
    """Return the size of one data cache at each level."""
    sizes = {}
    for index in _CPUS.glob("cpu0/cache/index*"):
        size = read_text(index / "size")
        if read_text(index / "type") != "Instruction" and size.endswith("K"):
            sizes[int(read_text(index / "level"))] = int(size[:-1]) << 10
    for level, name in enumerate(("hw.l1dcachesize", "hw.l2cachesize", "hw.l3cachesize"), 1):
        if (size := _sysctl(name)).isdigit() and int(size):
            sizes[level] = int(size)
    return sizes


def last_level_bytes(caches: dict[int, int]) -> int:
    """Add up all the last-level caches, since a server has one for each socket or chiplet."""
    if not caches:
        return 0
    level = str(max(caches))
    indexes = (index for index in _CPUS.glob("cpu*/cache/index*") if read_text(index / "level") == level)
    return caches[max(caches)] * max(1, len({read_text(index / "shared_cpu_list") for index in indexes}))


def _sysctl(name: str) -> str:
    if platform.system() != "Darwin":
        return ""
    return subprocess.run(["sysctl", "-n", name], capture_output=True, text=True, check=False).stdout.strip()
