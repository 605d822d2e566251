"""Does the arithmetic of buffers and grids."""

from collections.abc import Sequence

from wdsl.base.errors import UnavailableError


def ceil_div(value: int, step: int) -> int:
    return -(-value // step)


def round_up(value: int, step: int) -> int:
    return ceil_div(value, step) * step


def require_within(what: str, sizes: Sequence[int], limits: Sequence[int], device: str) -> None:
    """Skip the case unless each axis of a launch is within the device's limit for it."""
    for axis, size, limit in zip("xyz", sizes, limits, strict=False):
        if size > limit:
            raise UnavailableError(f"it needs {size:,} {what} along {axis} and {device} allows {limit:,}")
