"""Plans for OpenCL devices that are not here, and the repacking of block formats."""

from itertools import product

import numpy as np
import pytest

from tests import cuda_cases
from tests.cases import matmul
from wdsl import catalog
from wdsl.base.errors import UnavailableError
from wdsl.formats import QUANTIZED
from wdsl.formats.codec import numpy_type
from wdsl.formats.repacking.codebooks import grid_bytes
from wdsl.formats.repacking.opencl import repack, repacked_bytes
from wdsl.model import Backend, Target
from wdsl.planning.lower import lower

SHAPES = [
    (1, 1, 256),
    (4096, 1, 14336),
    (4096, 8, 4096),
    (4096, 32, 4096),
    (1536, 77, 8960),
    (4097, 4099, 4096),
]
NVIDIA = ("fp64", "ptx", "int_dot", "mma")


def gpu(name, features, shared_kib, invocations, compute_units, capability=0, ptx_shared_kib=0):
    limits = {
        "shared_bytes": shared_kib << 10,
        "invocations": invocations,
        "compute_units": compute_units,
        "buffer_bytes": 1 << 30,
        "compute_capability": capability,
        "ptx_shared_bytes": ptx_shared_kib << 10,
    }
    vendor = name.split()[0].lower()
    return Target(backend="opencl", name=name, type="gpu", vendor=vendor, features=features, limits=limits)


H100 = gpu("NVIDIA H100 80GB HBM3", (*NVIDIA, "wgmma"), 48, 1024, 132, 90, 227)
RTX = gpu("NVIDIA GeForce RTX 4090", NVIDIA, 48, 1024, 128, 89, 99)
AMD = gpu("AMD gfx1100", ("fp64", "fp16"), 64, 256, 48)
INTEL = gpu("Intel Arc A770", ("fp16", "int_dot"), 64, 1024, 512)
MOBILE = gpu("Arm Mali", ("fp16", "int_dot"), 16, 128, 2)


def plan_for(target, *shape, path=None, **fields):
    return lower(matmul(*shape, backend=Backend("opencl", path=path), **fields), target)


@pytest.mark.parametrize("target", [H100, RTX, AMD, INTEL, MOBILE], ids=lambda target: target.name)
def test_every_path_that_a_device_has_fits_its_limits(target):
    paths = [path for path in catalog.backends()["opencl"].paths if path in ("scalar", *target.features)]
    for path, shape, a in product([None, *paths], SHAPES, ["q4_K", "q8_0", "i8", "f16"]):
        if (path, a) != ("int_dot", "f16"):
            plan = plan_for(target, *shape, a, path=path)
            assert plan.group_size[0] <= target.limits["invocations"]
            assert plan.acc == ("i32" if a == "i8" else "f32")


@pytest.mark.parametrize(
    ("target", "n", "a", "kernel"),
    [
        (H100, 1, "q4_K", "mma_matvec"),
        (H100, 488, "q6_K", "wgmma_blocks"),
        (H100, 488, "bf16", "wgmma"),
        (H100, 488, "f64", "mma"),
        (H100, 488, "f32", "tiled"),
        (RTX, 488, "q6_K", "mma_blocks"),
        (AMD, 1, "f16", "matvec"),
        (AMD, 488, "q6_K", "tiled_blocks"),
        (INTEL, 4, "q6_K", "matvec_blocks_dot"),
        (INTEL, 488, "q6_K", "tiled_blocks_dot"),
        (MOBILE, 488, "i8", "tiled_dot"),
    ],
)
def test_each_regime_gets_its_kernel(target, n, a, kernel):
    assert plan_for(target, 4096, n, 4096, a).kernel == kernel


def test_a_small_batch_splits_k_to_fill_the_device():
    assert plan_for(AMD, 1024, 32, 14336, "q4_K").params["split_k"] > 1
    assert plan_for(AMD, 4096, 4096, 4096, "q4_K").params["split_k"] == 1


def test_k_is_split_where_the_last_wave_would_be_nearly_empty():
    assert [plan_for(H100, m, 2048, 4096, "f32").params["split_k"] for m in (2048, 2056)] == [1, 4]


