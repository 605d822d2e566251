"""What a family of kernels tells the planner."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from wdsl.base.sizes import ceil_div
from wdsl.model import Matmul, Plan, Target
from wdsl.planning.families import routed


@dataclass(frozen=True)
class Choice:
    """A kernel's parameters while its rules choose them, with all that the rules may look at."""

    case: Matmul
    target: Target
    path: str | None
    mul: str
    acc: str
    threads: int
    values: dict[str, int]
    prefer: Callable[[str, int], int]
    """Asks for a value, and gives the one in force: a stated or tuned one, or the nearest that is listed."""
    allows: Callable[[str, int], bool]
    """Says whether a value meets the constraints that name its parameter, beside the others' present ones."""
    loads: tuple[int, ...] = ()
    """In a routed product, each expert gets so many slots."""

    @property
    def software(self) -> bool:
        return self.target.type == "software"

    @property
    def units(self) -> int:
        return self.target.limits["compute_units"]

    def tiles(self) -> int:
        return used_tiles(self.case, self.loads, self.values)

    def prefer_width(self, dense: int, widths: Iterable[int], fixed_columns: int) -> int:
        """Ask for `tile_n`: the dense product's, or whichever of these widths suits the experts' loads."""
        return self.prefer(
            "tile_n", routed.tile_width(self.loads, widths, fixed_columns) if self.loads else dense
        )


def tile_count(case: Matmul, params: dict[str, int]) -> int:
    """Count the tiles that cover all the outputs of a call."""
    return case.batch * ceil_div(case.m, params["tile_m"]) * ceil_div(case.n, params["tile_n"])


def used_tiles(case: Matmul, loads: tuple[int, ...], params: dict[str, int]) -> int:
    """Count the tiles that have work. A routed product launches more."""
    if not loads:
        return tile_count(case, params)
    return ceil_div(case.m, params["tile_m"]) * routed.used_tiles(loads, params["tile_n"])


def narrowest_tile(n: int, most: int) -> int:
    """Give the narrowest tile that covers n in as few tiles as the widest does."""
    return ceil_div(n, ceil_div(n, most))


def doubling(size: int, least: int, most: int) -> int:
    """Give the first power of two that reaches `size`, within these bounds."""
    return min(max(least, 1 << (size - 1).bit_length()), most)


class Family(NamedTuple):
    choose: Callable[[Choice, Matmul], None]
    with_launches: Callable[[Matmul, Plan, Target], Plan] = lambda case, plan, target: plan
