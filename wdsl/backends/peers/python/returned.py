"""Handles what the user's callable returns: an array of numpy, PyTorch or CuPy, or something like one."""

import sys
from typing import Any

import numpy as np

from wdsl.base.arrays import Array
from wdsl.formats.codec import numpy_type


def is_array(returned: Any) -> bool:
    """Anything else may put off its work until it is converted."""
    return type(returned).__module__ in ("numpy", "torch", "cupy")


def wait_for_gpu(returned: Any) -> bool:
    """Say whether this is a GPU array of PyTorch or CuPy, and if so wait until it has been computed."""
    library = type(returned).__module__
    if library == "cupy":
        returned.device.synchronize()
    elif library == "torch" and returned.device.type != "cpu":
        getattr(sys.modules["torch"], returned.device.type).synchronize()
    else:
        return False
    return True


def on_host(returned: Any) -> Array:
    """PyTorch's and CuPy's arrays do not leave a GPU unasked, and numpy cannot take PyTorch's bfloat16."""
    if hasattr(returned, "detach"):
        returned = returned.detach().cpu()
        if "bfloat16" in str(returned.dtype):
            return np.asarray(returned.view(sys.modules["torch"].int16)).view(numpy_type("bf16"))
    elif hasattr(returned, "__cuda_array_interface__") and hasattr(returned, "get"):
        returned = returned.get()
    return np.asarray(returned)
