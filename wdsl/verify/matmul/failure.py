"""What a pass that failed has seen, and the `.npz` that `--dump` makes of it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wdsl.base.arrays import Array
from wdsl.model.kinds import Matmul
from wdsl.model.operands import Operands, geometry, without_guards


@dataclass(frozen=True)
class Failure:
    message: str
    operands: Operands
    """Those of the call that went wrong."""
    result: Array
    expected: Callable[[], Array | None]
    """Computes the right C as [batch, m, n], unless that would take too long."""
    explained: bool = False
    """Whether the message already names the cause."""


def write_dump(case: Matmul, operands: Operands, result: Array, expected: Array | None, path: Path) -> None:
    a, b, c = geometry(case)
    arrays: dict[str, Any] = {
        "a": a.for_users(operands.a),
        "b": b.for_users(operands.b),
        "c": c.for_users(without_guards(result)),
    }
    if case.beta:
        arrays["c_start"] = c.for_users(without_guards(operands.c))
    if expected is not None:
        arrays["expected"] = expected[0] if case.batch == 1 else expected
    with path.open("wb") as file:
        np.savez(file, **arrays)
