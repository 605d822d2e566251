"""Runs a packed-tile micro-kernel on one thread. `kernels/cpu/mmt4d/tile.h` is the kernels' contract."""

import ctypes
from functools import partial

import numpy as np

from wdsl.backends.tiles import TileCalls
from wdsl.base.arrays import Array
from wdsl.base.errors import InputError
from wdsl.base.resources import bundled
from wdsl.formats import storage_bytes
from wdsl.hardware.cpu import toolchain
from wdsl.model import Job, Mmt4d, Plan, Runnable
from wdsl.planning.lower import kernel_of

CALLS_SOURCE = bundled("kernels", "cpu", "mmt4d", "calls.c")


def prepare(job: Job) -> Runnable:
    case = job.case
    assert isinstance(case, Mmt4d)
    library = toolchain.load_library(job.kernel_file, kernel_of(job).requires, defines(case))
    if not hasattr(library, "mmt4d_tile"):
        raise InputError(f"{job.kernel_file} does not export mmt4d_tile")
    loop = toolchain.load_library(CALLS_SOURCE).mmt4d_calls
    loop.restype, loop.argtypes = None, [ctypes.c_void_p] * 5 + [ctypes.c_int64] * 2
    runnable = TileCalls(job.with_plan(kernel_sha256=library.source_sha256))
    pointers = [ctypes.cast(library.mmt4d_tile, ctypes.c_void_p)]
    pointers += [
        array.ctypes.data_as(ctypes.c_void_p) for array in (problem(case, job.plan), *runnable.arrays)
    ]
    runnable.make_calls = partial(loop, *pointers)
    return runnable


def defines(case: Mmt4d) -> dict[str, int]:
    m0, n0, k0 = case.tile
    return {"M0": m0, "N0": n0, "K0": k0, f"INPUT_{case.a.upper()}": 1}


def problem(case: Mmt4d, plan: Plan) -> Array:
    """Fill in the structure of this name in calls.c."""
    m0, n0, k0 = case.tile
    panel_bytes = [storage_bytes(case.a, case.k * rows * k0) for rows in (m0, n0)]
    counts = [case.m, case.n, case.k, case.accumulate, plan.copies]
    return np.array([*counts, *panel_bytes, storage_bytes(case.c, m0 * n0)], np.int64)