@pytest.mark.parametrize(
    ("m", "n", "tile", "groups"), [(2056, 2040, (192, 176), 132), (2048, 2048, (128, 256), 128)]
)
def test_square_tiles_are_taken_only_where_they_save_a_wave(m, n, tile, groups):
    plan = plan_for(H100, m, n, 4096, "f16")
    assert (plan.params["tile_m"], plan.params["tile_n"]) == tile
    assert plan.groups == (groups,)


@pytest.mark.parametrize(
    ("shape", "stated", "stream_k", "groups"),
    [
        ((18944, 100, 3584), {}, 1, 132),
        ((18944, 100, 3584), {"stream_k": 0}, 0, 132),
        ((18944, 100, 3584), {"split_k": 2}, 0, 296),
        ((18944, 100, 256), {}, 0, 132),
        ((16384, 100, 3584), {}, 0, 128),
        ((16384, 100, 3584), {"stream_k": 1}, 1, 132),
        ((256, 100, 65536), {}, 0, 32),
    ],
)
def test_k_is_streamed_where_whole_tiles_would_leave_units_idle_for_long(shape, stated, stream_k, groups):
    plan = lower(matmul(*shape, "q4_0", backend=Backend("opencl", params=stated)), H100)
    assert (plan.params["stream_k"], plan.groups) == (stream_k, (groups,))


@pytest.mark.parametrize(
    ("shape", "fields", "groups"),
    [
        ((4096, 4096, 4096), {}, 132),
        ((57344, 64, 2048), {}, 448),
        ((1536, 4096, 2048), {"experts": 2, "used": 1}, 240),
    ],
    ids=["wide", "narrow", "routed"],
)
def test_only_wide_dense_tiles_of_blocks_follow_each_other_in_a_group(shape, fields, groups):
    assert plan_for(H100, *shape, "q4_0", **fields).groups == (groups,)


def test_f32_becomes_tf32_only_when_asked():
    assert plan_for(H100, 512, 512, 512, acc="f32").mul == "f32"
    assert plan_for(H100, 512, 512, 512, mul="tf32").path == "wgmma"


@pytest.mark.parametrize(
    ("target", "fields", "reason"),
    [
        (INTEL, {"a": "f64"}, "lacks double precision"),
        (AMD, {"a": "q8_0", "path": "int_dot"}, "lacks an integer dot product"),
        (RTX, {"a": "f16", "path": "wgmma"}, "lacks Hopper's wgmma"),
        (AMD, {"a": "i8", "alpha": 0.5, "path": "scalar"}, "alpha = 0.5"),
    ],
)
def test_skips_say_why(target, fields, reason):
    with pytest.raises(UnavailableError, match=reason):
        plan_for(target, 64, 64, 64, **fields)


@pytest.mark.parametrize("path", ["scalar", "int_dot", "mma", "wgmma"])
def test_a_plan_counts_the_memory_of_its_passes(path):
    kinds = [("q4_K", {}), ("i8", {}), ("i8", {"layout": "nt"}), ("u8", {"pad": 8})]
    kinds += (
        []
        if path == "int_dot"
        else [("f16", {}), ("f16", {"pad": 1}), ("f8_e4m3", {}), ("f16", {"b": "f32"})]
    )
    for shape, (a, fields) in product(SHAPES, kinds):
        case = matmul(*shape, a, backend=Backend("opencl", path=path), **fields)
        plan = lower(case, H100)
        used = {name for launch in plan.launches for name in launch.arguments}
        assert used == {*case.tensors, *plan.scratch}
        assert plan.memory_bytes == case.input_bytes + case.output_bytes + sum(plan.scratch.values())


