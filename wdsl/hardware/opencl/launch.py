"""Launches the kernels of a call with as little of the host's time as may be."""

import ctypes
import math
from collections.abc import Callable
from functools import partial
from itertools import chain, cycle, islice
from operator import call
from typing import Any

import numpy as np
import pyopencl as cl

from wdsl.base.errors import UnavailableError
from wdsl.hardware.opencl.loader import loader
from wdsl.hardware.opencl.memory import Queue
from wdsl.hardware.protocol import Copies, Steps
from wdsl.model import Launch


class Chain:
    """A chain is a timer's `Submit` for calls that each launch the same kernels in order.

    pyopencl makes an event for every launch, which costs as much as a short kernel runs. So launches go
    straight to the loader, from iterators that run no Python, and only the outer two have events.
    """

    def __init__(self, device: Queue, steps: Steps[cl.Program], copies: Copies[cl.Buffer]) -> None:
        self._kernels = [cl.Kernel(program, launch.kernel) for program, launch in steps]
        self._device = device
        self._launches = launches = [launch for _, launch in steps]
        rotating = []
        for kernel, launch in zip(self._kernels, launches, strict=True):
            for place, argument in enumerate(launch.arguments):
                kernel.set_arg(
                    place, copies[0][argument] if isinstance(argument, str) else np.uint32(argument)
                )
                if isinstance(argument, str) and copies[0][argument] is not copies[-1][argument]:
                    rotating.append([_argument_setter(kernel, place, copy[argument]) for copy in copies])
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
                        f"kernel {launch.kernel} {limit:,}"
                    )
        name = next((name for name, code in vars(codes).items() if code == status), status)
        return RuntimeError(f"OpenCL refused the launch: {name}")


def _enqueuer(device: Queue, kernel: cl.Kernel, launch: Launch) -> Callable[[Any], int]:
    """Bind every argument of clEnqueueNDRangeKernel but the event."""
    sizes = ctypes.c_size_t * len(launch.groups)
    items = sizes(*(groups * size for groups, size in zip(launch.groups, launch.group_size, strict=True)))
    handles = ctypes.c_void_p(device.queue.int_ptr), ctypes.c_void_p(kernel.int_ptr)
    function = loader().clEnqueueNDRangeKernel
    return partial(function, *handles, len(launch.groups), None, items, sizes(*launch.group_size), 0, None)


def _argument_setter(kernel: cl.Kernel, place: int, buffer: cl.Buffer) -> Callable[[], int]:
    handle = ctypes.c_void_p(buffer.int_ptr)
    size = ctypes.c_size_t(ctypes.sizeof(handle))
    return partial(
        loader().clSetKernelArg, ctypes.c_void_p(kernel.int_ptr), place, size, ctypes.byref(handle)
    )
