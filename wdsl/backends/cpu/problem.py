"""Presents a matmul to a kernel as `kernels/cpu/matmul.h` says: its macros, its structure and its memory."""

import ctypes
from ctypes import c_double, c_int64, c_void_p

from wdsl.backends.on_device import Layout, OnDevice, repacked
from wdsl.base.arrays import Array
from wdsl.base.errors import InputError
from wdsl.formats.repacking.cpu import coding_defines, repack, repacked_bytes
from wdsl.hardware.cpu.memory import HostMemory
from wdsl.model import Job, Matmul, Plan

_BLOCK_SIZES = ("block_m", "block_n", "block_k")
"""A kernel reads these parameters as it runs, so that one build serves every value."""
_FURTHER_TENSORS = ("bias", "ids", "scales", "zeros")


class Matrix(ctypes.Structure):
    _fields_ = (("data", c_void_p), *((f"{axis}_stride", c_int64) for axis in ("batch", "row", "column")))


class Problem(ctypes.Structure):
    _fields_ = (
        *((name, c_int64) for name in ("m", "n", "k", "batch")),
        *((name, Matrix) for name in "abc"),
        *((name, c_double) for name in ("alpha", "beta")),
        *((name, c_int64) for name in (*_BLOCK_SIZES, "threads")),
        ("scratch", c_void_p),
        ("a_batch", c_int64),
        *((name, c_int64) for name in ("experts", "used", "b_columns")),
        *((name, c_void_p) for name in _FURTHER_TENSORS),
    )


def defines(case: Matmul, plan: Plan) -> dict[str, int | str]:
    macros: dict[str, int | str] = {
        f"PATH_{(plan.path or 'generic').upper()}": 1,
        f"MUL_{plan.mul.upper()}": 1,
    }
    for operand, name in (("A", case.a), ("B", case.b), ("C", case.c)):
        macros[f"{operand}_TYPE"] = f"TYPE_{name.upper()}"
    if block := case.format:
        macros |= {f"FORMAT_{case.a.upper()}": 1, "A_TYPE": f"TYPE_{(block.code_type or 'blocks').upper()}"}
        macros |= coding_defines(block) if not block.coding.e4m3 else {}
        macros |= {"SCALES_TYPE": f"TYPE_{block.scales.type.upper()}"} if block.scales else {}
    # Each is defined only where it holds, so that a kernel without support for it may use the name.
    layer = {
        "ROUTED": bool(case.experts),
        "HAS_BIAS": case.bias,
        f"ACTIVATION_{case.activation.upper()}": case.activation != "none",
    }
    macros |= {name: 1 for name, holds in layer.items() if holds}
    return macros | {name.upper(): value for name, value in plan.params.items() if name not in _BLOCK_SIZES}


class Problems(OnDevice[Array]):
    """Holds the operands, and a `Problem` for each copy of them. With `strip_rows`, a is repacked."""

    def __init__(self, job: Job, strip_rows: int, memory: HostMemory) -> None:
        case, plan = job.case, job.plan
        assert isinstance(case, Matmul)
        strides = {name: tensor.strides for name, tensor in case.tensors.items()}
        layouts = _in_strips(case, strip_rows) if strip_rows else {}
        if strip_rows:
            strides["a"] = (layouts["a"].size_bytes // case.a_matrices, 0, 1)
        super().__init__(job, memory, layouts)
        [table] = memory.allocate("the problems", ctypes.sizeof(Problem) * plan.copies)
        self._problems = (Problem * plan.copies).from_buffer(table.data)
        self.address = ctypes.addressof(self._problems)
        shape, sizes = (
            (case.m, case.n, case.k, case.batch),
            [plan.params.get(name, 0) for name in _BLOCK_SIZES],
        )
        for place, buffers in enumerate(self.copies):
            matrices = [Matrix(buffers[name].ctypes.data, *strides[name]) for name in "abc"]
            self._problems[place] = Problem(
                *shape,
                *matrices,
                case.alpha,
                case.beta,
                *sizes,
                plan.threads,
                a_batch=case.a_batch,
                experts=case.experts or 0,
                used=case.used or 0,
                b_columns=case.b_columns,
                **{name: buffers[name].ctypes.data for name in _FURTHER_TENSORS if name in buffers},
            )

    def add_scratch(self, size_bytes: int) -> None:
        [self._scratch] = self.memory.allocate("scratch", size_bytes)
        # Its pages are mapped now, not while a call is timed.
        self._scratch[:] = 0
        for problem in self._problems:
            problem.scratch = self._scratch.ctypes.data


def _in_strips(case: Matmul, strip_rows: int) -> dict[str, Layout]:
    if not case.format:
        raise InputError(f"wdsl_strip_rows asks for strips, which a = {case.a} cannot be put in")
    size_bytes = case.a_matrices * repacked_bytes(case.format, case.m, case.k, strip_rows)
    return repacked(case, size_bytes, lambda a: repack(a, strip_rows))
