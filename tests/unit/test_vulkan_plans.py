"""Plans for GPUs that are not here. One target was saved from an H100; the rest follow published limits."""

import shutil
import subprocess
from pathlib import Path

import msgspec
import numpy as np
import pytest

from scripts import build_spirv
from tests.cases import matmul
from tests.harness import missing
from wdsl.base.errors import UnavailableError
from wdsl.formats import BLOCK_FORMATS, storage_bytes
from wdsl.formats.matrices import Matrices
from wdsl.formats.repacking.vulkan import CodedLayout
from wdsl.hardware.vulkan import spirv
from wdsl.hardware.vulkan.requirements import features_of
from wdsl.model import Backend, Target
from wdsl.model.routing import Balanced, Skewed
from wdsl.planning.lower import coop_shapes, lower

TARGETS = {
    path.stem: msgspec.json.decode(path.read_bytes(), type=Target)
    for path in sorted(Path(__file__).with_name("vulkan_targets").glob("*.json"))
}
H100 = TARGETS["saved_h100"]
CODED = [name for name, block in BLOCK_FORMATS.items() if block.encodable]
SHAPES = [(4096, 1, 14336), (1024, 3, 4096), (4096, 8, 4096), (14336, 32, 4096), (1536, 77, 8960)]
SHAPES += [(4096, 488, 4096), (5120, 300, 13824), (1, 1, 256), (3, 5000, 256)]
ROUTED = [((768, n, 2048), {"experts": 128, "used": 8, "routing": Skewed(1.0)}) for n in (1, 8, 32, 512)]
ROUTED += [((256, 300, 512), {"experts": 896, "used": 16})]


def shared_bytes(step):
    """What the shader's own declarations come to, worked out apart from the manifests."""
    c = step.constants
    family, _, variant = step.kernel.partition(".")
    word = 8 if "f64" in variant else 4
    table = 1024 * c.get("table_copies", 1) if c.get("has_table") else 4
    lines = c.get("tile_m", 0) + c["tile_n"]
    if family == "sort":
        return 8 * (c["experts"] + 1) + 4
    if family == "vector":
        return table + c["threads"] // c["row_lanes"] * (c["tile_m"] * c["tile_n"] + 1) * word
    if family == "tiled":
        return table + (32 * lines + 64) * word
    if family == "dot_tiled":
        factors = c["tile_m"] * 256 // c["sub_block"] + c["tile_n"] * 16 if "sub_block" in c else 0
        return table + c["tile_k"] // 32 * (32 * lines + factors)
    if family == "coop_shared":
        subgroups = c["tile_m"] // c["subgroup_m"] * c["tile_n"] // c["subgroup_n"]
        line_bytes = c["tile_k"] * (2 if "f16" in variant else 1) + 16
        return table + lines * line_bytes + subgroups * c["coop_m"] * c["coop_n"] * 4
    if family == "coop_register":
        packed = c["packs_b"] * c["threads"] // 32 * (256 * c["tile_n"] + 128)
        sums = (c["slices"] > 1) * 4 * c["slices"] * c["tile_n"] * (c["tile_m"] + 4)
        return table + max(16, c["share_b"] * 128 * c["depth"] * c["tile_n"], packed, sums)
    return 0


@pytest.mark.parametrize("a", ["q8_0", "q6_K", "iq4_xs", "f32", "f16", "bf16", "i8"])
@pytest.mark.parametrize("name", TARGETS)
def test_every_pass_fits_the_device(name, a):
    target = TARGETS[name]
    paths = [None, "scalar", *(["int_dot"] if a in (*CODED, "i8") else [])]
    for shape, fields in [*((shape, {}) for shape in SHAPES), *ROUTED]:
        for path in paths:
            case = matmul(*shape, a, backend=Backend("vulkan", path=path), **fields)
            for step in lower(case, target).launches:
                assert step.constants["threads"] <= target.limits["invocations"], (shape, step)
                assert shared_bytes(step) <= target.limits["shared_bytes"], (shape, step)
                module = spirv.bundled_module(step.kernel)
                # Every device has basic subgroup operations, though these targets do not list them.
                assert features_of(module) <= {*target.features, "subgroup_basic"}, step.kernel
                assert (
                    not module.cooperative or step.constants["threads"] % target.limits["subgroup_size"] == 0
                )


@pytest.mark.parametrize(
    ("name", "kernel", "coop"),
    [
        ("saved_h100", "coop_register", (16, 8, 16)),
        ("made_up_amd", "coop_shared", (16, 16, 16)),
        ("made_up_intel", "coop_shared", (8, 16, 16)),
        ("made_up_mobile", "dot_tiled", None),
    ],
)
def test_prefill_takes_the_best_path_that_the_device_has(name, kernel, coop):
    plan = lower(matmul(4096, 488, 4096, "q6_K", backend="vulkan"), TARGETS[name])
    assert (plan.kernel, plan.coop, plan.acc) == (kernel, coop, "f32")


