"""Describes the machine's CPU as the target of any backend that runs on it."""

from wdsl.base import host
from wdsl.model import Target

_USUAL_CACHE_BYTES = {1: 32 << 10, 2: 512 << 10}


def host_target(
    backend: str,
    features: tuple[str, ...] = (),
    versions: dict[str, str] | None = None,
    family: str | None = None,
) -> Target:
    """Describe the CPU as a target, with the limits `cores`, `l1_bytes`, `l2_bytes` and `l3_bytes`."""
    caches = host.cache_bytes()
    sizes = {f"l{level}_bytes": (_USUAL_CACHE_BYTES | caches).get(level, 0) for level in (1, 2, 3)}
    return Target(
        backend=backend,
        name=host.cpu_name(),
        type="cpu",
        family=family,
        vendor=host.vendor_word(host.cpu_name()),
        features=features,
        limits={"cores": host.usable_cores()} | sizes,
        memory_bytes=host.memory_bytes(),
        cache_bytes=host.last_level_bytes(caches),
        versions=versions or {},
    )
