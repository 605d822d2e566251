"""Keeps every copy of a case's tensors in ggml's buffers."""

import ctypes
import weakref

import numpy as np

from wdsl.backends.peers.ggml.context import Context
from wdsl.backends.peers.ggml.placing import Placing
from wdsl.base.arrays import Array
from wdsl.formats.codec import numpy_type
from wdsl.hardware.shared_library import SharedLibrary
from wdsl.model import Matmul, Operands


class Storage:
    """`a` lies as `placing` says, and all else in buffers of the backend's `default_type`."""

    def __init__(
        self,
        ggml: SharedLibrary,
        context: Context,
        case: Matmul,
        copies: int,
        placing: Placing,
        default_type: int,
    ) -> None:
        self._ggml, self._context, self._tensors = ggml, context, case.tensors
        self._placing = placing
        self._loaded: dict[str, weakref.ref[Array]] = {}
        self.stored: dict[str, list[int]] = {}
        """There is one output, and a copy of every other tensor for each of the plan's."""
        for name, tensor in self._tensors.items():
            count = 1 if tensor.role == "output" else copies
            self.stored[name] = [self.new_tensor(name) for _ in range(count)]
            buffer_type = placing.buffer_type if name == "a" else default_type
            context.place(self.stored[name], buffer_type, holds_weights=tensor.role == "weights")

    def new_tensor(self, name: str) -> int:
        return self._context.new_tensor(name, self._placing.type_id if name == "a" else None)

    def load(self, operands: Operands) -> None:
        """Write the operands, but for read-only weights that are there already."""
        for name, data in operands.items():
            loaded = self._loaded.get(name)
            if not loaded or loaded() is not data:
                self.write(name, data)
            if self._tensors[name].role == "weights" and not data.flags.writeable:
                self._loaded[name] = weakref.ref(data)

    def write(self, name: str, data: Array) -> None:
        """Write every copy. `data` may have a row for each."""
        first, *others = self.stored[name]
        if data.ndim == 2:
            for tensor, row in zip(self.stored[name], data, strict=True):
                self._upload(name, tensor, row)
            return
        self._upload(name, first, data)
        for tensor in others:
            self._copy(name, first, tensor)

    def write_first(self, name: str, data: Array) -> None:
        self._upload(name, self.stored[name][0], data)

    def read(self, name: str) -> Array:
        data = np.empty(self._tensors[name].storage_bytes, np.uint8)
        self._ggml.ggml_backend_tensor_get(self.stored[name][0], data.ctypes.data, 0, data.nbytes)
        return data.view(numpy_type(self._tensors[name].type))

    def _upload(self, name: str, tensor: int, data: Array) -> None:
        self._renew(name, tensor)
        self._ggml.ggml_backend_tensor_set(tensor, data.ctypes.data, 0, data.nbytes)
        if name == "a" and self._placing.after_writing:
            self._placing.after_writing(tensor)

    def _copy(self, name: str, source: int, target: int) -> None:
        ggml = self._ggml
        self._renew(name, target)
        if name == "a" and self._placing.is_repacked:
            # ggml cannot copy what it has repacked, but only its CPU backend repacks, in the host's memory.
            size_bytes = ggml.ggml_backend_buft_get_alloc_size(self._placing.buffer_type, source)
            ctypes.memmove(ggml.ggml_get_data(target), ggml.ggml_get_data(source), size_bytes)
        else:
            ggml.ggml_backend_tensor_copy(source, target)

    def _renew(self, name: str, tensor: int) -> None:
        self._loaded.pop(name, None)
        if name == "a":
            # SYCL reorders weights when it first multiplies them, and would take new ones for reordered.
            self._ggml.ggml_backend_buffer_init_tensor(self._context.buffers[tensor], tensor)
