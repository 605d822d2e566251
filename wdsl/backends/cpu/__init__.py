"""The `cpu` backend: C kernels, compiled at run time."""

from wdsl.backends import prepare_by_kind
from wdsl.devices.cpu.discovery import cpu_target
from wdsl.model import Backend, Job, Runnable, Target


def probe(backend: Backend) -> list[Target]:
    return [cpu_target()]


def prepare(job: Job) -> Runnable:
    return prepare_by_kind(__name__, job)
