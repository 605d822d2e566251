"""Finds the manifest row behind a plan."""

from wdsl import catalog
from wdsl.model import Job


def required_features(job: Job) -> tuple[str, ...]:
    """Return the CPU features that the kernel is compiled for."""
    own = job.case.backend.kernel
    manifest = catalog.read_manifest(job.locate(own)) if own else catalog.manifest("cpu")
    return next(kernel.requires for kernel in manifest.kernels if kernel.name == job.plan.kernel)
