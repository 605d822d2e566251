"""Lays out an fp8 format for tensor cores that multiply its codes: all the rows, and then the scales."""

import numpy as np

from wdsl.base.arrays import Array
from wdsl.base.sizes import round_up
from wdsl.formats.matrices import Matrices

_LINE_ALIGNMENT = 128


def code_line_bytes(k: int) -> int:
    return round_up(k, _LINE_ALIGNMENT)


def repack(a: Matrices) -> Array:
    codes = np.pad(a.stored["a"], ((0, 0), (0, code_line_bytes(a.k) - a.k)))
    return np.concatenate([codes.ravel(), a.stored["scales"].astype("<f4").ravel().view(np.uint8)])
