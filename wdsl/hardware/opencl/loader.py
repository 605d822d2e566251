"""Reaches the OpenCL loader's own functions, for what pyopencl lacks or does too slowly."""

import ctypes
import sys
from functools import cache
from importlib import import_module


@cache
def loader() -> ctypes.CDLL:
    """Return the very loader that pyopencl uses.

    Outside Windows, a library's symbols include its dependencies'.
    """
    return ctypes.CDLL("OpenCL.dll" if sys.platform == "win32" else import_module("pyopencl._cl").__file__)
