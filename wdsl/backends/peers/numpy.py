"""Runs numpy's matmul, through its BLAS for every type.

numpy has no BLAS path for f16 or integers and would take minutes, so each call converts or decodes its
operands to f32 or f64 first, and is timed with that.
"""

import math
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from wdsl.backends.on_device import OnDevice
from wdsl.backends.peers.library_hashes import library_hashes
from wdsl.base.arrays import Array, in_threads, slices
from wdsl.base.blas import loaded_blas
from wdsl.formats import PLAIN_TYPES, codec
from wdsl.formats.matrices import Matrices
from wdsl.hardware.cpu.memory import HostMemory
from wdsl.hardware.host_target import host_target
from wdsl.model import Backend, Job, Matmul, Target, Timing
from wdsl.model.routing import UNUSED

_CONVERTED_VALUES = 1 << 18
_GELU = (2 * math.sqrt(2 / math.pi), 2 * math.sqrt(2 / math.pi) * 0.044715)
"""gelu's tanh form is x times the logistic function of a cubic, with these factors of x and of its cube."""


def probe(backend: Backend) -> list[Target]:
    files = {info["internal_api"]: Path(info["filepath"]) for info in loaded_blas().info()}
    return [host_target("numpy", versions={"numpy": np.__version__, "blas": _blas()} | library_hashes(files))]


def prepare(job: Job) -> "NumpyMatmul":
    return NumpyMatmul(job)


