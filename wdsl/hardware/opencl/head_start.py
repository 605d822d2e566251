"""Lets the host enqueue a batch of short calls before the device starts on the first.

OpenCL cannot record commands and replay them, and a driver may take longer over a launch (8 us and more,
with an H100) than the kernel runs. The device's clock would then time the host. Waiting on a user event is
no cure: the driver launches just as slowly once it fires. So an untimed kernel spins ahead of the batch.
"""

import numpy as np
import pyopencl as cl

from wdsl.base.resources import bundled
from wdsl.hardware.c_source import read_source
from wdsl.hardware.opencl.memory import Queue
from wdsl.hardware.opencl.program import build

_TRIAL_TURNS = 100_000


class HeadStart:
    def __init__(self, device: Queue) -> None:
        self._queue = device.queue
        program = build(device, read_source(bundled("kernels", "opencl", "head_start.cl")))
        self._kernel = cl.Kernel(program, "spin")
        self._kernel.set_arg(0, device.allocate("a sink", 4)[0])
        trial = self._spin(_TRIAL_TURNS)
        trial.wait()
        self._turn_seconds = max(seconds_between(trial, trial) / _TRIAL_TURNS, 1e-10)

    def give(self, seconds: float) -> cl.Event:
        return self._spin(int(seconds / self._turn_seconds))

    def _spin(self, turns: int) -> cl.Event:
        self._kernel.set_arg(1, np.uint32(turns))
        event = cl.enqueue_nd_range_kernel(self._queue, self._kernel, (1,), (1,))
        self._queue.flush()
        return event


def seconds_between(first: cl.Event, last: cl.Event) -> float:
    """Return the time from the start of one event to the end of the other, by the device's clock."""
    return (last.profile.end - first.profile.start) * 1e-9
