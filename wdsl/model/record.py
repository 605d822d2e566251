"""The record of a run. Its JSON is a published format: keys may be added, never renamed or removed."""

from typing import Any

from msgspec import Struct

from wdsl.model.case import Work
from wdsl.model.kinds import Case
from wdsl.model.measurement import Check, Status
from wdsl.model.plan import Plan
from wdsl.model.target import Target
from wdsl.model.workload import Expectation, Source

VERSION = 1
BINARY_PREFIX = "base64:"
"""An embedded file that is not text starts with this."""


class Group(Struct, frozen=True, omit_defaults=True):
    """MPI ranks that were timed as a unit."""

    ranks: tuple[int, ...]
    device: str
    seconds: float | None
    rate: float | None
    """The rate counts all the group's ranks together."""
    status: Status
    host: str | None = None
    round_seconds: tuple[float, ...] = ()
    """Where there were several rounds, this has the time of a call in each."""
    node: int | None = None
    """This numbers the hosts in the order of their ranks, and is recorded where their names are not."""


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
    """A call took this long, by the case's stat over all rounds. It is None unless the result is ok."""
    rate: float | None = None
    """The rate is in operations a second. Under MPI it is the median group's."""
    bandwidth: float | None = None
    """The bandwidth is in bytes a second."""
    spread: float | None = None
    """The spread is the samples' interquartile range over their median."""
    speedup: float | None = None
    speedup_interval: tuple[float, float] | None = None
    """The true speedup lies between these two, with 95% confidence."""
    round_speedups: tuple[float, ...] = ()
    paired: bool = False
    """The case and its baseline took turns."""
    is_baseline: bool = False
    baseline_index: int | None = None
    """`speedup` is against the row at this place in `results`."""
    ceiling_share: float | None = None
    """The result reached this share of the device's ceiling, where `devices --peak` has measured one."""
    samples: tuple[tuple[float, ...], ...] = ()
    """Each round has a list of samples, in seconds a call."""
    inner: tuple[int, ...] = ()
    stopped: tuple[str, ...] = ()
    calibration_seconds: tuple[float, ...] = ()
    """A fixed loop took this long in each round, which shows a machine's drift."""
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
    """`total` and `total_calls` are copied from the case's `Entry`."""
    groups: tuple[Group, ...] | None = None
    inputs_sha256: str | None = None
    build_sha256: str | None = None
    """This covers the kernel's source, and the versions and hashes of the libraries that ran it."""
    dump: str | None = None

    @property
    def block(self) -> str:
        return self.name.partition("/")[0]

    @property
    def work(self) -> Work:
        return self.case.work(self.plan.loads if self.plan else ())


class Settling(Struct, frozen=True):
    """How `ab` decides on further rounds."""

    tolerance: float
    budget_seconds: float | None = None


class Provenance(Struct, frozen=True):
    """What was run."""

    workloads: tuple[Source, ...] = ()
    code: dict[str, str] = {}
    """The text of the user's kernels and of the files that those read, by their paths from the workload."""
    data: dict[str, str] = {}
    """This gives the SHA-256 of each data file, by its path from the workload."""
    git_commit: str | None = None
    git_dirty: bool | None = None
    git_date: str | None = None
    """The commit was made at this time."""
    stand_ins: dict[str, tuple[tuple[int, str], ...]] = {}
    """For each file of `code`, this lists the stand-ins for private names, each after its offset in bytes."""
    ab: Settling | None = None
    """This is set if `ab` made the record. Each case then has a baseline to itself, and no `expect`."""


class Environment(Struct, frozen=True):
    """Where it was run."""

    started: str = ""
    system: str = ""
    cpu: dict[str, Any] = {}
    """The keys are name, model, cores, governor and load."""
    devices: tuple[Target, ...] = ()
    """Only devices that ran a case are listed."""
    gpu_state: dict[str, dict[str, Any]] = {}
    """A device has its clocks and throttle reasons here, where its driver gives them."""
    ceilings: dict[str, dict[str, float]] = {}
    """A device has `bandwidth` in bytes a second, and operations a second for each type of multiply."""
    versions: dict[str, str] = {}
    variables: dict[str, str] = {}
    """The environment variables that are known to affect speed."""


class Record(Struct, frozen=True, kw_only=True):
    version: int
    complete: bool
    source: Provenance
    environment: Environment
    results: tuple[Result, ...]