class NumpyMatmul(OnDevice[Array]):
    def __init__(self, job: Job) -> None:
        assert isinstance(job.case, Matmul)
        super().__init__(job, HostMemory())
        self._case = case = job.case
        self._integers = PLAIN_TYPES[job.plan.acc].integer
        self._through = _exact_type(case) if self._integers else job.plan.acc
        self.plan = replace(job.plan, details={"blas": _blas(), "computes_in": self._through})
        self._inputs = list(map(self._inputs_of, self.copies))
        self._output = case.tensors["c"].view(self.read("c"))
        self._scratch: dict[str, Array] = {}
        self._calls = 0
        self._limits = ExitStack()
        self._limits.enter_context(loaded_blas().limit(limits=job.plan.threads))

    def run(self, calls: int) -> Timing:
        multiply = self._multiply_routed if self._case.experts else self._multiply
        with np.errstate(over="ignore", invalid="ignore"):
            started = time.perf_counter()
            for call in range(self._calls, self._calls + calls):
                multiply(self._output, **self._inputs[call % len(self._inputs)])
            seconds = time.perf_counter() - started
        self._calls += calls
        return Timing(seconds)

    def close(self) -> None:
        self._limits.close()
        super().close()

    def _inputs_of(self, buffers: dict[str, Array]) -> dict[str, Any]:
        """View one copy's inputs as matrices.

        A quantized A is one `Matrices`, however many tensors hold it.
        """
        case = self._case
        tensors = {name: tensor for name, tensor in case.tensors.items() if tensor.role != "output"}
        stored = {name: buffers[name].view(codec.numpy_type(tensor.type)) for name, tensor in tensors.items()}
        views = {name: tensors[name].view(stored[name]) for name in tensors if name not in case.parts_of_a}
        return views | {"a": case.quantized(stored) if case.format else tensors["a"].view(stored["a"])}

    def _multiply(self, c: Array, a: Array | Matrices, b: Array, bias: Array | None = None) -> None:
        case = self._case
        direct = case.c == self._through and not case.beta and not self._integers
        product = c if direct else self._buffer("c", c)
        weights, b = self._weights(a, range(case.a_batch)), self._widened("b", case.b, b)
        # C is column-major and numpy hands BLAS only row-major outputs, so this makes its transpose.
        columns, rows, out = b.swapaxes(1, 2), weights.swapaxes(1, 2), product.swapaxes(1, 2)
        if case.a_batch != case.batch:
            columns, rows, out = _by_a(columns, case.a_batch), rows[:, None], _by_a(out, case.a_batch)
        np.matmul(columns, rows, out=out)
        product = self._finished(product, c, None if bias is None else bias[0, 0])
        if not direct:
            np.copyto(c, product, casting="unsafe")

    def _multiply_routed(
        self, c: Array, a: Array | Matrices, b: Array, ids: Array, bias: Array | None = None
    ) -> None:
        """Sort the slots by expert, and give each expert that has any a product of its own."""
        case, experts = self._case, ids.ravel()
        tokens = self._widened("b", case.b, b)[0].T
        order = np.argsort(experts, kind="stable")
        touched, firsts = np.unique(experts[order], return_index=True)
        for expert, slots in zip(touched.tolist(), np.split(order, firsts[1:]), strict=True):
            if expert == UNUSED:
                c[0][:, slots] = 0
                continue
            weights = self._weights(a, range(expert, expert + 1))[0]
            product = (tokens[slots // case.b_shares] @ weights.T).T
            old = c[0][:, slots] if case.beta else product
            c[0][:, slots] = self._finished(product, old, None if bias is None else bias[0, expert])

    def _finished(self, product: Array, c: Array, bias: Array | None) -> Array:
        """Apply alpha, beta, the bias and the activation, in place where the type allows."""
        case = self._case
        if self._integers and (case.alpha, case.beta) != (1, 0):
            rounded: Array = np.rint(
                case.alpha * product.astype(np.float64) + case.beta * (c if case.beta else 0)
            )
            return rounded
        if case.alpha != 1:
            product *= case.alpha
        if case.beta:
            product += np.multiply(c, case.beta, dtype=product.dtype)
        if bias is not None:
            product += bias[:, None]
        if case.activation == "relu":
            np.maximum(product, 0, out=product)
        elif case.activation != "none":
            gate = (
                product if case.activation == "silu" else product * (_GELU[0] + _GELU[1] * product * product)
            )
            product /= 1 + np.exp(-gate)
        return product

    def _weights(self, a: Array | Matrices, matrices: range) -> Array:
        """Give these matrices of A in the type that BLAS multiplies."""
        case = self._case
        if not isinstance(a, Matrices):
            return self._widened("a", case.a, a[matrices.start : matrices.stop])
        if "a" not in self._scratch:
            self._scratch["a"] = np.empty((len(matrices), case.m, case.k), codec.numpy_type(self._through))
        lines, first = self._scratch["a"].reshape(-1, case.k), matrices.start * case.m

        def decode(part: slice) -> None:
            lines[part] = a.values(slice(first + part.start, first + part.stop))

        in_threads(decode, slices(len(lines), case.k, _CONVERTED_VALUES), self.plan.threads)
        return self._scratch["a"]

    def _widened(self, operand: str, type_name: str, matrices: Array) -> Array:
        if type_name == self._through:
            return matrices
        wide = self._buffer(operand, matrices)
        source, lines = _as_lines(matrices, like=wide), _as_lines(wide, like=wide)

        def widen(part: slice) -> None:
            lines[part] = source[part]

        in_threads(widen, slices(len(lines), lines.shape[1], _CONVERTED_VALUES), self.plan.threads)
        return wide

    def _buffer(self, name: str, like: Array) -> Array:
        """Return a buffer in the same order as `like`. It is kept between calls, as an application would."""
        if name not in self._scratch:
            dtype, shape = codec.numpy_type(self._through), like.shape
            transposed = np.empty((shape[0], shape[2], shape[1]), dtype).swapaxes(1, 2)
            self._scratch[name] = transposed if _is_column_major(like) else np.empty(shape, dtype)
        return self._scratch[name]


def _by_a(matrices: Array, a_batch: int) -> Array:
    """View a batch as [the different A, the products that share one, ...]."""
    return matrices.reshape(a_batch, -1, *matrices.shape[1:])


def _is_column_major(matrices: Array) -> bool:
    return matrices.strides[1] < matrices.strides[2]


def _as_lines(matrices: Array, like: Array) -> Array:
    """View the matrices as one table, whose rows are the lines that are contiguous in `like`."""
    ordered = matrices.swapaxes(1, 2) if _is_column_major(like) else matrices
    return ordered.reshape(-1, ordered.shape[2])


def _exact_type(case: Matmul) -> str:
    """Choose the narrower float type that holds every sum of these integers."""
    largest_sum = case.k << PLAIN_TYPES[case.a].precision + PLAIN_TYPES[case.b].precision
    return "f32" if largest_sum <= 1 << PLAIN_TYPES["f32"].precision else "f64"


def _blas() -> str:
    built: Any = np.show_config(mode="dicts")["Build Dependencies"]["blas"]
    loaded = (info for info in loaded_blas().info() if info["internal_api"] in built["name"])
    architecture = next((info.get("architecture") for info in loaded), None)
    return " ".join(str(word) for word in (built["name"], built.get("version"), architecture) if word)
