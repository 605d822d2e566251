"""Binds cuBLASLt's C API, with the constants of `cublasLt.h` that a product needs."""

import sys
from contextlib import ExitStack
from ctypes import Structure, byref, c_char_p, c_float, c_int, c_int64, c_size_t, c_uint64, c_void_p, sizeof
from functools import cache
from pathlib import Path
from typing import Any

from wdsl.base.errors import UnavailableError
from wdsl.hardware.shared_library import (
    SharedLibrary,
    Signatures,
    directories_in,
    load_library,
    usual_directories,
)

DATA_TYPES = {"f32": 0, "f64": 1, "f16": 2, "i8": 3, "i32": 10, "bf16": 14, "f8_e4m3": 28, "f8_e5m2": 29}
COMPUTE_TYPES = {"f16": 64, "f32": 68, "f64": 70, "i32": 72, "tf32": 77}
DESC_TRANSA, DESC_TRANSB, DESC_EPILOGUE, DESC_BIAS_POINTER = 3, 4, 7, 8
DESC_A_SCALE_POINTER, DESC_B_SCALE_POINTER, DESC_A_SCALE_MODE, DESC_B_SCALE_MODE = 17, 18, 31, 32
SCALE_OUTER_VEC, SCALE_VEC128, SCALE_BLK128X128 = 3, 4, 5
EPILOGUE_BITS = {"relu": 2, "bias": 4, "gelu": 32}
LAYOUT_BATCH_COUNT, LAYOUT_STRIDED_BATCH_OFFSET = 5, 6
PREF_MAX_WORKSPACE_BYTES, PREF_REDUCTION_SCHEME_MASK = 1, 3
REDUCTION_SCHEME_COMPUTE_TYPE = 2
CAP_NUMERICAL_IMPL_FLAGS = 15
IMPL_FLAGS_TENSOR_OP_MASK = 0xFE
CONFIG_ID, CONFIG_TILE_ID, CONFIG_SPLITK_NUM = 0, 1, 2

_ALLOC_FAILED, _ARCH_MISMATCH, _NOT_SUPPORTED = 3, 8, 15


class HeuristicResult(Structure):
    """The structure starts with the algorithm, so a pointer to it is also a pointer to the algorithm."""

    _fields_ = (
        ("algorithm", c_uint64 * 8),
        ("workspace_bytes", c_size_t),
        ("state", c_int),
        ("waves", c_float),
        ("reserved", c_int * 4),
    )


_SET_ATTRIBUTE = (c_int, c_void_p, c_int, c_void_p, c_size_t)
_SIGNATURES: Signatures = {
    "cublasLtGetVersion": (c_size_t,),
    "cublasLtGetStatusString": (c_char_p, c_int),
    "cublasLtCreate": (c_int, c_void_p),
    "cublasLtDestroy": (c_int, c_void_p),
    "cublasLtMatmulDescCreate": (c_int, c_void_p, c_int, c_int),
    "cublasLtMatmulDescDestroy": (c_int, c_void_p),
    "cublasLtMatmulDescSetAttribute": _SET_ATTRIBUTE,
    "cublasLtMatrixLayoutCreate": (c_int, c_void_p, c_int, c_uint64, c_uint64, c_int64),
    "cublasLtMatrixLayoutDestroy": (c_int, c_void_p),
    "cublasLtMatrixLayoutSetAttribute": _SET_ATTRIBUTE,
    "cublasLtMatmulPreferenceCreate": (c_int, c_void_p),
    "cublasLtMatmulPreferenceDestroy": (c_int, c_void_p),
    "cublasLtMatmulPreferenceSetAttribute": _SET_ATTRIBUTE,
    "cublasLtMatmulAlgoGetHeuristic": (c_int, *[c_void_p] * 7, c_int, c_void_p, c_void_p),
    "cublasLtMatmulAlgoCapGetAttribute": (*_SET_ATTRIBUTE, c_void_p),
    "cublasLtMatmulAlgoConfigGetAttribute": (*_SET_ATTRIBUTE, c_void_p),
    "cublasLtMatmul": (c_int, *[c_void_p] * 14, c_size_t, c_void_p),
}


@cache
def load() -> SharedLibrary:
    below = ("cu*/lib", "cu*/bin", "cu*/bin/x86_64")
    wheels = [path for entry in sys.path for part in below for path in Path(entry, "nvidia").glob(part)]
    toolkits = [path for name in ("CUDA_HOME", "CUDA_PATH") for path in directories_in(name, "lib64", "bin")]
    directories = (*wheels, *toolkits, *usual_directories(), Path("/usr/local/cuda/lib64"))
    remedy = "cuBLASLt is not installed; install wdsl's extra `cublas`, or set CUDA_HOME"
    return load_library("cublasLt", _SIGNATURES, directories, remedy)


def version() -> str:
    number = load().cublasLtGetVersion()
    return f"{number // 10000}.{number // 100 % 100}.{number % 100}"


def check(status: int, function: str) -> None:
    if status:
        kind = UnavailableError if status in (_ALLOC_FAILED, _ARCH_MISMATCH, _NOT_SUPPORTED) else RuntimeError
        raise kind(f"{function}: {load().cublasLtGetStatusString(status).decode()}")


def call(function: str, *arguments: Any) -> None:
    check(getattr(load(), function)(*arguments), function)


def create(
    kind: str, cleanup: ExitStack, *arguments: Any, attributes: dict[int, Any] | None = None
) -> c_void_p:
    """Create a handle or a descriptor. `kind` is what follows `cublasLt` in its functions' names."""
    created = c_void_p()
    call(f"cublasLt{kind}Create", byref(created), *arguments)
    cleanup.callback(getattr(load(), f"cublasLt{kind}Destroy"), created)
    for attribute, value in (attributes or {}).items():
        call(f"cublasLt{kind}SetAttribute", created, attribute, byref(value), sizeof(value))
    return created


def describe(candidate: HeuristicResult, kind: str, attribute: int, value: Any) -> int:
    """Read one of an algorithm's `Cap` or `Config` attributes into `value`. Return 0 if it has none."""
    read = getattr(load(), f"cublasLtMatmulAlgo{kind}GetAttribute")
    read(byref(candidate), attribute, byref(value), sizeof(value), byref(c_size_t()))
    return int(value.value)
