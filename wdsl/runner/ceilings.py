"""Caches measured ceilings by device and driver, and works out each result's share of them."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from wdsl.base.files import write_atomically
from wdsl.base.resources import cache_directory
from wdsl.model import Result, Target
from wdsl.model.backend import backends

BACKENDS = [name for name, info in backends().items() if not info.peer]
"""Only our own backends have kernels to measure with."""
_SLACK = 1.05
_TOO_FAST = "faster than the measured ceiling: distrust this time, or run `wdsl devices --peak` again"


class _Cached(Struct):
    driver: str
    cores: int | None
    ceilings: dict[str, float]


def save(target: Target, ceilings: dict[str, float]) -> None:
    """Keep the best rates ever measured with this driver and core count, as noise only lowers a rate."""
    cores, earlier = target.limits.get("cores"), _read(target.name, target.backend)
    if earlier and (earlier.driver, earlier.cores) == (target.driver, cores):
        ceilings = _best(earlier.ceilings, ceilings)
    cached = _Cached(target.driver, cores, ceilings)
    with suppress(OSError):
        write_atomically(_path(target.name, target.backend), msgspec.json.encode(cached))


def load(targets: Iterable[Target]) -> dict[str, dict[str, float]]:
    """Load the best that any backend reached, by device name. A new driver or core count voids an entry."""
    found: dict[str, dict[str, float]] = {}
    stale = set()
    for target in targets:
        for backend in BACKENDS:
            if cached := _read(target.name, backend):
                other_driver = backend == target.backend and cached.driver != target.driver
                if other_driver or (target.type == "cpu" and cached.cores != target.limits.get("cores")):
                    stale.add(target.name)
                found[target.name] = _best(found.get(target.name, {}), cached.ceilings)
    return {name: ceilings for name, ceilings in found.items() if name not in stale}


def with_share(result: Result, target: Target, ceilings: dict[str, float]) -> Result:
    """Add the result's share of the arithmetic ceiling, or of the bandwidth ceiling if that is larger.

    Bandwidth counts only if the operands cannot have been in cache.
    """
    case, plan = result.case, result.plan
    if not (plan and result.rate and result.bandwidth) or not case.is_product or plan.mul not in ceilings:
        return result
    each_thread = ceilings.get(f"{plan.mul} on one thread", ceilings[plan.mul])
    share = result.rate / case.group / min(ceilings[plan.mul], each_thread * (plan.threads or 1))
    if "bandwidth" in ceilings and (
        case.cache == "cold" or result.work.input_bytes > 2 * target.cache_bytes > 0
    ):
        share = max(share, result.bandwidth / case.group / ceilings["bandwidth"])
    warnings = (_TOO_FAST,) if share > _SLACK else ()
    return replace(result, ceiling_share=share, warnings=result.warnings + warnings)


def _best(ceilings: dict[str, float], others: dict[str, float]) -> dict[str, float]:
    return ceilings | {name: max(rate, ceilings.get(name, 0.0)) for name, rate in others.items()}


def _read(device: str, backend: str) -> _Cached | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(_path(device, backend).read_bytes(), type=_Cached)
    return None


def _path(device: str, backend: str) -> Path:
    return cache_directory("ceilings") / f"{backend}-{hashlib.sha256(device.encode()).hexdigest()[:16]}.json"
