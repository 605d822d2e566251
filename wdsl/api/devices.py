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
    wanted = [name for name in catalog.backends() if names is None or name in names]
    with ThreadPoolExecutor(4) as pool:
        return [offer for offers in pool.map(_offers, wanted) for offer in offers]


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


def _offers(name: str) -> list[Offer]:
    """Make an offer for each of a backend's families, but for the rare ones that are missing."""
    info = catalog.backends()[name]
    with closing(Machine()) as machine:
        offers = [_offer(machine, Backend(name, device=family)) for family in info.families or [None]]
    return [each for each in offers if each.targets or each.backend.device not in info.rare_families]


def _offer(machine: Machine, backend: Backend) -> Offer:
    try:
        return Offer(backend, machine.probe(backend))
    except UnavailableError as error:
        return Offer(backend, reason=str(error))
