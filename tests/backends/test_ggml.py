"""Real ggml on our encoded bytes. Vulkan cases go through workers: ggml reads its path once a process."""

import pytest

import wdsl
from tests.cases import matmul
from tests.harness import assert_correct, job_for, target_of
from wdsl import backends
from wdsl.base.errors import UnavailableError
from wdsl.formats import BLOCK_FORMATS
from wdsl.model import Backend

VULKAN = Backend("ggml", device="vulkan")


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


def test_weights_are_repacked_where_the_build_can():
    if not {"repack", "avx2"} <= set(target_of("ggml").features):
        pytest.skip("this ggml does not repack")
    assert assert_correct(matmul(64, 8, 256, "q4_0", backend="ggml")).details["buffer"] != "CPU"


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


def test_all_probes_both_families():
    target_of(VULKAN)
    families = {target.family for target in backends.module("ggml").probe(Backend("ggml", device="all"))}
    assert families == {"cpu", "vulkan"}


def test_no_vulkan_driver_is_a_skip(monkeypatch, tmp_path):
    target_of(VULKAN)
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path / "none.json"))
    (result,) = run("matmul t { shape = 8x8x32; backend = ggml(device = vulkan) }")
    assert result.status == "skipped"
    assert "driver" in result.reason


def test_a_vulkan_path_runs_or_is_skipped_whatever_the_users_variables(monkeypatch):
    features = target_of(VULKAN).features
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


def test_vulkans_default_reports_what_ran():
    features = target_of(VULKAN).features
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
