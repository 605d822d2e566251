"""Host memory for kernels."""

import numpy as np

from wdsl.base.arrays import Array

LINE_BYTES = 64


def line_aligned(size_bytes: int) -> Array:
    """Bytes that start on a cache line. numpy asks for huge pages for large arrays."""
    spare = np.empty(size_bytes + LINE_BYTES, np.uint8)
    return spare[-spare.ctypes.data % LINE_BYTES :][:size_bytes]
