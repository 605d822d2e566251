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
    """A pass is `partial` if an operand set could not cover all of k, and `weak` if its bound is loose."""
    fault: str | None = None
    """This is None if the pass held. Otherwise it names the first bad elements, and any likely cause."""
    note: str | None = None
    """This says why the pass was not full."""
    coverage: float | None = None
    """The exact pass gives the least share of k that an operand set covered."""
    bound: float | None = None
    """The bounded pass gives the norm of the bound over the norm of the reference."""
    error: float | None = None
    """The bounded pass gives the norm of the error over the norm of the reference."""
    calls: int | None = None
    """The fresh pass checked so many calls, each on new values of b."""
    seed: int | None = None
    """The fresh pass's values follow from this random number."""


class GroupMeasurement(Struct, frozen=True):
    """One group of MPI ranks in one round."""

    ranks: tuple[int, ...]
    device: str
    host: str
    status: Status
    seconds: float | None
    """A call took this long by the case's stat, from the group's earliest start to its latest end."""


class Measurement(Struct, frozen=True, kw_only=True, omit_defaults=True):
    status: Status
    reason: str | None = None
    plan: Plan | None = None
    samples: tuple[float, ...] = ()
    """Each sample is the seconds of one call."""
    inner: int = 0
    stopped: str | None = None
    """This says why sampling stopped."""
    speedups: tuple[float, ...] = ()
    """Where the case took turns with its baseline, this has the speedup in each pair of turns."""
    exact: Check | None = None
    bounded: Check | None = None
    fresh: Check | None = None
    quantization_loss: float | None = None
    inputs_sha256: str | None = None
    calibration_seconds: float | None = None
    """A fixed loop took this long on the host, beside these samples."""
    gpu_state: dict[str, Any] | None = None
    warnings: tuple[str, ...] = ()
    groups: tuple[GroupMeasurement, ...] | None = None
    dump: str | None = None
    code: dict[str, str] = {}
    """The worker read these files of the user's, which are given as the record holds them."""


def headline(stat: str, samples: Sequence[float]) -> float:
    """Give the time that a case's `stat` picks."""
    if stat == "min":
        return min(samples)
    return statistics.fmean(samples) if stat == "mean" else statistics.median(samples)
