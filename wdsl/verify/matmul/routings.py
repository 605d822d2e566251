"""Makes the routings that the exact pass tries beside the timed one, as they bring out what it may not."""

import numpy as np

from wdsl.base.sizes import ceil_div
from wdsl.model import Matmul
from wdsl.planning.routes import in_turn
from wdsl.verify.matmul.cycles import Cycles

_MOST_SWEEPS = 16


def telling(case: Matmul) -> list[Cycles]:
    """First every token goes to the last experts, which leaves the others empty. Then all get their turn.

    Where that would take many calls, the turns are spread from the first expert to the last.
    """
    if not (case.experts and case.used):
        return []
    crowded = np.tile(case.experts - 1 - np.arange(case.used, dtype=np.int32), case.n)
    sweeps = min(ceil_div(case.experts, case.c_columns), _MOST_SWEEPS)
    firsts = np.arange(sweeps) * (case.experts - case.c_columns) // max(sweeps - 1, 1)
    return [
        Cycles(case, ids.ravel()) for ids in (crowded, *(in_turn(case, first) for first in firsts.tolist()))
    ]


def without_unused(case: Matmul) -> Cycles:
    return Cycles(case, in_turn(case).ravel() if case.experts else None)
