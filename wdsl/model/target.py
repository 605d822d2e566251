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
    """One of NV coopmat2's: m, n and k are granularities, any multiple of which will do."""

    invocations: int = 0


class Target(Struct, frozen=True, kw_only=True):
    backend: str
    index: int = 0
    """Among the backend's devices of this family."""
    name: str
    type: Literal["cpu", "gpu", "software"]
    """`software` is a GPU's interface served by the CPU: lavapipe, PoCL."""
    family: str | None = None
    """`cpu` or `vulkan`, for `ggml`."""
    vendor: str = ""
    """One lower-case word: nvidia, amd, intel, apple, arm, qualcomm, mesa."""
    driver: str = ""
    integrated: bool = False
    """A GPU that shares the host's memory."""
    uuid: str = ""
    """By which a GPU is known across interfaces. It identifies the machine, so records leave it empty."""
    features: tuple[str, ...] = ()
    """What the manifests' `requires` can name."""
    limits: dict[str, int] = {}
    """Numbers that the manifests' expressions can name."""
    memory_bytes: int = 0
    """The memory that operands live in; 0 where unknown."""
    cache_bytes: int = 0
    """The last-level cache; 0 where unknown."""
    device_clock: bool = False
    coop: tuple[CoopConfiguration, ...] = ()
    flexible_coop: tuple[FlexibleCoopConfiguration, ...] = ()
    versions: dict[str, str] = {}
    """Of the libraries and compilers behind this target."""


def uuid_text(uuid: bytes) -> str:
    """A driver's 16 bytes as a target's `uuid`. A driver that has none leaves them zero."""
    return str(UUID(bytes=uuid)) if any(uuid) else ""


def one_for_each_card(targets: Sequence[Target]) -> list[Target]:
    """Without those that an earlier one serves through another driver.

    One driver never lists a card twice, but MoltenVK gives cards of one model one UUID.
    """
    drivers: dict[str, str] = {}
    return [
        target
        for target in targets
        if not target.uuid or drivers.setdefault(target.uuid, target.driver) == target.driver
    ]


def holds_words(name: str, words: str) -> bool:
    """Whether a device's name has each of these whole words, in any letter case: "A10" is not an A100."""
    return _words(words) <= _words(name)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))
