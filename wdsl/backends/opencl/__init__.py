"""wdsl's own OpenCL kernels. Each kind of block has the submodule of its name."""

from wdsl.backends import prepare_by_kind
from wdsl.model import Backend, Job, Runnable, Target


def probe(backend: Backend) -> list[Target]:
    from wdsl.backends.opencl.proof import with_proved_features
    from wdsl.devices.opencl.discovery import targets

    return [with_proved_features(target) for target in targets()]


def prepare(job: Job) -> Runnable:
    return prepare_by_kind(__name__, job)
