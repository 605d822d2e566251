"""Gives the user's function its operands, and times the callable that it returns."""

import hashlib
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
from msgspec.structs import replace

from wdsl.backends import require_threads
from wdsl.backends.on_device import write_copies
from wdsl.backends.peers.python import capture, function
from wdsl.backends.peers.python.returned import is_array, on_host, wait_for_gpu
from wdsl.base.arrays import Array
from wdsl.base.errors import InputError
from wdsl.formats import PLAIN_TYPES
from wdsl.formats.codec import numpy_type
from wdsl.hardware import frameworks
from wdsl.hardware.cuda.graphs import Replay
from wdsl.hardware.frameworks.calls import HostLoop
from wdsl.model import Backend, Job, Matmul, Operands, Timing
from wdsl.model.operands import for_each_copy

_TYPE_NAMES = {plain.numpy_name: name for name, plain in PLAIN_TYPES.items()}


def library_name(backend: Backend) -> str:
    return backend.arrays or ("torch" if backend.device == "cuda" else "numpy")


class PythonMatmul:
    def __init__(self, job: Job) -> None:
        assert isinstance(job.case, Matmul)
        self._case, backend = job.case, job.case.backend
        self._call = backend.call or ""
        file_name, _, name = self._call.rpartition(":")
        path = job.locate(file_name)
        if not file_name or not path.is_file():
            raise InputError(f'call = "{self._call}" names no file; write it as "file.py:function"')
        require_threads(job)
        self.plan = replace(
            job.plan, kernel=name, kernel_sha256=hashlib.sha256(path.read_bytes()).hexdigest()
        )
        self._given = {name: tensor for name, tensor in self._case.tensors.items() if tensor.role != "output"}
        if library_name(backend) == "numpy" and not backend.arrays:
            self._widen_what_numpy_lacks()
        self._arrays = frameworks.module(library_name(backend)).Arrays(job.target)
        with ExitStack() as cleanup:
            self._function = function.load(path, name, cleanup)
            self._options = function.options(self._function, self._case, self.plan)
            self._cleanup = cleanup.pop_all()
        self._calls: HostLoop | Replay | None = None
        self._inputs: dict[str, list[Any]] = {}
        self._start: Array = np.empty(0)
        self._is_first_load = True

    def load(self, operands: Operands) -> None:
        """The function gets new arrays each time, as it may keep or change them."""
        self._release()
        self._start, products = operands["c"], []
        stored = {name: for_each_copy(operands[name], self.plan.copies) for name in self._given}
        for copy in range(self.plan.copies):
            products.append(
                self._product(**{name: self._new_operand(name, each[copy]) for name, each in stored.items()})
            )
        if self._is_first_load and self.plan.threads:  # Only now has the function loaded its libraries.
            function.limit_threads(self.plan.threads, self._cleanup)
        self._arrays.wait()
        if self._arrays.stream is None:
            self._calls = HostLoop(self._arrays, lambda copy: products[copy](), len(products))
        else:
            self._calls = Replay(self._arrays.stream, lambda copy: products[copy](), len(products))
            self._prepare_replay(self._calls, operands)
        self._is_first_load = False

    def overwrite(self, **operands: Array) -> None:
        """The function owns its output, so only inputs can be written."""
        for name in operands.keys() & self._inputs.keys():
            write_copies(self._arrays, self._inputs[name], self._as_given(name, operands[name]))

    def read(self, name: str) -> Array:
        if name == "c":
            return self._result()
        given = self._given["b"]
        stored = self._arrays.read(self._inputs["b"][0], given.storage_bytes).view(numpy_type(given.type))
        return stored.astype(numpy_type(self._case.b))

    def run(self, calls: int) -> Timing:
        assert self._calls
        if isinstance(self._calls, Replay):
            return (
                self._calls.run_uncaptured(calls)
                if "uncaptured" in self.plan.details
                else self._calls.run(calls)
            )
        started = time.perf_counter()
        self._calls.run(calls)
        on_gpu = wait_for_gpu(self._calls.returned)
        stopped = time.perf_counter()
        if on_gpu or isinstance(self._calls.returned, list | tuple):
            return Timing(stopped - started)
        self._calls.returned = on_host(self._calls.returned)
        return Timing(stopped - started, deferred_seconds=time.perf_counter() - stopped)

    def close(self) -> None:
        self._release()
        self._cleanup.close()

    def _widen_what_numpy_lacks(self) -> None:
        if lacking := [
            name for name, tensor in self._given.items() if numpy_type(tensor.type).isbuiltin != 1
        ]:
            self._given |= {name: replace(self._given[name], type="f32") for name in lacking}
            self._note("given", f"{' and '.join(lacking)} as f32")

    def _as_given(self, name: str, storage: Array) -> Array:
        return storage.astype(numpy_type(self._given[name].type), copy=False)

    def _new_operand(self, name: str, storage: Array) -> Any:
        """Give the function's view of a new buffer, which is kept if it is written between calls."""
        tensor = self._given[name]
        [buffer] = self._arrays.allocate(name, tensor.storage_bytes)
        self._arrays.write([buffer], self._as_given(name, storage))
        if tensor.role == "input":
            self._inputs.setdefault(name, []).append(buffer)
        return self._case.for_users(name, self._arrays.matrices(buffer, tensor))

    def _product(self, a: Any, b: Any, **further: Any) -> Callable[[], Any]:
        product: Callable[[], Any] = self._function(a, b, **further, **self._options)
        if not callable(product):
            raise InputError(
                f"{self._call} returned {type(product).__name__}; it must return a function of no "
                "arguments that computes c, such as `lambda: a @ b`"
            )
        return product

    def _prepare_replay(self, replay: Replay, operands: Operands) -> None:
        """A first call may compile, tune or allocate, so each copy has one before anything is captured."""
        replay.run_uncaptured(self.plan.copies)
        if not is_array(replay.returned):
            raise InputError(
                f"{self._call}'s callable returned {type(replay.returned).__name__}; on a GPU it must return "
                "an array of PyTorch or CuPy"
            )
        if not self._is_first_load:
            return
        # The set-up may have changed b, so it is read back.
        inputs = {name: operands[name] for name in self._inputs} | {"b": self.read("b")}
        if reason := capture.obstacle(replay, inputs, self._case.a_matrices, self.overwrite):
            self._note("uncaptured", reason)

    def _result(self) -> Array:
        if not self._calls or self._calls.returned is None:
            return self._start.copy()
        # Copied before anything else, so that a thread of the function's has no time to finish it.
        returned, output = on_host(self._calls.returned).copy(order="K"), self._start.copy()
        c = self._case.for_users("c", self._case.tensors["c"].view(output))
        shape = c.shape
        if returned.shape != shape or returned.dtype.kind not in "fiuV":
            found = (
                f"{returned.dtype} {list(returned.shape)}"
                if returned.shape
                else type(returned.item()).__name__
            )
            raise InputError(
                f"{self._call}'s callable returned {found}; c is numbers of the shape {list(shape)}"
            )
        if returned.dtype != c.dtype:
            self._note("returns", _TYPE_NAMES.get(returned.dtype.name, returned.dtype.name))
        with np.errstate(over="ignore", invalid="ignore"):
            c[:] = returned
        return output

    def _release(self) -> None:
        if self._calls:
            self._calls.close()
        self._calls = None
        self._inputs.clear()

    def _note(self, key: str, text: str) -> None:
        self.plan = replace(self.plan, details=self.plan.details | {key: text})
