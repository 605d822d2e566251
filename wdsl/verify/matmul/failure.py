"""Keeps what a failed pass has seen, and writes it as the `.npz` of `--dump`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from wdsl.base.arrays import Array
from wdsl.model import Matmul, Operands


class Failure(Struct, frozen=True):
    message: str
    operands: Operands
    """The call that went wrong had these operands."""
    result: Array
    expected: Callable[[], Array | None]
    """This computes the right C as [batch, m, n], unless that would take too long."""
    explained: bool = False
    """This is true if the message already names the cause."""


def write_dump(case: Matmul, operands: Operands, result: Array, expected: Array | None, path: Path) -> None:
    arrays: dict[str, Any] = {}
    for name, tensor in case.tensors.items():
        arrays[name] = tensor.for_users(result if tensor.role == "output" else operands[name])
    if case.beta:
        arrays["c_start"] = case.tensors["c"].for_users(operands["c"])
    if expected is not None:
        arrays["expected"] = expected[0] if case.batch == 1 else expected
    with path.open("wb") as file:
        np.savez(file, **arrays)