@pytest.mark.parametrize(
    "case",
    [
        matmul(4096, 32, 14336, "q4_0", backend="cuda"),
        matmul(4096, 24, 512, "iq1_m", backend="cuda"),
        matmul(27000, 24, 1024, "q8_0", backend="cuda"),
    ],
    ids=lambda case: case.label,
)
def test_a_unit_fits_no_more_than_its_even_share_of_groups(case):
    target = cuda_cases.gpu("sm_90a")
    [product] = [launch for launch in lower(case, target).launches if launch.kernel == "matmul"]
    share = -(-product.groups[0] // target.limits["compute_units"])
    assert target.limits["ptx_shared_bytes"] // product.shared_bytes == share


@pytest.mark.parametrize(
    ("shape", "a", "tile_m", "warps", "split_k", "starts_early"),
    [
        ((3456, 1, 4096), "q4_K", 16, 16, 1, True),  # Two groups on each of the 108 units.
        ((5184, 1, 4096), "q4_K", 16, 10, 1, False),  # Three, and a fourth might fit.
        ((1024, 1, 4096), "q4_K", 16, 16, 1, False),  # One, which leaves half of a unit free.
        ((3456, 4, 4096), "q4_K", 16, 12, 1, True),
        ((3456, 8, 4096), "q4_K", 32, 16, 1, True),
        ((3456, 8, 4096), "q8_0", 16, 10, 1, True),
        ((3456, 16, 14336), "q4_K", 64, 8, 2, True),
        ((3456, 16, 14336), "q8_0", 32, 8, 1, True),
        ((64, 1, 65536), "q4_0", 16, 16, 16, False),
    ],
)
def test_a_few_columns_fill_each_unit_with_warps(shape, a, tile_m, warps, split_k, starts_early):
    plan = lower(matmul(*shape, a, backend="cuda"), cuda_cases.gpu("sm_90a"))
    assert plan.params == {"tile_m": tile_m, "tile_n": shape[1], "warps": warps, "split_k": split_k}
    assert plan.launches[0].constants["STARTS_EARLY"] == starts_early


@pytest.mark.parametrize(
    ("architecture", "shape", "kernel"),
    [
        ("sm_90a", (13824, 16, 4096), "mma_matvec"),
        ("sm_90a", (13952, 16, 4096), "wgmma_blocks"),
        ("sm_90a", (13952, 8, 4096), "mma_matvec"),
        ("sm_80", (13952, 16, 4096), "mma_matvec"),
    ],
)
def test_many_rows_by_over_eight_columns_go_to_wgmma(architecture, shape, kernel):
    assert lower(matmul(*shape, "q4_K", backend="cuda"), cuda_cases.gpu(architecture)).kernel == kernel


@pytest.mark.parametrize(
    ("a", "k", "fields", "is_converted"),
    [
        ("q4_0", 512, {}, False),
        ("q4_0", 512, {"ldb": 520}, False),
        ("q4_0", 512, {"ldb": 516}, True),
        ("q4_0", 544, {}, True),
        ("q4_0", 512, {"layout": "tt"}, True),
        ("q4_0", 512, {"experts": 2, "used": 1}, True),
        ("iq3_s", 512, {}, True),
    ],
)
def test_an_f16_b_is_converted_only_where_the_copy_engine_cannot_take_it(a, k, fields, is_converted):
    plan = lower(matmul(256, 100, k, a, b="f16", backend="cuda", **fields), cuda_cases.gpu("sm_90a"))
    assert plan.kernel == "wgmma_blocks"
    assert any(launch.kernel == "convert" for launch in plan.launches) == is_converted


@pytest.mark.parametrize("a", ["q4_0", "q8_0"])
def test_two_groups_of_a_block_format_fit_in_99_kib(a):
    target = cuda_cases.gpu("sm_89")
    plan = lower(matmul(4096, 4096, 4096, a, backend="cuda"), target)
    assert plan.kernel == "mma_blocks"
    assert 2 * plan.launches[-1].shared_bytes <= target.limits["ptx_shared_bytes"]


@pytest.mark.parametrize("name", QUANTIZED)
def test_repacking_grows_little(name):
    case = matmul(3, 1, 1280, name, backend="opencl")
    stored = {
        part: np.zeros(each.storage_bytes, np.uint8).view(numpy_type(each.type))
        for part, each in case.parts_of_a.items()
    }
    size = repacked_bytes(case.format, case.m, case.k)
    assert repack(case.quantized(stored)).size == size
    most = {"tq1_0": 1.23, "iq1_m": 1.18, "iq2_xs": 1.11}.get(name, 1.08)
    assert size - grid_bytes(case.format.coding) <= most * sum(each.nbytes for each in stored.values())
