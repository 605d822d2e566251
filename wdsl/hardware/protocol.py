"""Says what every device offers.

Nothing here knows of matmul: there are only bytes, programs and launches.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol, TypeVar

from wdsl.base.arrays import Array
from wdsl.model import Constants, Launch, Timing

Buffer = TypeVar("Buffer")
Program = TypeVar("Program")
Source = TypeVar("Source", contravariant=True)

Steps = Sequence[tuple[Program, Launch]]
"""A call launches these in order, each from its program."""

Copies = Sequence[Mapping[str, Buffer]]
"""Successive calls take their buffers from these in turn."""

Timer = Callable[[int], Timing]
"""A timer makes so many calls, waits for the last, and gives their time."""


class Memory(Protocol[Buffer]):
    """This is a device's memory, opened for one case.

    A backend for another project's library needs no more.
    """

    def allocate(self, what: str, size_bytes: int, copies: int = 1) -> list[Buffer]:
        """Give buffers that last until `close`. `what` names them in the skip if there is no room."""

    def after(self, buffer: Buffer, skipped_bytes: int) -> Buffer:
        """Give the rest of a buffer."""

    def write(self, buffers: Sequence[Buffer], data: Array) -> None:
        """Put the bytes of a contiguous array at the start of each buffer."""

    def read(self, buffer: Buffer, size_bytes: int) -> Array:
        """Give a buffer's first bytes. They may be a view, which changes with the buffer."""

    def close(self) -> None:
        """Free all that was made for the case."""


class Device(Memory[Buffer], Protocol[Buffer, Program, Source]):
    """A device has memory, and also builds kernels and launches them."""

    def build(self, source: Source, constants: Constants) -> Program: ...

    def timer(self, steps: Steps[Program], copies: Copies[Buffer], clock: str = "host") -> Timer: ...
