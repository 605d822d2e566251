"""Checks that the host has room for operands and checks. A plan counts only what the device needs."""

from wdsl.base import host
from wdsl.base.errors import UnavailableError


def require_host_memory(needed_bytes: int) -> None:
    if needed_bytes > (present_bytes := host.memory_bytes()):
        raise UnavailableError(
            f"its operands and their checks need about {needed_bytes >> 20:,} MiB of host memory, "
            f"and this machine has {present_bytes >> 20:,} MiB"
        )
