"""What every case has, whatever its kind: the settings of its measurement, and what a kind must tell."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from msgspec import Struct
from msgspec.structs import fields

from wdsl.model.backend import ALL, Backend
from wdsl.model.data import File
from wdsl.model.fields import (
    COUNT,
    DURATION,
    DURATION_OR_ZERO,
    PERCENTAGE,
    Domain,
    Function,
    Rule,
    about,
)
from wdsl.model.tensors import Tensor
from wdsl.model.values import BadValueError

Regime = Literal["decode", "small_batch", "prefill"]

_TAKEN_BY_EVERY_KERNEL = {
    *("m", "n", "k", "batch", "a", "b", "c", "layout", "lda", "ldb", "ldc", "alpha", "beta", "mul", "acc"),
    *("a_data", "b_data", "tile", "accumulate", "lanes", "steps", "variant"),
}
"""The kernel contracts were released with these fields. Add none, or users' old kernels would claim it."""


class Until(Struct, frozen=True, tag_field="name", tag="until"):
    """Sample at least `min` times, then until the noise is this low or `time` seconds have gone."""

    noise: float = 0.01
    min: int = 5
    time: float = 0.5


class Best(Struct, frozen=True, tag_field="name", tag="best"):
    """Sample until `patience` samples bring no new best, `max` at most."""

    patience: int = 20
    max: int = 100


class Work(NamedTuple):
    """A call does so many operations, and must read so many bytes."""

    operations: int
    input_bytes: int


class Duration(Struct, frozen=True):
    seconds: float


def _whole_groups(group: int, ranks: int) -> None:
    if ranks % group:
        raise BadValueError(f"group = {group} does not divide ranks = {ranks}")


def _clock_of_ranks(clock: str | None, ranks: int) -> None:
    if clock == "device" and ranks > 1:
        raise BadValueError(f"{ranks} ranks are timed together, on the host clock", "write `clock = host`")


def _one_baseline(baseline: Backend | None, _: Backend) -> None:
    if baseline and ALL in (baseline.device, baseline.gpu, baseline.path, baseline.coop):
        raise BadValueError("a baseline is one backend on one device and path, so it cannot hold `all`")


_REPS = Domain(
    least=1,
    functions=(
        Function("until", Until, {"noise": PERCENTAGE, "min": COUNT, "time": DURATION_OR_ZERO}),
        Function("best", Best, {"patience": COUNT, "max": COUNT}),
    ),
)
BackendField = Annotated[
    Backend, about("The kernels or the library to time.", Domain(backend=True, words=(ALL,)))
]
RepsField = Annotated[
    int | Until | Best, about("How many samples a round takes, or a rule for when to stop.", _REPS)
]
StatField = Annotated[Literal["median", "mean", "min"], about("Which statistic of the samples is reported.")]


class Settings(Struct, frozen=True, kw_only=True, gc=False, tag_field="kind"):
    """The fields of every block. Each kind is a subclass, which adds the fields that say what is computed."""

    kind: ClassVar[str]
    shorthands: ClassVar[dict[str, tuple[str, ...]]] = {}
    """These names set several fields at once."""
    rules: ClassVar[tuple[Rule, ...]] = (
        Rule(_whole_groups, "group", "ranks"),
        Rule(_clock_of_ranks, "clock", "ranks"),
        Rule(_one_baseline, "baseline", "backend"),
    )
    is_product: ClassVar[bool] = True
    """A product has a shape, a bandwidth, a share of the device's ceiling and an error of rounding."""
    facts: ClassVar[tuple[str, ...]] = ()
    """Besides the fields, a manifest's expressions can name these properties."""

    backend: BackendField = Backend("cpu")
    baseline: Annotated[
        Backend | None,
        about("A second backend, to measure a speedup against.", Domain(backend=True, unset="none")),
    ] = None
    rounds: Annotated[int, about("How many times the case is measured, each time in a new process.")] = 3
    reps: RepsField = Until()
    inner: Annotated[
        int | None,
        about(
            "How many calls are timed as one sample; by default, enough for 1 ms.",
            Domain(least=1, unset="auto"),
        ),
    ] = None
    warmup: Annotated[
        int | Duration | Literal["auto"],
        about(
            "How many untimed calls come before the first sample, or for how long.",
            Domain(least=0, dimension="duration", from_zero=True, words=("auto",)),
        ),
    ] = "auto"
    stat: StatField = "median"
    clock: Annotated[
        Literal["device", "host"] | None,
        about(
            "Whose clock times the calls; by default the device's, if it has one.",
            Domain(words=("device", "host"), unset="auto"),
        ),
    ] = None
    cache: Annotated[
        Literal["warm", "cold"],
        about("`cold` rotates through copies of the inputs, so that they come from memory."),
    ] = "warm"
    verify: Annotated[Literal["once", "each", "off"], about("How often the output is checked.")] = "once"
    seed: Annotated[int, about("The seed of the random inputs.", Domain(least=0))] = 1
    timeout: Annotated[float, about("How long one round may take.", DURATION)] = 600.0
    calls: Annotated[int, about("How often the application makes this call, for the block's total time.")] = 1
    ranks: Annotated[int, about("How many MPI ranks run the case at once.")] = 1
    group: Annotated[int, about("How many MPI ranks on a node are timed as one.")] = 1

    @property
    def tensors(self) -> dict[str, Tensor]:
        """What a call reads and writes, in the order in which a kernel takes them."""
        raise NotImplementedError

    @property
    def operations(self) -> int:
        raise NotImplementedError

    def work(self, loads: Sequence[int] = ()) -> Work:
        """`loads` are a routed product's slots for each expert, from its plan.

        Only what they reach counts.
        """
        return Work(self.operations, self.input_bytes)

    @property
    def input_bytes(self) -> int:
        return sum(tensor.value_bytes for tensor in self.tensors.values() if tensor.role != "output")

    @property
    def output_bytes(self) -> int:
        return sum(tensor.value_bytes for tensor in self.tensors.values() if tensor.role == "output")

    @property
    def regime(self) -> Regime | None:
        return None

    @property
    def rate_unit(self) -> str:
        return "OPS" if self.tensors["c"].type == "i32" else "FLOPS"

    def as_run(self) -> Self:
        return self

    def problem(self) -> dict[str, Any]:
        """The fields that say what is computed, as against how it is measured."""
        common = Settings.__struct_fields__
        return {name: getattr(self, name) for name in self.__struct_fields__ if name not in common}

    def needs(self) -> list[str]:
        """The fields that a manifest's row must list under `supports` before it may run this case."""
        later = {name: value for name, value in self.problem().items() if name not in _TAKEN_BY_EVERY_KERNEL}
        defaults = {field.name: field.default for field in fields(self)} if later else {}
        return [name for name, value in later.items() if value != defaults[name]]

    def data_files(self) -> list[File]:
        return [value for value in self.problem().values() if isinstance(value, File)]
