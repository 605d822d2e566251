"""The `Runnable` of the backends that launch wdsl's kernels on a device with memory of its own."""

import dataclasses
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol, TypeVar

from wdsl.base.arrays import Array
from wdsl.model.operands import Operands, Timing
from wdsl.model.plan import Plan


class Buffers(Protocol):
    def write_a(self, a: Array) -> None: ...

    def overwrite(self, b: Array, c: Array) -> None: ...

    def stored_b(self) -> Array: ...

    def result(self) -> Array: ...


class Timer(Protocol):
    def run(self, calls: int) -> Timing: ...


class Owner(Protocol):
    """Of all that one case has made on the device."""

    def close(self) -> None: ...


AnyOwner = TypeVar("AnyOwner", bound=Owner)


@dataclasses.dataclass
class OnDevice:
    plan: Plan
    owner: Owner
    buffers: Buffers
    timer: Timer
    lay_out_a: Callable[[Array], Array] | None = None
    """Turns `a` into what the kernel reads, where that is not the case's own storage."""
    _loaded_a: weakref.ref[Array] | None = dataclasses.field(default=None, init=False)

    def load(self, operands: Operands) -> None:
        """The exact pass may bring dozens of `b` for one read-only `a`, which is laid out and sent once."""
        a = operands.a
        if self._loaded_a is None or self._loaded_a() is not a:
            self.buffers.write_a(self.lay_out_a(a) if self.lay_out_a else a)
        self._loaded_a = None if a.flags.writeable else weakref.ref(a)
        self.overwrite(operands.b, operands.c)

    def overwrite(self, b: Array, c: Array) -> None:
        self.buffers.overwrite(b, c)

    def stored_b(self) -> Array:
        return self.buffers.stored_b()

    def run(self, calls: int) -> Timing:
        return self.timer.run(calls)

    def result(self) -> Array:
        return self.buffers.result()

    def close(self) -> None:
        self.owner.close()


@contextmanager
def closed_on_error(owner: AnyOwner) -> Iterator[AnyOwner]:
    try:
        yield owner
    except BaseException:
        owner.close()
        raise
