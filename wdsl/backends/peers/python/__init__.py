"""Runs the user's own function. `function(a, b)` prepares, untimed, and returns the callable that is timed.

    matmul x { shape = 64x8x256; backend = python(call = "mine.py:prepare", arrays = torch, device = cuda) }

matmul     gives the function its operands, and times its callable
function   loads the function from its file, and sets its threads
returned   brings what the callable returns to the host
capture    finds out whether a CUDA graph holds all of a call's work
"""

import platform
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from wdsl.backends.peers.python.matmul import PythonMatmul, library_name
from wdsl.hardware import frameworks
from wdsl.model import Backend, Job, Target, Timing


def probe(backend: Backend) -> list[Target]:
    targets = frameworks.module(library_name(backend)).targets("python", str(backend.device or "cpu"))
    return [replace(each, versions={"python": platform.python_version()} | each.versions) for each in targets]


def prepare(job: Job) -> PythonMatmul:
    return PythonMatmul(job)


def warnings(job: Job, timings: Sequence[Timing]) -> Iterator[str]:
    if given := job.plan.details.get("given"):
        yield f"the function was given {given}, as numpy lacks the case's type; `arrays` gives the true one"
    if reason := job.plan.details.get("uncaptured"):
        yield f"each call's time includes Python's launch cost and a wait for the GPU, as {reason}"
