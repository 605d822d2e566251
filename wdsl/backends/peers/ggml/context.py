"""Makes a case's tensors and nodes in a ggml context, and gives them their memory."""

from collections.abc import Mapping
from contextlib import ExitStack

from wdsl.backends.peers.ggml import api
from wdsl.base.errors import UnavailableError
from wdsl.base.sizes import round_up
from wdsl.formats import BLOCK_FORMATS, PLAIN_TYPES, storage_bytes
from wdsl.hardware.shared_library import SharedLibrary
from wdsl.model import Matmul

MOST_NODES_OF_A_CALL = 3
MOST_TENSORS_OF_A_CALL = 6 + MOST_NODES_OF_A_CALL
"""Beside the nodes there are a, b, a view of each, the ids and the bias."""


def operations(case: Matmul) -> list[str]:
    """Name the nodes of one call, in the order that llama.cpp gives them."""
    suffix = "_ID" if case.experts else ""
    activation = [] if case.activation == "none" else [case.activation.upper()]
    return [f"MUL_MAT{suffix}", *([f"ADD{suffix}"] if case.bias else []), *activation]


class Context:
    """Has room for so many tensors, nodes included, and for one graph. All of these are addresses."""

    def __init__(self, ggml: SharedLibrary, case: Matmul, tensors: int, graph_size: int = 1) -> None:
        self._ggml, self._case, self._graph_size = ggml, case, graph_size
        graph_bytes = ggml.ggml_graph_overhead_custom(graph_size, False)
        arena_bytes = tensors * ggml.ggml_tensor_overhead() + graph_bytes
        self._context = ggml.ggml_init(api.InitParams(arena_bytes, None, True))
        self._cleanup = ExitStack()
        self._cleanup.callback(ggml.ggml_free, self._context)
        self.buffers: dict[int, int] = {}
        """Each tensor that has been placed lies in this buffer."""

    def new_tensor(self, name: str, type_id: int | None = None) -> int:
        """Make the whole storage of one of the case's tensors, with its padding and guards."""
        type_name = self._case.tensors[name].type
        type_id = type_id or (BLOCK_FORMATS.get(type_name) or PLAIN_TYPES[type_name]).ggml_id
        return int(self._ggml.ggml_new_tensor_3d(self._context, type_id, *self._sizes(name)))

    def new_graph(self) -> int:
        return int(self._ggml.ggml_new_graph_custom(self._context, self._graph_size, False))

    def nodes(self, tensors: Mapping[str, int]) -> list[int]:
        """Make the nodes of one call. None is made in place, as ggml does not fuse a node that is a view."""
        ggml, case = self._ggml, self._case
        a, b = (self._without_padding(name, tensors[name]) for name in "ab")
        ids = [tensors["ids"]] if case.experts else []
        nodes = [self.product(a, b, *ids)]
        if case.bias:
            add = ggml.ggml_add_id if ids else ggml.ggml_add
            nodes.append(add(self._context, nodes[-1], tensors["bias"], *ids))
        if case.activation != "none":
            nodes.append(getattr(ggml, f"ggml_{case.activation}")(self._context, nodes[-1]))
        return nodes

    def product(self, a: int, b: int, *ids: int) -> int:
        ggml = self._ggml
        product = (ggml.ggml_mul_mat_id if ids else ggml.ggml_mul_mat)(self._context, a, b, *ids)
        if self._case.acc == "f32":
            if ggml.address("ggml_prec_set_acc"):
                ggml.ggml_prec_set_acc(product, api.PRECISION_F32)
            elif not ids:  # The older function aborts on any node but MUL_MAT.
                ggml.ggml_mul_mat_set_prec(product, api.PRECISION_F32)
        return int(product)

    def place(self, tensors: list[int], buffer_type: int, holds_weights: bool = False) -> None:
        """Give tensors of one size their memory, in as few new buffers as the backend allows."""
        ggml = self._ggml
        alignment = ggml.ggml_backend_buft_get_alignment(buffer_type)
        stride = round_up(ggml.ggml_backend_buft_get_alloc_size(buffer_type, tensors[0]), alignment)
        most = max(1, ggml.ggml_backend_buft_get_max_size(buffer_type) // stride)
        for first in range(0, len(tensors), most):
            together = tensors[first : first + most]
            buffer = self._new_buffer(buffer_type, stride * len(together))
            start = ggml.ggml_backend_buffer_get_base(buffer)
            for place, tensor in enumerate(together):
                ggml.ggml_backend_tensor_alloc(buffer, tensor, start + place * stride)
                self.buffers[tensor] = buffer
            if holds_weights:
                ggml.ggml_backend_buffer_set_usage(buffer, api.BUFFER_USAGE_WEIGHTS)

    def place_over(self, tensor: int, placed: int, offset: int = 0) -> int:
        """Give a tensor the memory of another, from so many bytes on, and return it."""
        self.buffers[tensor] = buffer = self.buffers[placed]
        self._ggml.ggml_backend_tensor_alloc(buffer, tensor, self._ggml.ggml_get_data(placed) + offset)
        return tensor

    def close(self) -> None:
        self._cleanup.close()

    def _new_buffer(self, buffer_type: int, size_bytes: int) -> int:
        buffer = self._ggml.ggml_backend_buft_alloc_buffer(buffer_type, size_bytes)
        if not buffer:
            raise UnavailableError(f"ggml cannot allocate a buffer of {size_bytes >> 20:,} MiB")
        self._cleanup.callback(self._ggml.ggml_backend_buffer_free, buffer)
        return int(buffer)

    def _sizes(self, name: str) -> tuple[int, int, int]:
        case = self._case
        columns = (case.b_columns // case.n, case.n) if case.experts else (case.n, case.batch)
        return {
            "a": (case.lda, case.m, case.a_matrices),
            "b": (case.ldb, *columns),
            "c": (case.tensors["c"].storage_bytes // 4, 1, 1),
            "ids": (case.used or 1, case.n, 1),
            "bias": (case.m, case.experts or 1, 1),
        }[name]

    def _without_padding(self, name: str, tensor: int) -> int:
        ggml, k = self._ggml, self._case.k
        leading, rows, matrices = self._sizes(name)
        if leading == k:
            return tensor
        row_bytes = storage_bytes(self._case.tensors[name].type, leading)
        view = ggml.ggml_view_3d(self._context, tensor, k, rows, matrices, row_bytes, rows * row_bytes, 0)
        if tensor in self.buffers:
            ggml.ggml_backend_view_init(view)
        return int(view)
