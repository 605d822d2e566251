"""NVRTC needs no GPU, so every family of kernels and a user's `.cu` are compiled here."""

import pytest
from msgspec.structs import replace

from tests.cases import matmul
from tests.cuda_cases import F8_CASES, FAMILIES, HOPPER_CASES, SHARED_KIB, gpu, ragged
from tests.harness import job_for, missing
from tests.machine_code import instructions, touches_in_flight
from wdsl import catalog
from wdsl.backends.cuda.matmul import build_own
from wdsl.backends.gpu_c import peak
from wdsl.backends.gpu_c.matmul import bundled_defines
from wdsl.base.errors import InputError, UnavailableError
from wdsl.base.resources import bundled
from wdsl.hardware import code_files
from wdsl.hardware.c_source import BuildError, read_source
from wdsl.hardware.cuda import compiler
from wdsl.hardware.cuda.device import binary_of
from wdsl.model import Backend

MANIFEST = """[[kernel]]
name = "mine"
source = "mine.cu"
types = [{ mul = "f32", acc = "f32" }]
groups = [1]
group_size = [32]
"""
EMPTY = 'extern "C" __global__ void matmul(float *a, float *b, float *c) {}\n'


@pytest.fixture(autouse=True)
def nvrtc():
    try:
        compiler.version()
    except UnavailableError as error:
        missing("nvrtc", error)


def binary(job, architecture, **constants):
    defines = bundled_defines(job.case, job.plan) | constants
    return binary_of(read_source(job.kernel_file), defines, job.target, architecture)


def test_no_family_is_left_out():
    assert set(FAMILIES) == {row.name for row in catalog.manifest("cuda").kernels if row.kind == "matmul"}


@pytest.mark.parametrize("architecture", SHARED_KIB)
@pytest.mark.parametrize("kernel", FAMILIES)
def test_each_family_compiles_where_it_is_planned(kernel, architecture):
    cases = list(ragged(kernel))
    case = cases[{"sm_80": 0, "sm_89": 1, "sm_90a": -2, "sm_120": -1}[architecture]]
    if kernel.startswith("wgmma") and architecture != "sm_90a":
        with pytest.raises(UnavailableError, match="lacks Hopper's wgmma"):
            job_for(case, kernel, gpu(architecture))
        return
    job = job_for(case, kernel, gpu(architecture))
    built = binary(job, architecture)
    assert all(f".text.{launch.kernel}".encode() in built for launch in job.plan.launches)


@pytest.mark.parametrize("case", [HOPPER_CASES[0], HOPPER_CASES[3], HOPPER_CASES[7]], ids=lambda case: case.a)
def test_clusters_compile(case):
    assert b".text.matmul" in binary(job_for(case, target=gpu("sm_90a")), "sm_90a")


@pytest.mark.parametrize(
    ("n", "a", "starts_early"),
    [(8, "f16", False), (1, "f32", False), (300, "fp8_block", False), (32, "q4_0", True)],
)
def test_only_a_product_that_fetches_its_weights_ahead_starts_early(n, a, starts_early, tmp_path):
    """The groups of any other would only crowd onto a few units, which cost up to a quarter of its speed."""
    job = job_for(matmul(1024, n, 8192, a, backend="cuda"), target=gpu("sm_90a"))
    (tmp_path / "kernel.cubin").write_bytes(binary(job, "sm_90a"))
    for launch in job.plan.launches:
        lines = instructions(tmp_path / "kernel.cubin", launch.kernel)
        assert any("PREEXIT" in line for line in lines) == (starts_early and not launch.setup), launch.kernel


