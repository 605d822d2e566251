"""Real ggml on our encoded bytes. Vulkan cases go through workers: ggml reads its path once a process."""

from contextlib import closing

import pytest
from msgspec.structs import replace

import wdsl
from tests.cases import matmul
from tests.harness import assert_correct, job_for, target_of
from wdsl import backends, verify
from wdsl.backends.peers.ggml import matmul as ggml_matmul
from wdsl.base.errors import UnavailableError
from wdsl.formats import BLOCK_FORMATS
from wdsl.model import Backend
from wdsl.runner.machine import Machine


def run(text):
    return wdsl.run(wdsl.loads(f"rounds = 1; reps = 2; inner = 3; warmup = 1\n{text}")).results


@pytest.mark.parametrize("name", BLOCK_FORMATS)
@pytest.mark.parametrize("n", [1, 13])
def test_each_block_format(name, n):
    try:
        plan = assert_correct(matmul(40, n, 512, name, backend="ggml"))
    except UnavailableError as reason:
        assert str(reason) == f"this version of ggml has no {name}"
        pytest.skip(str(reason))
    block = 256 if BLOCK_FORMATS[name].block_values == 256 else 32
    assert (plan.mul, plan.acc, plan.activation_block) == ("i8", "f32", block)


@pytest.mark.parametrize(
    ("a", "b"), [("f32", "f32"), ("f16", "f16"), ("f16", "f32"), ("bf16", "bf16"), ("bf16", "f32")]
)
@pytest.mark.parametrize("shape", [(1, 1, 1), (17, 33, 65)])
def test_each_plain_type(a, b, shape):
    assert assert_correct(matmul(*shape, a, b=b, backend="ggml")).mul == a


def test_a_batch_on_more_threads_than_cores():
    assert assert_correct(matmul(17, 3, 64, "q4_0", batch=3, backend=Backend("ggml", threads=3))).threads == 3


def test_cold_copies():
    assert assert_correct(matmul(1024, 1, 4096, "q8_0", backend="ggml", cache="cold")).copies > 1


@pytest.fixture
def repacking():
    if not {"repack", "avx2"} <= set(target_of("ggml").features):
        pytest.skip("this ggml does not repack")


@pytest.mark.usefixtures("repacking")
@pytest.mark.parametrize("name", ["q4_0", "q4_K", "iq4_nl"])
@pytest.mark.parametrize("n", [1, 77])
@pytest.mark.parametrize("repack", [True, False])
def test_weights_are_repacked_as_stated(name, n, repack):
    plan = assert_correct(matmul(64, n, 512, name, backend=Backend("ggml", repack=repack)))
    assert (plan.details["repack"], plan.details["buffer"] != "CPU") == (str(repack).lower(), repack)
    assert plan.kernel == ("mul_mat_repacked" if repack else "mul_mat")


def test_repacking_what_ggml_cannot_is_a_skip():
    with pytest.raises(UnavailableError, match="ggml does not repack f32 at 7x8x32 on this device"):
        assert_correct(matmul(7, 8, 32, backend=Backend("ggml", repack=True)))


@pytest.mark.usefixtures("repacking")
@pytest.mark.parametrize(("winner", "repack"), [(0, "true"), (1, "false")])
def test_the_faster_layout_is_kept(monkeypatch, winner, repack):
    monkeypatch.setattr(ggml_matmul, "fastest", lambda graphs: winner)
    assert assert_correct(matmul(64, 8, 256, "q4_K", backend="ggml")).details["repack"] == repack


@pytest.mark.usefixtures("repacking")
@pytest.mark.parametrize("repack", ["true", "false"])
def test_a_later_round_takes_the_layout_of_the_first(repack):
    job = replace(job_for(matmul(64, 8, 256, "q4_K", backend="ggml")), first_details={"repack": repack})
    with closing(backends.module("ggml").prepare(job)) as runnable:
        runnable.load(verify.verifier(job).operands)
        assert runnable.plan.details["repack"] == repack


def test_later_rounds_are_told_what_the_first_chose(monkeypatch):
    target_of("ggml")
    told, measure = [], Machine.measure

    def watched(machine, request):
        told.append(request.job.first_details)
        return measure(machine, request)

    monkeypatch.setattr(Machine, "measure", watched)
    (result,) = run("matmul t { shape = 64x8x256; a = q4_K; backend = ggml; rounds = 2 }")
    assert told == [{}, result.plan.details]
    assert "buffer" in result.plan.details


