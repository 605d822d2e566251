"""Quantizes b to e4m3 for the libraries that multiply an fp8 format and leave that step to their caller."""

import numpy as np
from msgspec.structs import replace

from wdsl.base.arrays import Array
from wdsl.formats import SERVED_FORMATS, served
from wdsl.formats.table import Scales
from wdsl.model import Matmul

UNTIMED = "quantizing b"


def quantized(case: Matmul, b: Array, block: int) -> tuple[Array, Array]:
    """Give the codes of b's storage as [columns, k], and their scales as [blocks along k, columns]."""
    by_blocks = replace(SERVED_FORMATS["fp8_row"], scales=Scales("f32", 1, block))
    parts = served.encode(by_blocks, case.tensors["b"].lines(b).astype(np.float32))
    return parts["a"], np.ascontiguousarray(parts["scales"].T)
