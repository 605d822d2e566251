"""Gives cuBLASLt the scales of an fp8 format, and a b in e4m3 with scales of its own."""

from collections.abc import Mapping
from ctypes import c_int, c_void_p

import numpy as np

from wdsl.backends.on_device import Layout
from wdsl.backends.peers import scaled_b
from wdsl.backends.peers.cublas import library
from wdsl.base.arrays import Array
from wdsl.base.sizes import ceil_div, round_up
from wdsl.model import Matmul, Plan

_MODES = {
    "fp8_row": (library.SCALE_OUTER_VEC, library.SCALE_OUTER_VEC),
    "fp8_block": (library.SCALE_BLK128X128, library.SCALE_VEC128),
}
_SCALE_BYTES = 4
_SCALES_TOGETHER = 4
"""A line of the scales of A's blocks is padded to a multiple of so many."""


def attributes(case: Matmul, buffers: Mapping[str, int]) -> dict[int, object]:
    """Give the attributes of the product's descriptor, for one copy's buffers."""
    if not case.format:
        return {}
    return {
        library.DESC_A_SCALE_MODE: c_int(_MODES[case.a][0]),
        library.DESC_B_SCALE_MODE: c_int(_MODES[case.a][1]),
        library.DESC_A_SCALE_POINTER: c_void_p(buffers["scales"]),
        library.DESC_B_SCALE_POINTER: c_void_p(buffers["b"] + case.n * case.k),
    }


def layouts(case: Matmul, plan: Plan) -> dict[str, Layout]:
    """The scales of b follow its codes."""
    if not (block := plan.activation_block):
        return {}
    scales, blocks = case.tensors["scales"], ceil_div(case.k, block)
    line = round_up(blocks, _SCALES_TOGETHER) if case.a == "fp8_block" else 1

    def codes_and_scales(b: Array) -> Array:
        return np.concatenate([part.view(np.uint8).ravel() for part in scaled_b.quantized(case, b, block)])

    def padded(stored: Array) -> Array:
        return np.pad(scales.lines(stored), ((0, 0), (0, line - blocks))).ravel()

    return {
        "b": Layout(case.n * (case.k + _SCALE_BYTES * blocks), codes_and_scales),
        "scales": Layout(_SCALE_BYTES * scales.rows * line, padded),
    }
