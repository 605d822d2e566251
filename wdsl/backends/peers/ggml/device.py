"""Says what the matmul needs from each of ggml's backends."""

from typing import Protocol

from wdsl.backends.peers.ggml.arithmetic import Arithmetic
from wdsl.model import Plan


class Device(Protocol):
    backend: int
    """This is the address of a `ggml_backend_t`."""

    def repacking_buffer_types(self) -> list[int]:
        """List the buffer types to try for the weights before the default one, best first."""

    def describe(self, plan: Plan, arithmetic: Arithmetic) -> Plan:
        """Return the plan of the kernel that ggml takes for this case."""

    def close(self) -> None: ...
