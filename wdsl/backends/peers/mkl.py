"""Runs Intel's oneMKL on the CPU, through its CBLAS functions with 64-bit sizes."""

import re
import time
from ctypes import c_int, c_int8, c_int32, c_int64, c_void_p, create_string_buffer
from functools import cache, partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from wdsl.backends.peers.gemm import COLUMN_MAJOR, TRANSPOSES, Gemm, scalar_arguments
from wdsl.backends.peers.library_hashes import library_hashes
from wdsl.base.arrays import Array
from wdsl.base.errors import UnavailableError
from wdsl.formats import storage_bytes
from wdsl.hardware.cpu.memory import HostMemory, line_aligned
from wdsl.hardware.host_target import host_target
from wdsl.hardware.shared_library import (
    SharedLibrary,
    Signatures,
    directories_in,
    library_files,
    load_library,
    usual_directories,
)
from wdsl.model import Backend, Job, Runnable, Target, Timing

_SIGNATURES: Signatures = {
    "MKL_Get_Version_String": (None, c_void_p, c_int),
    "MKL_Set_Num_Threads_Local": (c_int, c_int),
    "MKL_Get_Max_Threads": (c_int,),
    "MKL_Set_Dynamic": (None, c_int),
}
_FIXED_OFFSET = 173


def probe(backend: Backend) -> list[Target]:
    text = create_string_buffer(256)
    _library().MKL_Get_Version_String(text, len(text))
    version = re.search(r"Version ([\d.]+)", text.value.decode())
    # The library that is loaded only passes calls on to the core beside it.
    dispatcher = _library().file
    cores = library_files("mkl_core", [dispatcher.parent] if dispatcher else [])
    hashes = library_hashes({"mkl_rt": dispatcher, "mkl_core": next(iter(cores), None)})
    return [host_target("mkl", versions={"mkl": version[1] if version else "unknown"} | hashes)]


def prepare(job: Job) -> Runnable:
    return MklGemm(job, HostMemory())


class MklGemm(Gemm[Array]):
    """A kernel's name in the manifest is its function's."""

    hides_f16_accumulator = True

    def _set_up(self) -> None:
        _library().MKL_Set_Dynamic(0)
        # This thread's count, which the verifier's threadpoolctl leaves set, overrides the global one.
        _library().MKL_Set_Num_Threads_Local(self.plan.threads)
        if (threads := _library().MKL_Get_Max_Threads()) != self.plan.threads:
            raise UnavailableError(
                f"oneMKL keeps threads = {threads}, not {self.plan.threads}; unset MKL_THREADING_LAYER"
            )
        # oneMKL multiplies signed by unsigned bytes only. Each call moves a signed b up by 128, which is
        # timed, and oneMKL takes that off again as b's offset.
        self._unsigned_b = line_aligned(self.inputs[0][1].size) if self.case.b == "i8" else None
        if self._unsigned_b is not None:
            self.plan = replace(self.plan, details={"b": "made unsigned in each call"})
        self._function = _library().bind(f"{self.plan.kernel}_64")
        self._steps = {id(a): self._call_steps(a, b) for a, b in self.inputs}

    def run(self, calls: int) -> Timing:
        steps = [step for a, _ in self.next_inputs(calls) for step in self._steps[id(a)]]
        start = time.perf_counter()
        for step in steps:
            step()
        return Timing(time.perf_counter() - start)

    def _call_steps(self, a: Array, b: Array) -> list[partial[Any]]:
        case = self.case
        steps: list[partial[Any]] = []
        if self._unsigned_b is not None:
            steps.append(partial(np.bitwise_xor, b, np.uint8(128), out=self._unsigned_b))
            b = self._unsigned_b
        starts = (a.ctypes.data, b.ctypes.data, self.c.ctypes.data)
        strides = list(map(storage_bytes, (case.a, case.b, case.c), self.strides))
        for product in range(1 if self._strided else case.batch):
            matrices = (start + product * stride for start, stride in zip(starts, strides, strict=True))
            steps.append(partial(self._function, *self._arguments(*matrices)))
        return steps

    @property
    def _strided(self) -> bool:
        return self.plan.kernel.endswith("_batch_strided")

    def _arguments(self, *addresses: int) -> list[Any]:
        case = self.case
        alpha, beta = scalar_arguments(case, case.c if case.c in ("f64", "f16") else "f32")
        a, b, c = (
            [c_void_p(address), c_int64(leading), *[c_int64(stride)] * self._strided]
            for address, leading, stride in zip(
                addresses, (case.lda, case.ldb, case.ldc), self.strides, strict=True
            )
        )
        modes = [COLUMN_MAJOR, *(TRANSPOSES[each] for each in self.transposed)]
        if case.c == "i32":
            modes.append(_FIXED_OFFSET)
            a.append(c_int8(0))
            b.append(c_int8(-128 if case.b == "i8" else 0))
            c.append((c_int32 * 1)(0))
        sizes = map(c_int64, (case.m, case.n, case.k))
        return [*modes, *sizes, alpha, *a, *b, beta, *c, *[c_int64(case.batch)] * self._strided]


@cache
def _library() -> SharedLibrary:
    directories = directories_in("MKLROOT", "lib", "lib/intel64", "bin") + usual_directories()
    remedy = "oneMKL is not installed; install wdsl's extra `mkl` (x86-64), or set MKLROOT"
    return load_library("mkl_rt", _SIGNATURES, directories, remedy)
