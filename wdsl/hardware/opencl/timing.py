"""Runs calls back to back on a device's in-order queue, and times whole chains of kernels."""

import time
from collections.abc import Callable

import pyopencl as cl

from wdsl.hardware.opencl.head_start import HeadStart, seconds_between
from wdsl.hardware.opencl.memory import Queue
from wdsl.model import Timing

Submit = Callable[[int], tuple[cl.Event, cl.Event]]
"""A `Submit` enqueues so many calls. Its first event starts before them, and its second ends after them."""

_BATCH_SECONDS = 0.02
_BATCH_CALLS = 128
_LONGEST_LAUNCH_SECONDS = 2e-4
"""A call that holds the host for longer is waiting on the device, and a head start would only add to that."""


class Timer:
    """Keeps at most two short batches of calls in flight: the device never waits, nor does a display.

    Where a GPU's own clock is the `clock` and its calls are hardly longer than their launches, each batch
    gets a head start, which is left out of both times.
    """

    def __init__(self, device: Queue, submit: Submit, clock: str = "host") -> None:
        self._device = device
        self._submit = submit
        self._may_lead = clock == "device" and device.target.type == "gpu"
        self._batch_calls = 1
        self._lead_seconds = 0.0  # for each call of a batch
        self._head_start: HeadStart | None = None

    def run(self, calls: int) -> Timing:
        if self._lead_seconds and not self._head_start:
            self._head_start = HeadStart(self._device)
        started, launch_seconds = time.perf_counter(), 0.0
        leads: list[cl.Event] = []
        batches: list[tuple[cl.Event, cl.Event]] = []
        for done in range(0, calls, self._batch_calls):
            count = min(self._batch_calls, calls - done)
            if self._lead_seconds and self._head_start:
                leads.append(self._head_start.give(self._lead_seconds * (count + 1)))
            launch_seconds -= time.perf_counter()
            batches.append(self._submit(count))
            self._device.queue.flush()
            launch_seconds += time.perf_counter()
            if len(batches) > 1:
                batches[-2][1].wait()
        self._device.queue.finish()
        host_seconds = time.perf_counter() - started - sum(seconds_between(lead, lead) for lead in leads)
        if calls:
            self._batch_calls = max(
                1, min(_BATCH_CALLS, int(_BATCH_SECONDS * calls / max(host_seconds, 1e-9)))
            )
        if not self._device.target.device_clock:
            return Timing(host_seconds)

        device_seconds = sum(seconds_between(*batch) for batch in batches)
        if calls:
            starved = device_seconds < 2 * launch_seconds < 2 * _LONGEST_LAUNCH_SECONDS * calls
            self._lead_seconds = 1.5 * launch_seconds / calls if starved and self._may_lead else 0.0
        return Timing(host_seconds, device_seconds)


def between_markers(device: Queue, enqueue_call: Callable[[], object]) -> Submit:
    """Put markers around a library's calls, since its own event covers only the last of its kernels."""

    def submit(calls: int) -> tuple[cl.Event, cl.Event]:
        begin = cl.enqueue_marker(device.queue)
        for _ in range(calls):
            enqueue_call()
        return begin, cl.enqueue_marker(device.queue)

    return submit
