"""A plan: every choice that was made to run a case on one device."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from wdsl.base.resources import bundled
from wdsl.model.kinds import Case
from wdsl.model.target import Target
from wdsl.model.workload import Entry, locate


class Plan(Struct, frozen=True, kw_only=True):
    backend: str
    device: str
    software: bool = False
    path: str | None = None
    kernel: str
    """The manifest row's name; where a library chooses, what it reports."""
    source: str | None = None
    """The kernel's file, relative to its manifest."""
    kernel_sha256: str | None = None
    regime: Literal["decode", "small_batch", "prefill"] | None = None
    params: dict[str, int] = {}
    groups: tuple[int, ...] = ()
    """The work-groups along each dimension, where the manifest gives the launch size."""
    group_size: tuple[int, ...] = ()
    coop: tuple[int, int, int] | None = None
    mul: str
    acc: str
    activation_block: int | None = None
    """With `mul = i8` beside a block format: how many values of b share a scale."""
    matrix_unit: bool = False
    """Sums pass through a matrix unit, which may truncate where others round."""
    threads: int | None = None
    clock: Literal["device", "host"] = "host"
    copies: int = 1
    """Calls rotate through so many copies of a and b; more than one under `cache = cold`."""
    memory_bytes: int = 0
    environment: dict[str, str] = {}
    """Variables that the worker starts with."""
    details: dict[str, str] = {}
    """What else the backend reports of what ran: a library's buffer type or algorithm."""


class Job(Struct, frozen=True):
    """A worker's whole input."""

    case: Case
    plan: Plan
    target: Target
    directory: str = "."
    moved: dict[str, str] = {}
    """As in `Workload`."""

    def locate(self, path: str) -> Path:
        """Where a path that the workload names leads."""
        return locate(path, self.directory, self.moved)

    @property
    def kernel_file(self) -> Path:
        """The plan's source: beside the user's manifest, or among the bundled kernels."""
        manifest = self.case.backend.kernel
        directory = self.locate(manifest).parent if manifest else bundled("kernels", self.plan.backend)
        return directory / (self.plan.source or "")


class Row(Struct, frozen=True):
    """A line of the results to be: a case with no `all` left in it, and its job or why it has none."""

    entry: Entry
    job: Job | None
    reason: str | None = None
    is_baseline: bool = False
    baseline_index: int | None = None
