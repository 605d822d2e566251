"""Captures calls in CUDA graphs and times their replay, which leaves out what the host spends on a launch."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

from wdsl.hardware.cuda import driver
from wdsl.model import Timing

_MOST_CALLS_IN_A_GRAPH = 1024
_MOST_KEPT_GRAPHS = 64

Enqueue = Callable[[int], Any]
"""This puts one call on the stream, with the operands of the copy that it is given."""


class Graph(NamedTuple):
    executable: Any
    returned: Any
    """The last of its calls returned this. If that is an array, each replay fills it."""


class Replay:
    """Times calls that take `copies` sets of operands in turn. Close it before their buffers are freed."""

    def __init__(self, stream: int, enqueue: Enqueue, copies: int) -> None:
        self._stream, self._enqueue, self._copies = stream, enqueue, copies
        self._cleanup = ExitStack()
        self._events = [
            driver.create("cuEventCreate", 0, destroy="cuEventDestroy", cleanup=self._cleanup)
            for _ in range(2)
        ]
        self._graphs: dict[tuple[int, int], Graph] = {}
        self._next_copy = 0
        self.returned: Any = None

    def run(self, calls: int) -> Timing:
        host_seconds = device_seconds = 0.0
        for done in range(0, calls, _MOST_CALLS_IN_A_GRAPH):
            count = min(_MOST_CALLS_IN_A_GRAPH, calls - done)
            timing = self.launch(self.graph(count))
            self._next_copy = (self._next_copy + count) % self._copies
            host_seconds += timing.host_seconds
            device_seconds += timing.seconds("device")
        return Timing(host_seconds, device_seconds)

    def run_uncaptured(self, calls: int) -> Timing:
        """Wait for the whole GPU after each call, so that work on any stream counts and no calls overlap."""
        started = time.perf_counter()
        driver.call("cuEventRecord", self._events[0], self._stream)
        for _ in range(calls):
            self.returned = self._enqueue(self._next_copy)
            self._next_copy = (self._next_copy + 1) % self._copies
            driver.synchronize()
        driver.call("cuEventRecord", self._events[1], self._stream)
        return self._timing(started)

    def graph(self, calls: int) -> Graph:
        """Give a graph of the next calls.

        A lone call is captured anew each time. Verification makes such calls, and must see any that
        enqueues less work than another.
        """
        key = (self._next_copy, calls)
        if calls == 1:
            self._forget(key)
        if key not in self._graphs:
            if len(self._graphs) == _MOST_KEPT_GRAPHS:
                self._forget(next(iter(self._graphs)))
            self._graphs[key] = self._capture(calls)
        return self._graphs[key]

    def launch(self, graph: Graph) -> Timing:
        self.returned = graph.returned
        started = time.perf_counter()
        driver.call("cuGraphLaunch", graph.executable, self._stream)
        return self._timing(started)

    def close(self) -> None:
        for key in list(self._graphs):
            self._forget(key)
        self.returned = None
        self._cleanup.close()

    def _timing(self, started: float) -> Timing:
        driver.call("cuStreamSynchronize", self._stream)
        host_seconds = time.perf_counter() - started
        return Timing(host_seconds, driver.call("cuEventElapsedTime", *self._events) / 1000)

    def _capture(self, calls: int) -> Graph:
        """The events lie inside the graph, so the time that it takes to launch is left out too."""
        api, returned = driver.api(), None
        in_graph = api.CUevent_record_flags.CU_EVENT_RECORD_EXTERNAL
        # The relaxed mode lets PyTorch and CuPy allocate a call's output.
        driver.call(
            "cuStreamBeginCapture", self._stream, api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        )
        try:
            driver.call("cuEventRecordWithFlags", self._events[0], self._stream, in_graph)
            for call in range(self._next_copy, self._next_copy + calls):
                returned = self._enqueue(call % self._copies)
            driver.call("cuEventRecordWithFlags", self._events[1], self._stream, in_graph)
        except BaseException:
            status, unfinished = api.cuStreamEndCapture(self._stream)
            if not status:
                api.cuGraphDestroy(unfinished)
            raise
        with ExitStack() as cleanup:
            captured = driver.create(
                "cuStreamEndCapture", self._stream, destroy="cuGraphDestroy", cleanup=cleanup
            )
            executable = driver.call("cuGraphInstantiate", captured, 0)
        driver.call("cuGraphUpload", executable, self._stream)
        driver.synchronize()
        return Graph(executable, returned)

    def _forget(self, key: tuple[int, int]) -> None:
        if graph := self._graphs.pop(key, None):
            driver.api().cuGraphExecDestroy(graph.executable)
