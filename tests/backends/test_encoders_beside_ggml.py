import ctypes
import os
from ctypes.util import find_library
from pathlib import Path

import numpy as np
import pytest

from tests.harness import missing
from wdsl.formats import BLOCK_FORMATS, codec
from wdsl.model.data import Normal, Uniform
from wdsl.verify.streams import Stream


@pytest.fixture(scope="module")
def quantize_chunk():
    directory = os.environ.get("WDSL_GGML_LIB")
    path = min(Path(directory).glob("*ggml-base.*"), default=None) if directory else find_library("ggml-base")
    if not path:
        missing("ggml", "libggml-base was not found")
    function = ctypes.CDLL(str(path)).ggml_quantize_chunk
    function.argtypes = [
        ctypes.c_int,
        ctypes.c_void_p,
        ctypes.c_void_p,
        *[ctypes.c_int64] * 3,
        ctypes.c_void_p,
    ]
    return function


@pytest.mark.parametrize("name", [name for name, block in BLOCK_FORMATS.items() if block.encodable])
def test_the_error_is_within_15_percent_of_ggmls(name, quantize_chunk):
    def drawn(data):
        return Stream(1, "weights").values(data, "f32", 16 * 2048).reshape(16, 2048)

    heavy_tailed = drawn(Normal()) ** 3 / 100
    for values in (drawn(Normal()), drawn(Uniform(-1, 1)), drawn(Uniform(0, 1)), heavy_tailed):
        ours = codec.encode(name, values)
        theirs = np.empty_like(ours)
        quantize_chunk(BLOCK_FORMATS[name].ggml_id, values.ctypes.data, theirs.ctypes.data, 0, 16, 2048, None)
        our_error, their_error = (
            np.linalg.norm(codec.decode(name, data) - values) for data in (ours, theirs)
        )
        assert our_error <= 1.15 * their_error
