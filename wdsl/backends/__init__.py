"""Turns a planned job into a `Runnable`. Each backend is a module or a package, imported only in a worker.

    with closing(backends.module(job.plan.backend).prepare(job)) as runnable:
        runnable.load(operands)
        timing = runnable.run(10)
        c = runnable.read("c").copy()

cpu/        our C kernels, and the user's
vulkan/     our Vulkan shaders, and the user's
opencl/     our OpenCL kernels, and the user's
cuda/       the same kernels through CUDA, and the user's `.cu`
gpu_c/      what `opencl` and `cuda` share
peers/      other projects' libraries, and the user's Python function
on_device   the `Runnable` that keeps a case's tensors in a device's memory
tiles       the `Runnable` of an mmt4d kernel on the host
ceilings    what the measuring of ceilings shares among backends
"""

from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Protocol, cast

from wdsl import catalog
from wdsl.base.errors import UnavailableError
from wdsl.model import Backend, Job, Matmul, Plan, Runnable, Target, Timing


class BackendModule(Protocol):
    """Importing a backend needs no driver or library. Both functions raise `UnavailableError` for a skip."""

    def probe(self, backend: Backend) -> list[Target]:
        """List every device, or raise if there is none.

        Only `lib` (an absolute path here) and ggml's `device` may matter.
        """

    def prepare(self, job: Job) -> Runnable:
        """Compile and allocate."""


def module(name: str) -> BackendModule:
    package = "wdsl.backends.peers" if catalog.backends()[name].peer else "wdsl.backends"
    return cast(BackendModule, import_module(f"{package}.{name}"))


def warnings(job: Job, timings: Sequence[Timing]) -> Iterable[str]:
    """Return what a backend has to say about a round, if its module has a function of this name."""
    own = getattr(module(job.plan.backend), "warnings", None)
    return cast(Iterable[str], own(job, timings)) if own else ()


def require_stated(case: Matmul, plan: Plan) -> None:
    """A library chooses its own arithmetic. Skip the case unless that has the stated `mul` and `acc`."""
    for name, stated, taken in (("mul", case.mul, plan.mul), ("acc", case.acc, plan.acc)):
        if stated not in ("auto", taken):
            raise UnavailableError(f"{plan.backend}'s {plan.kernel} has {name} = {taken} here, not {stated}")


def require_threads(job: Job) -> None:
    """Skip the case if it states `threads` for a device whose threads cannot be set."""
    if job.case.backend.threads and job.plan.threads is None:
        raise UnavailableError(f"{job.plan.backend} cannot set the threads of {job.target.name}")


def prepare_by_kind(package: str, job: Job) -> Runnable:
    """Prepare a job with the backend's submodule for its kind of block, imported only when needed."""
    return cast(Runnable, import_module(f"{package}.{job.case.kind}").prepare(job.as_run()))
