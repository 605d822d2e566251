"""Says what the matmul needs from each of ggml's backends."""

from typing import Protocol

from wdsl.backends.peers.ggml.arithmetic import Trials
from wdsl.backends.peers.ggml.placing import Placing
from wdsl.model import Plan


class Device(Protocol):
    backend: int
    """This is the address of a `ggml_backend_t`."""
    replays_graphs: bool
    """Whether the backend may record a graph that it is given again, and from then on replay it."""

    def repackings(self) -> list[Placing]:
        """List the ways to repack the weights, best first."""

    def describe(self, plan: Plan, trials: Trials) -> Plan:
        """Return the plan of the kernel that ggml takes for this case."""

    def close(self) -> None: ...
