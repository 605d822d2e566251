"""Lists the instruction sets that kernels use: how each is detected, and how compilers name it."""

import ctypes
import platform
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple


class Feature(NamedTuple):
    architecture: str
    extensions: tuple[str, ...]
    """They are spelt as LLVM and GCC both spell them."""
    base: str | None = None
    """This names the feature that this one adds to."""


FEATURES = {
    "avx2": Feature("x86_64", ("avx2", "fma", "f16c")),
    "avx512": Feature("x86_64", ("avx512f", "avx512bw", "avx512dq", "avx512vl"), "avx2"),
    "avx512_vnni": Feature("x86_64", ("avx512vnni",), "avx512"),
    "avx512_bf16": Feature("x86_64", ("avx512bf16",), "avx512_vnni"),
    "neon": Feature("aarch64", ()),
    "dotprod": Feature("aarch64", ("dotprod",), "neon"),
    "i8mm": Feature("aarch64", ("i8mm",), "dotprod"),
}

_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}


@cache
def host_architecture() -> str:
    """Return this process's architecture.

    On Windows on Arm, `platform` names the hardware even to an emulated Python.
    """
    system, _, built_for = sysconfig.get_platform().partition("-")
    machine = built_for if system == "win" else platform.machine().lower()
    return _ARCHITECTURES.get(machine, machine)


def extensions_of(features: Iterable[str]) -> list[str]:
    """List what a compiler must enable for these features and for those that they build on."""
    extensions: set[str] = set()
    for name in features:
        feature = FEATURES.get(name)
        while feature:
            extensions.update(feature.extensions)
            feature = FEATURES.get(feature.base or "")
    return sorted(extensions)


def features_among(architecture: str, extensions: set[str]) -> tuple[str, ...]:
    """List the features of a CPU that has these extensions."""
    return tuple(
        name
        for name, feature in FEATURES.items()
        if feature.architecture == architecture and extensions.issuperset(extensions_of([name]))
    )


def x86_extensions(
    leaf_1_ecx: int, leaf_7_ebx: int, leaf_7_ecx: int, leaf_7_1_eax: int, xcr0: int
) -> set[str]:
    """Read the extensions from cpuid's registers.

    One counts only if the system saves its registers (`xcr0`).
    """
    ymm_bits = {"avx2": leaf_7_ebx >> 5, "fma": leaf_1_ecx >> 12, "f16c": leaf_1_ecx >> 29}
    zmm_bits = {
        "avx512f": leaf_7_ebx >> 16,
        "avx512dq": leaf_7_ebx >> 17,
        "avx512bw": leaf_7_ebx >> 30,
        "avx512vl": leaf_7_ebx >> 31,
        "avx512vnni": leaf_7_ecx >> 11,
        "avx512bf16": leaf_7_1_eax >> 5,
    }
    saved = (ymm_bits if xcr0 & 0x06 == 0x06 else {}) | (zmm_bits if xcr0 & 0xE6 == 0xE6 else {})
    return {name for name, bits in saved.items() if bits & 1}


def arm_extensions() -> set[str]:
    """Ask the system for the extensions, since Arm's own feature registers are closed to programs."""
    if sys.platform == "win32":
        present = ctypes.windll.kernel32.IsProcessorFeaturePresent
        found = {"dotprod": present(43), "i8mm": present(66)}
    elif sys.platform == "darwin":
        found = {"dotprod": _apple_feature(b"FEAT_DotProd"), "i8mm": _apple_feature(b"FEAT_I8MM")}
    elif getauxval := getattr(ctypes.CDLL(None), "getauxval", None):
        getauxval.restype, getauxval.argtypes = ctypes.c_ulong, [ctypes.c_ulong]
        hwcap, hwcap2 = getauxval(16), getauxval(26)
        found = {"dotprod": hwcap >> 20 & 1, "i8mm": hwcap2 >> 13 & 1}
    else:
        found = {}
    return {name for name, present in found.items() if present}


def _apple_feature(name: bytes) -> int:
    value, size = ctypes.c_int(0), ctypes.c_size_t(4)
    query = ctypes.CDLL(None).sysctlbyname
    query(b"hw.optional.arm." + name, ctypes.byref(value), ctypes.byref(size), None, ctypes.c_size_t(0))
    return value.value
