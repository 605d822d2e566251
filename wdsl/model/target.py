"""What a backend found out about one device, as data: planning needs nothing else from the machine."""

import re
from collections.abc import Sequence
from typing import Literal
from uuid import UUID

from msgspec import Struct


class CoopConfiguration(Struct, frozen=True):
    """One cooperative-matrix product that a Vulkan driver lists. Types go by wdsl's names."""

    m: int
    n: int
    k: int
    a: str
    b: str
    c: str
    result: str
    scope: str = "subgroup"
    saturating: bool = False


class FlexibleCoopConfiguration(CoopConfiguration, frozen=True):
    """A product of NV coopmat2's, which takes any multiple of m, n and k."""

    invocations: int = 0


class Target(Struct, frozen=True, kw_only=True):
    backend: str
    index: int = 0
    """The index counts among the backend's devices of this family."""
    name: str
    type: Literal["cpu", "gpu", "software"]
    """`software` is a GPU's interface served by the CPU: lavapipe, PoCL."""
    family: str | None = None
    """A backend with families, such as `ggml`, says here which one the device belongs to."""
    vendor: str = ""
    """The vendor is one lower-case word: nvidia, amd, intel, apple, arm, qualcomm or mesa."""
    driver: str = ""
    integrated: bool = False
    """An integrated GPU shares the host's memory."""
    uuid: str = ""
    """This tells one GPU across interfaces. It also identifies the machine, so records leave it empty."""
    features: tuple[str, ...] = ()
    """A manifest's `requires` can name these."""
    limits: dict[str, int] = {}
    """A manifest's expressions can name these."""
    memory_bytes: int = 0
    """Operands live in this much memory. It is 0 where unknown."""
    cache_bytes: int = 0
    """This is the size of the last-level cache, or 0 where unknown."""
    device_clock: bool = False
    coop: tuple[CoopConfiguration, ...] = ()
    flexible_coop: tuple[FlexibleCoopConfiguration, ...] = ()
    versions: dict[str, str] = {}
    """These are the versions of the libraries and compilers behind this target."""


def uuid_text(uuid: bytes) -> str:
    """Write a driver's 16 bytes as a target's `uuid`. A driver that has none leaves them zero."""
    return str(UUID(bytes=uuid)) if any(uuid) else ""


def one_for_each_card(targets: Sequence[Target]) -> list[Target]:
    """Leave out each target whose card an earlier one serves through another driver.

    One driver never lists a card twice, but MoltenVK gives cards of one model one UUID.
    """
    drivers: dict[str, str] = {}
    return [
        target
        for target in targets
        if not target.uuid or drivers.setdefault(target.uuid, target.driver) == target.driver
    ]


def holds_words(name: str, words: str) -> bool:
    """Tell whether a device's name has each of these whole words, in any letter case. An A100 is no "A10"."""
    return _words(words) <= _words(name)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))
