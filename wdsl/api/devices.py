"""Lists every backend with its devices, and measures the devices' ceilings."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from msgspec import Struct

from wdsl import catalog
from wdsl.base.errors import UnavailableError
from wdsl.model import Backend, Target
from wdsl.runner import ceilings
from wdsl.runner.machine import Machine
from wdsl.runner.workers.messages import Peak, Peaked, Refused


class Offer(Struct, frozen=True):
    """An offer holds the devices that one backend finds on this machine."""

    backend: Backend
    targets: tuple[Target, ...] = ()
    reason: str | None = None
    """If the backend finds nothing, this says why and what would help."""


def devices(names: Sequence[str] | None = None) -> list[Offer]:
    backends = [
        Backend(name, device=family)
        for name, info in catalog.backends().items()
        if names is None or name in names
        for family in info.families or [None]
    ]
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(_offer, backends))


def measure_ceilings(on_target: Callable[[Target], None]) -> list[tuple[Target, dict[str, float] | str]]:
    """Measure and cache each device's ceilings. A device that fails has the reason in their place."""
    measured: list[tuple[Target, dict[str, float] | str]] = []
    with closing(Machine()) as machine:
        for target in (target for offer in devices(ceilings.BACKENDS) for target in offer.targets):
            on_target(target)
            answer = machine.ask(Peak(target))
            if isinstance(answer, Peaked):
                ceilings.save(target, answer.ceilings)
                measured.append((target, answer.ceilings))
            else:
                assert isinstance(answer, Refused)
                measured.append((target, answer.reason))
    return measured


def _offer(backend: Backend) -> Offer:
    with closing(Machine()) as machine:
        try:
            return Offer(backend, machine.probe(backend))
        except UnavailableError as error:
            return Offer(backend, reason=str(error))
