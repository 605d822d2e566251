"""Expresses a case's bias and activation as one of cuBLASLt's epilogues."""

from ctypes import c_uint32, c_void_p

from wdsl.backends.on_device import Layout
from wdsl.backends.peers.cublas import library
from wdsl.formats import PLAIN_TYPES
from wdsl.formats.codec import numpy_type
from wdsl.model import Matmul


def steps(case: Matmul) -> list[str]:
    return [*(["bias"] if case.bias else []), *([] if case.activation == "none" else [case.activation])]


def attributes(case: Matmul, bias: int | None) -> dict[int, object]:
    """Give the attributes of the product's descriptor. `bias` is the address of one copy's."""
    bits = sum(library.EPILOGUE_BITS[step] for step in steps(case))
    chosen: dict[int, object] = {library.DESC_EPILOGUE: c_uint32(bits)} if bits else {}
    if bias is not None:
        chosen[library.DESC_BIAS_POINTER] = c_void_p(bias)
    return chosen


def layouts(case: Matmul) -> dict[str, Layout]:
    """cuBLASLt takes the bias in c's type, so it is converted as it is loaded."""
    if not case.bias:
        return {}
    return {"bias": Layout(case.m * PLAIN_TYPES[case.c].bytes, lambda bias: bias.astype(numpy_type(case.c)))}
