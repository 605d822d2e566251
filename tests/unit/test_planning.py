import msgspec
import pytest
from msgspec.structs import replace

import wdsl
from tests.cases import matmul
from wdsl.base.errors import InputError, UnavailableError
from wdsl.catalog import Kernel, Manifest, Tuned, Types, checks, read_manifest
from wdsl.catalog.expression import FUNCTIONS, evaluate
from wdsl.model import Backend, Matmul, Target
from wdsl.model.target import holds_words
from wdsl.planning.lower import expression_names, lower
from wdsl.planning.rows import choose_target, plan_workloads

CPU = Target(backend="numpy", name="Some CPU", type="cpu", limits={"cores": 8}, cache_bytes=32 << 20)
GPU = Target(
    backend="opencl",
    name="Acme A100",
    type="gpu",
    vendor="acme",
    limits={"shared_bytes": 16384},
    device_clock=True,
)
TILED = Kernel(
    name="tiled",
    path="scalar",
    types=(Types("f32", "f32", a="f32"), Types("f16", "f16", a="f16", on_request=True)),
    params={"tile_m": (128, 64, 32), "tile_n": (128, 64, 32)},
    constraints=("4 * tile_m * tile_n <= shared_bytes",),
)
MANIFEST = Manifest((TILED,))


@pytest.fixture
def rows(monkeypatch):
    real = wdsl.catalog.manifest
    monkeypatch.setattr(wdsl.catalog, "manifest", lambda name: MANIFEST if name == "opencl" else real(name))
    machine = {
        "numpy": [CPU],
        "opencl": [replace(GPU, name="PoCL", type="software"), replace(GPU, index=1)],
    }

    def probe(backend, ranks):
        if backend.name not in machine:
            raise UnavailableError(f"no {backend.name} here")
        return machine[backend.name]

    def plan(fields, device=None):
        workload = wdsl.loads(f"matmul x {{ shape = 64x64x64; {fields} }}")
        return plan_workloads([replace(workload, source=replace(workload.source, device=device))], probe)

    return plan


def test_the_default_device_is_the_first_hardware_gpu(rows):
    assert rows("backend = opencl")[0].job.plan.device == "Acme A100"
    assert rows("backend = opencl(device = 0)")[0].job.plan.software
    assert "0: PoCL, 1: Acme A100" in rows('backend = opencl(device = "A10")')[0].reason


def test_the_device_flag_reaches_only_what_picks_a_gpu(rows):
    planned = rows("backend = [opencl(device = 1), numpy]", device="pocl")
    assert [row.job.plan.device for row in planned] == ["PoCL", "Some CPU"]


def test_ranks_take_the_gpus_in_turn():
    targets = [replace(GPU, index=index) for index in range(3)]
    assert [choose_target(Backend("opencl"), targets, rank).index for rank in range(5)] == [0, 1, 2, 0, 1]


def test_all_becomes_what_the_machine_offers(rows):
    assert [row.entry.case.backend.name for row in rows("backend = all")] == ["opencl", "numpy"]
    backends = [str(row.entry.case.backend) for row in rows("backend = opencl(device = all, path = all)")]
    assert backends == ["opencl(device = 0, path = scalar)", "opencl(device = 1, path = scalar)"]
    (skipped,) = rows("backend = vulkan(device = all, path = all)")
    assert skipped.reason == "no vulkan here"


def test_coop_all_with_no_shape_listed_is_a_skip_and_not_another_path(rows, monkeypatch):
    monkeypatch.setattr(wdsl.catalog, "manifest", lambda name: MANIFEST)
    workload = wdsl.loads("matmul x { shape = 64x64x64; backend = [vulkan, vulkan(coop = all)] }")
    plain, cooperative = plan_workloads([workload], lambda *_: [replace(GPU, backend="vulkan")])
    assert plain.job and not cooperative.job


def test_path_all_keeps_a_family_that_has_no_paths():
    workload = wdsl.loads("matmul x { shape = 64x64x64; backend = ggml(device = all, path = all) }")
    planned = plan_workloads(
        [workload], lambda backend, _: [replace(CPU, backend="ggml", family=backend.device)]
    )
    assert str(planned[0].entry.case.backend) == "ggml(device = cpu)"
    assert planned[0].job


def test_cases_that_planning_makes_equal_run_once(rows):
    assert len(rows("backend = [numpy, all]")) == 2
    assert len(rows("backend = opencl(device = [0, 1])", device="1")) == 1


def test_a_block_name_that_two_files_use_takes_the_files_name():
    text = "shape = 8x8x8; backend = numpy; matmul x { case y {} }"
    workloads = [wdsl.loads(text, name="a.wl"), wdsl.loads(text + "; matmul z {}", name="b.wl")]
    assert [row.entry.name for row in plan_workloads(workloads, lambda *_: [CPU])] == ["a:x/y", "b:x/y", "z"]


