"""Runs calls back to back on a device's in-order queue, and times whole chains of kernels."""

import ctypes
import math
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, cycle, islice
from operator import call
from typing import Any

import numpy as np
import pyopencl as cl

from wdsl.backends.opencl.device import Device
from wdsl.backends.opencl.head_start import HeadStart, seconds_between
from wdsl.errors import UnavailableError
from wdsl.operands import Timing

Submit = Callable[[int], tuple[cl.Event, cl.Event]]
"""Enqueues so many calls. The first event starts before them, and the second ends after them."""

_BATCH_SECONDS = 0.02
_BATCH_CALLS = 128
_LONGEST_LAUNCH_SECONDS = 2e-4
"""A call that holds the host for longer is waiting on the device, and a head start would only add to that."""


class Timer:
    """Keeps at most two short batches of calls in flight: the device never waits, nor does a display.

    Where a GPU's own clock is the `clock` and its calls are hardly longer than their launches, each batch
    gets a head start, which is left out of both times.
    """

    def __init__(self, device: Device, submit: Submit, clock: str = "host") -> None:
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


def between_markers(device: Device, enqueue_call: Callable[[], object]) -> Submit:
    """For a library, whose own event covers only the last of its kernels."""

    def submit(calls: int) -> tuple[cl.Event, cl.Event]:
        begin = cl.enqueue_marker(device.queue)
        for _ in range(calls):
            enqueue_call()
        return begin, cl.enqueue_marker(device.queue)

    return submit


@dataclass(frozen=True)
class Launch:
    """One kernel of a call. An argument that is a list has a buffer for each copy, and calls take turns."""

    program: cl.Program
    name: str
    groups: Sequence[int]
    group_size: Sequence[int]
    arguments: Sequence[cl.Buffer | list[cl.Buffer] | np.generic]


class Chain:
    """A `Submit` for calls that each launch the same kernels in order.

    pyopencl makes an event for every launch, which costs as much as a short kernel runs. So launches go
    straight to the loader, from iterators that run no Python, and only the outer two have events.
    """

    def __init__(self, device: Device, launches: Sequence[Launch]) -> None:
        self._kernels = [cl.Kernel(launch.program, launch.name) for launch in launches]
        self._device = device
        self._launches = launches
        rotating = []
        for kernel, launch in zip(self._kernels, launches, strict=True):
            for place, argument in enumerate(launch.arguments):
                kernel.set_arg(place, argument[0] if isinstance(argument, list) else argument)
                if isinstance(argument, list) and len(argument) > 1:
                    rotating.append([_argument_setter(kernel, place, buffer) for buffer in argument])
        self._turns = cycle(list(zip(*rotating, strict=True)) or [()])
        self._enqueuers = [_enqueuer(device, *pair) for pair in zip(self._kernels, launches, strict=True)]
        self._eventless = tuple(partial(enqueue, None) for enqueue in self._enqueuers)

    def __call__(self, calls: int) -> tuple[cl.Event, cl.Event]:
        begin, end = ctypes.c_void_p(), ctypes.c_void_p()
        turns = list(islice(self._turns, calls))
        steps = list(chain.from_iterable(turn + self._eventless for turn in turns))
        steps[-1] = partial(self._enqueuers[-1], ctypes.byref(end))
        steps[len(turns[0])] = partial(self._enqueuers[0], ctypes.byref(begin))
        if status := next(filter(None, map(call, steps)), 0):
            raise self._refusal(status)
        events = [cl.Event.from_int_ptr(event.value, retain=False) for event in (begin, end) if event.value]
        return events[0], events[-1]

    def _refusal(self, status: int) -> Exception:
        """A kernel's own limit is asked only now, since a driver may launch larger groups than it reports."""
        device, codes = self._device, cl.status_code
        if status == codes.MEM_OBJECT_ALLOCATION_FAILURE:
            return UnavailableError(f"{device.target.name} has too little free memory")
        if status in (codes.INVALID_WORK_GROUP_SIZE, codes.INVALID_WORK_ITEM_SIZE):
            for kernel, launch in zip(self._kernels, self._launches, strict=True):
                limit = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device.handle)
                if (items := math.prod(launch.group_size)) > limit:
                    return UnavailableError(
                        f"it needs work-groups of {items:,} and {device.target.name} allows "
                        f"kernel {launch.name} {limit:,}"
                    )
        name = next((name for name, code in vars(codes).items() if code == status), status)
        return RuntimeError(f"OpenCL refused the launch: {name}")


def _enqueuer(device: Device, kernel: cl.Kernel, launch: Launch) -> Callable[[Any], int]:
    """clEnqueueNDRangeKernel with every argument but the event."""
    sizes = ctypes.c_size_t * len(launch.groups)
    items = sizes(*(groups * size for groups, size in zip(launch.groups, launch.group_size, strict=True)))
    handles = ctypes.c_void_p(device.queue.int_ptr), ctypes.c_void_p(kernel.int_ptr)
    function = _loader().clEnqueueNDRangeKernel
    return partial(function, *handles, len(launch.groups), None, items, sizes(*launch.group_size), 0, None)


def _argument_setter(kernel: cl.Kernel, place: int, buffer: cl.Buffer) -> Callable[[], int]:
    handle = ctypes.c_void_p(buffer.int_ptr)
    size = ctypes.c_size_t(ctypes.sizeof(handle))
    return partial(
        _loader().clSetKernelArg, ctypes.c_void_p(kernel.int_ptr), place, size, ctypes.byref(handle)
    )


@cache
def _loader() -> ctypes.CDLL:
    """The very loader that pyopencl uses: outside Windows, a library's symbols include its dependencies'."""
    return ctypes.CDLL("OpenCL.dll" if sys.platform == "win32" else sys.modules["pyopencl._cl"].__file__)