@pytest.mark.parametrize(
    ("architecture", "place", "kernel", "mul"),
    [
        ("sm_80", 0, "mma", "f16"),
        ("sm_89", 0, "mma", "f8_e4m3"),
        ("sm_120", 2, "mma", "f8_e4m3"),
        ("sm_90a", 0, "wgmma", "f8_e4m3"),
        ("sm_90a", 1, "wgmma", "f8_e4m3"),
    ],
)
def test_eight_bit_floats_are_multiplied_as_they_are_where_the_gpu_can(architecture, place, kernel, mul):
    job = job_for(F8_CASES[place], kernel, gpu(architecture))
    assert job.plan.mul == mul
    assert b".text.matmul" in binary(job, architecture)


@pytest.mark.parametrize("a", ["f16", "f8_e4m3", "fp8_block", "q4_0", "q6_K", "mxfp4", "int4_g128z"])
def test_the_assembler_leaves_hoppers_products_in_flight(a, monkeypatch):
    """Where it cannot prove that safe, it waits after each one and only notes so in its log."""
    logs, compiled = [], compiler.compiled
    monkeypatch.setattr(compiler, "compiled", lambda *given: logs.append(built := compiled(*given)) or built)
    job = job_for(matmul(256, 96, 1024, a, backend="cuda"), target=gpu("sm_90a"))
    binary(job, "sm_90a")
    assert job.plan.path == "wgmma"
    assert "serialized" not in logs[0].log


@pytest.mark.parametrize(
    ("shape", "a", "fields"),
    [
        ((4096, 4096, 4096), "q4_0", {"b": "f16", "c": "f16"}),
        ((4096, 4096, 4096), "q8_0", {"c": "bf16"}),
        ((18944, 512, 3584), "q4_K", {"c": "f16"}),
        ((4096, 256, 4096), "int4_g128z", {"b": "f16", "c": "f16"}),
        ((2880, 512, 2880), "mxfp4", {"c": "bf16", "experts": 32, "used": 4}),
        ((4096, 4096, 4096), "f16", {"c": "f16"}),
        ((4096, 512, 4096), "fp8_block", {"c": "bf16"}),
    ],
    ids=["tile after tile", "the same in bf16", "streamed", "one tile", "routed", "plain", "eight bits"],
)
def test_the_assembler_keeps_off_the_registers_of_products_in_flight(shape, a, fields, tmp_path):
    target = gpu("sm_90a")
    target = replace(target, limits=target.limits | {"compute_units": 132})
    job = job_for(matmul(*shape, a, backend="cuda", **fields), target=target)
    (tmp_path / "kernel.cubin").write_bytes(binary(job, "sm_90a"))
    lines = instructions(tmp_path / "kernel.cubin")
    assert touches_in_flight(lines) == []
    assert touches_in_flight([line.replace("gsb0, 0x0", "gsb0, 0x1") for line in lines])


@pytest.mark.parametrize("kernel", ["mma", "wgmma", "mma_blocks", "wgmma_blocks"])
def test_a_kernel_that_declares_more_shared_memory_than_its_launch_gives_does_not_compile(kernel):
    job = job_for(list(ragged(kernel))[1], kernel, gpu("sm_90a"))
    with pytest.raises(BuildError, match="too little shared memory"):
        binary(job, "sm_90a", SHARED_BYTES=bundled_defines(job.case, job.plan)["SHARED_BYTES"] - 1)


@pytest.mark.parametrize("architecture", ["sm_89", "sm_90a"])
def test_the_kernels_of_the_ceilings_compile(architecture):
    target, source = gpu(architecture), read_source(peak.SOURCE)
    for unit in peak.units(target):
        assert b".text.multiply" in binary_of(source, peak.defines(unit), target, architecture)
    assert b".text.read_together" in binary_of(source, {"ACC_TYPE": "I32", "READS": 8}, target, architecture)


@pytest.mark.parametrize("variant", ["ALU", "EMULATED", "NVIDIA"])
def test_dot4_compiles(variant):
    source = read_source(bundled("kernels", "opencl", "dot4.cl"))
    assert b".text.chains" in binary_of(source, {f"VARIANT_{variant}": 1}, gpu("sm_80"), "sm_80")


