"""The tensor-core kernels' indexing, on a CPU: opencl_emulation/ stands in for the headers of inline PTX."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.cases import matmul
from tests.harness import assert_correct, missing, target_of
from tests.layers import saved_ids
from wdsl import backends
from wdsl.backends.opencl import proof
from wdsl.base.errors import UnavailableError
from wdsl.formats import QUANTIZED
from wdsl.hardware import c_source
from wdsl.hardware.opencl import hopper
from wdsl.model import Backend

ROUTED = {"experts": 5, "used": 2, "bias": True, "activation": "silu"}
STAND_INS = Path(__file__).with_name("opencl_emulation")


@pytest.fixture
def emulated(monkeypatch):
    """Intel's CPU runtime as a target with both tensor-core paths."""
    try:
        targets = backends.module("opencl").probe(Backend("opencl"))
    except UnavailableError as error:
        missing("opencl", error)
    # Some versions of PoCL list this extension too, but lack the half type.
    software = (t for t in targets if t.type == "software" and "cl_intel_subgroups" in t.features)
    target = next((t for t in software if "PoCL" not in t.versions["opencl"]), None)
    if target is None:
        pytest.skip("the emulation needs Intel's CPU runtime: the opencl-cpu extra")
    read_source = c_source.read_source

    def with_stand_ins(path):
        return read_source(STAND_INS / path.name if (STAND_INS / path.name).exists() else path)

    monkeypatch.setattr(c_source, "read_source", with_stand_ins)
    monkeypatch.setattr(hopper, "retarget", None)
    monkeypatch.setenv("PYOPENCL_BUILD_OPTIONS", "-cl-opt-disable")  # Optimizing is two thirds of the time.
    limits = target.limits | {"ptx_shared_bytes": 128 << 10}
    return replace(target, features=("mma", "wgmma", "mma_f8", *target.features), limits=limits)


def tiles(tile_m, tile_n, **params):
    return Backend("opencl", params={"tile_m": tile_m, "tile_n": tile_n, **params})


each_kernel = pytest.mark.parametrize(
    ("kernel", "case"),
    [
        ("mma", matmul(70, 37, 203, "f16", pad=5, backend=tiles(64, 32, warp_m=32, warp_n=16, stages=3))),
        ("mma", matmul(67, 19, 75, "f64", layout="nt", beta=0.5, backend=tiles(64, 16, split_k=2))),
        ("wgmma", matmul(131, 19, 700, "u8", b="i8", layout="nn", backend=tiles(128, 16, fragments=2))),
        ("wgmma", matmul(66, 9, 100, "f32", mul="tf32", batch=2, backend=tiles(128, 16, stages=3))),
        ("wgmma", matmul(70, 37, 125, "i8", pad=19, backend=tiles(64, 16, column_step=2))),
        ("wgmma", matmul(200, 20, 72, "f16", batch=2, backend=tiles(192, 16, column_step=2, stages=3))),
        ("wgmma", matmul(136, 41, 72, "f16", c="f16", bias=True, backend=tiles(128, 32, box_columns=16))),
        ("mma_blocks", matmul(70, 11, 672, "q5_1", backend=tiles(32, 8, fragments=1, prefetch=1))),
        ("wgmma_blocks", matmul(67, 19, 1280, "q6_K", batch=2, backend=tiles(64, 16, split_k=2))),
        ("wgmma_blocks", matmul(131, 9, 299, "fp8_block", backend=tiles(64, 16))),
        ("wgmma_blocks", matmul(40, 9, 192, "int4_g64z", scale_type="bf16", backend=tiles(64, 16))),
        ("wgmma_blocks", matmul(67, 9, 416, "mxfp4", backend=tiles(64, 16, prefetch=2, stages=2))),
        ("wgmma_blocks", matmul(67, 19, 512, "q2_K", b="f16", batch=2, backend=tiles(64, 16, split_k=2))),
        ("wgmma_blocks", matmul(40, 9, 256, "int4_g64z", b="f16", ldb=264, backend=tiles(64, 16))),
        ("wgmma_blocks", matmul(40, 9, 896, "q4_0", bias=True, backend=tiles(64, 16, stream_k=1))),
        ("mma_blocks", matmul(40, 7, 168, "int8_row", backend=tiles(32, 8, fragments=1, prefetch=1))),
        ("mma_blocks", matmul(40, 7, 256, "iq2_xs", backend=tiles(32, 8, fragments=1, prefetch=1))),
        ("mma", matmul(70, 19, 203, "f8_e5m2", b="f8_e4m3", layout="nt", backend=tiles(64, 16))),
        ("mma", matmul(131, 9, 288, "fp8_block", backend=tiles(64, 16), **ROUTED)),
        ("mma", matmul(16, 2, 16544, "fp8_row", backend=tiles(64, 16))),
        ("wgmma", matmul(70, 19, 700, "f8_e4m3", b="f8_e5m2", pad=3, backend=tiles(64, 16, stages=3))),
        ("wgmma", matmul(259, 19, 544, "fp8_block", batch=2, backend=tiles(256, 16, stages=3, split_k=2))),
        ("wgmma", matmul(70, 19, 160, "fp8_row", b="bf16", backend=tiles(128, 16), **ROUTED)),
        ("mma_matvec", matmul(37, 1, 1280, "q4_K", backend=tiles(16, 1, warps=3))),
        ("mma_matvec", matmul(70, 3, 768, "q5_K", backend=tiles(64, 3, warps=4))),
        ("mma_matvec", matmul(20, 2, 256, "q4_K", backend=tiles(16, 2, warps=3))),  # One warp has no step.
        ("mma_matvec", matmul(37, 11, 1120, "q8_0", b="f16", batch=2, backend=tiles(32, 12, split_k=2))),
        ("mma_matvec", matmul(37, 9, 299, "int8_row", backend=tiles(32, 4, warps=4), **ROUTED)),
        ("mma", matmul(70, 9, 99, "bf16", backend=tiles(64, 16), b_per="slot", **ROUTED)),
        ("wgmma", matmul(70, 30, 99, "f16", backend=tiles(64, 16, stages=3, split_k=2), **ROUTED)),
        ("wgmma", matmul(70, 1, 64, "f16", backend=tiles(64, 16, stages=3), **ROUTED)),
        ("mma_blocks", matmul(40, 1, 160, "q4_0", backend=tiles(32, 8, fragments=1, prefetch=1), **ROUTED)),
        ("wgmma_blocks", matmul(67, 19, 256, "q4_K", backend=tiles(64, 8), **ROUTED)),
    ],
    ids=lambda value: getattr(value, "a", value),
)