def test_rows_share_one_baseline_on_one_kind_of_clock(rows):
    planned = rows("backend = opencl(device = [0, 1]); baseline = numpy")
    assert [(row.is_baseline, row.baseline_index) for row in planned] == [
        (True, None),
        (False, 0),
        (False, 0),
    ]
    assert {row.job.plan.clock for row in planned} == {"host"}
    assert rows("backend = opencl")[0].job.plan.clock == "device"


def test_a_backend_that_is_the_baseline_runs_once(rows):
    assert [row.is_baseline for row in rows("backend = [opencl, numpy]; baseline = numpy")] == [True, False]


def test_a_baseline_runs_on_the_same_threads(rows):
    assert rows("backend = cpu(threads = 3); baseline = numpy")[0].job.plan.threads == 3


def test_a_cold_cache_rotates_through_twice_its_size(rows):
    assert rows("backend = numpy; cache = cold")[0].job.plan.copies == 2 * (32 << 20) // (2 * 64 * 64 * 4)


@pytest.mark.parametrize(
    ("m", "memory_bytes", "copies"),
    [(2047, 80 << 30, 64), (2047, 1 << 30, 16), (2047, 0, 8), (255, 80 << 30, 128), (63, 80 << 30, 256)],
)
def test_a_gpu_rotates_through_sixteen_times_its_cache_where_it_can(m, memory_bytes, copies):
    target = replace(GPU, cache_bytes=32 << 20, memory_bytes=memory_bytes)
    assert lower(matmul(m, 1, 1024, cache="cold"), target, MANIFEST).copies == copies


def test_parameters_fall_back_to_the_nearest_that_fit():
    params = lower(matmul(8, 8, 8), GPU, MANIFEST).params
    assert params["tile_m"] * params["tile_n"] == 4096


def test_stated_parameters_are_kept_or_the_case_is_skipped():
    def plan(**params):
        return lower(matmul(8, 8, 8, backend=Backend("opencl", params=params)), GPU, MANIFEST)

    assert plan(tile_m=128).params == {"tile_m": 128, "tile_n": 32}
    for params, words in [
        ({"tile_m": 128, "tile_n": 64}, "shared_bytes = 16384"),
        ({"tile_m": 7}, "32, 64, 128, not 7"),
        ({"unroll": 2}, "no parameter unroll"),
    ]:
        with pytest.raises(UnavailableError, match=words):
            plan(**params)


def test_tuned_rows_go_from_general_to_vendor_to_device():
    tuned = (
        Tuned("tiled", {"tile_m": 32}, device="A100"),
        Tuned("tiled", {"tile_m": 64, "tile_n": 32}, vendor="acme"),
        Tuned("tiled", {"tile_m": 128, "tile_n": 128}),
        Tuned("tiled", {"tile_n": 64}, device="A10"),
    )
    assert lower(matmul(8, 8, 8), GPU, Manifest((TILED,), tuned)).params == {"tile_m": 32, "tile_n": 32}


def test_a_narrow_accumulator_is_used_only_on_request():
    assert lower(matmul(8, 8, 8, "f16", acc="f16"), GPU, MANIFEST).acc == "f16"
    with pytest.raises(UnavailableError, match="no kernel for f16 by f16"):
        lower(matmul(8, 8, 8, "f16"), GPU, MANIFEST)


def test_a_case_too_large_is_skipped_with_both_numbers():
    with pytest.raises(UnavailableError, match="needs 192 MiB and Acme A100 has 100 MiB"):
        lower(matmul(4096, 4096, 4096), replace(GPU, memory_bytes=100 << 20), MANIFEST)


def test_device_names_match_by_whole_words():
    assert holds_words("Intel(R) Data Center GPU Max 1550", "max 1550")
    assert not holds_words("NVIDIA A100-SXM4-80GB", "A10")


@pytest.mark.parametrize("text", ["m.real", "2 ** 99", "[x for x in m]", "open('x')", "m +", "lambda: 1"])
def test_expressions_are_only_arithmetic(text):
    with pytest.raises(InputError, match="expression"):
        evaluate(text, {"m": 1})


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ('a = "f32"', 'a = "q4_k"', "`a` names the unknown `q4_k`; did you mean `q4_K`"),
        ('mul = "f32"', 'mul = "fp32"', "`mul` names the unknown `fp32`"),
        ('acc = "f32"', 'acc = "auto"', "`acc` names the unknown `auto`"),
        ('kind = "matmul"', 'kind = "gemm"', "gemm"),
        ("[8, 16]", "[]", "`tile` has no values"),
        ('{ tile = "8" }', '{ tiles = "8" }', "`defaults` names the unknown `tiles`"),
        ("{ tile = 16 }", "{ tiles = 16 }", "`tuned` names the unknown `tiles`"),
        ('priority = "1"', 'priority = "vendor"', "gives 'acme', not an integer"),
        ('priority = "1"', 'priority = "min([])"', "fails"),
    ],
)
def test_a_slip_in_a_users_manifest_is_named(tmp_path, right, wrong, message):
    text = """
        tuned = [{ kernel = "mine", params = { tile = 16 } }]
        [[kernel]]
        name = "mine"
        kind = "matmul"
        priority = "1"
        types = [{ a = "f32", mul = "f32", acc = "f32" }]
        params = { tile = [8, 16] }
        defaults = { tile = "8" }
    """

    def plan(text):
        (tmp_path / "mine.toml").write_text(text)
        return lower(matmul(8, 8, 8), GPU, read_manifest(tmp_path / "mine.toml"))

    assert plan(text).params == {"tile": 16}
    with pytest.raises(InputError, match=message):
        plan(text.replace(right, wrong))


