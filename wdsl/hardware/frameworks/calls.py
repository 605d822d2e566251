"""Times a library's calls: from CUDA graphs on an NVIDIA GPU, and by the host's clock on any other device."""

import time
from typing import Any

from wdsl.hardware.cuda.graphs import Enqueue, Replay
from wdsl.hardware.frameworks import Arrays
from wdsl.model import Timing


class HostLoop:
    """Makes calls that take `copies` sets of operands in turn, and waits for the device after the last."""

    def __init__(self, arrays: Arrays, call: Enqueue, copies: int) -> None:
        self._arrays, self._call, self._copies = arrays, call, copies
        self._next_copy = 0
        self.returned: Any = None

    def run(self, calls: int) -> Timing:
        started = time.perf_counter()
        for number in range(self._next_copy, self._next_copy + calls):
            self.returned = self._call(number % self._copies)
        self._arrays.wait()
        seconds = time.perf_counter() - started
        self._next_copy = (self._next_copy + calls) % self._copies
        return Timing(seconds)

    def close(self) -> None:
        self.returned = None


def warmed_up(arrays: Arrays, call: Enqueue, copies: int) -> HostLoop | Replay:
    """Call once on each copy before anything is captured, since a first call may compile or allocate."""
    loop = HostLoop(arrays, call, copies)
    loop.run(copies)
    return loop if arrays.stream is None else Replay(arrays.stream, call, copies)