@each_kernel
def test_indexing(emulated, kernel, case):
    assert assert_correct(case, kernel, emulated).matrix_unit


@each_kernel
def test_the_same_on_real_tensor_cores(kernel, case):
    path = "mma_f8" if kernel == "mma" and case.a.startswith(("f8", "fp8")) else kernel.partition("_")[0]
    if path not in target_of("opencl").features:
        pytest.skip(f"no device here has {path}")
    assert assert_correct(case, kernel).matrix_unit


@pytest.mark.parametrize(("kernel", "a"), [("wgmma", "f16"), ("wgmma_blocks", "q8_0")])
def test_unused_slots(emulated, kernel, a, tmp_path):
    routing = saved_ids(tmp_path, 20, 2, 5)
    case = matmul(66, 20, 288, a, backend=tiles(64, 16, stages=3), routing=routing, beta=1.0, **ROUTED)
    assert assert_correct(case, kernel, emulated).matrix_unit


@pytest.mark.parametrize(
    ("units", "case", "whole_waves"),
    [
        (5, matmul(70, 8, 896, "q4_0", activation="relu", backend=tiles(64, 8, stream_k=1)), 0),
        (9, matmul(40, 8, 256, "q4_0", b="f16", backend=tiles(64, 8, stream_k=1)), 0),
        (4, matmul(131, 19, 608, "q8_0", beta=0.5, backend=tiles(64, 8, stream_k=1)), 1),
        (3, matmul(131, 9, 256, "q4_K", batch=2, backend=tiles(128, 8, fragments=2, stream_k=1)), 1),
    ],
    ids=["pieces within a tile", "fewer steps than units", "whole tiles first", "a batch"],
)
def test_streamed_tiles(emulated, units, case, whole_waves):
    target = replace(emulated, limits=emulated.limits | {"compute_units": units})
    assert assert_correct(case, "wgmma_blocks", target).launches[-1].constants["WHOLE_WAVES"] == whole_waves


@pytest.mark.parametrize(
    "case",
    [
        matmul(260, 19, 288, "q8_0", beta=0.5, backend=tiles(64, 88, stream_k=0)),
        matmul(70, 5, 128, "q4_0", b="f16", batch=3, backend=tiles(64, 88, stream_k=0)),
    ],
    ids=["a part of a wave", "one step a tile"],
)
def test_groups_that_take_one_tile_after_another(emulated, case):
    target = replace(emulated, limits=emulated.limits | {"compute_units": 2})
    assert assert_correct(case, "wgmma_blocks", target).groups == (2,)


@pytest.mark.parametrize("a", [name for name, block in QUANTIZED.items() if not block.coding.codebook])
def test_an_f16_b_needs_no_pass(emulated, a):
    plan = assert_correct(matmul(35, 5, 256, a, b="f16", backend=tiles(64, 8)), "wgmma_blocks", emulated)
    assert [launch.kernel for launch in plan.launches if not launch.setup] == ["matmul"]


def test_each_copy_has_maps_of_its_own(emulated):
    case = matmul(64, 16, 128, "f16", cache="cold", backend=tiles(64, 16, stages=3))
    assert assert_correct(case, "wgmma", replace(emulated, cache_bytes=32 << 10)).copies > 1


def test_a_feature_needs_its_trial_to_come_out_exact(emulated, monkeypatch):
    claimed = replace(
        emulated, features=emulated.features[3:], limits=emulated.limits | {"compute_capability": 90}
    )
    assert proof.with_proved_features(claimed).features[:2] == ("mma", "wgmma")

    claimed = replace(claimed, limits=claimed.limits | {"compute_capability": 86})
    with_stand_ins = c_source.read_source
    monkeypatch.setattr(
        c_source,
        "read_source",
        lambda *where: with_stand_ins(*where).replace("LANE % 4 * 4)", "LANE % 2 * 4)"),
    )
    refuted = proof.with_proved_features(claimed)
    assert "mma" not in refuted.features
    assert refuted.limits["ptx_shared_bytes"] == 0


def test_retargeting_uncovers_hopper_instructions():
    ptx = b".version 7.8\n.target sm_90, texmode_independent\n\t//sm_90a wgmma.fence.sync.aligned;\n// note\n"
    assert hopper.retarget(ptx) == (
        b".version 8.5\n.target sm_90a, texmode_independent\n\twgmma.fence.sync.aligned;\n// note\n"
    )
