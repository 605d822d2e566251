"""Runs oneMKL's GEMM on a SYCL device.

dpctl gives the queue and the memory. No Python package reaches bf16 or tf32, so oneMKL's C++ functions are
called by their exported names, which ties this to the C++ ABI of x86-64 Linux.
"""

import sys
import time
from collections.abc import Sequence
from ctypes import Structure, byref, c_char, c_int64, c_size_t, c_uint64, c_void_p
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np

from wdsl.backends.peers.gemm import Gemm, scalar_arguments
from wdsl.backends.peers.library_hashes import library_hashes
from wdsl.base.arrays import Array
from wdsl.base.errors import UnavailableError
from wdsl.base.host import vendor_word
from wdsl.hardware.host_target import host_target
from wdsl.hardware.shared_library import SharedLibrary, directories_in, load_library, usual_directories
from wdsl.model import Backend, Job, Runnable, Target, Timing

_REMEDY = "oneMKL for SYCL is not installed; install wdsl's extra `sycl` (x86-64 Linux)"
_HALF, _BFLOAT16 = "NS4_6detail9half_impl4halfE", "NS4_3ext6oneapi8bfloat16E"
_MANGLED_TYPES = {
    ("f64", "f64"): ("d", "d", "SB_", "S9_Pd", "SF_"),
    ("f32", "f32"): ("f", "f", "SB_", "S9_Pf", "SF_"),
    ("i8", "i32"): ("f", "a", "SB_", "S9_Pi", "SF_"),
    ("f16", "f16"): (_HALF, "SB_", "SE_", "SC_PSB_", "SI_"),
    ("f16", "f32"): ("f", _HALF, "SE_", "S9_Pf", "SI_"),
    ("bf16", "f32"): ("f", _BFLOAT16, "SE_", "S9_Pf", "SI_"),
    ("bf16", "bf16"): ("f", _BFLOAT16, "SE_", "S9_PSC_", "SI_"),
}
"""For the types of a and c, this says how a C++ name spells alpha, a, b, beta with c, and an event.

`S.._` repeats an earlier type.
"""
_STANDARD_MODE = 0x20000000_00000000
_FORCED_TF32_MODE = 0x80000000_00000010
_EVENT_BYTES = 16
_Buffer = tuple[Any, int]


def probe(backend: Backend) -> list[Target]:
    _blas()
    return [_describe(index, device) for index, device in enumerate(_devices())]


def prepare(job: Job) -> Runnable:
    if job.plan.threads not in (None, job.target.limits["cores"]):
        raise UnavailableError(f"sycl runs on all {job.target.limits['cores']} of this CPU's threads")
    return SyclGemm(job)


class _SyclMemory:
    """This is a SYCL device's `Memory`.

    A buffer is dpctl's `MemoryUSMDevice`, with the bytes to skip in it.
    """

    def __init__(self, target: Target) -> None:
        self._name, self.queue = (
            target.name,
            _dpctl().SyclQueue(_devices()[target.index], property="in_order"),
        )

    def allocate(self, what: str, size_bytes: int, copies: int = 1) -> list[_Buffer]:
        memory = _dpctl().memory
        try:
            return [
                (memory.MemoryUSMDevice(size_bytes, queue=self.queue, alignment=64), 0) for _ in range(copies)
            ]
        except memory.USMAllocationError:
            raise UnavailableError(f"{self._name} cannot allocate {size_bytes >> 20:,} MiB") from None

    def after(self, buffer: _Buffer, skipped_bytes: int) -> _Buffer:
        return buffer[0], skipped_bytes

    def write(self, buffers: Sequence[_Buffer], data: Array) -> None:
        for memory, _ in buffers:
            memory.copy_from_host(data.view(np.uint8))

    def read(self, buffer: _Buffer, size_bytes: int) -> Array:
        return np.asarray(buffer[0].copy_to_host())[:size_bytes]

    def close(self) -> None:
        """dpctl frees each buffer with its last reference."""


