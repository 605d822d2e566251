"""The `cpu` backend: C kernels, compiled at run time."""

from wdsl.backends import prepare_by_kind
from wdsl.devices.cpu.discovery import cpu_target
from wdsl.model.backend import Backend
from wdsl.model.operands import Runnable
from wdsl.model.plan import Job
from wdsl.model.target import Target


def probe(backend: Backend) -> list[Target]:
    return [cpu_target()]


def prepare(job: Job) -> Runnable:
    return prepare_by_kind(__name__, job)
