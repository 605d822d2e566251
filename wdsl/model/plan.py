"""A plan: every choice that was made to run a case on one device."""

from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from wdsl.base.resources import bundled
from wdsl.model.backend import backends
from wdsl.model.case import Regime
from wdsl.model.kinds import Case
from wdsl.model.target import Target
from wdsl.model.workload import Entry, locate

Constants = dict[str, bool | int | float | str]


class Launch(Struct, frozen=True, omit_defaults=True):
    """One kernel on a GPU. A call of a plan is its launches in order, except any for `setup`."""

    kernel: str
    """This is an entry point of the plan's source, or for Vulkan a bundled module."""
    arguments: tuple[str | int, ...]
    """A name is one of the case's tensors or of the plan's `scratch`. A number is passed as 32 bits."""
    groups: tuple[int, ...]
    group_size: tuple[int, ...] = ()
    constants: Constants = {}
    """The kernel is built with these macros or specialization constants. A record leaves them out."""
    operations: int = 0
    """This rough amount of work keeps a submission short enough for a display's watchdog."""
    divisible: bool = False
    """Whether the kernel takes the number of its first group, so that a long launch can be cut up."""
    waits: bool = True
    """Whether the launches before it must have ended."""
    shared_bytes: int = 0
    """CUDA gives each group this much shared memory at the launch, besides what the kernel declares."""
    setup: bool = False
    """It is no part of a call, and may use only the addresses of the tensors, not their values.

    It fills its first argument, a scratch buffer that each copy of the inputs has to itself.
    """


class Plan(Struct, frozen=True, kw_only=True):
    backend: str
    device: str
    software: bool = False
    path: str | None = None
    kernel: str
    """This is the name of the manifest's row or, where a library chooses, what the library reports."""
    source: str | None = None
    """The path of the kernel's file is relative to its manifest."""
    kernel_sha256: str | None = None
    regime: Regime | None = None
    params: dict[str, int] = {}
    groups: tuple[int, ...] = ()
    """The main launch has so many work-groups along each dimension, where the row or its family says."""
    group_size: tuple[int, ...] = ()
    planner: str | None = None
    """This family of `wdsl.planning.families` chose the launches. With none, the public contract holds."""
    launches: tuple[Launch, ...] = ()
    scratch: dict[str, int] = {}
    """The launches use buffers of these names and bytes, besides the case's tensors."""
    coop: tuple[int, int, int] | None = None
    mul: str
    acc: str
    activation_block: int | None = None
    """With `mul = i8` beside a block format, so many values of b share a scale."""
    matrix_unit: bool = False
    """Sums pass through a matrix unit, which may truncate where others round."""
    adds_in_c: bool = False
    """Where k is split, the shares are added in c's type and not in `acc`."""
    threads: int | None = None
    clock: Literal["device", "host"] = "host"
    copies: int = 1
    """Calls rotate through so many copies of the inputs. There are several under `cache = cold`."""
    loads: tuple[int, ...] = ()
    """In a routed product, each expert gets so many slots."""
    memory_bytes: int = 0
    environment: dict[str, str] = {}
    """The worker starts with these variables."""
    details: dict[str, str] = {}
    """The backend may report more of what ran here, such as a library's algorithm."""


class Job(Struct, frozen=True):
    """A worker's whole input."""

    case: Case
    plan: Plan
    target: Target
    directory: str = "."
    moved: dict[str, str] = {}
    """`directory` and `moved` are the workload's, and say where its paths lead."""
    first_details: dict[str, str] = {}
    """A later round gets the details of the first round's plan, so that a backend can choose alike."""

    def locate(self, path: str) -> Path:
        """Give the file that one of the workload's paths leads to."""
        return locate(path, self.directory, self.moved)

    def as_run(self) -> "Job":
        return replace(self, case=self.case.as_run())

    def with_plan(self, **changes: object) -> "Job":
        """A backend adds to the plan what it finds out, such as the hash of the kernel's source."""
        return replace(self, plan=replace(self.plan, **changes))

    @property
    def kernel_file(self) -> Path:
        """The plan's source lies beside the user's manifest, or among the bundled kernels."""
        manifest = self.case.backend.kernel
        path = (
            self.locate(manifest) if manifest else bundled("kernels", backends()[self.plan.backend].manifests)
        )
        return path.parent / (self.plan.source or "")


class Row(Struct, frozen=True):
    """A line of the results to be: a case with no `all` left in it, and its job or why it has none."""

    entry: Entry
    job: Job | None
    reason: str | None = None
    is_baseline: bool = False
    baseline_index: int | None = None
