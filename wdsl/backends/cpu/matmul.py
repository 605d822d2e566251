"""Runs a matmul kernel, ours or the user's, under the contract of `kernels/cpu/README.md`."""

import ctypes
from collections.abc import Callable
from ctypes import c_int64, c_void_p
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from wdsl.backends.cpu.problem import ProblemMemory, defines
from wdsl.backends.cpu.rows import required_features
from wdsl.base.arrays import Array
from wdsl.base.errors import InputError
from wdsl.devices.cpu import toolchain
from wdsl.devices.cpu.team import MOST_PHASES, Schedule, Team
from wdsl.model.kinds import Matmul
from wdsl.model.operands import Operands, Runnable, Timing
from wdsl.model.plan import Job, Plan


def prepare(job: Job) -> Runnable:
    case, plan, source = job.case, job.plan, job.kernel_file
    assert isinstance(case, Matmul) and plan.threads
    library = _load(source, required_features(job), defines(case, plan))
    memory = ProblemMemory(case, plan, _ask(library, "wdsl_strip_rows"))
    problems = ctypes.addressof(memory.problems)
    memory.add_scratch(_ask(library, "wdsl_scratch_bytes", problems))
    tasks = phase_tasks(source, lambda phase: _ask(library, "wdsl_tasks", problems, phase))
    schedule = Schedule.of(ctypes.cast(library.wdsl_task, c_void_p).value or 0, problems, plan.copies, tasks)

    threads = min(plan.threads, max(tasks))
    details = {"threads_with_work": str(threads)} if threads < plan.threads else {}
    plan = replace(plan, kernel_sha256=library.source_sha256, details=details)
    return _Calls(plan, memory, Team(schedule, threads))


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
    """What one of the kernel's functions returns; 0 if the kernel leaves it out."""
    if not hasattr(library, name):
        return 0
    function = getattr(library, name)
    function.restype = c_int64
    return int(function(*map(c_int64, arguments)))


class _Calls:
    def __init__(self, plan: Plan, memory: ProblemMemory, team: Team) -> None:
        self.plan, self._memory, self._team = plan, memory, team

    def load(self, operands: Operands) -> None:
        self._memory.load(operands)

    def overwrite(self, b: Array, c: Array) -> None:
        self._memory.overwrite(b, c)

    def stored_b(self) -> Array:
        return self._memory.stored_b()

    def run(self, calls: int) -> Timing:
        return Timing(self._team.run(calls))

    def result(self) -> Array:
        return self._memory.output

    def close(self) -> None:
        self._team.close()
        del self._memory
