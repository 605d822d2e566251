"""Runs a graph of calls. All their nodes write one output, which makes ggml run them one after another."""

import time
from contextlib import ExitStack, closing
from typing import cast

import numpy as np

from wdsl.backends.peers.ggml.arithmetic import filler_byte
from wdsl.backends.peers.ggml.build import Build
from wdsl.backends.peers.ggml.context import MOST_NODES_OF_A_CALL, MOST_TENSORS_OF_A_CALL, Context, operations
from wdsl.backends.peers.ggml.device import Device
from wdsl.backends.peers.ggml.placing import Placing
from wdsl.backends.peers.ggml.storage import Storage
from wdsl.formats.codec import numpy_type
from wdsl.model import Job, Matmul, Timing
from wdsl.model.tensors import GUARD_BYTES

_MOST_CALLS = 4096
_RUNS_BEFORE_A_REPLAY = 2
"""ggml's CUDA backend launches a new graph node by node, and records it when it comes a second time."""


def unsupported(build: Build, backend: int, case: Matmul, weights_type: int) -> str | None:
    """Name the first node of a call that the backend cannot run with the weights in this type of buffer."""
    with closing(Context(build.base, case, MOST_TENSORS_OF_A_CALL)) as context:
        tensors = {name: context.new_tensor(name) for name in case.tensors if name != "c"}
        context.place([tensors["a"]], weights_type)
        for operation, node in zip(operations(case), context.nodes(tensors), strict=True):
            if not build.base.ggml_backend_supports_op(backend, node):
                return operation
    return None


class Graph:
    """Holds a case's tensors, with the weights placed in one way, and a call's nodes for each copy."""

    def __init__(self, build: Build, device: Device, job: Job, placing: Placing) -> None:
        self._ggml = ggml = build.base
        self._device = device
        self._case = case = cast(Matmul, job.case)
        self._copies = job.plan.copies
        self.placing = placing
        self.buffer_name = str(ggml.ggml_backend_buft_name(placing.buffer_type).decode())
        self._next_copy = 0
        self._graph_holds = (0, 0)
        self._recorded_calls = 0
        tensors = MOST_TENSORS_OF_A_CALL * (self._copies + 1) + 1
        graph_size = tensors + MOST_NODES_OF_A_CALL * _MOST_CALLS
        default_type = ggml.ggml_backend_get_default_buffer_type(device.backend)
        with ExitStack() as cleanup:
            context = cleanup.enter_context(closing(Context(ggml, case, tensors, graph_size)))
            self._graph = context.new_graph()
            self.storage = Storage(ggml, context, case, self._copies, placing, default_type)
            self._calls = self._new_calls(context)
            self._cleanup = cleanup.pop_all()

    def run(self, calls: int) -> Timing:
        timed = self._replay if self._device.replays_graphs and calls > 1 else self._go_on
        counts = (min(calls - done, _MOST_CALLS) for done in range(0, calls, _MOST_CALLS))
        return Timing(sum(map(timed, counts)))

    def write_filler_weights(self) -> None:
        tensors = self._case.tensors
        filler = np.full(tensors["a"].storage_bytes, filler_byte(self._case.a), np.uint8)
        self.storage.write_first("a", filler)
        if self._case.bias:
            self.storage.write_first("bias", np.zeros(tensors["bias"].size, np.float32))

    def first_output(self, column: dict[int, float]) -> float:
        """Multiply the first copy's weights by a b that is 0 but for these places of its first column.

        The activation is left out. The bias stays, as a product fused with it may take another kernel.
        """
        case = self._case
        b = np.zeros(case.tensors["b"].size, numpy_type(case.b))
        b[list(column)] = list(column.values())
        self.storage.write_first("b", b)
        nodes = self._calls[0][: 2 if case.bias else 1]
        self._graph_holds, self._recorded_calls = (0, 0), 0
        self._build([nodes])
        self._timed()
        output = np.empty(1, np.float32)
        self._ggml.ggml_backend_tensor_get(nodes[-1], output.ctypes.data, 0, output.nbytes)
        return float(output[0])

    def close(self) -> None:
        self._cleanup.close()

    def _new_calls(self, context: Context) -> list[list[int]]:
        stored = self.storage.stored
        sources = [
            {name: stored[name][copy] for name in stored if name != "c"} for copy in range(self._copies)
        ]
        if self._copies == 1:
            # The Vulkan backend skips converting b when it is the tensor of the product before. Each call
            # must pay for its inputs, so calls take turns between two sets of tensors over the same memory.
            inputs = (name for name, tensor in self._case.tensors.items() if tensor.role == "input")
            twins = {
                name: context.place_over(self.storage.new_tensor(name), stored[name][0]) for name in inputs
            }
            sources.append(sources[0] | twins)
        [output] = stored["c"]
        return [
            [context.place_over(node, output, GUARD_BYTES) for node in context.nodes(each)]
            for each in sources
        ]

    def _replay(self, calls: int) -> float:
        """Time a graph that the backend has recorded, which it must be given unchanged.

        It therefore always starts at the first copy. Untimed calls lead there through the copies that are
        left, so that each is as cold as in an unbroken rotation.
        """
        for _ in range(1 if calls == self._recorded_calls else _RUNS_BEFORE_A_REPLAY + 1):
            if self._next_copy:
                self._go_on(self._copies - self._next_copy)
            seconds = self._go_on(calls)
        self._recorded_calls = calls
        return seconds

    def _go_on(self, calls: int) -> float:
        """Time so many calls from where the rotation stands."""
        seconds = self._compute(self._next_copy, calls)
        self._next_copy = (self._next_copy + calls) % self._copies
        return seconds

    def _compute(self, first_call: int, count: int) -> float:
        if self._graph_holds != (first_call, count):
            self._build(
                [self._calls[call % len(self._calls)] for call in range(first_call, first_call + count)]
            )
            self._graph_holds = (first_call, count)
        if first_call == 0 and count != self._recorded_calls:
            self._recorded_calls = 0  # The backend keeps one recording for each first node.
        return self._timed()

    def _build(self, calls: list[list[int]]) -> None:
        """ggml fuses only nodes whose uses it has counted, which it does as it expands a graph.

        It would not add a node again in that way, so the later laps through the copies are appended.
        """
        ggml, lap = self._ggml, len(self._calls)
        ggml.ggml_graph_clear(self._graph)
        for nodes in calls[:lap]:
            ggml.ggml_build_forward_expand(self._graph, nodes[-1])
        for nodes in calls[lap:]:
            for node in nodes:
                ggml.ggml_graph_add_node(self._graph, node)

    def _timed(self) -> float:
        start = time.perf_counter()
        status = self._ggml.ggml_backend_graph_compute(self._device.backend, self._graph)
        seconds = time.perf_counter() - start
        if status:
            raise RuntimeError(f"ggml_backend_graph_compute failed with status {status}")
        return seconds