class SyclGemm(Gemm[_Buffer]):
    hides_f16_accumulator = True

    def __init__(self, job: Job) -> None:
        memory = _SyclMemory(job.target)
        self._queue = memory.queue
        super().__init__(job, memory)

    def _set_up(self) -> None:
        case = self.case
        batched = case.batch > 1
        self._gemm = _blas().bind(_symbol(case.a, case.c, batched))
        self._new = _blas().bind("_Znwm", (c_void_p, c_size_t))
        self._delete_event = _dpctl_interface().bind("DPCTLEvent_Delete", (None, c_void_p))
        alpha, beta = map(
            _value_or_pointer, scalar_arguments(case, case.a if case.c in ("f64", "f16") else "f32")
        )
        a_place, b_place, c_place = (
            [c_int64(leading), *[c_int64(stride)] * batched]
            for leading, stride in zip((case.lda, case.ldb, case.ldc), self.strides, strict=True)
        )
        queue = c_void_p(self._queue.addressof_ref())
        head = (
            queue,
            *map(c_char, map(int, self.transposed)),
            *map(c_int64, (case.m, case.n, case.k)),
            alpha,
        )
        mode = c_uint64(_FORCED_TF32_MODE if self.plan.mul == "tf32" else _STANDARD_MODE)
        no_events = byref((c_void_p * 3)())
        tail = (
            beta,
            _address(*self.c),
            *c_place,
            *[c_int64(case.batch)] * batched,
            mode,
            no_events,
        )
        self._arguments = {
            id(a): (*head, _address(*a), *a_place, _address(*b), *b_place, *tail) for a, b in self.inputs
        }

    def run(self, calls: int) -> Timing:
        # C++ returns an object by building it at a hidden first argument. dpctl frees it with `delete`.
        events = [c_void_p(self._new(_EVENT_BYTES)) for _ in range(calls)]
        inputs = self.next_inputs(calls)
        start = time.perf_counter()
        for event, (a, _) in zip(events, inputs, strict=True):
            self._gemm(event, *self._arguments[id(a)])
        self._queue.wait()
        seconds = time.perf_counter() - start
        for event in events:
            self._delete_event(event)
        return Timing(seconds)


def _symbol(a: str, c: str, batched: bool) -> str:
    """Spell the exported name of `oneapi::mkl::blas::column_major::gemm` or `gemm_batch`.

    It is the overload that takes pointers and a compute mode.
    """
    alpha, a_type, b_type, beta_and_c, event = _MANGLED_TYPES[a, c]
    name, place, count = ("10gemm_batch", "ll", "l") if batched else ("4gemm", "l", "")
    return (
        f"_ZN6oneapi3mkl4blas12column_major{name}ERN4sycl3_V15queueENS0_9transposeES7_lll"
        f"NS0_16value_or_pointerI{alpha}EEPK{a_type}{place}{b_type}{place}{beta_and_c}{place}{count}"
        f"NS1_12compute_modeERKSt6vectorINS4_5eventESaI{event}EE"
    )


def _value_or_pointer(value: Any) -> Structure:
    class ValueOrPointer(Structure):
        _fields_ = (("value", type(value)), ("pointer", c_void_p))

    return ValueOrPointer(value, None)


def _address(memory: Any, offset_bytes: int) -> c_void_p:
    return c_void_p(memory.__sycl_usm_array_interface__["data"][0] + offset_bytes)


def _describe(index: int, device: Any) -> Target:
    return Target(
        backend="sycl",
        index=index,
        name=" ".join(device.name.split()),
        type="gpu" if device.is_gpu else "cpu",
        vendor=vendor_word(device.vendor),
        driver=f"{device.backend.name} {device.driver_version}",
        features=("fp64",) * device.has_aspect_fp64 + ("gpu",) * device.is_gpu,
        limits={"cores": device.max_compute_units},
        memory_bytes=device.global_mem_size,
        cache_bytes=device.global_mem_cache_size if device.is_gpu else host_target("sycl").cache_bytes,
        versions={"dpctl": _dpctl().__version__, "mkl": _blas_version()}
        | library_hashes({"mkl_sycl_blas": _blas().file}),
    )


@cache
def _devices() -> list[Any]:
    """A GPU is listed under both Level Zero and OpenCL; it counts once, under the first."""
    listed = _dpctl().get_devices
    gpus = listed("level_zero", "gpu") or listed("opencl", "gpu")
    if devices := gpus + listed("opencl", "cpu"):
        return list(devices)
    raise UnavailableError("no SYCL device: install Intel's GPU driver, or wdsl's extra `opencl-cpu`")


@cache
def _dpctl() -> Any:
    from wdsl.hardware.opencl.discovery import register_intel_runtime

    register_intel_runtime()
    try:
        import dpctl
        import dpctl.memory
    except ImportError:
        raise UnavailableError(_REMEDY) from None
    return dpctl


def _dpctl_interface() -> SharedLibrary:
    return load_library("DPCTLSyclInterface", {}, [Path(_dpctl().__file__).parent], _REMEDY)


@cache
def _blas() -> SharedLibrary:
    if sys.platform != "linux":
        raise UnavailableError("the sycl backend runs on Linux only")
    _dpctl()
    return load_library("mkl_sycl_blas", {}, usual_directories() + directories_in("MKLROOT", "lib"), _REMEDY)


def _blas_version() -> str:
    try:
        return version("onemkl-sycl-blas")
    except PackageNotFoundError:
        return "unknown"
