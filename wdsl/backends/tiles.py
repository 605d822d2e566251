"""Defines the `Runnable` of an mmt4d kernel on the host, ours or a peer's."""

import time
from collections.abc import Callable

from numpy.lib.stride_tricks import as_strided

from wdsl.backends.on_device import OnDevice
from wdsl.base.arrays import Array
from wdsl.hardware.cpu.memory import HostMemory, line_aligned
from wdsl.model import Job, Timing


class TileCalls(OnDevice[Array]):
    """A backend sets `make_calls(first_copy, calls)`, which loops outside Python."""

    make_calls: Callable[[int, int], object]

    def __init__(self, job: Job, new_bytes: Callable[[int], Array] = line_aligned) -> None:
        super().__init__(job, HostMemory(1, new_bytes))
        first = self.copies[0]
        inputs = (as_strided(first[name], [job.plan.copies * first[name].size]) for name in "ab")
        self.arrays = (first["c"][: job.case.output_bytes], *inputs)
        """These are the bytes of out, lhs and rhs. The copies of an input follow one another with no gap."""
        self._next_copy = 0

    def run(self, calls: int) -> Timing:
        start = time.perf_counter()
        self.make_calls(self._next_copy, calls)
        seconds = time.perf_counter() - start
        self._next_copy = (self._next_copy + calls) % self.plan.copies
        return Timing(seconds)