def test_a_gpu_that_nvrtc_does_not_know_is_a_skip():
    assert [compiler.architecture(capability) for capability in (89, 90)] == ["sm_89", "sm_90a"]
    with pytest.raises(UnavailableError, match=r"compute capability 3\.5"):
        compiler.architecture(35)


def own(directory, files):
    """Build `mine.cu`, and give the names of the files that a record would hold, with the source's hash."""
    for name, text in ({"mine.toml": MANIFEST} | files).items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(text)
    case = matmul(4, 5, 6, backend=Backend("cuda", kernel="mine.toml"))
    read = []
    with code_files.listening(read.append):
        built = build_own(job_for(case, target=gpu("sm_80"), directory=directory), case, "sm_80")
    assert b".text.matmul" in built.binary
    return [path.name for path in read], built.source_sha256


def test_the_bundled_example_compiles():
    case = matmul(4, 5, 6, "f16", backend=Backend("cuda", kernel="cuda.toml"))
    job = job_for(case, target=gpu("sm_80"), directory=bundled("workloads", "own-kernel"))
    assert b".text.matmul" in build_own(job, case, "sm_80").binary


def test_only_the_files_that_the_compiler_reaches_are_noted_and_hashed(tmp_path):
    files = {
        "mine.cu": '#include "sub/used.cuh"\n#include <sub/used.cuh>\n#if M > 4\n#include "unused.cuh"\n'
        f'#include "secret.env"\n#include "absent.h"\n#endif\nstatic_assert(INNER == 7);\n{EMPTY}',
        "sub/used.cuh": '#pragma once\n#include "inner.h" // beside this file\nconstexpr int once = 1;',
        "sub/inner.h": "#define INNER 7",
        "unused.cuh": "",
        "secret.env": "TOKEN=1",
    }
    names, sha256 = own(tmp_path, files)
    assert names == ["mine.cu", "used.cuh", "inner.h"]
    assert own(tmp_path, files) == own(tmp_path, files | {"unused.cuh": "// changed"}) == (names, sha256)
    assert own(tmp_path, files | {"sub/inner.h": "#define INNER (7)"})[1] != sha256


def test_nvidias_headers_do_not_see_the_macros(tmp_path):
    headers = (
        "cuda_bf16.h",
        "cuda_fp8.h",
        "mma.h",
        "cooperative_groups.h",
        "cuda/std/cstdint",
        "cuda_pipeline.h",
    )
    text = (
        "".join(f"#include <{name}>\n" for name in headers) + "static_assert(M == 4 && N == 5 && K == 6);\n"
    )
    assert own(tmp_path, {"mine.cu": text + EMPTY})[0] == ["mine.cu"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("// error\n\nconstexpr int x = nothing;", r"mine\.cu:3: error: identifier \"nothing\" is undefined"),
        ('#include "bad.cuh"', r"bad\.cuh:2: error"),
        ('\n#include "secret.env"', r"mine\.cu:2: .*not named as source code"),
        ('#define NAME "bad.cuh"\n#include NAME', r"mine\.cu:2: .*must name its file"),
        ("#include <absent.h>", r"mine\.cu:1: .*cannot open source file absent\.h"),
    ],
)
def test_an_error_points_into_the_file(tmp_path, text, words):
    files = {"mine.cu": f"{text}\n{EMPTY}", "bad.cuh": "\nnot code", "secret.env": "hunter2"}
    with pytest.raises(InputError, match=words) as raised:
        own(tmp_path, files)
    assert "hunter2" not in str(raised.value)


def test_a_manifest_gives_dynamic_shared_memory(tmp_path):
    (tmp_path / "mine.toml").write_text(f'{MANIFEST}dynamic_shared_bytes = "1000 * m"')
    case = replace(matmul(70, 5, 6), backend=Backend("cuda", kernel="mine.toml"))
    assert job_for(case, target=gpu("sm_80"), directory=tmp_path).plan.launches[0].shared_bytes == 70000
