"""That each ceiling can be measured at all. How high it is belongs in benchmarks."""

import math
import shutil
import subprocess
from importlib import import_module

import numpy as np
import pytest
from msgspec.structs import replace

from tests import arm
from tests.harness import missing, target_of
from wdsl.backends import ceilings
from wdsl.backends.cpu import peak as cpu_peak
from wdsl.hardware.cpu import toolchain
from wdsl.model import Target, Timing


@pytest.mark.parametrize("backend", ["cpu", "vulkan", "opencl", "cuda"])
def test_every_ceiling_is_measured(backend, monkeypatch):
    monkeypatch.setattr(ceilings, "read_bytes", lambda target: 8 << 20)
    monkeypatch.setattr(ceilings, "grid", lambda target: (2, 8))
    monkeypatch.setattr(ceilings, "_WARMING_SECONDS", 0)
    monkeypatch.setattr(ceilings, "_MEASURING_SECONDS", 0)
    monkeypatch.setattr(ceilings, "PASSES", 1)
    target = target_of(backend)
    rates = import_module(f"wdsl.backends.{backend}.peak").peak(target)
    assert {"bandwidth", "f32", "f16", "bf16", "i8"} <= rates.keys()
    assert ("f64" in rates) == (backend == "cpu" or "fp64" in target.features)
    assert all(0 < rate < math.inf for rate in rates.values())


def test_the_best_unit_counts_and_f32_is_a_floor_for_narrower_types():
    rates = [("f32", 10), ("f16", 4), ("i8", 40), ("i8", 30), ("f64", 5), ("bandwidth", 1), ("bandwidth", 2)]
    assert ceilings.by_type(rates) == {"bandwidth": 2, "f64": 5, "f32": 10, "bf16": 10, "f16": 10, "i8": 40}


def test_a_rate_is_the_work_of_all_calls_over_the_devices_time(monkeypatch):
    monkeypatch.setattr(ceilings, "_WARMING_SECONDS", 0)
    monkeypatch.setattr(ceilings, "_MEASURING_SECONDS", 0.01)
    timed = [("f32", lambda calls: Timing(99.0, calls * 1e-3), 5e6)]
    assert dict(ceilings.best_rates(timed)) == {"f32": pytest.approx(5e9)}


@pytest.mark.parametrize(("feature", "unit"), [("avx512", "i8_multiply_add"), ("avx512_bf16", "bf16_dot")])
def test_the_units_of_other_x86_cpus_build(feature, unit):
    if "x86_64" not in target_of("cpu").features:
        pytest.skip("not an x86 machine")
    assert hasattr(toolchain.load_library(cpu_peak.SOURCE, [feature]), unit)


def test_the_arm_units_count_their_multiplies():
    multiplies = {
        "f64_multiply_add": 2,
        "f32_multiply_add": 4,
        "i8_multiply_add": 8,
        "i8_dot": 16,
        "i8_matrix": 32,
    }
    with arm.program([cpu_peak.SOURCE], list(multiplies), ["i8mm"]) as program:
        stop = program.share(np.ones(1, np.int64))
        assert len({program.call(unit, stop) / count for unit, count in multiplies.items()}) == 1


def test_the_units_of_an_nvidia_gpu_parse():
    """They share headers with the matmul kernels, and only such a GPU would otherwise show a break."""
    clang = next(filter(None, map(shutil.which, ["clang", *(f"clang-{n}" for n in range(15, 23))])), None)
    if clang is None:
        missing("clang", "it stands in for NVIDIA's OpenCL compiler")
    from wdsl.backends.gpu_c import peak
    from wdsl.hardware.c_source import macros as device_macros
    from wdsl.hardware.c_source import read_source

    features, limits = ("fp64", "ptx", "int_dot", "mma", "wgmma"), {"compute_capability": 90}
    target = Target(backend="opencl", name="H100", type="gpu", features=features, limits=limits)
    command = [clang, "-x", "cl", "-target", "nvptx64-nvidia-nvcl", "-Dasm=__asm__", "-fsyntax-only", "-"]
    units = list(peak.units(target))
    assert {(unit.name, unit.mul) for unit in units} >= {("MMA", "f64"), ("WGMMA", "tf32"), ("WGMMA", "i8")}
    for unit in {*units, *peak.units(replace(target, features=features[:-1]))}:
        macros = [
            f"-D{name}={1 if value is True else value}"
            for name, value in device_macros(target, peak.defines(unit)).items()
        ]
        source = read_source(peak.SOURCE)
        reply = subprocess.run([*command, *macros], input=source, capture_output=True, text=True, check=False)
        assert reply.returncode == 0, f"{unit}: {reply.stderr}"