@pytest.mark.parametrize(
    "fields", [{"layout": "nn"}, {"pad": 1}, {"alpha": 2.0}, {"beta": 1.0}, {"mul": "tf32"}]
)
def test_what_ggml_cannot_do_is_a_skip(fields):
    target = target_of("ggml")
    with pytest.raises(UnavailableError):
        job_for(matmul(8, 8, 32, backend="ggml", **fields), target=target)


def test_a_directory_without_ggml_is_named(tmp_path):
    with pytest.raises(UnavailableError, match=f"no ggml-base library in .*{tmp_path.name}"):
        backends.module("ggml").probe(Backend("ggml", lib=str(tmp_path)))


def test_a_damaged_library_is_a_skip(tmp_path):
    (tmp_path / "libggml-base.so").write_text("not a library")
    with pytest.raises(UnavailableError, match="cannot load libggml-base"):
        backends.module("ggml").probe(Backend("ggml", lib=str(tmp_path)))


@pytest.mark.usefixtures("ggml_vulkan")
def test_all_takes_the_cpu_and_vulkan():
    rows = wdsl.plan_rows(wdsl.loads("matmul t { shape = 8x8x32; backend = ggml(device = all) }"))
    assert {row.job.target.family for row in rows} >= {"cpu", "vulkan"}


@pytest.mark.usefixtures("ggml_vulkan")
def test_the_cpu_of_the_build_that_has_vulkan():
    """Under `scripts/test.py` this is an older ggml."""
    results = run("matmul t { shape = 40 x [1, 13] x 512; a = [q4_0, q4_K, f16]; backend = ggml }")
    assert [result.status for result in results] == ["ok"] * 6


def test_no_vulkan_driver_is_a_skip(monkeypatch, tmp_path, ggml_vulkan):
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path / "none.json"))
    (result,) = run("matmul t { shape = 8x8x32; backend = ggml(device = vulkan) }")
    assert result.status == "skipped"
    assert "driver" in result.reason


def test_a_vulkan_path_runs_or_is_skipped_whatever_the_users_variables(monkeypatch, ggml_vulkan):
    features = ggml_vulkan.features
    monkeypatch.setenv("GGML_VK_DISABLE_COOPMAT", "1")
    monkeypatch.setenv("GGML_VK_DISABLE_COOPMAT2", "1")
    default, int_dot, scalar, coopmat = run("""
        matmul t {
          shape = 40x13x256; a = q8_0
          case { backend = [ggml(device = vulkan), ggml(device = vulkan, path = [int_dot, scalar])] }
          case { backend = ggml(device = vulkan, path = coopmat); acc = f32 }
        }""")
    assert (default.status, default.plan.matrix_unit) == ("ok", False)
    assert (scalar.status, scalar.plan.path, scalar.plan.kernel) == ("ok", "scalar", "mul_mm")
    assert scalar.plan.acc == ("f16" if "fp16" in features else "f32")
    if "coopmat" in features:
        assert (coopmat.status, coopmat.plan.path, coopmat.plan.matrix_unit) == ("ok", "coopmat", True)
    if int_dot.status == "ok":
        assert (int_dot.plan.kernel, int_dot.plan.mul, int_dot.plan.activation_block) == ("mul_mmq", "i8", 32)
    else:
        assert int_dot.status == "skipped"
        assert "int dot: 0" in int_dot.reason or "integer_dot_product" in int_dot.reason


def test_vulkans_default_reports_what_ran(ggml_vulkan):
    features = ggml_vulkan.features
    vector, wide = run("""
        matmul t {
          a = q8_0; backend = ggml(device = vulkan)
          case { shape = 40x1x256 }
          case { shape = 40x13x256; acc = f32 }
        }""")
    assert (vector.status, wide.status) == ("ok", "ok")
    assert (vector.plan.kernel.startswith("mul_mat_vec"), vector.plan.acc) == (True, "f32")
    assert wide.plan.acc == "f32"
    assert (wide.plan.path == "coopmat2") == ("whole_coopmat2" in features)
