"""Defines the `Runnable` that keeps a case's tensors in any device's memory."""

import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from wdsl.base.arrays import Array
from wdsl.formats.codec import numpy_type
from wdsl.formats.matrices import Matrices
from wdsl.hardware.protocol import Buffer, Device, Memory, Program, Timer
from wdsl.model import Job, Matmul, Operands, Runnable, Timing

Closable = TypeVar("Closable", bound=Memory[Any] | Runnable)


class Layout(NamedTuple):
    """A layout says how a kernel wants a tensor stored, where that is not as the case stores it."""

    size_bytes: int
    arrange: Callable[..., Array]
    absorbs: tuple[str, ...] = ()
    """These tensors go into the same buffer. `arrange` gets them by name, after the tensor itself."""


def repacked(case: Matmul, size_bytes: int, repack: Callable[[Matrices], Array]) -> dict[str, Layout]:
    """Keep a quantized A in one buffer, with any scales and zero points."""
    apart = tuple(name for name in case.parts_of_a if name != "a")
    return {"a": Layout(size_bytes, lambda a, **rest: repack(case.quantized({"a": a, **rest})), apart)}


class OnDevice(Generic[Buffer]):
    """Allocates and fills the buffers. A backend then sets `timer`, or overrides `run`."""

    timer: Timer
    setup: Timer | None = None
    """This runs the plan's setup launches. It follows every write, as OpenCL may move a buffer then."""

    def __init__(self, job: Job, memory: Memory[Buffer], layouts: Mapping[str, Layout] | None = None) -> None:
        self.plan, self.memory = job.plan, memory
        self._tensors, self._layouts = job.case.tensors, layouts or {}
        self._absorbed = {name for layout in self._layouts.values() for name in layout.absorbs}
        self._together = set(job.case.parts_of_a if isinstance(job.case, Matmul) else ())
        self._stored: dict[str, list[Buffer]] = {}
        self._loaded: dict[str, weakref.ref[Array]] = {}
        self._as_given: dict[str, Array] = {}
        self.copies: list[dict[str, Buffer]] = [{} for _ in range(job.plan.copies)]
        """Kernels get their buffers from here, by name.

        Each copy has its own inputs and whatever describes them, and all share the rest.
        """
        for name, tensor in self._tensors.items():
            size_bytes = self._layouts[name].size_bytes if name in self._layouts else tensor.storage_bytes
            if tensor.role == "output":
                self._stored[name] = memory.allocate(name, size_bytes)
                self._share(name, memory.after(self._stored[name][0], tensor.guard_bytes))
            elif name not in self._absorbed:
                self._stored[name] = self._give_each_copy(name, size_bytes)
        set_up = {launch.arguments[0] for launch in job.plan.launches if launch.setup}
        for name, size_bytes in job.plan.scratch.items():
            if name in set_up:
                self._give_each_copy(name, size_bytes)
            else:
                self._share(name, memory.allocate(name, size_bytes)[0])

    def load(self, operands: Operands) -> None:
        """The exact pass may bring dozens of inputs for the same read-only weights, which are sent once.

        The tensors that hold A are sent together.
        """
        new = {
            name
            for name in operands
            if name not in self._loaded or self._loaded[name]() is not operands[name]
        }
        new |= self._together if new & self._together else set()
        self.overwrite(**{name: data for name, data in operands.items() if name in new})
        for name, data in operands.items():
            if self._tensors[name].role == "weights" and not data.flags.writeable:
                self._loaded[name] = weakref.ref(data)

    def overwrite(self, **operands: Array) -> None:
        for name, data in operands.items():
            self._loaded.pop(name, None)
            if layout := self._layouts.get(name):
                absorbed = {each: operands[each] for each in layout.absorbs}
                self.memory.write(self._stored[name], layout.arrange(data, **absorbed))
                if name == "b":  # Verification reads b back, and a layout cannot be undone.
                    self._as_given[name] = data.copy()
            elif name not in self._absorbed:
                write_copies(self.memory, self._stored[name], data)
        if self.setup:
            self.setup(len(self.copies))

    def read(self, name: str) -> Array:
        if name in self._as_given:
            return self._as_given[name]
        tensor = self._tensors[name]
        return self.memory.read(self._stored[name][0], tensor.storage_bytes).view(numpy_type(tensor.type))

    def run(self, calls: int) -> Timing:
        return self.timer(calls)

    def close(self) -> None:
        self.memory.close()
        self._stored.clear()
        self.copies.clear()

    def _give_each_copy(self, name: str, size_bytes: int) -> list[Buffer]:
        buffers = self.memory.allocate(name, size_bytes, len(self.copies))
        for copy, buffer in zip(self.copies, buffers, strict=True):
            copy[name] = buffer
        return buffers

    def _share(self, name: str, buffer: Buffer) -> None:
        for copy in self.copies:
            copy[name] = buffer


def write_copies(memory: Memory[Buffer], buffers: Sequence[Buffer], data: Array) -> None:
    """Write an operand into all its copies. It may have a row for each."""
    if data.ndim == 1:
        memory.write(buffers, data)
        return
    for buffer, row in zip(buffers, data, strict=True):
        memory.write([buffer], row)


def launching(
    job: Job,
    device: Device[Buffer, Program, Any],
    programs: Sequence[Program],
    layouts: Mapping[str, Layout] | None = None,
) -> Runnable:
    """Make a runnable of the plan's launches. `programs` has a program for each launch, in the same order."""
    runnable = OnDevice(job, device, layouts)
    steps = list(zip(programs, job.plan.launches, strict=True))
    if beforehand := [(program, launch) for program, launch in steps if launch.setup]:
        runnable.setup = device.timer(beforehand, runnable.copies)
    in_a_call = [(program, launch) for program, launch in steps if not launch.setup]
    runnable.timer = device.timer(in_a_call, runnable.copies, job.plan.clock)
    return runnable


def seed_for_each_group(job: Job) -> dict[str, Layout]:
    """dot4's kernels step their seed after each call, so each work-group has a word of its own."""
    [groups] = job.plan.launches[0].groups
    return {"seed": Layout(4 * groups, lambda seed: np.repeat(seed, groups))}


@contextmanager
def closed_on_error(owner: Closable) -> Iterator[Closable]:
    try:
        yield owner
    except BaseException:
        owner.close()
        raise
