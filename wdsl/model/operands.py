"""Operands in memory, and the contract of a backend that runs on them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, Protocol

from wdsl.model.plan import Plan

if TYPE_CHECKING:  # `wdsl check` must start without numpy.
    from wdsl.base.arrays import Array

SHORTEST_SECONDS = 1e-9

Operands = Mapping[str, "Array"]
"""The flat storage of each of a case's tensors, by name. A backend only reads these arrays.

A plain type comes in its numpy or ml_dtypes type, and a block format as ggml's bytes. An output's array is
what the output starts as, between two guard bands that must come back unchanged. An array of two axes
has a row for each of the plan's copies: under `cache = cold`, each copy has a routing of its own.
"""


class Timing(NamedTuple):
    """The time that all the calls of one `run` took together."""

    host_seconds: float
    device_seconds: float | None = None
    deferred_seconds: float = 0.0
    """This is what it took, after the clock had stopped, to turn the last call's result into an array."""

    def seconds(self, clock: str) -> float:
        """By the `device` clock if that is asked for and there is one, else by the host's. Never zero."""
        on_device = self.device_seconds if clock == "device" else None
        return max(self.host_seconds if on_device is None else on_device, SHORTEST_SECONDS)


class Runnable(Protocol):
    """A compiled plan with its buffers. Any method may raise `UnavailableError` to skip the case."""

    @property
    def plan(self) -> Plan:
        """The plan as it really runs. Where a library chooses, this is final after the first `load`."""

    def load(self, operands: Operands) -> None:
        """Take every tensor, and prepare for calls on them. This is untimed, and happens several times."""

    def overwrite(self, **operands: "Array") -> None:
        """Write these inputs and outputs where they lie, in every copy, and prepare nothing again."""

    def read(self, name: str) -> "Array":
        """Give an input's or an output's present storage. It may be a view, which later calls change."""

    def run(self, calls: int) -> Timing:
        """Make so many calls, one after another, and wait for the last."""

    def close(self) -> None:
        """Free everything. The worker goes on to other cases."""


def for_each_copy(data: "Array", copies: int) -> list["Array"]:
    """Give the storage that each copy of an input gets."""
    return list(data) if data.ndim == 2 else [data] * copies
