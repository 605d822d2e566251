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
    def for_users(name: str, storage: Array) -> Array:
        """A type that numpy lacks becomes f32."""
        matrices: Array = case.for_users(name, case.tensors[name].view(storage))
        return matrices if matrices.dtype.isbuiltin == 1 else matrices.astype(np.float32)

    arrays: dict[str, Any] = {
        name: for_users(name, result if name == "c" else operands[name]) for name in case.tensors
    }
    if case.beta:
        arrays["c_start"] = for_users("c", operands["c"])
    if expected is not None:
        arrays["expected"] = case.for_users("c", expected)
    with path.open("wb") as file:
        np.savez(file, **arrays)
