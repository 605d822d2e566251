"""What the matmul needs from each of ggml's backends."""

from typing import Protocol

from wdsl.backends.peers.ggml.arithmetic import Arithmetic
from wdsl.model import Plan


class Device(Protocol):
    backend: int
    """A `ggml_backend_t`."""

    def repacking_buffer_types(self) -> list[int]:
        """To try for the weights before the default one, best first."""

    def describe(self, plan: Plan, arithmetic: Arithmetic) -> Plan:
        """The plan of the kernel that ggml takes for this case."""

    def close(self) -> None: ...
