"""The `dot4` block, which shows whether a GPU has a real instruction for int8 dot products."""

from typing import Annotated, ClassVar

from wdsl.model.backend import Backend
from wdsl.model.case import BackendField, RepsField, Settings, StatField
from wdsl.model.fields import about, words
from wdsl.model.tensors import Tensor, by_name

_VARIANTS = ("alu", "emulated", "khr", "amd", "nvidia")


class Dot4(Settings, frozen=True, kw_only=True, tag="dot4"):
    """`lanes` independent chains, each of `steps` dependent 4-way int8 dot products."""

    kind: ClassVar[str] = "dot4"
    is_product: ClassVar[bool] = False

    backend: BackendField = Backend("opencl")
    reps: RepsField = 3
    stat: StatField = "min"

    lanes: Annotated[int, about("How many chains run side by side.")] = 2**20
    steps: Annotated[int, about("The length of each chain.")] = 4096
    variant: Annotated[str, about("How the dot product is written.", words(*_VARIANTS), _VARIANTS)]

    @property
    def tensors(self) -> dict[str, Tensor]:
        """The first call's seed, and each chain's last word. Both hold unsigned bits."""
        return by_name(
            Tensor("seed", "input", "i32", 1, 1, 1, 1),
            Tensor("c", "output", "i32", 1, 1, self.lanes, self.lanes),
        )

    @property
    def input_bytes(self) -> int:
        """A seed is no traffic worth counting, and no cache can be cold for it."""
        return 0

    @property
    def operations(self) -> int:
        return self.lanes * self.steps

    @property
    def rate_unit(self) -> str:
        return "steps/s"

    @property
    def label(self) -> str:
        return self.variant

    @property
    def wanted_kernel(self) -> str:
        return f"dot4's {self.variant} variant"
