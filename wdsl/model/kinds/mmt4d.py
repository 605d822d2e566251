"""The `mmt4d` block: a product of packed tiles, which times a micro-kernel without any packing."""

from typing import Annotated, ClassVar

from wdsl.model.case import Settings
from wdsl.model.fields import SHAPE, about, words
from wdsl.model.tensors import Tensor, by_name


class Mmt4d(Settings, frozen=True, kw_only=True, tag="mmt4d"):
    """out[m][n][m0][n0] (+)= the sum over k and k0 of lhs[m][k][m0][k0] * rhs[n][k][n0][k0]."""

    kind: ClassVar[str] = "mmt4d"
    facts: ClassVar = ("m0", "n0", "k0")

    tile: Annotated[tuple[int, int, int], about("The size of a tile, as M0xN0xK0.", SHAPE)]
    m: Annotated[int, about("The tiles along the rows of the output.")] = 1
    n: Annotated[int, about("The tiles along the columns of the output.")] = 1
    k: Annotated[int, about("The tiles along each sum.")] = 256
    a: Annotated[str, about("The type of both inputs.", words("f32", "bf16", "i8"))] = "f32"
    accumulate: Annotated[bool, about("Whether to add to the output.")] = False

    @property
    def m0(self) -> int:
        return self.tile[0]

    @property
    def n0(self) -> int:
        return self.tile[1]

    @property
    def k0(self) -> int:
        return self.tile[2]

    @property
    def c(self) -> str:
        return "i32" if self.a == "i8" else "f32"

    @property
    def tensors(self) -> dict[str, Tensor]:
        """Each tile is a matrix. `a` is lhs and `b` is rhs."""
        return by_name(
            Tensor("a", "weights", self.a, self.m * self.k, self.m0, self.k0, self.k0),
            Tensor("b", "input", self.a, self.n * self.k, self.n0, self.k0, self.k0),
            Tensor("c", "output", self.c, self.m * self.n, self.m0, self.n0, self.n0),
        )

    @property
    def operations(self) -> int:
        return 2 * self.m * self.n * self.k * self.m0 * self.n0 * self.k0

    @property
    def label(self) -> str:
        return f"{self.m0}x{self.n0}x{self.k0} {self.a}"

    @property
    def wanted_kernel(self) -> str:
        return f"mmt4d of {self.a}"
