"""Runs a graph of MUL_MAT nodes. All write one output, which makes ggml run them one after another."""

import time
from contextlib import ExitStack
from functools import partial
from typing import cast

import numpy as np
from msgspec.structs import replace

from wdsl.backends import require_stated
from wdsl.backends.peers.ggml import api
from wdsl.backends.peers.ggml.arithmetic import filler_byte, observe
from wdsl.backends.peers.ggml.build import Build
from wdsl.backends.peers.ggml.device import Device
from wdsl.base.arrays import Array
from wdsl.base.errors import UnavailableError
from wdsl.formats import BLOCK_FORMATS, PLAIN_TYPES
from wdsl.formats.codec import numpy_type
from wdsl.model import Job, Matmul, Operands, Timing
from wdsl.model.tensors import GUARD_BYTES

_MOST_GRAPH_NODES = 4096


class GgmlMatmul:
    def __init__(self, build: Build, device: Device, job: Job) -> None:
        self._ggml = build.base
        self._backend = device.backend
        self._case = case = cast(Matmul, job.case)
        self._copies = job.plan.copies
        self._tensors = case.tensors
        self._next_product = 0
        self._graph_holds = (0, 0)
        with ExitStack() as cleanup:
            cleanup.callback(device.close)
            buffer_name = self._allocate(cleanup, device.repacking_buffer_types())
            self._upload(
                self._stored["a"][0], np.full(case.tensors["a"].storage_bytes, filler_byte(case.a), np.uint8)
            )
            plan = replace(job.plan, details={"buffer": buffer_name})
            self.plan = device.describe(plan, observe(case, self._first_output))
            require_stated(case, self.plan)
            self._cleanup = cleanup.pop_all()

    def load(self, operands: Operands) -> None:
        self.overwrite(**operands)

    def overwrite(self, **operands: Array) -> None:
        for name, data in operands.items():
            for copy in self._stored[name]:
                self._upload(copy, data)

    def read(self, name: str) -> Array:
        data = np.empty(self._tensors[name].storage_bytes, np.uint8)
        self._ggml.ggml_backend_tensor_get(self._stored[name][0], data.ctypes.data, 0, data.nbytes)
        return data.view(numpy_type(self._tensors[name].type))

    def run(self, calls: int) -> Timing:
        seconds = 0.0
        for done in range(0, calls, _MOST_GRAPH_NODES):
            count = min(calls - done, _MOST_GRAPH_NODES)
            seconds += self._compute(self._next_product, count)
            self._next_product = (self._next_product + count) % self._copies
        return Timing(seconds)

    def close(self) -> None:
        self._cleanup.close()

    def _allocate(self, cleanup: ExitStack, repacking_types: list[int]) -> str:
        """Make the tensors and the graph. Gives the name of the weights' buffer type."""
        ggml, case = self._ggml, self._case
        if case.a in BLOCK_FORMATS and not ggml.address(f"dequantize_row_{case.a}"):
            raise UnavailableError(f"this version of ggml has no {case.a}")
        tensors = 3 * self._copies + 3 * len(repacking_types) + 8
        graph_size = max(_MOST_GRAPH_NODES, tensors)
        arena_bytes = tensors * ggml.ggml_tensor_overhead() + ggml.ggml_graph_overhead_custom(
            graph_size, False
        )
        self._context = ggml.ggml_init(api.InitParams(arena_bytes, None, True))
        cleanup.callback(ggml.ggml_free, self._context)

        default_type = ggml.ggml_backend_get_default_buffer_type(self._backend)
        new_a = partial(self._tensor, case.a, case.k, case.m, case.batch)
        new_b = partial(self._tensor, case.b, case.k, case.n, case.batch)
        weights_type = next((each for each in (*repacking_types, default_type) if self._supports(each)), None)
        if weights_type is None:
            shape = f"{case.m}x{case.n}x{case.k}"
            raise UnavailableError(f"ggml does not multiply {case.a} by {case.b} at {shape} on this device")
        weights = [new_a() for _ in range(self._copies)]
        activations = [new_b() for _ in range(self._copies)]
        output = self._tensor("f32", self._tensors["c"].storage_bytes // 4, 1, 1)
        self._stored = {"a": weights, "b": activations, "c": [output]}
        ggml.ggml_backend_buffer_set_usage(
            self._place(cleanup, weights, weights_type), api.BUFFER_USAGE_WEIGHTS
        )
        activations_buffer = self._place(cleanup, activations, default_type)
        output_buffer = self._place(cleanup, [output], default_type)

        pairs = list(zip(weights, activations, strict=True))
        if self._copies == 1:
            # The Vulkan backend skips converting b when it is the tensor of the product before. Each call
            # must pay for that, so calls take turns between two tensors over the same memory.
            twin = new_b()
            ggml.ggml_backend_tensor_alloc(activations_buffer, twin, ggml.ggml_get_data(activations[0]))
            pairs.append((weights[0], twin))
        self._products = [self._product(a, b) for a, b in pairs]
        self._graph = ggml.ggml_new_graph_custom(self._context, graph_size, False)
        for product in self._products:
            ggml.ggml_backend_tensor_alloc(output_buffer, product, ggml.ggml_get_data(output) + GUARD_BYTES)
            # This also flags the node as one to compute, which `ggml_graph_add_node` does not.
            ggml.ggml_build_forward_expand(self._graph, product)
        return str(ggml.ggml_backend_buft_name(weights_type).decode())

    def _supports(self, weights_type: int) -> bool:
        case = self._case
        a = self._tensor(case.a, case.k, case.m, case.batch)
        product = self._product(a, self._tensor(case.b, case.k, case.n, case.batch))
        with ExitStack() as trial:
            self._place(trial, [a], weights_type)
            return bool(self._ggml.ggml_backend_supports_op(self._backend, product))

    def _tensor(self, type_name: str, *sizes: int) -> int:
        type_id = (BLOCK_FORMATS.get(type_name) or PLAIN_TYPES[type_name]).ggml_id
        return int(self._ggml.ggml_new_tensor_3d(self._context, type_id, *sizes))

    def _product(self, a: int, b: int) -> int:
        ggml = self._ggml
        product = ggml.ggml_mul_mat(self._context, a, b)
        if self._case.acc == "f32":
            setter = (
                ggml.ggml_prec_set_acc if ggml.address("ggml_prec_set_acc") else ggml.ggml_mul_mat_set_prec
            )
            setter(product, api.PRECISION_F32)
        return int(product)

    def _place(self, cleanup: ExitStack, tensors: list[int], buffer_type: int) -> int:
        """Give tensors of one size their memory, in one new buffer."""
        ggml = self._ggml
        alignment = ggml.ggml_backend_buft_get_alignment(buffer_type)
        stride = -(-ggml.ggml_backend_buft_get_alloc_size(buffer_type, tensors[0]) // alignment) * alignment
        buffer = ggml.ggml_backend_buft_alloc_buffer(buffer_type, stride * len(tensors))
        if not buffer:
            raise UnavailableError(f"ggml cannot allocate a buffer of {stride * len(tensors) >> 20:,} MiB")
        cleanup.callback(ggml.ggml_backend_buffer_free, buffer)
        start = ggml.ggml_backend_buffer_get_base(buffer)
        for place, tensor in enumerate(tensors):
            ggml.ggml_backend_tensor_alloc(buffer, tensor, start + place * stride)
        return int(buffer)

    def _upload(self, tensor: int, data: Array) -> None:
        self._ggml.ggml_backend_tensor_set(tensor, data.ctypes.data, 0, data.nbytes)

    def _compute(self, first_product: int, count: int) -> float:
        ggml = self._ggml
        if self._graph_holds != (first_product, count):
            ggml.ggml_graph_clear(self._graph)
            for call in range(first_product, first_product + count):
                ggml.ggml_graph_add_node(self._graph, self._products[call % len(self._products)])
            self._graph_holds = (first_product, count)
        start = time.perf_counter()
        status = ggml.ggml_backend_graph_compute(self._backend, self._graph)
        seconds = time.perf_counter() - start
        if status:
            raise RuntimeError(f"ggml_backend_graph_compute failed with status {status}")
        return seconds

    def _first_output(self, column: dict[int, float]) -> float:
        case = self._case
        b = np.zeros(case.k * case.n * case.batch, numpy_type(case.b))
        b[list(column)] = list(column.values())
        self._upload(self._stored["b"][0], b)
        self._compute(0, 1)
        return float(self._tensors["c"].inside_guards(self.read("c"))[0])
