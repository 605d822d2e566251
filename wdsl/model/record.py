"""The record of a run. Its JSON is a published format: keys may be added, never renamed or removed."""

from typing import Any

from msgspec import Struct

from wdsl.model.kinds import Case
from wdsl.model.measurement import Check, Status
from wdsl.model.plan import Plan
from wdsl.model.target import Target
from wdsl.model.workload import Expectation, Source

VERSION = 1
BINARY_PREFIX = "base64:"
"""Starts an embedded file that is not text."""


class Group(Struct, frozen=True, omit_defaults=True):
    """MPI ranks that were timed as a unit."""

    ranks: tuple[int, ...]
    device: str
    seconds: float | None
    rate: float | None
    """Of all the group's ranks together."""
    status: Status
    host: str | None = None
    round_seconds: tuple[float, ...] = ()
    """A call in each round, where there were several."""


class Outcome(Struct, frozen=True):
    """How an `expect` fared."""

    expect: Expectation
    binds: bool
    """False on another device, and for a case with no speed: the limit is then only a reported figure."""
    met: bool | None
    measured: float | None

    @property
    def is_missed(self) -> bool:
        return self.binds and not self.met


class Result(Struct, frozen=True, kw_only=True):
    name: str
    kind: str
    case: Case
    plan: Plan | None = None
    status: Status
    reason: str | None = None
    seconds: float | None = None
    """A call, by the case's stat over the samples of all rounds; None unless ok."""
    rate: float | None = None
    """Operations a second; under MPI the median group's."""
    bandwidth: float | None = None
    """Bytes a second."""
    spread: float | None = None
    """The samples' interquartile range over their median."""
    speedup: float | None = None
    is_baseline: bool = False
    baseline_index: int | None = None
    """The place in `results` of the row that `speedup` is against."""
    ceiling_share: float | None = None
    """Of the device's measured ceiling, where `devices --peak` has cached one."""
    samples: tuple[tuple[float, ...], ...] = ()
    """Seconds a call, for each round."""
    inner: tuple[int, ...] = ()
    stopped: tuple[str, ...] = ()
    calibration_seconds: tuple[float, ...] = ()
    """A fixed loop's time in each round, which shows a machine's drift."""
    exact: Check | None = None
    bounded: Check | None = None
    fresh: Check | None = None
    error: float | None = None
    """The norm of the timed output's error over the norm of the true result, in the worst round."""
    quantization_loss: float | None = None
    expects: tuple[Outcome, ...] = ()
    warnings: tuple[str, ...] = ()
    total: str = ""
    total_calls: int | None = None
    """As in `Entry`."""
    groups: tuple[Group, ...] | None = None
    inputs_sha256: str | None = None
    dump: str | None = None

    @property
    def block(self) -> str:
        return self.name.partition("/")[0]


class Provenance(Struct, frozen=True):
    """What was run."""

    workloads: tuple[Source, ...] = ()
    code: dict[str, str] = {}
    """The text of the user's kernels and of the files that those read, by their paths from the workload."""
    data: dict[str, str] = {}
    """The SHA-256 of each data file, likewise."""
    git_commit: str | None = None
    git_dirty: bool | None = None
    stand_ins: dict[str, tuple[tuple[int, str], ...]] = {}
    """For files of `code`: each stand-in for the user, the host or the home, after its offset in bytes."""


class Environment(Struct, frozen=True):
    """Where it was run."""

    started: str = ""
    system: str = ""
    cpu: dict[str, Any] = {}
    """name, cores, governor, load."""
    devices: tuple[Target, ...] = ()
    """Those that ran a case."""
    gpu_state: dict[str, dict[str, Any]] = {}
    """By device name: clocks and throttle reasons, where the driver gives them."""
    ceilings: dict[str, dict[str, float]] = {}
    """By device name: `bandwidth` in bytes a second, and operations a second by type of multiply."""
    versions: dict[str, str] = {}
    variables: dict[str, str] = {}
    """The environment variables that are known to affect speed."""


class Record(Struct, frozen=True, kw_only=True):
    version: int
    complete: bool
    source: Provenance
    environment: Environment
    results: tuple[Result, ...]
