"""Rebuilds kernels/vulkan/spirv/ from the GLSL beside it. Needs glslang 16 and spirv-opt on PATH.

`--check` only compares each source's digest with the one recorded at its last build, and needs no compiler.
"""

import argparse
import hashlib
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

KERNELS = Path(__file__).resolve().parent.parent / "kernels" / "vulkan"
BINARIES = KERNELS / "spirv"
DIGESTS = BINARIES / "digests.json"


def _cooperative(operand: str, accumulator: str, *more: str) -> tuple[str, ...]:
    return (f"Operand={operand}", f"Accumulator={accumulator}", *more)


_SUMS = {"f32": (), "f64": ("REAL_F64",), "i32": ("REAL_I32",)}

# A variant exists only where types or capabilities differ; all else is a specialization constant.
VARIANTS: dict[str, dict[str, tuple[str, ...]]] = {
    "pack": {"": ()},
    "quantize": {"": ()},
    "sort": {"": ()},
    "probe_fragments": {"": ()},
    "reduce": _SUMS,
    "vector": {
        "f32_f32": (),
        "f64_f64": ("REAL_F64",),
        "i8_i32": ("REAL_I32",),
        "i8_f32": ("INTEGER_DOT",),
        "i8_i32_dot": ("REAL_I32", "BYTE_DOT"),
    },
    "tiled": {"f32_f32": (), "f64_f64": ("REAL_F64",), "i8_i32": ("REAL_I32",), "f16_f16": ("REAL_F16",)},
    "dot_tiled": {"i8_f32": (), "i8_i32": ("REAL_I32",)},
    "dot4": {variant: (f"VARIANT_{variant.upper()}",) for variant in ("alu", "emulated", "khr")},
    "peak": {
        "read": (),
        "f64": ("Lane=dvec2",),
        "f32": ("Lane=vec2",),
        "f16": ("Lane=f16vec2",),
        "i8": ("Lane=int", "INTEGER_DOT"),
        "coop_f16_f32": ("Lane=float", "Operand=float16_t"),
        "coop_f16_f16": ("Lane=float16_t", "Operand=float16_t"),
        "coop_bf16_f32": ("Lane=float", "Operand=bfloat16_t"),
        "coop_i8_i32": ("Lane=int", "Operand=int8_t"),
    },
    "coop_register": {"f16_f32": ()},
    "coop_shared": {
        "f16_f32": _cooperative("float16_t", "float", "HALF_LEVELS"),
        "f16_f16": _cooperative("float16_t", "float16_t", "HALF_LEVELS"),
        "bf16_f32": _cooperative("bfloat16_t", "float"),
        "f8_e4m3_f32": _cooperative("floate4m3_t", "float"),
        "f8_e5m2_f32": _cooperative("floate5m2_t", "float"),
        "i8_i32": _cooperative("int8_t", "int", "REAL_I32"),
        "u8_i32": _cooperative("uint8_t", "uint", "REAL_I32"),
        "i8_i32_short": _cooperative("int8_t", "int", "REAL_I32", "SHORT_LINES"),
        "u8_i32_short": _cooperative("uint8_t", "uint", "REAL_I32", "SHORT_LINES"),
    },
}

# With its five copies of the main loop, this shader runs at half its speed on an H100 unless its functions
# are inlined before the driver sees it.
INLINED = {"coop_register"}


def builds() -> dict[str, tuple[Path, tuple[str, ...]]]:
    """For each binary's name, its source and macros."""
    return {
        ".".join(filter(None, (stem, variant, "spv"))): (KERNELS / f"{stem}.comp", macros)
        for stem, variants in VARIANTS.items()
        for variant, macros in variants.items()
    }


def compile_shader(source: Path, macros: tuple[str, ...]) -> bytes:
    """Names are kept, since constants are set by name. Optimizing is mostly left to the driver."""
    with tempfile.TemporaryDirectory() as directory:
        binary = Path(directory) / "shader.spv"
        options = ["--quiet", "--target-env", "vulkan1.2", *(f"-D{macro}" for macro in macros)]
        subprocess.run(["glslang", *options, "-o", binary, source], check=True)
        if source.stem in INLINED:
            subprocess.run(["spirv-opt", "-O", binary, "-o", binary], check=True)
        return binary.read_bytes()


def digest(source: Path, macros: tuple[str, ...], binary: bytes) -> str:
    return hashlib.sha256(f"{_with_includes(source)}{macros}".encode() + binary).hexdigest()


def stale() -> list[str]:
    """The binaries that were not built from today's source."""
    recorded = json.loads(DIGESTS.read_text()) if DIGESTS.exists() else {}
    return [
        name
        for name, build in builds().items()
        if not (BINARIES / name).exists()
        or recorded.get(name) != digest(*build, (BINARIES / name).read_bytes())
    ]


def _with_includes(source: Path) -> str:
    text = source.read_text(encoding="utf-8")
    return re.sub(r'#include "(.+)"', lambda match: _with_includes(source.parent / match[1]), text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    if parser.parse_args().check:
        for name in (names := stale()):
            print(f"{name} is out of date")
        return 1 if names else 0
    for name in stale():
        (BINARIES / name).write_bytes(compile_shader(*builds()[name]))
    digests = {name: digest(*build, (BINARIES / name).read_bytes()) for name, build in builds().items()}
    DIGESTS.write_text(json.dumps(digests, indent=1) + "\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
