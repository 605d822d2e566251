"""Runs CLBlast's GEMM on an OpenCL device, with the parameters that its database holds for that device."""

from ctypes import byref, c_int, c_size_t, c_void_p
from functools import cache
from typing import Any

import pyopencl as cl
from msgspec.structs import replace

from wdsl.backends.peers.gemm import COLUMN_MAJOR, TRANSPOSES, Gemm, scalar_arguments
from wdsl.backends.peers.library_hashes import library_hashes
from wdsl.base.errors import UnavailableError
from wdsl.hardware.opencl.discovery import targets
from wdsl.hardware.opencl.memory import Queue
from wdsl.hardware.opencl.timing import Timer, between_markers
from wdsl.hardware.shared_library import SharedLibrary, load_library, usual_directories
from wdsl.model import Backend, Job, Runnable, Target, Timing

_LETTERS = {"f64": "D", "f32": "S", "f16": "H"}
_MOST_ELEMENTS = 2**31 - 1
"""CLBlast's API takes sizes as `size_t`, but its kernels index with `int`."""
_REFUSALS = {
    -4: "the device is out of memory",
    -54: "its work-groups are too large for the device",
    -55: "its work-groups are too large for the device",
    -2044: "the device has no f64",
    -2045: "the device has no f16",
    -2046: "it needs more local memory than the device has",
}


def probe(backend: Backend) -> list[Target]:
    # CLBlast has no function that gives its version; its file's name does.
    version = str(_library().location).partition(".so.")[2] or "unknown"
    versions = {"clblast": version} | library_hashes({"clblast": _library().file})
    return [replace(each, versions=each.versions | versions) for each in targets("clblast")]


def prepare(job: Job) -> Runnable:
    return ClblastGemm(job)


class ClblastGemm(Gemm[cl.Buffer]):
    def __init__(self, job: Job) -> None:
        elements = max(stored.size for stored in job.case.tensors.values())
        if elements > _MOST_ELEMENTS:
            raise UnavailableError(f"an operand has {elements:,} elements; CLBlast takes {_MOST_ELEMENTS:,}")
        self._device = Queue(job.target)
        super().__init__(job, self._device)

    def _set_up(self) -> None:
        case, letter = self.case, _LETTERS[self.case.a]
        head = (
            COLUMN_MAJOR,
            *(TRANSPOSES[each] for each in self.transposed),
            *map(c_size_t, (case.m, case.n, case.k)),
        )
        queue = byref(c_void_p(self._device.queue.int_ptr))
        alpha, beta = scalar_arguments(case, case.a)
        a_place, b_place, c_place = (
            [c_size_t(0), c_size_t(leading), *[c_size_t(stride)] * (case.batch > 1)]
            for leading, stride in zip((case.lda, case.ldb, case.ldc), self.strides, strict=True)
        )
        tail: tuple[Any, ...]
        if case.batch > 1:
            name, tail = f"CLBlast{letter}gemmStridedBatched", (c_size_t(case.batch), queue, None)
        else:
            # Given no scratch buffer, it would allocate one in every call.
            scratch_bytes = c_size_t()
            query = _library().bind(f"CLBlast{letter}GemmTempBufferSize", (c_int,))
            _check(query(*head, *a_place, *b_place, *c_place, queue, byref(scratch_bytes)))
            scratch = (
                _handle(*self.memory.allocate("scratch", scratch_bytes.value))
                if scratch_bytes.value
                else None
            )
            name, tail = f"CLBlast{letter}gemmWithTempBuffer", (queue, None, scratch)
        gemm = _library().bind(name, (c_int,))
        # Given an offset past the guard band, it would compute into its scratch buffer and copy that to c.
        output = (beta, _handle(self.c), *c_place)

        def enqueue_call() -> None:
            a, b = next(self._pending)
            _check(gemm(*head, alpha, _handle(a), *a_place, _handle(b), *b_place, *output, *tail))

        self._timer = Timer(self._device, between_markers(self._device, enqueue_call), self.plan.clock)
        self.plan = replace(self.plan, kernel=name)

    def run(self, calls: int) -> Timing:
        self._pending = iter(self.next_inputs(calls))
        return self._timer.run(calls)


@cache
def _library() -> SharedLibrary:
    remedy = "CLBlast is not installed; it is Debian's libclblast1, and clblast in conda-forge and Homebrew"
    return load_library("clblast", {}, usual_directories(), remedy)


def _handle(buffer: cl.Buffer) -> c_void_p:
    return c_void_p(buffer.int_ptr)


def _check(status: int) -> None:
    if status in _REFUSALS:
        raise UnavailableError(f"CLBlast refuses: {_REFUSALS[status]}")
    if status:
        raise RuntimeError(f"CLBlast failed with status {status}")
