"""Runs the user's own function.

`function(a, b)` prepares, untimed, and returns the callable that is timed.
"""

import hashlib
import platform
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from msgspec.structs import replace

from wdsl.base.arrays import Array
from wdsl.base.errors import InputError
from wdsl.devices.host_target import host_target
from wdsl.formats import PLAIN_TYPES
from wdsl.formats.codec import numpy_type
from wdsl.model import Backend, Job, Matmul, Operands, Target, Timing

_TYPE_NAMES = {plain.numpy_name: name for name, plain in PLAIN_TYPES.items()}


def probe(backend: Backend) -> list[Target]:
    return [host_target("python", versions={"python": platform.python_version(), "numpy": np.__version__})]


def prepare(job: Job) -> "PythonMatmul":
    return PythonMatmul(job)


def warnings(job: Job, timings: Sequence[Timing]) -> Iterator[str]:
    if given := job.plan.details.get("given"):
        yield f"the function was given {given}, as numpy lacks the case's type"


class PythonMatmul:
    def __init__(self, job: Job) -> None:
        assert isinstance(job.case, Matmul)
        self._case = job.case
        self._call = job.case.backend.call or ""
        file_name, _, self._name = self._call.rpartition(":")
        path = job.locate(file_name)
        if not file_name or not path.is_file():
            raise InputError(f'call = "{self._call}" names no file; write it as "file.py:function"')
        self.plan = replace(
            job.plan, kernel=self._name, kernel_sha256=hashlib.sha256(path.read_bytes()).hexdigest()
        )
        types = {"a": job.case.a, "b": job.case.b}
        if widened := [operand for operand, name in types.items() if numpy_type(name).isbuiltin != 1]:
            self._note("given", f"{' and '.join(widened)} as f32")
        self._import_directory = str(path.resolve().parent)
        sys.path.insert(0, self._import_directory)
        try:
            self._function = self._load_function(path)
        except BaseException:
            sys.path.remove(self._import_directory)
            raise
        self._products: list[Callable[[], Any]] = []
        self._given_b: list[Array] = []
        self._b: Array = np.empty(0)
        self._start: Array = np.empty(0)
        self._returned: Any = None
        self._calls = 0

    def load(self, operands: Operands) -> None:
        a, b, _ = self._case.tensors.values()
        self._products.clear()
        self._given_b.clear()
        self._b, self._start, self._returned, self._calls = operands["b"], operands["c"], None, 0
        for _ in range(self.plan.copies):
            self._given_b.append(b.for_users(operands["b"].copy()))
            # A view, so that ours keeps its shape and stays writable whatever the function does to it.
            product = self._function(a.for_users(operands["a"].copy()), self._given_b[-1].view())
            if not callable(product):
                raise InputError(
                    f"{self._call} returned {type(product).__name__}; it must return a function of no "
                    "arguments that computes c, such as `lambda: a @ b`"
                )
            self._products.append(product)

    def overwrite(self, **operands: Array) -> None:
        """The function owns its output, so only b can be written."""
        values = self._case.tensors["b"].for_users(operands["b"])
        for given in self._given_b:
            given[:] = values

    def read(self, name: str) -> Array:
        if name == "c":
            return self._result()
        stored = self._b.copy()
        self._case.tensors["b"].view(stored)[:] = self._given_b[0]
        return stored

    def run(self, calls: int) -> Timing:
        products, started = self._products, time.perf_counter()
        for call in range(self._calls, self._calls + calls):
            self._returned = products[call % len(products)]()
        on_gpu = _wait_for_gpu(self._returned)
        stopped = time.perf_counter()
        self._calls += calls
        if on_gpu or isinstance(self._returned, list | tuple):
            return Timing(stopped - started)
        self._returned = _on_host(self._returned)
        return Timing(stopped - started, deferred_seconds=time.perf_counter() - stopped)

    def _result(self) -> Array:
        if not self._calls:
            return self._start.copy()
        # Copied before anything else, so that a thread of the function's has no time to finish it.
        returned, output = _on_host(self._returned).copy(order="K"), self._start.copy()
        c = self._case.tensors["c"].view(output)
        shape = c.shape[self._case.batch == 1 :]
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

    def close(self) -> None:
        self._products.clear()
        self._given_b.clear()
        self._returned = None
        if self._import_directory in sys.path:
            sys.path.remove(self._import_directory)

    def _note(self, key: str, text: str) -> None:
        self.plan = replace(self.plan, details=self.plan.details | {key: text})

    def _load_function(self, path: Path) -> Callable[[Array, Array], Any]:
        # Registered like an import, for the sake of dataclasses and JITs, but leaving no bytecode behind.
        module = sys.modules[f"wdsl_user_{path.stem}"] = ModuleType(f"wdsl_user_{path.stem}")
        module.__file__ = str(path)
        exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
        function: Callable[[Array, Array], Any] | None = getattr(module, self._name, None)
        if not callable(function):
            raise InputError(f"{path.name} has no function `{self._name}`")
        return function


def _wait_for_gpu(returned: Any) -> bool:
    """Say whether this is a GPU array of PyTorch or CuPy, and if so wait until it has been computed."""
    library = type(returned).__module__
    if library == "cupy":
        returned.device.synchronize()
    elif library == "torch" and returned.device.type != "cpu":
        getattr(sys.modules["torch"], returned.device.type).synchronize()
    else:
        return False
    return True


def _on_host(returned: Any) -> Array:
    """PyTorch's and CuPy's arrays do not leave a GPU unasked, and numpy cannot take PyTorch's bfloat16."""
    if hasattr(returned, "detach"):
        returned = returned.detach().cpu()
        if "bfloat16" in str(returned.dtype):
            return np.asarray(returned.view(sys.modules["torch"].int16)).view(numpy_type("bf16"))
    elif hasattr(returned, "__cuda_array_interface__") and hasattr(returned, "get"):
        returned = returned.get()
    return np.asarray(returned)
