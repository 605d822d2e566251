"""wdsl's own Vulkan compute kernels. Nothing here loads the Vulkan loader until it is called."""

from wdsl.backends import prepare_by_kind
from wdsl.model import Backend, Job, Runnable, Target


def probe(backend: Backend) -> list[Target]:
    from wdsl.backends.vulkan.fragments import with_proved_fragments
    from wdsl.devices.vulkan.discovery import adapters

    return [with_proved_fragments(adapter.target) for adapter in adapters()]


def prepare(job: Job) -> Runnable:
    return prepare_by_kind(__name__, job)
