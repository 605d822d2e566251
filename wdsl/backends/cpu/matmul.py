"""Runs a matmul kernel, ours or the user's, under the contract of `kernels/cpu/README.md`."""

import ctypes
from collections.abc import Callable
from ctypes import c_int64, c_void_p
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from wdsl.backends.cpu.problem import Problems, defines
from wdsl.base.errors import InputError
from wdsl.hardware.cpu import toolchain
from wdsl.hardware.cpu.memory import HostMemory
from wdsl.hardware.cpu.team import MOST_PHASES, Schedule, Team
from wdsl.model import Job, Matmul, Runnable, Timing
from wdsl.planning.lower import kernel_of


def prepare(job: Job) -> Runnable:
    return _Calls(job)


class _Calls(Problems):
    def __init__(self, job: Job) -> None:
        plan, source = job.plan, job.kernel_file
        assert isinstance(job.case, Matmul) and plan.threads
        library = _load(source, kernel_of(job).requires, defines(job.case, plan))
        super().__init__(job, _ask(library, "wdsl_strip_rows"), HostMemory())
        self.add_scratch(_ask(library, "wdsl_scratch_bytes", self.address))
        tasks = phase_tasks(source, lambda phase: _ask(library, "wdsl_tasks", self.address, phase))
        task = ctypes.cast(library.wdsl_task, c_void_p).value or 0
        threads = min(plan.threads, max(tasks))
        details = {"threads_with_work": str(threads)} if threads < plan.threads else {}
        self.plan = replace(plan, kernel_sha256=library.source_sha256, details=details)
        self._team = Team(Schedule.of(task, self.address, plan.copies, tasks), threads)

    def run(self, calls: int) -> Timing:
        return Timing(self._team.run(calls))

    def close(self) -> None:
        self._team.close()
        super().close()


def phase_tasks(source: Path, tasks_of: Callable[[int], int]) -> list[int]:
    tasks = list(takewhile(lambda number: number > 0, map(tasks_of, range(MOST_PHASES + 1))))
    if not tasks:
        raise InputError(f"{source}: wdsl_tasks gives no tasks for phase 0")
    if len(tasks) > MOST_PHASES:
        raise InputError(
            f"{source}: wdsl_tasks must give 0 for the phase after the last, {MOST_PHASES} at most"
        )
    return tasks


def _load(source: Path, features: tuple[str, ...], macros: toolchain.Defines) -> toolchain.Library:
    try:
        library = toolchain.load_library(source, features, macros)
    except OSError as error:
        raise InputError(f"{source} compiles but does not load: {error}") from None
    for name in ("wdsl_tasks", "wdsl_task"):
        if not hasattr(library, name):
            raise InputError(f'{source} does not define {name}, which `#include "matmul.h"` declares')
    return library


def _ask(library: ctypes.CDLL, name: str, *arguments: int) -> int:
    """Call one of the kernel's functions, or return 0 if the kernel leaves it out."""
    if not hasattr(library, name):
        return 0
    function = getattr(library, name)
    function.restype = c_int64
    return int(function(*map(c_int64, arguments)))
