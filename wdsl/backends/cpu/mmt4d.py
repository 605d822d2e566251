"""Runs a packed-tile micro-kernel on one thread. `kernels/cpu/mmt4d/tile.h` is the kernels' contract."""

import ctypes
import time
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from wdsl.backends.cpu.rows import required_features
from wdsl.base.arrays import Array
from wdsl.base.errors import InputError
from wdsl.base.resources import bundled
from wdsl.devices.cpu import toolchain
from wdsl.devices.cpu.memory import line_aligned
from wdsl.formats import storage_bytes
from wdsl.formats.codec import numpy_type
from wdsl.model.kinds import Mmt4d
from wdsl.model.operands import GUARD_BYTES, Operands, Runnable, Timing
from wdsl.model.plan import Job, Plan

CALLS_SOURCE = bundled("kernels", "cpu", "mmt4d", "calls.c")


def prepare(job: Job) -> Runnable:
    case = job.case
    assert isinstance(case, Mmt4d)
    library = toolchain.load_library(job.kernel_file, required_features(job), defines(case))
    if not hasattr(library, "mmt4d_tile"):
        raise InputError(f"{job.kernel_file} does not export mmt4d_tile")
    loop = toolchain.load_library(CALLS_SOURCE).mmt4d_calls
    loop.restype, loop.argtypes = None, [ctypes.c_void_p] * 5 + [ctypes.c_int64] * 2
    memory = TileMemory(case, job.plan.copies)
    pointers = [ctypes.cast(library.mmt4d_tile, ctypes.c_void_p)]
    pointers += [array.ctypes.data_as(ctypes.c_void_p) for array in (problem(case, job.plan), *memory.arrays)]
    plan = replace(job.plan, kernel_sha256=library.source_sha256)
    return TileCalls(plan, memory, lambda first_copy, calls: loop(*pointers, first_copy, calls))


def defines(case: Mmt4d) -> dict[str, int]:
    m0, n0, k0 = case.tile
    return {"M0": m0, "N0": n0, "K0": k0, f"INPUT_{case.a.upper()}": 1}


def problem(case: Mmt4d, plan: Plan) -> Array:
    """The structure of this name in calls.c."""
    m0, n0, k0 = case.tile
    panel_bytes = [storage_bytes(case.a, case.k * rows * k0) for rows in (m0, n0)]
    counts = [case.m, case.n, case.k, case.accumulate, plan.copies]
    return np.array([*counts, *panel_bytes, storage_bytes(case.c, m0 * n0)], np.int64)


class TileMemory:
    """An mmt4d's bytes, each operand starting on a cache line and its copies following with no gap."""

    def __init__(self, case: Mmt4d, copies: int, allocate: Callable[[int], Array] = line_aligned) -> None:
        m0, n0, k0 = case.tile
        self.lhs, self.rhs = (
            allocate(copies * storage_bytes(case.a, rows * case.k * k0)).reshape(copies, -1)
            for rows in (case.m * m0, case.n * n0)
        )
        self.input_type = numpy_type(case.a)
        output = allocate(case.output_bytes + 2 * GUARD_BYTES)
        self.guarded_output = output.view(np.int32 if case.c == "i32" else np.float32)
        self.arrays = (output[GUARD_BYTES:-GUARD_BYTES], self.lhs, self.rhs)


class TileCalls:
    """A runnable around `make_calls(first_copy, calls)`, which loops outside Python."""

    def __init__(self, plan: Plan, memory: TileMemory, make_calls: Callable[[int, int], object]) -> None:
        self.plan, self._memory, self._make_calls = plan, memory, make_calls
        self._next_copy = 0

    def load(self, operands: Operands) -> None:
        self._memory.lhs[:] = operands.a.view(np.uint8)
        self.overwrite(operands.b, operands.c)

    def overwrite(self, b: Array, c: Array) -> None:
        self._memory.rhs[:] = b.view(np.uint8)
        self._memory.guarded_output[:] = c

    def stored_b(self) -> Array:
        stored: Array = self._memory.rhs[0].copy()
        return stored.view(self._memory.input_type)

    def run(self, calls: int) -> Timing:
        start = time.perf_counter()
        self._make_calls(self._next_copy, calls)
        seconds = time.perf_counter() - start
        self._next_copy = (self._next_copy + calls) % self.plan.copies
        return Timing(seconds)

    def result(self) -> Array:
        return self._memory.guarded_output

    def close(self) -> None:
        del self._make_calls, self._memory