@pytest.mark.parametrize(
    ("n", "kernel", "on_request"), [(1, "vector", "dot_vector"), (488, "tiled", "dot_tiled")]
)
def test_an_emulated_dot_product_runs_only_on_request(n, kernel, on_request):
    mobile = TARGETS["made_up_mobile"]
    target = msgspec.structs.replace(mobile, features=(*mobile.features, "emulated_int_dot"))
    cases = (
        matmul(4096, n, 4096, "q8_0", backend=Backend("vulkan", path=path)) for path in (None, "int_dot")
    )
    assert [lower(case, target).kernel for case in cases] == [kernel, on_request]


def test_an_unproved_element_mapping_leaves_the_shared_memory_kernel():
    features = tuple(feature for feature in H100.features if feature != "known_fragments")
    case = matmul(4096, 488, 4096, "q8_0", backend=Backend("vulkan", coop=(16, 8, 16)))
    assert lower(case, msgspec.structs.replace(H100, features=features)).kernel == "coop_shared"


@pytest.mark.parametrize(
    ("a", "acc", "count"), [("f16", "f32", 3), ("f16", "f16", 3), ("bf16", "f32", 1), ("i8", "i32", 2)]
)
def test_every_listed_shape_has_a_kernel(a, acc, count):
    shapes = coop_shapes(matmul(4096, 4096, 4096, a, backend=Backend("vulkan", coop="all"), acc=acc), H100)
    assert len(shapes) == count
    for shape in shapes:
        plan = lower(matmul(4096, 4096, 4096, a, backend=Backend("vulkan", coop=shape), acc=acc), H100)
        assert (plan.coop, plan.acc) == (shape, acc)
        assert spirv.bundled_module(plan.launches[-1].kernel).cooperative


def test_only_operands_that_need_it_are_packed():
    def modules(**fields):
        return [
            step.kernel
            for step in lower(matmul(4096, 4096, 4096, "bf16", backend="vulkan", **fields), H100).launches
        ]

    assert modules() == ["coop_shared.bf16_f32"]
    assert modules(layout="nt") == modules(pad=1) == ["pack", "pack", "coop_shared.bf16_f32"]


@pytest.mark.parametrize(
    ("n", "tile_n", "passes"),
    [
        (1, 1, ["vector"]),
        (8, 1, ["vector"]),
        (64, 8, ["sort", "pack", "coop_register"]),
        (1024, 64, ["sort", "pack", "coop_register"]),
    ],
)
def test_tiles_suit_an_experts_tokens_and_b_is_packed_once_beside_the_sort(n, tile_n, passes):
    plan = lower(
        matmul(768, n, 2048, "q4_K", backend="vulkan", experts=128, used=8, routing=Balanced()), H100
    )
    assert plan.params["tile_n"] == tile_n
    assert [(step.kernel.partition(".")[0], step.waits) for step in plan.launches] == [
        (name, name != "pack") for name in passes
    ]
    assert plan.scratch.get("packed b", 0) == 2 * n * 2048 * ("pack" in passes)


def test_more_experts_than_the_sort_can_count_are_a_skip_with_the_limit():
    case = matmul(8, 4000, 32, backend="vulkan", experts=7000, used=8, routing=Balanced())
    with pytest.raises(UnavailableError, match="sort of 6,142 experts, not of 7,000"):
        lower(case, H100)


@pytest.mark.parametrize("a", CODED)
@pytest.mark.parametrize("m", [33, 497, 4096])
def test_repacking_adds_at_most_15_percent(a, m):
    for path, n in [("coopmat", 64), ("scalar", 64), ("int_dot", 1)]:
        plan = lower(matmul(m, n, 2048, a, backend=Backend("vulkan", path=path)), H100)
        constants = next(step.constants for step in plan.launches if "panel_rows" in step.constants)
        layout = CodedLayout(BLOCK_FORMATS[a], 1, m, 2048, constants["panel_rows"], constants["unit_group"])
        assert layout.size <= 1.15 * storage_bytes(a, m * 2048)
    data = np.zeros((m, storage_bytes(a, 2048)), np.uint8)
    assert layout.repack(Matrices(layout.format, m, 2048, {"a": data})).size == layout.size


def test_the_shipped_spirv_was_built_from_the_source():
    assert build_spirv.stale() == [], "run scripts/build_spirv.py"
    assert {path.name for path in build_spirv.BINARIES.glob("*.spv")} == set(build_spirv.builds())


def test_the_shipped_spirv_is_valid_also_where_no_device_here_can_run_it():
    if not shutil.which("spirv-val"):
        missing("spirv-val", "it is not on PATH")
    for name in build_spirv.builds():
        subprocess.run(["spirv-val", "--target-env", "vulkan1.2", build_spirv.BINARIES / name], check=True)