def test_a_tuned_row_that_cannot_stand_beside_stated_values_is_left_out():
    kernel = replace(TILED, defaults={"tile_n": "32"})
    manifest = Manifest((kernel,), (Tuned("tiled", {"tile_m": 32, "tile_n": 128}),))

    def tile_n(tile_m):
        case = matmul(8, 8, 8, backend=Backend("opencl", params={"tile_m": tile_m}))
        return lower(case, GPU, manifest).params["tile_n"]

    assert (tile_n(32), tile_n(64)) == (128, 32)


MINE = """\
# bacth, in a comment
[[kernel]]
name = "first"
types = [{ a = "f32", mul = "f32", acc = "f32" }]
when = ["batch == 1"]

[[kernel]]
name = "second"
types = [
  { a = "f16", mul = "f32", acc = "f32", when = ["n > 1"] },
]
when = ["m < 0 and batch == 2"]
constraints = ["tile <= invocations"]
groups = ["ceil_div(m, tile)"]
params.tile = [8]

[[tuned]]
kernel = "second"
when = ["regime == 'decode'"]
params = { tile = 8 }
"""


@pytest.mark.parametrize(
    ("right", "wrong", "line", "message"),
    [
        ("batch == 1", "bacth == 1", 5, "`when` names the unknown `bacth`; did you mean `batch`"),
        ("batch == 2", "bacth == 2", 12, "unknown `bacth`"),
        ("n > 1", "tile > 1", 10, "unknown `tile`"),
        ("invocations", "invocation", 13, "did you mean `invocations`"),
        ("ceil_div(m, tile)", "ceil_div(m, tile", 14, "does not parse"),
        ("ceil_div(m, tile)", "ceildiv(m, tile)", 14, "did you mean `ceil_div`"),
        ("ceil_div(m, tile)", "m / tile", 14, "may not use Div"),
        ("constraints", "constraint", 13, "unknown field `constraint`"),
        ('"f16"', '"fp16"', 10, "unknown `fp16`"),
        ('kernel = "second"', 'kernel = "secnd"', 18, "did you mean `second`"),
        ("regime", "regim", 19, "did you mean `regime`"),
        ("params.tile = [8]", 'params.tile = [8]\nsupports = ["expert"]', 16, "unknown `expert`"),
        ("params.tile = [8]", 'params.tile = [8]\nplanner = "cpu.dense"', 7, "is for bundled kernels"),
        ("params.tile = [8]", 'params.tile = [8]\nlike = "third"', 7, "must name an earlier kernel"),
    ],
)
def test_a_slip_is_refused_with_its_line_before_any_case_reaches_it(tmp_path, right, wrong, line, message):
    path = tmp_path / "mine.toml"
    path.write_text(MINE)
    assert len(read_manifest(path).kernels) == 2
    path.write_text(MINE.replace(right, wrong))
    with pytest.raises(InputError, match=f"mine.toml:{line}: .*{message}"):
        read_manifest(path)


class WithBias(Matmul, frozen=True, kw_only=True):
    bias: bool = False


def test_a_later_field_is_claimed_only_by_rows_that_support_it():
    plain = WithBias(**msgspec.structs.asdict(matmul(8, 8, 8)))
    biased, declared = replace(plain, bias=True), Manifest((replace(TILED, name="fused"),))
    assert lower(plain, GPU, MANIFEST).kernel == "tiled"
    with pytest.raises(UnavailableError, match="kernel tiled does not support `bias`"):
        lower(biased, GPU, MANIFEST)
    msgspec.structs.force_setattr(declared.kernels[0], "supports", ("bias",))
    assert lower(biased, GPU, declared).kernel == "fused"


@pytest.mark.parametrize("kind", ["matmul x { shape = 8x8x8 }", "mmt4d x { tile = 1x1x1 }"])
def test_the_names_that_pass_the_check_are_those_that_have_values(kind):
    case = wdsl.loads(kind).entries[0].case
    limits = {name for info in wdsl.catalog.backends().values() for name in info.limits}
    assert set(checks._names([case.kind])) == {*expression_names(case, CPU), *limits, *FUNCTIONS}
