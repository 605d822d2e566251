"""Makes a case's tensors in a ggml context, and gives them their memory."""

from contextlib import ExitStack

from wdsl.backends.peers.ggml import api
from wdsl.base.errors import UnavailableError
from wdsl.formats import BLOCK_FORMATS, PLAIN_TYPES
from wdsl.hardware.shared_library import SharedLibrary
from wdsl.model import Matmul


class Context:
    """Has room for so many tensors, products included, and for one graph. All of these are addresses."""

    def __init__(self, ggml: SharedLibrary, case: Matmul, tensors: int, graph_size: int = 1) -> None:
        self._ggml, self._case, self._graph_size = ggml, case, graph_size
        graph_bytes = ggml.ggml_graph_overhead_custom(graph_size, False)
        arena_bytes = tensors * ggml.ggml_tensor_overhead() + graph_bytes
        self._context = ggml.ggml_init(api.InitParams(arena_bytes, None, True))
        self._cleanup = ExitStack()
        self._cleanup.callback(ggml.ggml_free, self._context)

    def new_a(self) -> int:
        return self.new_tensor(self._case.a, self._case.k, self._case.m, self._case.batch)

    def new_b(self) -> int:
        return self.new_tensor(self._case.b, self._case.k, self._case.n, self._case.batch)

    def new_tensor(self, type_name: str, *sizes: int) -> int:
        type_id = (BLOCK_FORMATS.get(type_name) or PLAIN_TYPES[type_name]).ggml_id
        return int(self._ggml.ggml_new_tensor_3d(self._context, type_id, *sizes))

    def new_graph(self) -> int:
        return int(self._ggml.ggml_new_graph_custom(self._context, self._graph_size, False))

    def product(self, a: int, b: int) -> int:
        ggml = self._ggml
        product = ggml.ggml_mul_mat(self._context, a, b)
        if self._case.acc == "f32":
            setter = (
                ggml.ggml_prec_set_acc if ggml.address("ggml_prec_set_acc") else ggml.ggml_mul_mat_set_prec
            )
            setter(product, api.PRECISION_F32)
        return int(product)

    def place(self, tensors: list[int], buffer_type: int) -> int:
        """Give tensors of one size their memory, in one new buffer."""
        ggml = self._ggml
        alignment = ggml.ggml_backend_buft_get_alignment(buffer_type)
        stride = -(-ggml.ggml_backend_buft_get_alloc_size(buffer_type, tensors[0]) // alignment) * alignment
        buffer = ggml.ggml_backend_buft_alloc_buffer(buffer_type, stride * len(tensors))
        if not buffer:
            raise UnavailableError(f"ggml cannot allocate a buffer of {stride * len(tensors) >> 20:,} MiB")
        self._cleanup.callback(ggml.ggml_backend_buffer_free, buffer)
        start = ggml.ggml_backend_buffer_get_base(buffer)
        for place, tensor in enumerate(tensors):
            ggml.ggml_backend_tensor_alloc(buffer, tensor, start + place * stride)
        return int(buffer)

    def close(self) -> None:
        self._cleanup.close()
