"""Works out which Vulkan shader ggml takes for a case. ggml does not say, so its rules are followed here."""

from typing import NamedTuple

from wdsl.model import Matmul

MOST_VECTOR_COLUMNS = 8
_MOST_VECTOR_COLUMNS_BESIDE_NARROW_TILES = 4


class Abilities(NamedTuple):
    """These are what ggml has found that it can use on one device."""

    matrix_cores: str
    """Its start-up line spells them `none`, `KHR_coopmat` or `NV_coopmat2`, perhaps with a suffix."""
    vendor: str
    fp16: bool
    bf16: bool
    narrow_tiles: bool
    """ggml 1.0 has coopmat2 tiles for a few columns."""


class Shader(NamedTuple):
    path: str
    name: str
    mul: str


def shader_for(case: Matmul, abilities: Abilities, quantizes: bool) -> Shader:
    """`quantizes` says whether a trial has shown that ggml quantizes b."""
    shader = _source(case, abilities, quantizes)
    return shader._replace(name=f"{shader.name}_id") if case.experts else shader


def _takes_vectors(case: Matmul, abilities: Abilities) -> bool:
    if case.experts:
        return case.n <= MOST_VECTOR_COLUMNS and case.a != "bf16"
    narrow = abilities.narrow_tiles and "coopmat2" in abilities.matrix_cores
    most_columns = _MOST_VECTOR_COLUMNS_BESIDE_NARROW_TILES if narrow else MOST_VECTOR_COLUMNS
    return case.n == 1 or (case.n <= most_columns and case.batch == 1)


def _source(case: Matmul, abilities: Abilities, quantizes: bool) -> Shader:
    """ggml builds the shaders for experts from the sources of the dense ones."""
    cores = abilities.matrix_cores
    if _takes_vectors(case, abilities):
        if quantizes:
            return Shader("int_dot", "mul_mat_vecq", "i8")
        return Shader("scalar", "mul_mat_vec", "f32")
    if quantizes:
        # Beside matrix cores ggml has no integer shader, but for the one that 1.0 runs on AMD's.
        if cores != "none" and abilities.vendor == "amd":
            return Shader("coopmat", "mul_mmq_cm1", "i8")
        return Shader("int_dot", "mul_mmq", "i8")
    mul = "bf16" if case.a == "bf16" else "f16" if abilities.fp16 else "f32"
    if cores == "none" or (mul == "bf16" and not abilities.bf16):
        return Shader("scalar", "mul_mm", mul)
    if "coopmat2" in cores:
        return Shader("coopmat2", "mul_mm_cm2", mul)
    return Shader("coopmat", "mul_mm_cm1", mul)
