"""Runs a graph of MUL_MAT nodes. All write one output, which makes ggml run them one after another."""

import time
from contextlib import ExitStack, closing
from typing import cast

import numpy as np

from wdsl.backends.peers.ggml import api
from wdsl.backends.peers.ggml.arithmetic import filler_byte
from wdsl.backends.peers.ggml.build import Build
from wdsl.backends.peers.ggml.context import Context
from wdsl.backends.peers.ggml.device import Device
from wdsl.base.arrays import Array
from wdsl.formats.codec import numpy_type
from wdsl.model import Job, Matmul, Operands, Timing
from wdsl.model.tensors import GUARD_BYTES

_MOST_GRAPH_NODES = 4096
_RUNS_BEFORE_A_REPLAY = 2
"""ggml's CUDA backend launches a new graph node by node, and records it when it comes a second time."""


def supports(build: Build, backend: int, case: Matmul, weights_type: int) -> bool:
    """Say whether the backend multiplies the case with its weights in this type of buffer."""
    with closing(Context(build.base, case, tensors=3)) as context:
        a = context.new_a()
        context.place([a], weights_type)
        return bool(build.base.ggml_backend_supports_op(backend, context.product(a, context.new_b())))


class Graph:
    """Holds a case's tensors, with the weights in one type of buffer, and a product for each copy."""

    def __init__(self, build: Build, device: Device, job: Job, weights_type: int) -> None:
        self._ggml = build.base
        self._device = device
        self._case = cast(Matmul, job.case)
        self._copies = job.plan.copies
        self._tensors = self._case.tensors
        self.weights_type = weights_type
        self.buffer_name = str(self._ggml.ggml_backend_buft_name(weights_type).decode())
        self._next_copy = 0
        self._graph_holds = (0, 0)
        self._recorded_calls = 0
        tensors = 3 * self._copies + 3
        graph_size = max(_MOST_GRAPH_NODES, tensors)
        with ExitStack() as cleanup:
            context = cleanup.enter_context(closing(Context(self._ggml, self._case, tensors, graph_size)))
            self._graph = context.new_graph()
            self._allocate(context)
            self._cleanup = cleanup.pop_all()

    def write(self, operands: Operands) -> None:
        for name, data in operands.items():
            for copy in self._stored[name]:
                self._upload(name, copy, data)

    def read(self, name: str) -> Array:
        data = np.empty(self._tensors[name].storage_bytes, np.uint8)
        self._ggml.ggml_backend_tensor_get(self._stored[name][0], data.ctypes.data, 0, data.nbytes)
        return data.view(numpy_type(self._tensors[name].type))

    def run(self, calls: int) -> Timing:
        timed = self._replay if self._device.replays_graphs and calls > 1 else self._go_on
        counts = (min(calls - done, _MOST_GRAPH_NODES) for done in range(0, calls, _MOST_GRAPH_NODES))
        return Timing(sum(map(timed, counts)))

    def write_filler_weights(self) -> None:
        filler = np.full(self._tensors["a"].storage_bytes, filler_byte(self._case.a), np.uint8)
        self._upload("a", self._stored["a"][0], filler)

    def first_output(self, column: dict[int, float]) -> float:
        """Multiply the first copy's weights by a b that is 0 but for these places of its first column."""
        case = self._case
        b = np.zeros(case.k * case.n * case.batch, numpy_type(case.b))
        b[list(column)] = list(column.values())
        self._upload("b", self._stored["b"][0], b)
        self._compute(0, 1)
        output = np.empty(1, np.float32)
        self._ggml.ggml_backend_tensor_get(self._products[0], output.ctypes.data, 0, output.nbytes)
        return float(output[0])

    def close(self) -> None:
        self._cleanup.close()

    def _allocate(self, context: Context) -> None:
        ggml = self._ggml
        default_type = ggml.ggml_backend_get_default_buffer_type(self._device.backend)
        weights = [context.new_a() for _ in range(self._copies)]
        activations = [context.new_b() for _ in range(self._copies)]
        output = context.new_tensor("f32", self._tensors["c"].storage_bytes // 4, 1, 1)
        self._stored = {"a": weights, "b": activations, "c": [output]}
        self._weights_buffer = context.place(weights, self.weights_type)
        ggml.ggml_backend_buffer_set_usage(self._weights_buffer, api.BUFFER_USAGE_WEIGHTS)
        activations_buffer = context.place(activations, default_type)
        output_buffer = context.place([output], default_type)

        pairs = list(zip(weights, activations, strict=True))
        if self._copies == 1:
            # The Vulkan backend skips converting b when it is the tensor of the product before. Each call
            # must pay for that, so calls take turns between two tensors over the same memory.
            twin = context.new_b()
            ggml.ggml_backend_tensor_alloc(activations_buffer, twin, ggml.ggml_get_data(activations[0]))
            pairs.append((weights[0], twin))
        self._products = [context.product(a, b) for a, b in pairs]
        for product in self._products:
            ggml.ggml_backend_tensor_alloc(output_buffer, product, ggml.ggml_get_data(output) + GUARD_BYTES)
            # This also flags the node as one to compute, which `ggml_graph_add_node` does not.
            ggml.ggml_build_forward_expand(self._graph, product)

    def _upload(self, name: str, tensor: int, data: Array) -> None:
        if name == "a":
            # SYCL reorders weights when it first multiplies them, and would take new ones for reordered.
            self._ggml.ggml_backend_buffer_init_tensor(self._weights_buffer, tensor)
        self._ggml.ggml_backend_tensor_set(tensor, data.ctypes.data, 0, data.nbytes)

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

    def _compute(self, first_product: int, count: int) -> float:
        ggml = self._ggml
        if self._graph_holds != (first_product, count):
            ggml.ggml_graph_clear(self._graph)
            for call in range(first_product, first_product + count):
                ggml.ggml_graph_add_node(self._graph, self._products[call % len(self._products)])
            self._graph_holds = (first_product, count)
        if first_product == 0 and count != self._recorded_calls:
            self._recorded_calls = 0  # The backend keeps one recording for each first node.
        start = time.perf_counter()
        status = ggml.ggml_backend_graph_compute(self._device.backend, self._graph)
        seconds = time.perf_counter() - start
        if status:
            raise RuntimeError(f"ggml_backend_graph_compute failed with status {status}")
        return seconds
