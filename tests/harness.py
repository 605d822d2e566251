"""Runs a case on a backend in this process, through its verification passes."""

import os
import random
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

import pytest
from msgspec.structs import replace

from wdsl import backends, catalog, verify
from wdsl.base.errors import UnavailableError
from wdsl.model import Backend, Job
from wdsl.planning.lower import lower, manifest_for
from wdsl.runner.workers.measure import Bench
from wdsl.runner.workers.messages import Measure


def missing(what, reason):
    """Fail for what `scripts/test` installed, which it lists in WDSL_TEST_REQUIRE; skip for anything else."""
    if what in os.environ.get("WDSL_TEST_REQUIRE", "").split(","):
        pytest.fail(f"{what} should be installed: {reason}")
    pytest.skip(f"{what}: {reason}")


@cache
def _probe(backend):
    try:
        return backends.module(backend.name).probe(backend)
    except UnavailableError as error:
        return error


def target_of(backend, needs=None):
    """The backend's first hardware GPU, else its first device. `needs` is its name in WDSL_TEST_REQUIRE."""
    backend = Backend(backend) if isinstance(backend, str) else backend
    targets = _probe(Backend(backend.name, device=backend.device, lib=backend.lib, arrays=backend.arrays))
    if isinstance(targets, UnavailableError):
        usual = backend.name if backend.device in (None, "cpu", "vulkan") else backend.device
        missing(needs or usual, targets)
    return min(targets, key=lambda target: target.type != "gpu")


def job_for(case, kernel=None, target=None, directory="."):
    """`kernel` names a manifest row to use in place of the fastest. Raises UnavailableError for a skip."""
    target = target or target_of(case.backend)
    manifest = manifest_for(case.backend, Path(directory).joinpath)
    if kernel:
        manifest = manifest.only(next(row for row in manifest.kernels if row.name == kernel))
    return Job(case, lower(case, target, manifest, Path(directory).joinpath), target, str(directory))


def checks(job, calls=2):
    """The plan that ran, and its exact and bounded passes."""
    verifier = verify.verifier(job)
    with closing(backends.module(job.plan.backend).prepare(job)) as runnable:
        runnable.load(verifier.operands)
        exact = verifier.exact_pass(runnable)
        runnable.load(verifier.operands)
        runnable.run(calls)
        return runnable.plan, exact, verifier.bounded_pass(runnable, calls)


def assert_correct(case, kernel=None, target=None):
    plan, exact, bounded = checks(job_for(case, kernel, target))
    assert exact.fault is None, f"{plan.kernel} {plan.params}: {exact.fault}"
    assert bounded.fault is None, f"{plan.kernel} {plan.params}: {bounded.fault}"
    return plan


def measured(case, directory=".", **request):
    """One whole round, as a worker runs it."""
    return Bench(None).measure(Measure(job_for(case, directory=directory), **request))


def on_some_path(case, seed):
    """The plan's own choice must exist. Every other case then takes a path at random."""
    job_for(case)
    planned = []
    for path in catalog.backends()[case.backend.name].paths if seed % 2 else ():
        with suppress(UnavailableError):
            planned.append(job_for(replace(case, backend=Backend(case.backend.name, path=path))).case)
    return random.Random(seed).choice(planned or [case])
