"""A matmul as `kernels/cpu/matmul.h` shows it to a kernel: its macros, its structure and its memory."""

import ctypes
from collections.abc import Callable
from ctypes import c_double, c_int64, c_void_p

import numpy as np

from wdsl.base.arrays import Array
from wdsl.devices.cpu.memory import LINE_BYTES, line_aligned
from wdsl.formats import BLOCK_FORMATS
from wdsl.formats.codec import numpy_type
from wdsl.formats.repacking.cpu import coding_defines, repack, repacked_bytes
from wdsl.model.kinds import Matmul
from wdsl.model.operands import GUARD_BYTES, Geometry, Operands, geometry
from wdsl.model.plan import Plan

_BLOCK_SIZES = ("block_m", "block_n", "block_k")
"""Parameters that a kernel reads as it runs, so that one build serves every value."""


class Matrix(ctypes.Structure):
    _fields_ = (("data", c_void_p), *((f"{axis}_stride", c_int64) for axis in ("batch", "row", "column")))


class Problem(ctypes.Structure):
    _fields_ = (
        *((name, c_int64) for name in ("m", "n", "k", "batch")),
        *((name, Matrix) for name in "abc"),
        *((name, c_double) for name in ("alpha", "beta")),
        *((name, c_int64) for name in (*_BLOCK_SIZES, "threads")),
        ("scratch", c_void_p),
    )


def defines(case: Matmul, plan: Plan) -> dict[str, int | str]:
    macros: dict[str, int | str] = {
        f"PATH_{(plan.path or 'generic').upper()}": 1,
        f"MUL_{plan.mul.upper()}": 1,
    }
    for operand, name in (("A", case.a), ("B", case.b), ("C", case.c)):
        macros[f"{operand}_TYPE"] = "TYPE_BLOCKS" if name in BLOCK_FORMATS else f"TYPE_{name.upper()}"
    if block := BLOCK_FORMATS.get(case.a):
        macros |= {f"FORMAT_{case.a.upper()}": 1} | (coding_defines(case.a) if block.coding else {})
    return macros | {name.upper(): value for name, value in plan.params.items() if name not in _BLOCK_SIZES}


class ProblemMemory:
    """The operands, and a `Problem` for each copy of a and b. With `strip_rows`, a is repacked."""

    def __init__(
        self, case: Matmul, plan: Plan, strip_rows: int, allocate: Callable[[int], Array] = line_aligned
    ) -> None:
        self._case, self._strip_rows, self._allocate = case, strip_rows, allocate
        a, b, c = geometry(case)
        if strip_rows:
            product_bytes = repacked_bytes(case.a, case.m, case.k, strip_rows)
            a = Geometry(case.batch, 1, product_bytes, product_bytes, 0, 1)
        self._a, self._b = self._copies(a, case.a, plan.copies), self._copies(b, case.b, plan.copies)
        guarded = allocate(c.size * numpy_type(case.c).itemsize + 2 * GUARD_BYTES)
        self.output = guarded.view(numpy_type(case.c))

        self.problems = (Problem * plan.copies).from_buffer(
            allocate(ctypes.sizeof(Problem) * plan.copies).data
        )
        sizes = [plan.params.get(name, 0) for name in _BLOCK_SIZES]
        for copy in range(plan.copies):
            stored = ((self._a[copy], a), (self._b[copy], b), (guarded[GUARD_BYTES:], c))
            matrices = [
                Matrix(data.ctypes.data, g.batch_stride, g.row_stride, g.column_stride) for data, g in stored
            ]
            shape = (case.m, case.n, case.k, case.batch)
            self.problems[copy] = Problem(*shape, *matrices, case.alpha, case.beta, *sizes, plan.threads)

    def add_scratch(self, size_bytes: int) -> None:
        self._scratch = self._allocate(size_bytes)
        # Its pages are mapped now, not while a call is timed.
        self._scratch[:] = 0
        for problem in self.problems:
            problem.scratch = self._scratch.ctypes.data

    def load(self, operands: Operands) -> None:
        case, first = self._case, self._a[0]
        if self._strip_rows:
            matrices = operands.a.reshape(case.batch, case.m, -1)
            for matrix, target in zip(matrices, first.reshape(case.batch, -1), strict=True):
                repack(case.a, matrix, self._strip_rows, target)
        else:
            first[:] = operands.a.view(np.uint8)
        for copy in self._a[1:]:
            copy[:] = first
        self.overwrite(operands.b, operands.c)

    def overwrite(self, b: Array, c: Array) -> None:
        self._b[:] = b.view(np.uint8)
        self.output[:] = c

    def stored_b(self) -> Array:
        stored: Array = self._b[0].copy()
        return stored.view(numpy_type(self._case.b))

    def _copies(self, stored: Geometry, type_name: str, copies: int) -> Array:
        """Bytes as [copy, byte], each copy starting on a cache line."""
        size_bytes = stored.size * numpy_type(type_name).itemsize
        stride_bytes = size_bytes + -size_bytes % LINE_BYTES
        return self._allocate(copies * stride_bytes).reshape(copies, stride_bytes)[:, :size_bytes]
