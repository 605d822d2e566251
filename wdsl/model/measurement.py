"""What a worker brings back from one round of one case."""

import statistics
from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from wdsl.model.plan import Plan

Status = Literal["ok", "wrong", "failed", "skipped"]


class Check(Struct, frozen=True, omit_defaults=True):
    """The outcome of one verification pass."""

    strength: Literal["full", "partial", "weak", "none"]
    """`partial`: some operand set could not run or cover all of k. `weak`: the bound is near the result."""
    fault: str | None = None
    """None if the pass held; else the first bad elements, their pattern and any cause that can be told."""
    note: str | None = None
    """Why the pass was not full."""
    coverage: float | None = None
    """Exact pass: the least share of k that an operand set covered."""
    bound: float | None = None
    """Bounded pass: the norm of the bound over the norm of the reference."""
    error: float | None = None
    """Bounded pass: the norm of the error over the norm of the reference."""
    calls: int | None = None
    """Fresh pass: how many calls were checked, each on new values of b."""
    seed: int | None = None
    """Fresh pass: the random number that those values follow from."""


class GroupMeasurement(Struct, frozen=True):
    """One group of MPI ranks in one round."""

    ranks: tuple[int, ...]
    device: str
    host: str
    status: Status
    seconds: float | None
    """A call, by the case's stat, from the group's earliest start to its latest end."""


class Measurement(Struct, frozen=True, kw_only=True, omit_defaults=True):
    status: Status
    reason: str | None = None
    plan: Plan | None = None
    samples: tuple[float, ...] = ()
    """Seconds a call."""
    inner: int = 0
    stopped: str | None = None
    """Why sampling stopped."""
    exact: Check | None = None
    bounded: Check | None = None
    fresh: Check | None = None
    quantization_loss: float | None = None
    inputs_sha256: str | None = None
    calibration_seconds: float | None = None
    """What a fixed loop took on the host beside these samples."""
    gpu_state: dict[str, Any] | None = None
    warnings: tuple[str, ...] = ()
    groups: tuple[GroupMeasurement, ...] | None = None
    dump: str | None = None
    code: dict[str, str] = {}
    """The user's files that the worker read, as the record holds them."""


def headline(stat: str, samples: Sequence[float]) -> float:
    """The time that a case's `stat` picks."""
    if stat == "min":
        return min(samples)
    return statistics.fmean(samples) if stat == "mean" else statistics.median(samples)
